# shellcheck shell=bash
# Adds copied files to the relay's folder, each under its SHA-256.
declare -g INCOMING
declare -ga FILES SUMS

for index in "${!FILES[@]}"; do
  mv -T "$INCOMING/${FILES[index]}" "$INCOMING/relay/${SUMS[index]}"
done
# The relay's sshd has a user of its own. The session's folder keeps every other user out.
chmod -R a+r "$INCOMING/relay"
