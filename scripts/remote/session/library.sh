# shellcheck shell=bash
# Helpers that several steps share. Sent once, with the session.
declare -g STATE TOKENS

# Each ctr would print containerd's notices, as of cgroup v1, and crowd out the lines that say why a step failed.
export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=true

has() { command -v "$1" >/dev/null; }

# A file's text, or nothing if it does not exist.
text_of() { [[ ! -e $1 ]] || cat "$1"; }

# within SECONDS PROGRAM ARGUMENT...: says when the time ran out, because the program then ends without a word.
within() {
  local status=0
  # Without --foreground, timeout would leave the step's process group.
  timeout --foreground -k 2 "$@" || status=$?
  if ((status == 124)); then echo "$2: no answer within $1 s" >&2; fi
  return "$status"
}

# For a request that containerd should answer at once. ctr itself would wait for ever.
quick_ctr() { within 30 ctr -n k8s.io "$@"; }

# The address and port that a master's API server advertises.
own_api_server() {
  local manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
  if [[ -f $manifest && $(<"$manifest") =~ advertise-address.endpoint:\ ([0-9.:]+) ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# A master asks its own API server, which answers when the shared endpoint does not.
# The time limit is outside kubectl, because --request-timeout does not cover connecting.
admin() {
  local server
  local -a own=()
  server=$(own_api_server)
  [[ -z $server ]] || own=(--server "https://$server")
  # Collecting garbage is a good part of a short kubectl's time.
  GOGC=400 within "${KUBECTL_SECONDS:-20}" kubectl --kubeconfig "/etc/kubernetes/${IDENTITY:-admin}.conf" "${own[@]}" "$@"
}

# patiently COMMAND...: a read of the API server, asked again for 5 s, and at least once, while it gets no real answer.
# An API server that has just started forbids everything until it has read its roles.
patiently() {
  local errors output status attempt deadline=$((SECONDS + 5))
  local missed='connection to the server .* was refused|Unable to connect to the server|no answer within|unexpected EOF'
  missed+='|connection reset|http2: |etcdserver: |apiserver (is shutting down|not ready)|\((Timeout|TooManyRequests)\)'
  missed+='|is forbidden: User .* cannot (get|list) '
  for ((attempt = 1; ; attempt++)); do
    status=0
    # What a failed attempt has printed is dropped.
    { errors=$({ output=$("$@") && printf '%s\n' "$output" >&4; } 2>&1) || status=$?; } 4>&1
    if ((status == 0 || (attempt > 1 && SECONDS >= deadline))) || [[ ! $errors =~ $missed || $errors == *x509:* ]]; then
      [[ -z $errors ]] || printf '%s\n' "$errors" >&2
      return "$status"
    fi
    sleep 0.5
  done
}

# A change that is not tried again gets longer than a question, because cutting it off fails the step.
admin_change() { KUBECTL_SECONDS=120 admin "$@"; }

# The address that a master's control plane was set up at. Another tool may advertise one that the host never had,
# so there it counts only if etcd listens on it.
master_address() {
  local address
  address=$(own_api_server) address=${address%:*}
  if [[ -e $STATE/node-name ]] || grep -qsF "listen-peer-urls=https://$address:" /etc/kubernetes/manifests/etcd.yaml; then
    echo "$address"
  fi
}

revoke_tokens() {
  local -a ids
  mapfile -t ids <"$TOKENS"
  admin -n kube-system delete secret --ignore-not-found --wait=false "${ids[@]/#/bootstrap-token-}" &&
    rm -f "$TOKENS"
}

# Its pods go at once. The namespace would take them only after some seconds, in which they would block a user's drain.
delete_test_namespace() {
  local said
  admin delete --raw "/api/v1/namespaces/$1/pods?gracePeriodSeconds=0" &>/dev/null &
  said=$(admin delete --raw "/api/v1/namespaces/$1" 2>&1) || [[ $said == *NotFound* ]] || { echo "$said" && return 1; }
  wait $! || true
}

# write_patches FOLDER [NAME TEXT]...: makes the folder hold just these patches for kubeadm.
write_patches() {
  local folder=$1
  rm -rf "$folder"
  install -d -m 700 "$folder"
  while shift && (($#)); do
    printf '%s' "$2" >"$folder/$1"
    sync -d "$folder/$1"
    shift
  done
}

# knock ADDRESS PORT [SECONDS]
# shellcheck disable=SC2016
knock() { within "${3:-3}" bash -c ': >"/dev/tcp/$0/$1"' "$1" "$2"; }

# require_api_port ADDRESS PORT: fails in seconds where kubeadm would try for five minutes.
require_api_port() {
  local attempt reason
  for attempt in 1 2 3; do
    if reason=$(knock "$1" "$2" 2>&1); then return; fi
    ((attempt == 3)) || sleep 1
  done
  reason=${reason##*: }
  fail "cannot reach the API server at $1 port $2: ${reason:-no answer}" \
    "open TCP port $2 on the master and on the way to it, or pick another network with --node-network"
}

# http_get PORT PATH [ADDRESS]: not every host has curl.
http_get() {
  # shellcheck disable=SC2016
  within 3 bash -c 'exec 3<>"/dev/tcp/$2/$0" && printf "GET %s HTTP/1.0\r\n\r\n" "$1" >&3 && cat <&3' \
    "$1" "$2" "${3:-127.0.0.1}" 2>/dev/null
}

# Markers survive a power cut, so an unfinished change is always seen by the next run.
set_marker() {
  mkdir -p "$STATE"
  (umask 077 && printf '%s' "${2:-}" >"$STATE/.$1")
  sync -d "$STATE/.$1"
  mv "$STATE/.$1" "$STATE/$1"
  sync -d "$STATE"
}

clear_marker() {
  [[ -e $STATE/$1 ]] || return 0
  rm "$STATE/$1"
  sync -d "$STATE"
}

# Whether /var/lib/etcd holds data with no sign of kubeadm or this tool, as when the host runs an etcd of its own.
# A wipe erases those signs first, so its marker keeps the answer.
has_foreign_etcd_data() {
  local sign
  [[ -e /var/lib/etcd/member ]] || return 1
  if [[ -e $STATE/resetting ]]; then
    [[ $(<"$STATE/resetting") == foreign-etcd ]]
    return
  fi
  for sign in /etc/kubernetes/{manifests/etcd.yaml,pki/etcd/server.crt} "$STATE"/initialising; do
    [[ ! -e $sign ]] || return 1
  done
}

# Prints fresh, partial, worker or master. Only a marker of our own can make a master count as partial,
# and the marker of an init only while the host has that init's CA: the user may since have made a cluster by hand.
node_state() {
  local etc=/etc/kubernetes
  if [[ -e $STATE/resetting ]] ||
    [[ -e $STATE/initialising && (! -s $etc/pki/ca.crt || $(<"$STATE/initialising") == "$(<"$etc/pki/ca.crt")") ]]; then
    echo partial
  elif [[ -e $etc/admin.conf || -e $etc/manifests/kube-apiserver.yaml ]] ||
    { [[ -e /var/lib/etcd/member ]] && ! has_foreign_etcd_data; }; then
    echo master
  elif [[ ! -e $STATE/joining && -s $etc/kubelet.conf && -s $etc/pki/ca.crt ]]; then
    echo worker
  elif [[ -e $STATE/joining || -e $etc/kubelet.conf || -e $etc/bootstrap-kubelet.conf ]]; then
    echo partial
  else
    echo fresh
  fi
}

# file_system KEY PATH: returns the file system that holds PATH, or would, as: its device; its block size;
# all its blocks and the available ones; all its inodes and the free ones; the nearest folder that exists.
# KEY:type is its type.
file_system() {
  local path about
  path=$(realpath -m "$2")
  until [[ -e $path ]]; do path=${path%/*} path=${path:-/}; done
  about=$(stat -f -c '%S %b %a %c %d|%T' "$path")
  value "$1" "$(stat -c %d "$path") ${about%|*} $path"
  value "$1:type" "${about#*|}"
}

# When the running kubelet started, by this host's clock; nothing if none runs.
kubelet_started() {
  local unit
  unit=$(systemctl show kubelet -p SubState -p ExecMainStartTimestamp 2>/dev/null) || return 0
  [[ $unit == *SubState=running* && $unit =~ Timestamp=([^$'\n']+) ]] || return 0
  date -d "${BASH_REMATCH[1]}" +%s
}

is_kubeadms_key() {
  local names='@(ca|sa|apiserver?(-kubelet-client|-etcd-client)|front-proxy-@(ca|client)|etcd/@(ca|server|peer|healthcheck-client))'
  # shellcheck disable=SC2053 # it is a pattern
  [[ $1 == */kubernetes/pki/$names.@(crt|key|pub) ]]
}

# Not `install -D`: some versions of uutils replace a linked folder, such as /sbin, with an empty one.
make_folder_for() { mkdir -p "${1%/*}/"; }

# require_sum FILE SHA256
require_sum() {
  [[ ! -L $1 && $(sha256sum <"$1") == "$2 "* ]] ||
    fail "${1##*/} was damaged on its way to the host" "check the host's disk space, then run the same command again"
}

# The highest restart number among a control-plane component's logs; -1 if it never started.
restarts_of() {
  local log highest=-1
  for log in /var/log/pods/kube-system_"$1"-*/"$1"/*.log; do
    log=${log##*/} log=${log%.log}
    if [[ $log =~ ^[0-9]+$ ]] && ((log > highest)); then highest=$log; fi
  done
  echo "$highest"
}

newest_log() {
  # shellcheck disable=SC2012 # the names are the kubelet's
  ls -t /var/log/pods/kube-system_"$1"-*/"$1"/*.log 2>/dev/null | sed -n 1p || true
}

is_running() { grep -qsx "${1:0:15}" /proc/[0-9]*/comm; }

# keeps_crashing COMPONENT RESTARTS-BEFORE. A third restart that is still running may yet succeed.
keeps_crashing() { (($(restarts_of "$1") > $2 + 2)) && ! is_running "$1"; }

kubelet_is_crashing() {
  local unit
  unit=$(systemctl show kubelet -p SubState -p NRestarts)
  [[ $unit == *SubState=auto-restart* && $unit != *NRestarts=0* ]]
}

# The running kubelet's complaints that the runtime cannot start a system pod at all, as with a broken runc.
runtime_errors() {
  local pid
  pid=$(systemctl show kubelet -p MainPID --value)
  journalctl -q -b -n 400 -o cat --since -90s "_PID=$pid" 2>/dev/null |
    grep -E 'CreatePodSandbox for pod failed.*failed to (create (containerd|shim) (task|container)|mount rootfs).*pod="kube-system/' || true
}

runtime_is_failing() { (($(runtime_errors | grep -c .) >= 2)); }
