# Turns a host's fresh disk into a VM's images: a root file system and a swap device.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/.. source-path=SCRIPTDIR/../build
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

make_vm_disks() {
  local host=$state/hosts/$1
  write_vm_settings "$host"
  known_hosts_line "$1" >"$host/known_hosts"
  rm -f "$host"/{root,swap}.img
  # Its own mount namespace, so that an interruption leaves nothing mounted.
  unshare --mount "$parts/vm/pack-root" "$1"
  (umask 077 && truncate --size 256M "$host/swap.img")
  mkswap --quiet --label swap "$host/swap.img"
}

write_vm_settings() {
  local etc=$1/disk/upper/etc
  printf '%s\n' '/dev/nvme0n1 / ext4 defaults 0 0' 'LABEL=swap none swap sw 0 0' >"$etc/fstab"
  install -D -m 644 /dev/stdin "$etc/systemd/network/eth0.network" <<END
[Match]
Name=eth0

[Network]
Address=$(<"$1/address")/24
Gateway=$gateway
IPv6AcceptRA=no
END
}
