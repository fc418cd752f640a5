# shellcheck shell=bash
# For each path that is a file: its SHA-256, mode, and owner by name and by number.
declare -ga TARGETS

for target in "${TARGETS[@]}"; do
  [[ -f $target ]] || continue
  sum=$(sha256sum <"$target")
  value "$target" "${sum%% *} $(stat -c '%a %U %U:%G %u %u:%g' -- "$target")"
done
