# Builds what comes from Debian: the hosts' disk, their apt repository and the lab's tools.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/..
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

host_packages=(systemd systemd-sysv dbus openssh-server sudo iproute2 iptables curl procps
  hostname mount libseccomp2)
repository_packages=(iptables nftables conntrack ipset ufw firewalld opendoas tcsh python3 keepalived
  haproxy ca-certificates systemd-resolved netplan.io network-manager docker.io docker-cli dnf zypper rpm createrepo-c)
tool_packages=(busybox docker-registry etcd-server etcd-client ipset nginx nftables)
# These act on the kernel or the consoles that hosts share with the machine, or wake up mid-test.
masked_units=(systemd-modules-load.service systemd-binfmt.service systemd-pstore.service
  systemd-random-seed.service proc-sys-fs-binfmt_misc.{automount,mount} dev-hugepages.mount
  sys-kernel-{config,debug,tracing}.mount sys-fs-fuse-connections.mount getty.target
  console-getty.service apt-daily{,-upgrade}.timer dpkg-db-backup.timer fstrim.timer)

# Empty on a machine that is not Debian, where mmdebstrap's default applies.
debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Usage: bootstrap SUITE TARGET OPTION...
bootstrap() {
  local mirror
  mirror=$(debian_mirror)
  apt-config dump | sed -nE '/^Acquire::(https?::|Check-)/p' >machine-apt.conf
  # Its own mount namespace, so that an interrupted build leaves nothing mounted.
  timeout --foreground 1200 unshare --mount mmdebstrap --quiet --mode=root \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --aptopt="$PWD/machine-apt.conf" \
    "${@:3}" "$1" "$2" ${mirror:+"$mirror"}
  rm machine-apt.conf
}

# Usage: download_hook FOLDER APT-ARGUMENT...  Prints a hook that saves packages in the folder.
download_hook() {
  mkdir -p "$1/partial"
  # shellcheck disable=SC2016
  printf 'APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq install --download-only %s %q %s' \
    '-o APT::Sandbox::User=root -o' "Dir::Cache::archives=$PWD/$1" "${*:2}"
}

build_debian() {
  # With no dpkg status apt fetches every dependency, so a host can get back whatever it removed.
  bootstrap trixie host --variant=apt --include="${host_packages[*]}" \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' \
    --customize-hook="$(download_hook debs "${tool_packages[@]}")" \
    --customize-hook="$(download_hook www/debian -o Dir::State::status=/dev/null "${repository_packages[@]}")"
  configure_host_disk
  index_repository www/debian
  unpack_tools
}

configure_host_disk() {
  local unit
  # Nothing of the building machine stays, and no identity that two hosts would share.
  rm -f host/etc/apt/apt.conf.d/*mmdebstrap host/etc/apt/sources.list.d/* host/etc/ssh/ssh_host_* \
    host/etc/{hostname,resolv.conf,machine-id} host/var/lib/dbus/machine-id
  echo "deb [trusted=yes] $mirror_url/debian ./" >host/etc/apt/sources.list
  echo "nameserver $gateway" >host/etc/resolv.conf
  echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >host/etc/ssh/sshd_config.d/lab.conf

  chroot host useradd --create-home --uid 1000 --shell /bin/bash ubuntu
  install -m 440 /dev/stdin host/etc/sudoers.d/ubuntu <<<'ubuntu ALL=(ALL:ALL) NOPASSWD: ALL'

  for unit in "${masked_units[@]}"; do ln -sf /dev/null "host/etc/systemd/system/$unit"; done
  install -D -m 644 /dev/stdin host/etc/systemd/system/systemd-sysctl.service.d/lab.conf <<'END'
# Only the network settings belong to this host.
[Service]
ExecStart=
ExecStart=/usr/lib/systemd/systemd-sysctl --prefix=/net
END
}

index_repository() (
  cd "$1"
  rm -rf partial lock
  apt-ftparchive packages . >Packages
  apt-ftparchive release . >../Release
  mv ../Release .
)

# Unpacked, not installed: the servers and images need only the programs and their libraries.
unpack_tools() {
  local package
  cp -al host tools
  for package in debs/*.deb; do dpkg-deb --extract "$package" tools; done
  dpkg-deb --field debs/etcd-server_*.deb Version | sed 's/-.*/-0/' >etcd-tag
  rm -r debs
}

# A second repository, with the programs that Ubuntu has in place of GNU's, and the C library that they need.
build_testing_repository() {
  mkdir -p www/testing
  bootstrap forky tree --variant=extract --include=sudo-rs,rust-coreutils,libc-bin \
    --skip=essential/unlink --extract-hook="cp \"\$1\"/var/cache/apt/archives/*.deb www/testing"
  remove_tree tree
  index_repository www/testing
}
