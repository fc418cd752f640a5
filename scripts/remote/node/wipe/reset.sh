# shellcheck shell=bash
# Wipes the node. Programs and images stay, so that the next cluster is quick to build.
declare -g STATE OWES_HOOK

[[ -z $OWES_HOOK ]] || set_marker after-reset
stop_vip
wipe_node
# Not in wipe_node, which init and join also call, after the route has been added for them.
if [[ -e /etc/systemd/system/k8s-cluster-service-route.service ]]; then
  systemctl -q disable --now k8s-cluster-service-route
  rm -f /etc/systemd/system/k8s-cluster-service-route.service "$STATE/restart-k8s-cluster-service-route"
  systemctl daemon-reload
fi
if grep -qs '^# Registry logins' /etc/containerd/config.toml; then
  set_marker restart-containerd
  sed -i '/^# Registry logins/,$d' /etc/containerd/config.toml
  rm -f "$STATE/written/-etc-containerd-config.toml"
fi
for file in "$STATE"/backup/*/etc/containerd/config.toml; do
  [[ ! -e $file ]] || sed -i '/^# Registry logins/,$d' "$file"
done
for file in /etc/cni/net.d/*.k8s-cluster-off; do
  [[ ! -e $file ]] || mv "$file" "${file%.*}"
done
rm -rf "${STATE:?}"/{own-files*,restoring}
systemctl -q disable kubelet 2>/dev/null || true
clear_marker unfinished-reset
