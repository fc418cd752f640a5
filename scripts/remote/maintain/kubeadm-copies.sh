# shellcheck shell=bash
# Each `kubeadm upgrade` leaves copies in /etc/kubernetes/tmp, one of them of etcd. Sent ahead of an upgrade's steps.

# trim_kubeadms_copies COUNT: of each kind, keeps the newest and that many of the oldest. Their names end in the time.
trim_kubeadms_copies() {
  local kind index
  local -a copies
  for kind in etcd manifests; do
    copies=(/etc/kubernetes/tmp/kubeadm-backup-"$kind"-*)
    for ((index = $1; index < ${#copies[@]} - 1; index++)); do rm -rf "${copies[index]}"; done
  done
}
