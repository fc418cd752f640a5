# shellcheck shell=bash
# The firewall's rules that do not depend on the other nodes. Sent ahead of the steps that open and close it.
declare -g STATE HAS_VIP

zone_of() {
  if systemctl -q is-active firewalld; then
    firewall-cmd --get-zone-of-interface="$1" 2>/dev/null || firewall-cmd --get-default-zone
  else
    firewall-offline-cmd --get-zone-of-interface="$1" 2>/dev/null || firewall-offline-cmd --get-default-zone
  fi
}

# port_rule FIREWALL PORT [ZONE]: firewalld gets a rich rule, since a plain range would swallow the user's ports in it.
port_rule() {
  if [[ $1 == ufw ]]; then
    echo "ufw allow ${2/-/:}"
  else
    echo "firewalld $3 rich-rule rule port port=\"${2%/*}\" protocol=\"${2#*/}\" accept"
  fi
}

pod_rules() {
  source_rule "$1" "$2"
  if [[ $1 == ufw ]]; then printf 'ufw route allow %s\n' "from $2" "to $2"; fi
}

# Prints, as lines of our list, the rules that a record of release 421f52f stands for.
rules_of_record() {
  local tool ports port zone
  [[ $(<"$1") =~ (ufw|firewalld):\ (.*)\ and\ all\ traffic\ of\ ([0-9./]+)(,\ in\ the\ zone\ of\ (.*))? ]] || return 0
  tool=${BASH_REMATCH[1]} ports=${BASH_REMATCH[2]}
  pod_rules "$tool" "${BASH_REMATCH[3]}"
  if [[ $tool == ufw ]]; then
    for port in $ports; do port_rule ufw "$port"; done
    # Those of earlier clusters on this host too. A rule for one address is the peers service's.
    has ufw || return 0
    ufw show added | sed -nE "/^ufw allow from [0-9.]+ comment/d; s/ comment 'k8s-cluster'$//p"
  elif has firewall-cmd; then
    zone=$(zone_of "${BASH_REMATCH[5]}")
    for port in $ports; do
      echo "firewalld $zone port $port"
      # A port that the user has closed stays closed.
      firewalld --zone="$zone" --query-port="$port" >/dev/null || port_rule firewalld "$port" "$zone"
    done
    [[ -z $HAS_VIP ]] || echo "firewalld $zone protocol vrrp"
  fi
}

# That release opened its ports to everyone. Once they are on our list, keep_rules closes those that are not wanted.
take_over_records() {
  local record
  for record in "$STATE"/firewall{,-ceph,-load-balancer}; do
    [[ -e $record ]] || continue
    rules_of_record "$record" | sed 's/^/added /' >>"$STATE/firewall-fixed"
    sync -d "$STATE/firewall-fixed"
    rm -f "$record" "$STATE/written/${record//\//-}"
  done
}
