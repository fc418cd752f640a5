# shellcheck shell=bash
# Wipes the node. Programs and images stay, so that the next cluster is quick to build.
declare -g STATE OWES_HOOK

require_containerd
[[ -z $OWES_HOOK ]] || set_marker after-reset
stop_vip
begin_wipe
# These need the CA and the admin's key, which the wipe erases.
delete_own_cluster_copies
delete_other_users_admin_key
finish_wipe
# Not in finish_wipe, which init and join also reach, after the route has been added for them.
if [[ -e /etc/systemd/system/k8s-cluster-service-route.service ]]; then
  systemctl -q disable --now k8s-cluster-service-route
  rm -f /etc/systemd/system/k8s-cluster-service-route.service "$STATE/restart-k8s-cluster-service-route"
  systemctl daemon-reload
fi
delete_other_secrets
for file in /etc/cni/net.d/*.k8s-cluster-off; do
  [[ ! -e $file ]] || mv "$file" "${file%.*}"
done
rm -f "$STATE"/{own-files*,adopted}
systemctl -q disable kubelet 2>/dev/null || true
name_what_stays
clear_marker unfinished-reset
