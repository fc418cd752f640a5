# shellcheck shell=bash
# Puts one of the user's files in place, whole or not at all, and restarts the COMPONENTS that read it. If one does not
# come back, the old file does: with the API server down, no later run could even read the cluster.
declare -g INCOMING NAME SUM TARGET MODE OWNER SERVICE
declare -ga COMPONENTS

# restart_component COMPONENT: fails once it has crashed.
restart_component() {
  local before deadline=$((SECONDS + 180))
  before=$(restarts_of "$1")
  progress "restart $1"
  stop_component "$1"
  until is_healthy "$1"; do
    (($(restarts_of "$1") < before + 2 && SECONDS < deadline)) || return 1
    sleep 0.5
  done
}

put_back() {
  tail -n 2 "$(newest_log "$1")" | cut -d ' ' -f 4- || true
  [[ -e $TARGET.old~ ]] || fail "$1 does not come up with $TARGET"
  mv -T "$TARGET.old~" "$TARGET"
  # A new kubelet knows of no crash loop to back off from.
  systemctl restart kubelet
  restart_component "$1" || true
  fail "$1 did not come up with the new $TARGET, and has the old one again"
}

[[ ! -d $TARGET ]] || fail "$TARGET is a folder" "give the file's own path as its \`to\`"
make_folder_for "$TARGET"
install -m 600 "$INCOMING/$NAME" "$TARGET.new~"
trap 'rm -rf "$INCOMING" "$TARGET.new~"' EXIT
[[ $(sha256sum <"$TARGET.new~") == "$SUM "* ]] || fail "$NAME changed, or was damaged, on its way to the host"
[[ $OWNER == *:* ]] || OWNER+=: # the user's own group
chown -h -- "$OWNER" "$TARGET.new~" || fail "the host has no owner ${OWNER%:}" "name a user that exists there"
chmod "$MODE" "$TARGET.new~"
sync "$TARGET.new~"
back_up "$TARGET"
# A run that was cut short has kept it already.
if ((${#COMPONENTS[@]})) && [[ -f $TARGET && ! -e $TARGET.old~ ]]; then cp -pL "$TARGET" "$TARGET.old~"; fi
for reader in $SERVICE "${COMPONENTS[@]}"; do set_marker "restart-$reader"; done
mv -T "$TARGET.new~" "$TARGET"
for reader in "${COMPONENTS[@]}"; do
  restart_component "$reader" || put_back "$reader"
  clear_marker "restart-$reader"
done
rm -f "$TARGET.old~"
