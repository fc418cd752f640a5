# shellcheck shell=bash
# Gives one control-plane component its new settings, and the old ones back if it does not come up:
# with the API server down, no later run could even read the cluster.
declare -g CONFIG COMPONENT NEW_NAMES
declare -ga PHASE PATCHES

private=/run/k8s-cluster.private
write_patches $private/patches "${PATCHES[@]}"
trap 'rm -rf $private' EXIT

run_phase() {
  printf '%s' "$CONFIG" | kubeadm init phase "$@" --config /dev/stdin ||
    fail "kubeadm rejects the new configuration" "fix the file given with --kubeadm-config"
}

await_health() {
  local deadline=$((SECONDS + 180))
  until is_healthy "$COMPONENT"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.5
  done
}

manifest=/etc/kubernetes/manifests/$COMPONENT.yaml
if [[ ! -s $manifest ]]; then
  rm -f "$manifest"
  run_phase "${PHASE[@]}"
  sync -d "$manifest"
  await_health || fail "$COMPONENT did not come up"
  write_files
  exit 0
fi

pki=/etc/kubernetes/pki
changed=("$manifest")
[[ -z $NEW_NAMES ]] || changed+=("$pki"/apiserver.{crt,key})
declare -A copies=()
for path in "${changed[@]}"; do
  copies[$path]=$(backup_path "$path")
  cp -p "$path" "${copies[$path]}"
done

put_back() {
  for path in "${changed[@]}"; do
    cp -p "${copies[$path]}" /etc/kubernetes/.restored && mv /etc/kubernetes/.restored "$path"
  done
}

# The kubelet names a static pod's log folder after its manifest, and each log after the restarts so far.
await_new_pod() {
  local log restarts excused=0 deadline=$((SECONDS + 180)) nudge=$((SECONDS + 10))
  while ((SECONDS < deadline)); do
    log=$(newest_log "$COMPONENT")
    if [[ -n $log && ${log%/*} != "${old_log%/*}" ]]; then
      restarts=$(basename "$log" .log)
      if [[ -n $old_pid && -d /proc/$old_pid ]]; then
        # A kubelet that has just started runs both pods for a while. The old one holds the port, and would answer.
        excused=$restarts
      elif is_healthy "$COMPONENT"; then
        return
      elif ((restarts > excused + 1)); then
        break
      fi
    elif ((SECONDS > nudge)); then
      # A kubelet that was still starting when the manifest changed never ends the old pod. A new kubelet does.
      nudge=$deadline
      if is_healthy "$COMPONENT"; then systemctl restart kubelet; fi
    fi
    sleep 0.3
  done
  sleep 1 # for its last words
  [[ -z $log ]] || { grep -m 1 'unknown flag' "$log" || tail -n 3 "$log"; } | cut -d ' ' -f 4-
  return 1
}

old_log=$(newest_log "$COMPONENT")
old_pid=$(pid_of "$COMPONENT") || true
trap 'put_back; rm -rf $private' EXIT
if [[ -n $NEW_NAMES ]]; then
  # The API server loads a new certificate by itself.
  rm "$pki"/apiserver.{crt,key}
  run_phase certs apiserver
fi
run_phase "${PHASE[@]}"
if ! cmp -s "$manifest" "${copies[$manifest]}" && ! await_new_pod; then
  put_back
  progress "put the old settings of $COMPONENT back"
  await_health || true
  fail "$COMPONENT did not come up with the new settings, and has its old ones again"
fi
trap 'rm -rf $private' EXIT
sync -d "${changed[@]}"
[[ -z $NEW_NAMES ]] || rm "${copies[$pki/apiserver.key]}"
write_files
