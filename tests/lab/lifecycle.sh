# The commands that change the lab. They take turns, under one lock.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/operator.sh"
source "$parts/build/cache.sh"
source "$parts/vm/disk.sh"

lock_lab() {
  umask 022
  lock_folder "$state"
}

lab_up() {
  check_host_names "$@"
  check_machine
  lab_build
  open_lab
  bring_up "$@"
}

lab_up_vm() {
  local host=$state/hosts/$1
  check_host_names "$1"
  check_machine
  lab_build_vm
  open_lab
  is_vm "$1" || [[ ! -e $host ]] || die "$1 is already a host in namespaces"
  mkdir -p "$host"
  is_vm "$1" || ln -s "$(vm_folder)" "$host/vm"
  bring_up "$1"
}

# Takes the lock, and starts the hub unless it runs.
open_lab() {
  local versions
  mapfile -t versions < <(kubernetes_versions)
  prepare_upstream
  lock_lab
  # Without a hub, whatever is here is left from a failed start or an earlier boot.
  if has_ended "$state/hub/process"; then
    clear_lab
    create_lab "${versions[-1]}"
  elif [[ ! $state/built -ef $(recipe_folder) ]]; then
    die "the running lab came from another recipe or cache; run: scripts/lab down"
  fi
  publish "${versions[@]}"
}

bring_up() {
  local name
  add_hosts "$@"
  power_on "$@"
  for name; do say "$name is up at $(lab_address "$name")"; done
}

# Usage: create_lab DEFAULT-VERSION
create_lab() {
  mount_memory
  ln -s "$(recipe_folder)" "$state/built"
  ssh-keygen -q -t ed25519 -N '' -C k8s-cluster-lab -f "$state/key"
  make_site_certificate
  write_shared_settings "$1"
  make_operator "$1"
  start_hub
}

# A test writes and deletes gigabytes, which on a slow disk takes longer than the test itself.
mount_memory() {
  local folder
  [[ -n ${LAB_IN_MEMORY:-} ]] || return 0
  for folder in "$state"/{hosts,operator}; do
    mkdir "$folder"
    mount -t tmpfs -o mode=755,size=75% k8s-cluster-lab "$folder"
  done
}

unmount_memory() {
  local folder
  for folder in "$state"/{hosts,operator}; do
    if mountpoint -q "$folder"; then umount --lazy "$folder"; fi
  done
}

add_hosts() {
  local name other
  for name; do
    [[ ! -e $state/hosts/$name/added ]] || continue
    assign_address "$name"
    install_host "$name"
    for other in $(added_hosts); do introduce "$other" "$name"; done
    introduce_to_operator "$name"
    # Last, so that an interrupted `up` does this host again.
    touch "$state/hosts/$name/added"
  done
}

added_hosts() {
  local name
  for name in $(host_names); do [[ ! -e $state/hosts/$name/added ]] || echo "$name"; done
}

install_host() {
  local known
  mapfile -t known < <({ added_hosts && echo "$1"; } | sort -u)
  make_disk "$1"
  introduce "$1" "${known[@]}"
  ! is_vm "$1" || make_vm_disks "$1"
}

lab_stop() {
  require_hosts "$@"
  lock_lab
  power_off "$@"
}

lab_start() {
  require_hosts "$@"
  lock_lab
  power_on "$@"
}

# Nobody is told the new key, as with a real re-imaged machine.
lab_reimage() {
  local name
  lab_stop "$@"
  for name; do install_host "$name"; done
  power_on "$@"
}

# Usage: lab_move NAME ADDRESS  As when DHCP gives a VM another address. Only the operator is told.
lab_move() {
  local old
  old=$(lab_address "$1")
  [[ $2 =~ ^${network//./\\.}\.(1[0-9][0-9]|2[0-4][0-9])$ ]] || die "choose an address from $network.100 to $network.249"
  ! grep -qxF "$2" "$state"/hosts/*/address || die "another host has $2"
  ! is_vm "$1" || die "a VM cannot be moved"
  lab_stop "$1"
  echo "$2" >"$state/hosts/$1/address"
  sed -i "s/\b${old//./\\.}\b/$2/" "$state"/operator/{etc/hosts,home/.ssh/{config,known_hosts}}
  power_on "$1"
}

# Usage: lab_copy FROM TO  As when a VM is cloned. The copy keeps its own hostname, machine id and ssh host key.
lab_copy() {
  local disk=$state/hosts/$2/disk
  require_hosts "$@"
  if is_vm "$1" || is_vm "$2"; then die "a VM cannot be copied"; fi
  lab_stop "$@"
  mv "$disk" "$disk.own"
  cp -a "$state/hosts/$1/disk" "$disk"
  cp -a "$disk.own"/upper/etc/{hostname,machine-id,ssh} "$disk/upper/etc"
  remove_tree "$disk.own"
  power_on "$@"
}

# Usage: lab_kind NAME KIND  Makes a fresh host more like one of another distribution.
lab_kind() {
  [[ -f $parts/kinds/$2 ]] || die "the kinds are: $(cd "$parts/kinds" && echo *)"
  lab_root "$1" env DEBIAN_FRONTEND=noninteractive "ADDRESS=$(lab_address "$1")" "GATEWAY=$gateway" \
    "MIRROR=$mirror_url" bash -c "$(<"$parts/kinds/$2")"
}

lab_down() {
  lock_lab
  clear_lab
  rmdir "$state"
}

clear_lab() {
  local names
  mapfile -t names < <(host_names)
  end_operator_sessions
  power_off "${names[@]}"
  within 30 terminate "$state/hub" || die "the hub did not end"
  unmount_memory
  remove_tree "$state"/*
}
