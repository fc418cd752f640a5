# shellcheck shell=bash
# Removes the node's balancer. The haproxy package stays.
declare -g STATE

unit=/etc/systemd/system/k8s-cluster-balancer.service
[[ ! -e $unit ]] || systemctl -q disable --now k8s-cluster-balancer
rm -f /etc/k8s-cluster/balancer.cfg "$STATE/restart-k8s-cluster-balancer" "$unit"
systemctl daemon-reload
