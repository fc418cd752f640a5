# shellcheck shell=bash
# Runs the user's command, and returns its `status`. Its lines are shown as they come, or returned as `output`.
declare -g LOGIN_USER AS_ROOT SHOWN LIMIT
declare -ga COMMAND

user=$LOGIN_USER
[[ -z $AS_ROOT ]] || user=root

run_command() (
  IFS=: read -r _ _ _ _ _ home _ <<<"$(getent passwd "$user")"
  cd "$home" 2>/dev/null || cd /
  # These are the session's own choices, and not the host's.
  unset LC_ALL TZ KUBERC
  exec runuser -u "$user" -- timeout --foreground -k 2 "$LIMIT" "${COMMAND[@]}" 2>&1
)

status=0 started=$SECONDS
if [[ -n $SHOWN ]]; then
  run_command | show_lines || status=$?
else
  result output run_command || status=$?
fi
value status "$status"
if (((status == 124 || status == 137) && SECONDS - started >= LIMIT)); then value timed-out yes; fi
