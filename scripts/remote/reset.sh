# shellcheck shell=bash
# Wipes the node. Programs and images stay, so that the next cluster is quick to build.
declare -g STATE OWES_HOOK

[[ -z $OWES_HOOK ]] || set_flag after-reset
stop_vip
wipe_node
if grep -qs '^# Registry logins' /etc/containerd/config.toml; then
  set_flag restart-containerd
  sed -i '/^# Registry logins/,$d' /etc/containerd/config.toml
fi
rm -f "$STATE"/own-files*
systemctl -q disable kubelet 2>/dev/null || true
