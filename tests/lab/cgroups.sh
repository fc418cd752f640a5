# Gives each host a cgroup tree of its own, on cgroup v1 or v2.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

has_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints the folders that a host's cgroups would take, one a hierarchy.
plan_cgroups() {
  local leaf=k8s-cluster-lab-$1 controllers path
  if has_cgroup_v2; then
    # Not under the caller's: a v2 group that holds processes cannot hand controllers down.
    echo "/sys/fs/cgroup/$leaf"
    return
  fi
  while IFS=: read -r _ controllers path; do
    if [[ -n $controllers && -d /sys/fs/cgroup/${controllers#name=} ]]; then
      echo "/sys/fs/cgroup/${controllers#name=}${path%/}/$leaf"
    fi
  done </proc/self/cgroup
}

# Usage: join_cgroups PLAN  Makes the groups and moves this shell into them.
join_cgroups() {
  local group setting
  while read -r group; do
    mkdir -p "$group"
    if [[ $group == /sys/fs/cgroup/cpuset/* ]]; then
      # A new v1 cpuset is empty and admits nobody.
      for setting in cpuset.cpus cpuset.mems; do cat "$group/../$setting" >"$group/$setting"; done
    fi
    echo 0 >"$group/cgroup.procs"
  done <"$1"
}

# Usage: mount_cgroups TARGET  Call it inside the host's cgroup namespace.
mount_cgroups() {
  local controllers folder alias
  if has_cgroup_v2; then
    # Mount options such as nsdelegate are ignored outside the first cgroup namespace.
    mount -t cgroup2 cgroup2 "$1"
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs "$1"
  while IFS=: read -r _ controllers _; do
    folder=${controllers#name=}
    [[ -n $folder && -d /sys/fs/cgroup/$folder ]] || continue
    mkdir "$1/$folder"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$1/$folder"
    for alias in ${folder//,/ }; do
      [[ -e $1/$alias ]] || ln -s "$folder" "$1/$alias"
    done
  done </proc/self/cgroup
}

# Usage: thaw_cgroups PLAN  On v1 a frozen process ignores even SIGKILL, and runc freezes some.
thaw_cgroups() {
  local group
  while read -r group; do
    [[ -e $group/freezer.state ]] || continue
    find "$group" -name freezer.state -exec tee {} + <<<THAWED &>/dev/null || true
  done <"$1"
}

# Usage: remove_cgroups PLAN  Fails while the kernel still counts a dying process in one.
remove_cgroups() {
  local group
  while read -r group; do
    [[ ! -d $group ]] || find "$group" -depth -type d -delete 2>/dev/null || return 1
  done <"$1"
}
