# shellcheck shell=bash
# Writes the bridge network's files and applies its routes. With AWAIT_PROXY it returns `kubelet-age-ms`.
declare -g AWAIT_PROXY HAS_CURRENT_TABLE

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
if [[ -n $AWAIT_PROXY ]]; then
  deadline=$((SECONDS + 20))
  synced=$'\nkubeproxy_sync_proxy_rules_last_timestamp_seconds(\\{ip_family="IPv4"\\})? [1-9]'
  until is_running kube-proxy && [[ $(http_get 10249 /metrics) =~ $synced ]] || ((SECONDS > deadline)); do sleep 0.1; done

  # Field 22 is when a process started, in hundredths of a second since boot. cut's own start stands for now.
  if started=$(cut -d' ' -f22 "/proc/$(systemctl show kubelet -p MainPID --value)/stat" 2>/dev/null); then
    value kubelet-age-ms $((($(cut -d' ' -f22 /proc/self/stat) - started) * 10))
  fi
fi
