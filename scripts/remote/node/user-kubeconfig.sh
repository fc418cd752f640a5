# shellcheck shell=bash
# Replaces the login user's kubeconfig. That user writes it, so a link cannot aim root elsewhere.
declare -g STATE LOGIN_USER TARGET TEXT ENTRY

# Once the file has this tool's entry, a copy would hold the admin's key.
[[ -e $STATE/kubeconfig-entry ]] || back_up "$TARGET"
[[ -z $ENTRY ]] || set_marker kubeconfig-entry "$ENTRY"
# shellcheck disable=SC2016
printf '%s' "$TEXT" | runuser -u "$LOGIN_USER" -- sh -ec '
  umask 077
  mkdir -p "${0%/*}"
  file=$(readlink -f "$0")
  cat >"$file.new~"
  sync -d "$file.new~"
  mv -f "$file.new~" "$file"' "$TARGET" || {
  # The cluster works without this file, so no command stops for it.
  warn "$LOGIN_USER cannot write $TARGET, which stays as it is; for a kubeconfig, run: k8s-cluster kubeconfig --output FILE"
  exit 0
}
[[ -n $ENTRY ]] || clear_marker kubeconfig-entry
