# shellcheck shell=bash
# Tells the firewall and keepalived of the other nodes. Both the peers service and the step that starts it use it.
# VRRP_SOURCE is a master's own address on the VIP's subnet, with the prefix length.
declare -g FIREWALL VRRP_SOURCE

as_number() {
  local a b c d
  IFS=. read -r a b c d <<<"$1"
  echo $((a << 24 | b << 16 | c << 8 | d))
}

# Any kubelet can write to its own Node, so only plain addresses pass.
addresses_in() {
  local byte='(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])'
  grep -xE "($byte\.){3}$byte" <<<"${1//[ ,]/$'\n'}" | grep -v '^0\.' | sort -u || true
}

let_in() {
  local address
  local -a rules=()
  for address in $(addresses_in "$1"); do rules+=("$(source_rule "$FIREWALL" "$address")"); done
  keep_rules nodes "${rules[@]}"
}

set_vrrp_peers() {
  local file=/etc/keepalived/k8s-cluster-peers own=${VRRP_SOURCE%/*} length=${VRRP_SOURCE#*/} address peers=''
  for address in $(addresses_in "$1"); do
    [[ $address != "$own" ]] || continue
    if ((($(as_number "$address") ^ $(as_number "$own")) >> (32 - length) == 0)); then peers+=$address$'\n'; fi
  done
  if [[ ! -e $file || $(<"$file") != "${peers%$'\n'}" ]]; then
    mkdir -p "${file%/*}"
    touch /run/k8s-cluster.reload-keepalived
    printf '%s' "$peers" >"$file.new~"
    chmod 644 "$file.new~"
    sync "$file.new~"
    mv "$file.new~" "$file"
  fi
  [[ -e /run/k8s-cluster.reload-keepalived ]] || return 0
  if systemctl -q is-active keepalived; then systemctl reload keepalived; fi
  rm /run/k8s-cluster.reload-keepalived
}

# set_peers NODES MASTERS: each is a list of addresses.
set_peers() {
  [[ -z $FIREWALL ]] || let_in "$1"
  [[ -z $VRRP_SOURCE ]] || set_vrrp_peers "$2"
}
