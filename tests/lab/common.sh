# Places, addresses and small helpers that every part of the lab shares.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
shopt -s inherit_errexit nullglob

parts=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
cache=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/k8s-cluster-lab
# Fixed, so that a caller with another HOME still finds the running lab.
state=/var/lib/k8s-cluster-lab

network=10.77.0
gateway=$network.1
mirror_url=http://$gateway:8080
registry_url=http://$gateway:5000
system_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
PATH=$PATH:/usr/sbin:/sbin

say() { printf 'lab: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Usage: within SECONDS COMMAND...  Fails unless the command has succeeded by then.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

# Waits for every job, so that a failure leaves none running behind the caller's back.
wait_for_jobs() {
  local job status=0
  for job; do wait "$job" || status=$?; done
  return "$status"
}

# Locks a folder on descriptor 9 until this shell ends. The last holder may have removed it.
lock_folder() {
  until [[ $1 -ef /dev/fd/9 ]]; do
    mkdir -p "$1"
    exec 9<"$1"
    flock --wait 900 9 || die "another lab command still holds $1"
  done
}

remove_tree() { rm -rf --one-file-system "$@"; }
