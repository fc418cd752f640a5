# shellcheck shell=bash
# Returns the events past the first SEEN. With FROM, it first starts the kubectl that streams them, which outlives the step.
declare -g WATCHES KEY FROM SEEN LIFETIME
events=$WATCHES/$KEY

if [[ -n $FROM ]]; then
  install -d -m 700 "$WATCHES"
  rm -f "$events"
  : >"$events"
  set -m
  {
    : >"$WATCHES/$BASHPID.pid"
    KUBECTL_SECONDS=$LIFETIME admin get --raw "$FROM" || true
    printf '\nended\n'
    rm -f "$WATCHES/$BASHPID.pid"
  } >>"$events" 2>/dev/null &
  disown
fi
[[ ! -e $events ]] || result events tail -n "+$((SEEN + 1))" "$events"
