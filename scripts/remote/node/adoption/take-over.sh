# shellcheck shell=bash
# Copies the node's programs to where no package can replace them, and points its units there. It restarts nothing.
# Each path is noted before it changes, so that put-back.sh can undo all of it.
declare -g STATE NODE_NAME KUBELET_FLAGS
declare -ga COMPONENTS VERSIONS LATER_FILES FILE_PATHS

before=$STATE/before-adoption

# Only the first attempt finds a path as its owner left it.
note() {
  local path
  for path; do
    if grep -qsxF "$path" "$before/paths"; then continue; fi
    if [[ -e $path || -L $path ]]; then
      make_folder_for "$before/files$path"
      cp -pP "$path" "$before/files$path"
      sync -f "$before"
    fi
    echo "$path" >>"$before/paths"
    sync -d "$before/paths"
  done
}

copy_component() {
  local component=$1 to=/usr/local/bin program target
  local -a sources=("$(command -v "$1")") targets=()
  [[ $component != runc ]] || to=/usr/local/sbin
  if [[ $component == containerd ]]; then
    for program in ctr containerd-shim-runc-v2; do
      sources+=("$(command -v $program)") || fail "the host has no $program" "install it beside containerd"
    done
  fi
  for program in "${sources[@]}"; do
    target=$to/${program##*/}
    targets+=("$target")
    [[ $program != "$target" || -L $target ]] || continue
    note "$target" "$target.new~"
    mkdir -p $to
    install -m 755 "$program" "$target.new~" || fail "cannot copy $program to $to" "free some space there"
    sync -d "$target.new~"
    mv "$target.new~" "$target"
  done
  if has restorecon; then restorecon "${targets[@]}"; fi
  "${targets[0]}" --help &>/dev/null || fail "${targets[0]} does not run" "let programs run from $to"
  note "$STATE/installed/$component"
  { echo "$2" && stat -c '%s %n' "${targets[@]}"; } >"$STATE/installed/$component"
}

# The runtime looks for the CNI plugins where their package has put them, so that package is held.
hold_cni_plugins() {
  local package
  has apt-mark && package=$(dpkg-query -S /opt/cni/bin/loopback 2>/dev/null) || return 0
  package=${package%%:*}
  [[ -z $(apt-mark showhold "$package") ]] || return 0
  echo "$package" >"$before/held"
  apt-mark hold "$package" || fail "cannot hold the package $package" "wait for apt to end, then run the same command again"
}

# A later drop-in could still start the package's program.
require_command() {
  [[ $(systemctl show "$1" -p ExecStart) == *"path=/usr/local/bin/$1 "* ]] ||
    fail "systemd would not start /usr/local/bin/$1" "see which drop-in replaces its command, with: systemctl cat $1"
}

# What an earlier adoption left, when it was cut short at its very end, is out of date.
[[ -e $STATE/unfinished-adopt ]] || rm -rf "$before"
install -d -m 700 "$before"
mkdir -p "$STATE/installed"
set_marker unfinished-adopt

for index in "${!COMPONENTS[@]}"; do copy_component "${COMPONENTS[index]}" "${VERSIONS[index]}"; done
hold_cni_plugins

note "$STATE"/{adopted,node-name}
for file in "${FILE_PATHS[@]}" "${LATER_FILES[@]}"; do note "$file" "$(sum_file_of "$file")"; done
set_marker adopted "$KUBELET_FLAGS"
write_files
systemctl daemon-reload
require_command containerd
require_command kubelet
sync -f "$STATE"
set_marker node-name "$NODE_NAME"
