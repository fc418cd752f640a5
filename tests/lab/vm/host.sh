# How a host under QEMU is told apart, turned on and entered.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/..
source "$(dirname "${BASH_SOURCE[0]}")/../hub.sh"

# The link leads to the VM's entry in the build cache.
is_vm() { [[ -L $state/hosts/$1/vm ]]; }

# Usage: launch_vm NAME HUB-NETWORK-NAMESPACE
launch_vm() {
  # A VM has no cgroups here, but power_off looks only at hosts that have a plan.
  : >"$state/hosts/$1/cgroups"
  launch "$state/hosts/$1" nsenter --net="$2" "$parts/vm/boot" "$1"
}

# Usage: exec_in_vm NAME COMMAND...  Replaces this shell. There is no way in but ssh.
exec_in_vm() {
  local host=$state/hosts/$1 namespace words=("${@:2}")
  is_running "$host/process" || die "$1 is off; run: scripts/lab start $1"
  namespace=$(hub_network)
  exec nsenter --net="$namespace" ssh -F none -i "$state/key" -o IdentitiesOnly=yes \
    -o BatchMode=yes -o UserKnownHostsFile="$host/known_hosts" -o ConnectTimeout=30 \
    -o ServerAliveInterval=20 "root@$(<"$host/address")" "${words[*]@Q}"
}
