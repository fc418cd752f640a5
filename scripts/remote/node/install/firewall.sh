# shellcheck shell=bash
# Opens the node's ports and lets pod traffic through. The firewall stays on.
declare -g FIREWALL POD_CIDR VRRP INTERFACE
declare -ga PORTS

# The trusted zone lets traffic from pods through. Only a policy does that for traffic to them from elsewhere,
# as from the API server or through a NodePort.
forward_to_pods() {
  local rule="rule family=ipv4 destination address=$POD_CIDR accept" policy=(--permanent --policy k8s-cluster)
  if ! firewall-cmd --get-policies >/dev/null; then
    warn "this firewalld is too old for policies, so other nodes may not reach the pods here; verify shows whether they do"
    return
  fi
  if firewall-cmd --policy k8s-cluster --query-rich-rule "$rule" 2>/dev/null; then return; fi
  firewall-cmd --permanent --info-policy k8s-cluster >/dev/null 2>&1 || firewall-cmd --permanent --new-policy k8s-cluster
  firewall-cmd "${policy[@]}" --add-ingress-zone ANY
  firewall-cmd "${policy[@]}" --add-egress-zone ANY
  firewall-cmd "${policy[@]}" --add-rich-rule "$rule"
  # A new policy takes effect only by a reload.
  before=$(firewall-cmd --list-all-zones)
  firewall-cmd --reload
  [[ $(firewall-cmd --list-all-zones) == "$before" ]] && return
  copy=$(backup_path /firewalld-zones.txt)
  printf '%s\n' "$before" >"$copy"
  warn "reloading firewalld dropped settings that were not permanent; $copy lists the zones as they were"
}

case $FIREWALL in
  ufw)
    for port in "${PORTS[@]}"; do ufw allow "${port/-/:}" comment k8s-cluster; done
    [[ -z $VRRP ]] || ufw allow to 224.0.0.18 comment k8s-cluster
    ufw allow from "$POD_CIDR" comment k8s-cluster
    ufw route allow from "$POD_CIDR" comment k8s-cluster
    ufw route allow to "$POD_CIDR" comment k8s-cluster
    ;;
  firewalld)
    forward_to_pods
    zone=$(firewall-cmd --get-zone-of-interface "$INTERFACE") || zone=$(firewall-cmd --get-default-zone)
    # Added twice, to need no further reload.
    for lasting in --permanent --quiet; do
      firewall-cmd "$lasting" --zone "$zone" "${PORTS[@]/#/--add-port=}"
      [[ -z $VRRP ]] || firewall-cmd "$lasting" --zone "$zone" --add-protocol=vrrp
      firewall-cmd "$lasting" --zone=trusted --add-source="$POD_CIDR"
    done
    ;;
esac
write_files
