# shellcheck shell=bash
# Opens the firewall, which stays on, and starts the balancer and the peers service with the nodes that the run knows of.
declare -g STATE FIREWALL POD_CIDR INTERFACE NODES MASTERS API_PORT SELINUX IS_FOREIGN
declare -ga PORTS API_SERVERS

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

start_balancer() {
  local action=start
  if [[ -n $SELINUX ]]; then
    setsebool -P haproxy_connect_any on || fail "cannot let haproxy reach the masters" "run: setsebool -P haproxy_connect_any on"
  fi
  set_api_servers "${API_SERVERS[*]}"
  systemctl -q enable k8s-cluster-balancer
  [[ ! -e $STATE/restart-k8s-cluster-balancer ]] || action=restart
  if ! systemctl "$action" k8s-cluster-balancer; then
    journalctl -q -u k8s-cluster-balancer -n 8 -o cat
    fail "its balancer does not start" "see: journalctl -u k8s-cluster-balancer"
  fi
  clear_marker restart-k8s-cluster-balancer
}

set_marker restart-k8s-cluster-peers
systemctl stop k8s-cluster-peers 2>/dev/null || true
write_files
if [[ -n $IS_FOREIGN && -e /etc/kubernetes/kubelet.conf ]]; then
  (umask 077 && cksum </etc/kubernetes/kubelet.conf >/run/k8s-cluster.foreign-kubeconfig)
fi
# The nodes are let in before any port that was open to everyone closes.
set_peers "$NODES" "$MASTERS"
if [[ -n $FIREWALL ]]; then
  zone=''
  if [[ $FIREWALL == firewalld ]]; then
    forward_to_pods
    zone=$(zone_of "$INTERFACE")
  fi
  mapfile -t rules <<<"$(pod_rules "$FIREWALL" "$POD_CIDR")"
  for port in "${PORTS[@]}"; do rules+=("$(port_rule "$FIREWALL" "$port" "$zone")"); done
  take_over_records
  keep_rules fixed "${rules[@]}"
fi
[[ -z $API_PORT ]] || start_balancer
# Enabling also makes systemd read the unit again.
systemctl -q enable k8s-cluster-peers
systemctl start k8s-cluster-peers
clear_marker restart-k8s-cluster-peers
