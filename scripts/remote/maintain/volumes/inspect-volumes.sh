# shellcheck shell=bash
# Returns `missing:PATH` for a volume that has no folder, and `trouble:PATH` for one that cannot be copied or replaced.
# Returns `real:PATH` for one that is reached through a link, and `device:PATH` for a block device.
# SIZES are the bytes that are about to be written for each.
declare -g STATE
declare -ga PATHS SIZES

declare -A needed=()

# A restore would move the host's own files out of such a folder.
holds_the_system() {
  local own
  for own in /{etc,usr,boot,home,root,dev,proc,sys,run,usr/local} /var/lib/{kubelet,containerd,etcd} "$STATE"; do
    [[ $own/ != "${1%/}"/* ]] || return 0
  done
  [[ $1 == /@(etc|boot|dev|proc|sys|usr/@(bin|sbin|lib*))/* ]]
}

has_mounts_below() {
  local point
  while read -r _ _ _ _ point _; do
    printf -v point '%b' "${point//\\/\\0}"
    [[ $point != "$1"/* ]] || return 0
  done </proc/self/mountinfo
  return 1
}

# require_room PATH BYTES: it counts the volumes before it on the same disk.
require_room() {
  local folder=$1 device free
  until [[ -d $folder ]]; do folder=${folder%/*} folder=${folder:-/}; done
  device=$(stat -c %d "$folder")
  needed[$device]=$((${needed[$device]:-0} + $2))
  free=$(($(stat -f -c '%a * %S' "$folder")))
  ((needed[$device] <= free)) || value "$key" "the disk of $folder has $((free >> 20)) MB free, and needs $((needed[$device] >> 20)) MB"
}

for index in "${!PATHS[@]}"; do
  path=$(realpath -m "${PATHS[index]}") key=trouble:${PATHS[index]} size=${SIZES[index]}
  own=$(beside "$path")
  [[ $path == "${PATHS[index]}" ]] || value "real:${PATHS[index]}" "$path"
  [[ -e $path ]] || value "missing:${PATHS[index]}" yes
  [[ ! -b $path ]] || value "device:${PATHS[index]}" yes
  if holds_the_system "$path"; then
    value "$key" "$path holds files of the host itself"
  elif [[ -e $path && ! -d $path ]]; then
    value "$key" "$path is not a folder"
  elif has_mounts_below "$path"; then
    value "$key" "another file system is mounted below $path"
  elif ((size > 0)); then
    # What a restore that was cut short has brought is replaced.
    for staged in "$own".k8s-cluster-restoring*; do
      [[ ! -d $staged ]] || size=$((size - $(du -sb "$staged" | cut -f 1)))
    done
    require_room "$path" "$size"
  elif [[ -d $own.k8s-cluster-aside ]]; then
    value "$key" "a restore was cut short, and some of its files are in $own.k8s-cluster-aside"
  fi
done
