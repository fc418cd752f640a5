# shellcheck shell=bash
# Makes this session's folder of files for other hosts. With ADDRESS, an sshd of its own serves them until the session
# ends. Returns `folder`, and `spare`: the free bytes above the point where the kubelet evicts pods. With ADDRESS it also
# returns `port`, that sshd's public `host-key`, and the private `client-key` that it lets in.
declare -g INCOMING WATCHES ADDRESS LIFETIME MAX_STARTUPS

# Neither systemd nor a distribution gives this number to a user.
relay_user=65530
etc=$WATCHES/relay

# The folder that the sshd sees as /etc. So it knows one user, and none of the host's own logins or ssh settings.
write_etc() {
  install -d -m 755 "$etc" "$etc/files"
  ssh-keygen -q -t ecdsa -N '' -C '' -f "$etc/host-key"
  ssh-keygen -q -t ecdsa -N '' -C '' -f "$etc/client-key"
  value host-key "$(<"$etc/host-key.pub")"
  value client-key "$(<"$etc/client-key")"
  rm "$etc/client-key"
  chown "$relay_user" "$etc/host-key"
  echo "relay:*:$relay_user:$relay_user::/etc/files:/bin/sh" >"$etc/passwd"
  # All that a client can ask for is a file, by its SHA-256. A log would let strangers fill /run.
  printf '%s\n' >"$etc/sshd_config" \
    "ForceCommand case \$SSH_ORIGINAL_COMMAND in *[!0-9a-f]*) exit 1 ;; esac; exec cat ./\$SSH_ORIGINAL_COMMAND" \
    'HostKey /etc/host-key' \
    'AuthorizedKeysFile /etc/client-key.pub' \
    'AuthenticationMethods publickey' \
    'StrictModes no' \
    'DisableForwarding yes' \
    'PermitTTY no' \
    'LoginGraceTime 30' \
    "MaxStartups $MAX_STARTUPS" \
    'PidFile none' \
    'LogLevel QUIET'
}

# serve PORT: the mounts are seen only by the sshd. It is the first of its own processes, so its connections end with it.
# The empty /run hides nscd, which would answer for the host's users.
serve() {
  # shellcheck disable=SC2016 # the inner shell expands it
  local enter='mount -n --bind "$1" "$2/files"; mount -n --rbind "$2" /etc; mount -n -t tmpfs -o ro none /run
    shift 2; exec "$@"'
  within "$LIFETIME" unshare --mount --propagation slave --pid --fork sh -ec "$enter" sh "$INCOMING/relay" "$etc" \
    setpriv --reuid "$relay_user" --regid "$relay_user" --clear-groups --no-new-privs \
    "$sshd" -D -e -f /etc/sshd_config -o "ListenAddress $ADDRESS:$1"
}

open_incoming
install -d -m 755 "$INCOMING/relay"
read -r block_size blocks available <<<"$(stat -f -c '%S %b %a' "$INCOMING/relay")"
value spare $(((available - blocks * 15 / 100) * block_size))
[[ -n $ADDRESS ]] || exit 0

sshd=$(command -v sshd) || fail "it has no OpenSSH server"
install -d -m 700 "$WATCHES"
write_etc
# The port is one of the NodePorts, since firewalls let those through between nodes.
for _ in 1 2 3; do
  port=$((30000 + RANDOM % 2768))
  if knock "$ADDRESS" "$port" 2>/dev/null; then continue; fi
  set -m
  {
    : >"$WATCHES/$BASHPID.pid"
    serve "$port" || true
    rm -f "$WATCHES/$BASHPID.pid"
    # The end of its lifetime stops only unshare.
    kill -- "-$BASHPID"
  } &>"$WATCHES/relay.log" &
  set +m
  server=$!
  disown
  until knock "$ADDRESS" "$port" 2>/dev/null; do
    if ! kill -0 "$server" 2>/dev/null; then
      cat "$WATCHES/relay.log"
      continue 2
    fi
    sleep 0.02
  done
  value port "$port"
  exit 0
done
fail "cannot listen on $ADDRESS"
