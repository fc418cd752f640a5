# shellcheck shell=bash
# Tells the firewall, keepalived and the balancer of the other nodes. The peers service and the step that starts it use it.
# VRRP_SOURCE is a master's own address on the VIP's subnet, with the prefix length.
# API_PORT is set if the node has a balancer, and OWN_API is then a master's own address.
declare -g FIREWALL VRRP_SOURCE API_PORT OWN_API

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

# give_to SERVICE FILE TEXT: a reload that was cut short is made up for.
give_to() {
  local owed=/run/k8s-cluster.reload-$1
  if [[ ! -e $2 || $(<"$2") != "${3%$'\n'}" ]]; then
    mkdir -p "${2%/*}"
    touch "$owed"
    printf '%s' "$3" >"$2.new~"
    chmod 644 "$2.new~"
    sync -d "$2.new~"
    mv "$2.new~" "$2"
  fi
  [[ -e $owed ]] || return 0
  if systemctl -q is-active "$1"; then systemctl reload "$1"; fi
  rm "$owed"
}

set_vrrp_peers() {
  local own=${VRRP_SOURCE%/*} length=${VRRP_SOURCE#*/} address peers=''
  for address in $(addresses_in "$1"); do
    [[ $address != "$own" ]] || continue
    if ((($(as_number "$address") ^ $(as_number "$own")) >> (32 - length) == 0)); then peers+=$address$'\n'; fi
  done
  give_to keepalived /etc/keepalived/k8s-cluster-peers "$peers"
}

# set_api_servers ADDRESSES. A master always has itself, since kubeadm needs the balancer to mark its Node as a master's.
set_api_servers() {
  local address servers=''
  [[ -n $API_PORT && -e /etc/systemd/system/k8s-cluster-balancer.service ]] || return 0
  for address in $(addresses_in "$1,$OWN_API"); do servers+="  server $address $address:$API_PORT"$'\n'; done
  # A balancer without a master could never learn of one again.
  [[ -n $servers ]] || return 0
  give_to k8s-cluster-balancer /etc/k8s-cluster/balancer.cfg "# Written anew by k8s-cluster-peers whenever the masters change.
global
  maxconn 2000
  # After a reload, nothing checks the masters behind the old connections.
  hard-stop-after 15s

defaults
  mode tcp
  retries 3
  option redispatch 1
  timeout connect 3s
  timeout check 5s
  timeout client 24h
  timeout server 24h
  # The clients check the certificate themselves. Their connections to a dead master would hang for 45 s.
  default-server check check-ssl verify none fastinter 1s downinter 1s rise 1 fall 3 on-marked-down shutdown-sessions

frontend api
  bind 127.0.0.1:7446
  use_backend running if { nbsrv(ready) eq 0 }
  default_backend ready

backend ready
  option httpchk GET /readyz
  # An API server that allows no anonymous request says 401.
  http-check expect rstatus ^(200|401)
  default-server inter 3s
$servers
# An API server that is not ready is better than none.
backend running
  option httpchk GET /livez/ping
  http-check expect rstatus .
  default-server inter 10s
$servers"
}

# set_peers NODES MASTERS: each is a list of addresses.
set_peers() {
  [[ -z $FIREWALL ]] || let_in "$1"
  [[ -z $VRRP_SOURCE ]] || set_vrrp_peers "$2"
}
