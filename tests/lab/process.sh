# Starts, finds and ends the lab's long-lived processes.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# A pid alone may be reused; with its start time and the machine's boot it names one process.
process_identity() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] || return 1
  echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

# Usage: recorded_pid RECORD  Prints the pid, or fails if that process is gone.
recorded_pid() {
  local identity
  [[ -s $1 ]] || return 1
  identity=$(<"$1")
  [[ $(process_identity "${identity%% *}") == "$identity" ]] && echo "${identity%% *}"
}

is_running() { recorded_pid "$1" >/dev/null; }
has_ended() { ! is_running "$1"; }

# Usage: launch FOLDER COMMAND...  Runs the command as PID 1 of new namespaces, detached.
# The namespaces have no names or mounts outside, so they end with it.
launch() {
  local folder=$1
  (
    # The record is written before the lab's lock is let go, so `down` cannot miss it.
    local pid=$BASHPID descriptor
    process_identity "$pid" >"$folder/process"
    for descriptor in "/proc/$pid/fd/"*; do
      descriptor=${descriptor##*/}
      ((descriptor < 3)) || exec {descriptor}>&-
    done
    cd /
    exec env -i PATH="$system_path" setsid \
      unshare --net --mount --uts --ipc --pid --fork --kill-child "${@:2}"
  ) </dev/null >"$folder/log" 2>&1 &
  within 10 test -s "$folder/process" || die "could not start $2"
}

# Usage: init_pid FOLDER  The pid, as seen from outside, of what `launch` made PID 1.
init_pid() {
  local parent
  parent=$(recorded_pid "$1/process") && pgrep --parent "$parent"
}

# Usage: terminate FOLDER  Killing PID 1 ends its namespace; its parent outlives the rest.
terminate() {
  local pid
  if pid=$(init_pid "$1"); then kill -KILL "$pid" 2>/dev/null || true; fi
  has_ended "$1/process" || return 1
  rm -f "$1/process"
}

# Usage: await_boot FOLDER SECONDS CHECK...  Shows the log if the check does not come true.
await_boot() {
  local folder=$1
  if ! within "$2" settled "$folder" "${@:3}" || has_ended "$folder/process"; then
    tail -n 20 "$folder/log" >&2
    die "${folder##*/} did not start"
  fi
}

settled() { has_ended "$1/process" || "${@:2}"; }
