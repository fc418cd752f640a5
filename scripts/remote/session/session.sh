# shellcheck shell=bash
# The root shell that lives for a whole run: it starts steps, frames their results and ends them.
declare -g MARK LOGIN_USER HOLDER
exec 2>&1
cd / || exit
umask 022
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C TZ=UTC HOME=/root
# A kuberc in root's home can add flags to kubectl's commands, and an interactive `delete` would then do nothing.
export KUBERC=off
# kubeadm would copy these into the static pods, and kubectl would send API calls to the proxy.
unset http_proxy https_proxy no_proxy all_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY KUBECONFIG

# shellcheck disable=SC2034 # the steps use it
STATE=/var/lib/k8s-cluster
LOCK=/run/k8s-cluster.lock
# Beside the programs, so that putting one in place is a rename even where /var is a disk of its own.
TRANSIT=/usr/local/k8s-cluster.tmp
INCOMING=$TRANSIT/incoming.$$
TOKENS=/run/k8s-cluster.tokens.$$
TEST_NAMESPACES=/run/k8s-cluster.namespaces.$$
WATCHES=/run/k8s-cluster.watches.$$

frame() { printf '\n%s %s\n' "$MARK" "${*//$'\n'/ }"; }
progress() { frame progress "$1"; }
warn() { frame warn "$1"; }

# fail MESSAGE [FIX]
fail() {
  frame fail "$1"
  [[ -z ${2:-} ]] || frame hint "$2"
  exit 1
}

# value KEY TEXT: a result. Results are never logged, so they may hold secrets.
value() { printf '\n%s open %s\n%s\n%s close\n' "$MARK" "$1" "$2" "$MARK"; }

# result KEY COMMAND...: the command's stdout as a result; its stderr follows as ordinary output.
result() {
  local key=$1 errors status=0
  shift
  frame open "$key"
  { errors=$("$@" 2>&1 >&3) || status=$?; } 3>&1
  frame close
  [[ -z $errors ]] || printf '%s\n' "$errors"
  return "$status"
}

# Ends the step with 75 while another run's step holds the lock; the caller then asks again.
# The lock is an open file, so it cannot outlive the step's processes.
take_lock() {
  local mode=$1 name=$2
  [[ $mode == hold || ($mode == await && -e $LOCK) ]] || return 0
  exec 9>>"$LOCK"
  if ! flock -n "$([[ $mode == hold ]] && echo -x || echo -s)" 9; then
    frame locked "$(<"$LOCK")"
    exit 75
  fi
  if [[ $mode == hold ]]; then echo "$HOLDER ($name)" >"$LOCK"; else exec 9>&-; fi
}

# Returns after SECONDS, when a blank line arrives, when the connection closes, or when the run falls silent.
# A run that lives sends `:` every few seconds. Without that, a step would outlive a link that drops its packets.
await_reason_to_stop() {
  local line now left deadline='' silence=45
  # Unlike $SECONDS, the uptime does not jump when the clock is set.
  while IFS=. read -r now _ </proc/uptime; do
    left=$((${deadline:=$((now + $1 + 1))} - now))
    ((left > 0)) || break
    if read -r -t $((left < silence ? left : silence)) line; then
      [[ $line == : ]] || return
    elif (($? <= 128)); then
      return
    elif ((left > silence)); then
      frame fail "the step was stopped, because the host heard nothing from k8s-cluster for $silence s"
      return
    fi
  done
  frame timeout
}

# run_step SECONDS LOCK-MODE NAME: runs the function `step` in a process group of its own, under a watchdog.
run_step() {
  local group watchdog status
  set -m
  (
    set -euo pipefail
    take_lock "$2" "$3"
    step
  ) </dev/null &
  group=$!
  (
    await_reason_to_stop "$1"
    kill -TERM -- "-$group"
    sleep 3
    kill -KILL -- "-$group"
  ) 2>/dev/null &
  watchdog=$!
  set +m
  {
    wait "$group"
    status=$?
    kill -KILL -- "-$watchdog" "-$group"
    wait "$watchdog"
  } 2>/dev/null
  unset -f step
  frame end "$status"
}

# Deletes what sessions left when they were killed or lost their power, such as a backup's snapshot and keys.
# Each name holds its session's process id, which after a reboot may be another program's, or this new session's.
sweep_dead_sessions() {
  local path pid
  local -a words
  for path in "$TRANSIT"/incoming.* /run/k8s-cluster.watches.* /var/lib/etcd/k8s-cluster-snapshot.*; do
    [[ -e $path ]] || continue
    pid=${path%.part} pid=${pid##*.} words=()
    [[ ! -e /proc/$pid ]] || mapfile -d '' -t words <"/proc/$pid/cmdline"
    if [[ $pid == "$$" || ${words[*]} != 'bash -s' ]]; then rm -rf "$path"; fi
  done
}

# Makes the folder that scp, as the login user, copies into.
open_incoming() {
  install -d -m 755 "$TRANSIT" && install -d -m 700 -o "$LOGIN_USER" "$INCOMING" && value folder "$INCOMING"
}

# receive BYTES COMMAND...: gives the command that much of stdin. If it fails the rest is still read, or it would be run.
# A watchdog would need stdin too, so the command ends with its input or with the connection, and holds no lock.
receive() {
  frame send
  head -c "$1" | (
    (
      set -euo pipefail
      "${@:2}"
    )
    status=$?
    cat >/dev/null
    exit "$status"
  )
  frame end $?
}

# store NAME: writes stdin to a file in the incoming folder, whole or not at all.
store() {
  rm -f "$INCOMING/$1"
  cat >"$INCOMING/$1" || { rm -f "$INCOMING/$1" && false; }
}

# Passes stdin on to the run, in frames of a few megabytes. It is never logged, and the login user can never read it.
# shellcheck disable=SC2016 # split's shell expands it
send_data() { MARK=$MARK SHELL=/bin/sh split -a 9 -b 3M --filter 'printf "\n%s data " "$MARK" && base64 -w 0 && echo'; }

# time_input BYTES: discards that much of stdin, and returns how many microseconds it took to arrive.
time_input() {
  local started
  started=$(date +%s%N)
  frame send
  head -c "$1" >/dev/null
  frame end $((($(date +%s%N) - started) / 1000))
}

# Runs however the operator's side ends, so that even a killed run leaves no valid token and no test pod.
end_session() {
  local watch namespace
  for watch in "$WATCHES"/*.pid; do
    [[ ! -e $watch ]] || kill -- "-$(basename "$watch" .pid)"
  done
  [[ ! -e $WATCHES ]] || rm -rf "$WATCHES"
  [[ ! -e $TOKENS ]] || revoke_tokens
  if [[ -e $TEST_NAMESPACES ]]; then
    while read -r namespace; do delete_test_namespace "$namespace"; done <"$TEST_NAMESPACES"
    rm "$TEST_NAMESPACES"
  fi
  [[ ! -e $INCOMING ]] || rm -rf "$INCOMING"
  [[ ! -e $TRANSIT ]] || rmdir "$TRANSIT"
} >/dev/null 2>&1
trap end_session EXIT
sweep_dead_sessions >/dev/null 2>&1
