# shellcheck shell=bash
# Checks the copied release files where only root can touch them, and puts their programs in place.
declare -g STATE TRANSIT INCOMING STAGED
declare -ga COMPONENTS VERSIONS FILES SUMS

[[ -z $STAGED ]] || INCOMING=$STATE/staged
work=$TRANSIT/unpack
rm -rf "$work"
install -d -m 700 "$work"
mkdir -p "$STATE/installed"

install_component() {
  local component=$1 version=$2 file=$work/$3 sum=$4 from=$work/$1.d to=/usr/local/bin
  local stamp=$STATE/installed/$1 program target
  local -a targets=()
  mv "$INCOMING/$3" "$file"
  require_sum "$file" "$sum"
  mkdir "$from"
  case $component in
    containerd) tar -xzf "$file" -C "$from" --strip-components=1 ;;
    cni-plugins) tar -xzf "$file" -C "$from" && rm -f "$from"/{LICENSE,README.md} && to=/opt/cni/bin ;;
    crictl) tar -xzf "$file" -C "$from" ;;
    helm) tar -xzf "$file" -C "$from" --strip-components=1 --wildcards '*/helm' ;;
    runc) mv "$file" "$from/runc" && to=/usr/local/sbin ;;
    *) mv "$file" "$from/$component" ;;
  esac || fail "cannot unpack $3"
  mkdir -p "$to"
  for program in "$from"/*; do
    target=$to/${program##*/}
    targets+=("$target")
    if cmp -s "$program" "$target" && [[ -x $target ]]; then continue; fi
    if [[ -e $target ]] && ! grep -qsxF "$(stat -c '%s %n' "$target")" "$stamp"; then back_up "$target"; fi
    case $component in containerd | kubelet) set_marker "restart-$component" ;; esac
    chown 0:0 "$program"
    chmod 755 "$program"
    # Two moves: the last is a rename, which a running program does not notice.
    mv "$program" "$target.new~"
    mv "$target.new~" "$target" || fail "cannot replace $target"
  done
  if has restorecon; then restorecon "${targets[@]}"; fi
  { echo "$version" && stat -c '%s %n' "${targets[@]}"; } >"$stamp"
}

jobs=()
for index in "${!COMPONENTS[@]}"; do
  install_component "${COMPONENTS[index]}" "${VERSIONS[index]}" "${FILES[index]}" "${SUMS[index]}" &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job"; done
rm -rf "$work"
