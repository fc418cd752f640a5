# shellcheck shell=bash
# Where a restore keeps its files. Sent ahead of each step for volumes.

# What lies in a volume's folder and is none of its data.
# shellcheck disable=SC2034
no_data=(lost+found .k8s-cluster-aside '.k8s-cluster-restoring*' '.before-restore-[0-9]*T[0-9]*')

# beside FOLDER: the start of the names of a restore's folders. They are on the volume's own file system, where a move
# takes no time. So they lie inside a volume that is a disk of its own.
beside() {
  if mountpoint -q "$1"; then echo "$1/"; else echo "$1"; fi
}
