# shellcheck shell=bash
# Puts one of the user's files in place, whole or not at all, and marks what reads it for a restart.
declare -g INCOMING NAME SUM TARGET MODE OWNER SERVICE
declare -ga COMPONENTS

[[ ! -d $TARGET ]] || fail "$TARGET is a folder" "give the file's own path as its \`to\`"
make_folder_for "$TARGET"
install -m 600 "$INCOMING/$NAME" "$TARGET.new~"
trap 'rm -rf "$INCOMING" "$TARGET.new~"' EXIT
[[ $(sha256sum <"$TARGET.new~") == "$SUM "* ]] || fail "$NAME changed, or was damaged, on its way to the host"
[[ $OWNER == *:* ]] || OWNER+=: # the user's own group
chown -h -- "$OWNER" "$TARGET.new~" || fail "the host has no owner ${OWNER%:}" "name a user that exists there"
chmod "$MODE" "$TARGET.new~"
sync -d "$TARGET.new~"
back_up "$TARGET"
# For restart-readers.sh to fall back on. A run that was cut short has kept it already.
if ((${#COMPONENTS[@]})) && [[ -f $TARGET && ! -e $TARGET.old~ ]]; then cp -pL "$TARGET" "$TARGET.old~"; fi
for reader in $SERVICE "${COMPONENTS[@]}"; do set_marker "restart-$reader"; done
mv -T "$TARGET.new~" "$TARGET"
