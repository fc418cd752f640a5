# shellcheck shell=bash
# Writes and starts the unit that keeps a route to the service range.

write_files
# Enabling also makes systemd read the unit again.
systemctl -q enable k8s-cluster-service-route
systemctl restart k8s-cluster-service-route || {
  journalctl -q -u k8s-cluster-service-route -n 5 -o cat
  fail "cannot add a route to the service range" "give the host a default route, then run the same command again"
}
clear_marker restart-k8s-cluster-service-route
