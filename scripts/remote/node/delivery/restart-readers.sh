# shellcheck shell=bash
# Restarts the COMPONENTS that read files which were just uploaded. If one does not come back, the old files do, all
# together: with the API server down, no later run could even read the cluster.
declare -ga COMPONENTS TARGETS

# restart_component COMPONENT: fails once it has crashed.
restart_component() {
  local before deadline=$((SECONDS + 180))
  before=$(restarts_of "$1")
  stop_component "$1"
  until is_healthy "$1"; do
    (($(restarts_of "$1") < before + 2 && SECONDS < deadline)) || return 1
    sleep 0.5
  done
}

put_back() {
  local target old=''
  tail -n 2 "$(newest_log "$1")" | cut -d ' ' -f 4- || true
  for target in "${TARGETS[@]}"; do
    if [[ -e $target.old~ ]]; then mv -T "$target.old~" "$target" && old+=" $target"; fi
  done
  [[ -n $old ]] || fail "$1 does not come up with its files"
  # A new kubelet knows of no crash loop to back off from.
  systemctl restart kubelet
  restart_component "$1" || true
  fail "$1 did not come up with the new files, and has the old ones again:$old"
}

for component in "${COMPONENTS[@]}"; do
  restart_component "$component" || put_back "$component"
done
for target in "${TARGETS[@]}"; do rm -f "$target.old~"; done
for component in "${COMPONENTS[@]}"; do clear_marker "restart-$component"; done
