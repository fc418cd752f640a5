# shellcheck shell=bash
# Adds copied files to the relay's folder, each under its SHA-256.
declare -g INCOMING
declare -ga FILES SUMS

for index in "${!FILES[@]}"; do
  mv -T "$INCOMING/${FILES[index]}" "$INCOMING/relay/${SUMS[index]}"
done
