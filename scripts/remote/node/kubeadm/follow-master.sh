# shellcheck shell=bash
# Points a worker's kubelet at the master's new address.
declare -g OLD NEW

set_marker restart-kubelet
back_up /etc/kubernetes/kubelet.conf
sed -i "s#https://${OLD//./\\.}:#https://$NEW:#" /etc/kubernetes/kubelet.conf
sync /etc/kubernetes/kubelet.conf
systemctl restart kubelet
clear_marker restart-kubelet
value kubelet-started "$(kubelet_started)"
