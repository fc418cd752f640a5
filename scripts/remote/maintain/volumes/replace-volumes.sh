# shellcheck shell=bash
# Puts the staged files in each volume's place, and keeps what was there beside it.
# Only the contents move, since the folder itself may be a disk, and the kubelet has it mounted for its pods.
declare -ga NAMES PATHS no_data

uses_a_volume() {
  local spec name path
  spec=$(ctr -n k8s.io containers info --spec "$1" 2>/dev/null) || return 1
  for path in "${PATHS[@]%/}"; do
    [[ $spec != *'"source": "'@("$path"|"$(realpath -m "$path")")[/\"]* ]] || return 0
  done
  for name in "${NAMES[@]}"; do
    [[ $spec != *@(local-volume|volume-subpaths)/"$name"[/\"]* ]] || return 0
  done
  return 1
}

running() { ctr -n k8s.io tasks ls | awk 'NR > 1 && $3 != "STOPPED" { print $1 }'; }

# They get 10 s to write their files out. The kubelet starts them again.
stop_containers() {
  local id all signal deadline
  local -a users=()
  all=$(running) || fail "cannot list its containers, so no volume was replaced" "repair containerd, then run the same command again"
  for id in $all; do
    if uses_a_volume "$id"; then users+=("$id"); fi
  done
  ((${#users[@]})) || return 0
  for signal in SIGTERM SIGKILL; do
    for id in "${users[@]}"; do ctr -n k8s.io tasks kill --signal "$signal" "$id" 2>/dev/null || true; done
    for ((deadline = SECONDS + 10; SECONDS < deadline; )); do
      all=$(running)
      grep -qxF "${users[@]/#/-e}" <<<"$all" || return 0
      sleep 0.2
    done
  done
  fail "a container that uses a volume does not end, so none was replaced" "reboot the host, then run the same command again"
}

# move_contents FROM TO
move_contents() {
  local name
  local -a others=()
  for name in "${no_data[@]}"; do others+=(! -name "$name"); done
  find "$1/" -mindepth 1 -maxdepth 1 "${others[@]}" -exec mv --backup=numbered -t "$2" {} +
}

replace() {
  local own staged aside kept
  own=$(beside "$1")
  staged=$own.k8s-cluster-restoring aside=$own.k8s-cluster-aside
  [[ -d $staged ]] || fail "$staged is gone" "run the same command again"
  mkdir -p "$1"
  # A move that was cut short goes on in the same folder, so the old files stay together.
  install -d -m 700 "$aside"
  trap '' TERM
  move_contents "$1" "$aside"
  move_contents "$staged" "$1"
  # The folder's own owner, mode and ACL.
  tar -c -C "$staged" --format=posix --numeric-owner --xattrs --xattrs-include='*' --no-recursion . |
    tar -xp -C "$1" --numeric-owner --xattrs --xattrs-include='*'
  rmdir "$staged"
  if ! rmdir "$aside" 2>/dev/null; then
    printf -v kept '%s.before-restore-%(%Y%m%dT%H%M%S)T' "$own" -1
    mv -T --backup=numbered "$aside" "$kept"
    warn "the files that were in $1 are now in $kept; delete that once you do not need them"
  fi
  trap - TERM
  sync -f "$1"
}

# After a failure the kubelet stays stopped, so that no pod runs on half of its files.
if [[ $(node_state) == @(master|worker) ]]; then
  set_marker restart-kubelet
  systemctl stop kubelet
  stop_containers
fi
for path in "${PATHS[@]}"; do replace "$(realpath -m "$path")"; done
if [[ $(node_state) == @(master|worker) ]]; then
  systemctl start kubelet
  clear_marker restart-kubelet
fi
