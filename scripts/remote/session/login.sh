# shellcheck shell=sh
# The first thing sent: becomes root, as plain sh, then hands stdin to a root bash.
# The root shell discards input up to the mark, so a password that sudo did not read is never run.
: "${MARK:?}"
PATH=$PATH:/usr/bin:/bin:/usr/local/bin
# sudo.rs reads what sudo says. That must be in English, and on stdout, to arrive before the next frame.
export LC_ALL=C
exec 2>&1
# shellcheck disable=SC2016
root_shell='bash -c : || { echo "the root shell may not start programs"; echo "$0 no-root"; exit 0; }
printf "\n%s root\n" "$0"; while read -r line; do [ "$line" != "$0" ] || break; done; bash -s; exit 0'

printf '\n%s login %s %s\n' "$MARK" "${SUDO_USER:-$(id -un)}" "${SSH_CONNECTION:-}"
if ! command -v bash >/dev/null; then
  echo "$MARK no-bash"
elif [ "$(id -u)" = 0 ]; then
  exec bash -c "$root_shell" "$MARK"
elif command -v sudo >/dev/null && sudo -n bash -c "$root_shell" "$MARK"; then
  :
elif command -v doas >/dev/null && doas -n bash -c "$root_shell" "$MARK"; then
  :
elif command -v sudo >/dev/null; then
  printf '\n%s password\n' "$MARK"
  IFS= read -r password || exit
  # Tried alone first: after a wrong password sudo would wait for another.
  if printf '%s\n' "$password" | sudo -S -k -p '' true; then
    printf '\n%s password\n' "$MARK"
    exec sudo -S -k -p '' bash -c "$root_shell" "$MARK"
  fi
  printf '\n%s wrong-password\n' "$MARK"
else
  printf '\n%s no-root\n' "$MARK"
fi
exit
