# shellcheck shell=bash
# Writes the bridge network's files and applies its routes. With AWAITED_SERVICE it ends once that address answers.
declare -g AWAITED_SERVICE HAS_CURRENT_TABLE

write_files
# Enabling also makes systemd read the unit again.
if [[ $(systemctl show k8s-cluster-routes -p NeedDaemonReload) == *yes ]] || ! systemctl -q is-enabled k8s-cluster-routes; then
  systemctl -q enable k8s-cluster-routes
fi
systemctl restart k8s-cluster-routes || {
  journalctl -q -u k8s-cluster-routes -n 5 -o cat
  fail "cannot set the routes to the other nodes' pods"
}
if [[ -n $HAS_CURRENT_TABLE ]]; then
  routes=$(ip route show proto 133)
  while read -r range address; do
    [[ $range == [0-9]* && $routes != *"$range via $address "* ]] || continue
    fail "cannot set a route to $range through the node at $address" "--cni bridge needs all nodes on one subnet"
  done </etc/k8s-cluster/routes
fi
clear_marker restart-k8s-cluster-routes

# A pod that starts before kube-proxy's first rules, as CoreDNS would, loses 30 s on a dead connection.
if [[ -n $AWAITED_SERVICE ]]; then
  deadline=$((SECONDS + 20))
  until knock "$AWAITED_SERVICE" 443 0.5 2>/dev/null || ((SECONDS > deadline)); do sleep 0.1; done
fi
