# shellcheck shell=bash
# Gives the bridge another pod range. The pods on the old one are ended, and the kubelet starts them again.

write_files
own_network=$(readlink /proc/self/ns/net)
tasks=$(ctr -n k8s.io tasks ls)
while read -r task pid _; do
  [[ $pid == [1-9]* && $(readlink "/proc/$pid/ns/net") != "$own_network" ]] || continue
  ctr -n k8s.io tasks kill --signal SIGKILL "$task" || true # it may have ended with its pod
done <<<"$tasks"
rm -rf /var/lib/cni/networks/k8s-cluster
# The old address goes last, since it tells the next run that this is unfinished.
[[ ! -e /sys/class/net/cni0 ]] || ip link delete cni0
