# shellcheck shell=bash
# Finds a test pod on its host. Sent ahead of the steps that enter one.
declare -g POD_UID

# Prints the id of a process in the pod. Every runtime puts the pod's uid in the name of its cgroup.
pod_process() {
  local path
  while read -r path; do
    path=${path%/cgroup}
    if [[ -f $path/root/etc/resolv.conf && ! $path/ns/net -ef /proc/self/ns/net ]]; then
      echo "${path#/proc/}"
      return
    fi
  done <<<"$(grep -lsE "pod${POD_UID//-/[-_]}" /proc/[0-9]*/cgroup)"
  return 1
}
