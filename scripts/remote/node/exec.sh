# shellcheck shell=bash
# Runs the user's command, and returns its `status`. Its lines are shown as they come, or returned as `output`.
declare -g LOGIN_USER AS_ROOT SHOWN LIMIT
declare -ga COMMAND

user=$LOGIN_USER
[[ -z $AS_ROOT ]] || user=root

IFS=: read -r _ _ _ _ _ home _ <<<"$(getent passwd "$user")"
cd "$home" 2>/dev/null || cd /
# These are the session's own choices, and not the host's.
unset LC_ALL TZ KUBERC

stop_command() {
  kill -TERM -- "-$group" || return 0
  for _ in {1..20}; do
    kill -0 -- "-$group" || return 0
    sleep 0.1
  done
  kill -KILL -- "-$group" || true
} 2>/dev/null

if [[ -n $SHOWN ]]; then frame show; else frame open output; fi
status=0 started=$SECONDS group=''
trap 'stop_command; exit 143' TERM
# The command gets a process group of its own, so that what it leaves running outlives the step, as under ssh.
# `cat` keeps such a process from writing into the session later, and the time limit covers the wait for its output.
set -m
# shellcheck disable=SC2016
runuser -u "$user" -- timeout --foreground "$LIMIT" \
  bash --norc -o pipefail -c 'exec -- "$@" 2>&1 | cat' bash "${COMMAND[@]}" &
group=$!
set +m
wait "$group" 2>/dev/null || status=$?
timed_out=''
if ((status == 124 && SECONDS - started >= LIMIT)); then
  timed_out=yes
  stop_command
fi
frame close
value status "$status"
[[ -z $timed_out ]] || value timed-out yes
