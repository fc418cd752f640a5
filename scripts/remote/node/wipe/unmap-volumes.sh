# shellcheck shell=bash
# Lets go of the cluster's Ceph volumes. Ceph's own pods keep running, since an unmount waits for their answer.

systemctl stop kubelet
for folder in /var/lib/kubelet/pods/*/{volumes,volumeDevices}/kubernetes.io~csi; do
  [[ -d $folder ]] || continue
  pod=${folder%/*/*}
  containers=$(quick_ctr containers ls -q "labels.\"io.kubernetes.pod.uid\"==${pod##*/}") ||
    fail "containerd does not say which containers use Ceph's volumes, so none was unmapped"
  for id in $containers; do end_task "$id"; done
done
unmount_volumes

control=/sys/bus/rbd/remove_single_major
[[ -e $control ]] || control=/sys/bus/rbd/remove
for device in /sys/bus/rbd/devices/*; do
  # Other images were mapped by the host's admin.
  grep -qs '^csi-vol-' "$device/name" || continue
  # Without `force`, the loop device that the kubelet puts on a raw volume would keep it busy.
  echo "${device##*/} force" >>"$control" || fail "cannot unmap /dev/rbd${device##*/}"
done
