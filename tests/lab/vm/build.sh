# Builds the VM's Debian tree. It is not in ../build, so a change here keeps the ordinary cache.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/.. source-path=SCRIPTDIR/../build
source "$(dirname "${BASH_SOURCE[0]}")/../build/cache.sh"

vm_prerequisites=(e2fsprogs qemu-system-x86)
# With the lab's own prerequisites, so that a lab can run inside.
vm_packages=("${host_packages[@]}" "${prerequisites[@]}" kmod linux-image-cloud-amd64 udev)

vm_folder() {
  local key
  key=$({ cat "$parts/vm/build.sh" && echo "${vm_packages[*]}"; } | sha256sum)
  echo "$(recipe_folder)/vm-${key:0:12}"
}

lab_build_vm() (
  umask 022
  [[ $(uname -m) == x86_64 ]] || die "the lab's VM needs an x86-64 machine"
  prerequisites+=("${vm_prerequisites[@]}")
  lab_build
  lock_folder "$(recipe_folder)"
  [[ -d $(vm_folder) || -n $(debian_mirror) ]] || refresh_apt_lists
  cached "$(vm_folder)" build_vm_tree
)

build_vm_tree() {
  # The kernel finds an NVMe disk without an initrd.
  INITRD=No bootstrap trixie host --variant=apt --include="${vm_packages[*]}" \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*'
  configure_host_disk
  # This kernel is the host's own, so modules and every setting apply at boot.
  rm -r host/etc/systemd/system/{systemd-modules-load.service,systemd-sysctl.service.d}
  ln -s /usr/lib/systemd/system/systemd-networkd.service host/etc/systemd/system/multi-user.target.wants
  ln -s host/boot/vmlinuz-* kernel
}
