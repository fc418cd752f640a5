# shellcheck shell=bash
# Checks the files of an upgrade or a restore and keeps them, so that no node is stopped and then waits for a copy.
declare -g STATE INCOMING
declare -ga FILES SUMS

rm -rf "$STATE/staged"
install -d -m 700 "$STATE/staged"
cd "$STATE/staged" || exit
for index in "${!FILES[@]}"; do
  file=${FILES[index]}
  mv "$INCOMING/$file" .
  require_sum "$file" "${SUMS[index]}"
  # The relay may be serving this same file, so only the folder keeps others out.
  chmod 755 "$file"
done
