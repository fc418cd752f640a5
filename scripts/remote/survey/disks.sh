# shellcheck shell=bash
# Says of each device what it holds, if anything, and changes nothing.
declare -ga DEVICES LABEL_COPIES

# in_use DEVICE SYSFS-FOLDER
in_use() {
  local point holders=("$2"/holders/*)
  point=$(awk -v number="$(<"$2/dev")" '$3 == number { print $5; exit }' /proc/self/mountinfo)
  if [[ -n $point ]]; then
    echo "is mounted on $point"
  elif grep -q "^$(realpath "$1") " /proc/swaps; then
    echo "is in use as swap"
  elif [[ -e ${holders[0]} ]]; then
    echo "is in use by ${holders[0]##*/}"
  fi
}

# A system disk is not mounted itself, and must never be offered for erasing.
disk_in_use() {
  local use partition name
  use=$(in_use "$1" "$2")
  for partition in "$2"/*/partition; do
    [[ -z $use && -e $partition ]] || break
    partition=${partition%/*}
    name=${partition##*/}
    use=$(in_use "/dev/$name" "$partition")
    [[ -z $use ]] || use="has the partition $name, which $use"
  done
  [[ -z $use ]] || echo "$use"
}

# has_ceph_label DEVICE SYSFS-FOLDER
has_ceph_label() {
  local gib label='bluestore block device'
  for gib in 0 "${LABEL_COPIES[@]}"; do
    # Asked for a place past the end, cmp would read the whole disk.
    ((gib << 30 < $(<"$2/size") * 512)) || break
    if cmp -s -n ${#label} -i $((gib << 30)):0 "$1" - <<<"$label"; then return 0; fi
  done
  return 1
}

contents() {
  local signatures partitions=("$2"/*/partition)
  signatures=$(wipefs --no-act --noheadings --output TYPE "$1") || return
  if [[ -e ${partitions[0]} ]]; then
    echo "has partitions"
  elif signatures=$(grep -vx ceph_bluestore <<<"$signatures" | grep .); then
    echo "holds data (${signatures%%[[:space:]]*})"
  elif has_ceph_label "$1" "$2"; then
    echo "holds data of an earlier Ceph cluster"
  elif ! cmp -s -n 4194304 "$1" /dev/zero; then
    echo "holds data of an unknown kind"
  fi
}

for device in "${DEVICES[@]}"; do
  [[ -b $device ]] || continue
  read -r major minor <<<"$(stat -L -c '0x%t 0x%T' "$device")"
  folder=/sys/dev/block/$((major)):$((minor))
  [[ -e $folder/size && $(<"$folder/size") != 0 ]] || continue
  value "bytes:$device" $(($(<"$folder/size") * 512))
  value "number:$device" "$((major)):$((minor))"
  [[ ! -d $folder/loop ]] || value loop yes
  result "use:$device" disk_in_use "$device" "$folder"
  result "contents:$device" contents "$device" "$folder" || fail "cannot read $device"
done
if compgen -G '/var/lib/rook/*' >/dev/null; then value rook-folder yes; fi
if [[ ! -d /sys/bus/rbd ]] && ! modprobe --dry-run rbd 2>/dev/null; then value no-rbd yes; fi
