# Finds hosts, turns them on and off, and runs commands in them.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/hub.sh"
source "$parts/cgroups.sh"
source "$parts/vm/host.sh"

check_host_names() {
  local name
  for name; do
    [[ $name =~ ^[A-Za-z0-9]([A-Za-z0-9.-]{0,61}[A-Za-z0-9])?$ ]] || die "'$name' is not a host name"
  done
}

require_hosts() {
  local name
  check_host_names "$@"
  for name; do [[ -s $state/hosts/$name/address ]] || die "the lab has no host named $name"; done
}

host_names() {
  local host
  for host in "$state"/hosts/*; do echo "${host##*/}"; done
}

host_is_on() { is_running "$state/hosts/$1/process"; }

# The pid of a host's systemd. Early in a boot there is a PID 1 whose root is still the machine's.
systemd_pid() {
  local pid
  pid=$(init_pid "$state/hosts/$1") &&
    [[ $(cat "/proc/$pid/comm" 2>/dev/null) == systemd ]] && echo "$pid"
}

lab_address() {
  require_hosts "$1"
  cat "$state/hosts/$1/address"
}

lab_limit() {
  local address
  address=$(lab_address "$1")
  nsenter --net="$(hub_network)" tc qdisc replace dev "host${address##*.}" root tbf rate "$2" burst 1mb latency 50ms
}

# The switch then drops larger packets to and from the host, and tells nobody.
lab_limit_mtu() {
  local address
  address=$(lab_address "$1")
  nsenter --net="$(hub_network)" ip link set "host${address##*.}" mtu "$2"
}

# The mirror, the registry and the traffic between hosts stay fast, as for a laptop that reaches a data centre.
lab_limit_ssh() {
  nsenter --net="$(hub_network)" tc -batch - <<END
qdisc add dev lab0 root handle 1: htb
class add dev lab0 parent 1: classid 1:1 htb rate $1 burst 64kb cburst 64kb quantum 60000
filter add dev lab0 parent 1: protocol ip u32 match ip dport 22 0xffff flowid 1:1
END
}

lab_root() {
  local pid
  require_hosts "$1"
  ! is_vm "$1" || exec_in_vm "$@"
  pid=$(systemd_pid "$1") || die "$1 is off; run: scripts/lab start $1"
  exec nsenter --target "$pid" --mount --uts --ipc --net --pid --cgroup \
    /usr/bin/env -i PATH="$system_path" HOME=/root USER=root TERM="${TERM:-dumb}" "${@:2}"
}

host_has_booted() {
  # The target waits for sshd, unless a test has disabled it.
  (lab_root "$1" timeout 5 systemctl is-active multi-user.target) &>/dev/null
}

# Boots those that are off, all at once.
power_on() {
  local name namespace
  namespace=$(hub_network)
  for name; do
    if ! is_vm "$name" && ! systemd_pid "$name" >/dev/null; then
      # In the last moments of a shutdown, systemd has already made way for another program.
      within 60 has_ended "$state/hosts/$name/process" || die "$name did not finish shutting down"
    fi
    ! host_is_on "$name" || continue
    # A host that shut itself down left its cgroups.
    power_off "$name"
    if is_vm "$name"; then
      launch_vm "$name" "$namespace"
    else
      plan_cgroups "$name" >"$state/hosts/$name/cgroups"
      launch "$state/hosts/$name" "$parts/boot-host" "$name" "$namespace"
    fi
  done
  for name; do await_boot "$state/hosts/$name" 120 host_has_booted "$name"; done
}

power_off() {
  local name host
  # Everyone is told first, so that they die together.
  for name; do terminate "$state/hosts/$name" || true; done
  for name; do
    host=$state/hosts/$name
    [[ -e $host/cgroups ]] || continue
    within 60 end_host_processes "$host" || die "the processes of $name did not end"
    within 30 remove_cgroups "$host/cgroups" || die "the cgroups of $name are still in use"
    unplug "$(<"$host/address")"
    rm "$host/cgroups"
  done
}

end_host_processes() {
  thaw_cgroups "$1/cgroups"
  terminate "$1"
}

# The kernel removes a dead namespace's links only later, and the next boot wants the name.
unplug() {
  local namespace
  namespace=$(hub_network 2>/dev/null) || return 0
  nsenter --net="$namespace" ip link delete "host${1##*.}" 2>/dev/null || true
}
