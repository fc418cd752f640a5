# shellcheck shell=bash
# Makes this session's folder of files for other hosts. With ADDRESS, it serves them to whoever knows KEY, until the
# session ends. Returns `folder`, `port`, and `spare`: the free bytes above the point where the kubelet evicts pods.
declare -g INCOMING WATCHES ADDRESS KEY LIFETIME

open_incoming
install -d -m 700 "$INCOMING/relay" "$WATCHES"
cd "$INCOMING/relay" || exit
read -r block_size blocks available <<<"$(stat -f -c '%S %b %a' .)"
value spare $(((available - blocks * 15 / 100) * block_size))
[[ -n $ADDRESS ]] || exit 0

printf '%s' "$KEY" >key
# With a socket for stdin, bash would read root's .bashrc; hence --norc below.
# shellcheck disable=SC2016 # each connection's own bash expands it
answer='read -r -t 5 -n 200 key sum && [[ $key == "$(<key)" && $sum =~ ^[0-9a-f]{64}$ ]] && exec cat "$sum"'
# The port is one of the NodePorts, since firewalls let those through between nodes.
for _ in 1 2 3; do
  port=$((30000 + RANDOM % 2768))
  if knock "$ADDRESS" "$port" 2>/dev/null; then continue; fi
  set -m
  {
    : >"$WATCHES/$BASHPID.pid"
    within "$LIFETIME" systemd-socket-activate --listen "$ADDRESS:$port" --accept --inetd bash --norc -c "$answer" || true
    rm -f "$WATCHES/$BASHPID.pid"
  } &>/dev/null &
  set +m
  server=$!
  disown
  until knock "$ADDRESS" "$port" 2>/dev/null; do
    kill -0 "$server" 2>/dev/null || continue 2
    sleep 0.02
  done
  value port "$port"
  exit 0
done
fail "cannot listen on $ADDRESS"
