# shellcheck shell=bash
# Tries each of LINKS, all at once, for a few seconds. A link is `pod` or `host`, a test from below, and its arguments.
# For each one that stays broken it returns, under its position, `large BYTES`, `wrong WHAT` or `none WHAT`.
declare -g POD_UID OUTSIDE_NAME
declare -ga LINKS RESOLVERS
set +e

# Enough for two full packets, even of jumbo size. The headers of IP and TCP come on top.
large=20000 small=100 headers=52

# attempt FUNCTION ARGUMENT...: one exchange, from the link's start.
# Its children are ended here, since the `timeout` of uutils leaves them running, and they would hold the output open.
# A child that bash is just starting would miss any signal but KILL.
attempt() {
  local status=0
  setsid timeout --foreground -s KILL "$limit" "${enter[@]}" bash -c '"$@"' bash "$@" 2>&1 &
  wait $! || status=$?
  kill -KILL -- -$!
  return $status
} 2>/dev/null

no_answer() {
  local said=${1##*: }
  echo "none ${said:-no answer}"
}

test_connect() {
  local said
  said=$(attempt connect_to "$@") || no_answer "$said"
}

# test_size FUNCTION ARGUMENT...: for a function that takes the number of bytes last.
test_size() {
  local said passes=$small fails=9000 middle
  said=$(attempt "$@" $large) && return
  if [[ -z $is_last ]] || ! said=$(attempt "$@" $small); then
    no_answer "$said"
    return
  fi
  # The link may only just have come up.
  attempt "$@" $large >/dev/null && return
  limit=0.4
  while ((fails - passes > 10)); do
    middle=$(((passes + fails) / 2))
    if attempt "$@" $middle >/dev/null; then passes=$middle; else fails=$middle; fi
  done
  echo "large $((passes + headers))"
}

# test_name SERVER NAME ADDRESS. The server `own` is the one that the pod was given.
test_name() {
  local said
  if ! said=$(attempt ask_dns "${1/#own/$pod_server}" "$2") || [[ $said == 'port closed' ]]; then
    no_answer "$said"
  elif [[ $said != "$3" ]]; then
    echo "wrong $said"
  fi
}

# test_search NAME DOMAIN: a pod tries a name in each of its search domains before it tries the name itself.
test_search() {
  local domain
  for domain in "${pod_domains[@]}"; do
    [[ $domain != ?(*.)"$2" ]] || continue
    if [[ $(limit=1 attempt ask_dns "$pod_server" "$1.$domain") == [0-9]* ]]; then
      echo "wrong $domain"
      return
    fi
  done
}

# What the host's own name server makes of a name that no cache has. It fails if that server is silent.
ask_as_host() {
  local -a enter=()
  [[ -n $host_server ]] && limit=1 attempt ask_dns "$host_server" "$OUTSIDE_NAME"
}

test_outside_name() {
  local usual said
  usual=$(ask_as_host) || return 0
  [[ $usual != @(SERVFAIL|'port closed') ]] || return 0
  if ! said=$(attempt ask_dns "$pod_server" "$OUTSIDE_NAME"); then
    no_answer "$said"
  elif [[ $said != @("$usual"|'no such name'|'no address'|[0-9]*) ]]; then
    echo "wrong $said, where the host gets $usual from $host_server"
  fi
}

# The host's name server stands in for the world outside the cluster. Even a closed port shows that packets get there.
test_way_out() {
  local usual said
  usual=$(ask_as_host) || return 0
  if ! said=$(attempt ask_dns "$host_server" "$OUTSIDE_NAME") || [[ $said == 'port closed' && $usual != "$said" ]]; then
    no_answer "$said"
  fi
}

# try FROM TEST ARGUMENT...: the first attempts are short, since a new Service's first packets are often lost.
try() {
  local limit is_last='' said
  local -a enter=()
  [[ $1 == host ]] || enter=(nsenter --target "$pod" --net)
  for limit in 0.3 0.4 0.5 0.6 0.8 2; do
    [[ $limit != 2 ]] || is_last=yes
    said=$("test_$2" "${@:3}")
    [[ -n $said ]] || return 0
    sleep 0.1
  done
  echo "$said"
}

name_servers() { awk '$1 == "nameserver" { print $2 }' "$@" 2>/dev/null; }

pod_server=''
if [[ -n $POD_UID ]]; then
  pod=$(pod_process) || fail "its test pod has ended"
  pod_server=$(name_servers "/proc/$pod/root/etc/resolv.conf" | sed -n 1p)
  read -ra pod_domains <<<"$(sed -n 's/^search //p' "/proc/$pod/root/etc/resolv.conf")"
  host_server=$(for file in "${RESOLVERS[@]}"; do name_servers "$file"; done | grep -vE '^127\.|:' | sed -n 1p)
fi
broken=$(
  for index in "${!LINKS[@]}"; do
    read -ra words <<<"${LINKS[index]}"
    { said=$(try "${words[@]}") && [[ -n $said ]] && echo "$index ${said//$'\n'/ }"; } &
  done
  wait
)
while read -r index said; do
  [[ -z $index ]] || value "$index" "$said"
done <<<"$broken"
value tried "${#LINKS[@]}"
