# shellcheck shell=bash
# Sent ahead of every step that brings files.
declare -g STATE
declare -ga FILE_PATHS FILE_TEXTS FILE_MODES FILE_SERVICES

# Where the checksum of a file is kept, as this tool last wrote it.
sum_file_of() { echo "$STATE/written/${1//\//-}"; }

# Whether the file is as this tool wrote it.
is_as_written() { [[ -s $(sum_file_of "$1") && $(cksum <"$1") == "$(<"$(sum_file_of "$1")")" ]]; }

# The tool's own files need no copy, and some of them hold passwords. The copy of containerd's configuration, if one was
# made, is left in OLD_CONTAINERD_CONFIG.
keep_old_file() {
  local copy
  if [[ ! -f $1 ]] || is_as_written "$1"; then
    :
  elif [[ $1 == /etc/containerd/config.toml && -e $STATE/adopted ]]; then
    back_up "$1" # it is only added to
  elif [[ $1 == /etc/containerd/config.toml ]]; then
    OLD_CONTAINERD_CONFIG=$(backup_path "$1")
    cp -pL "$1" "$OLD_CONTAINERD_CONFIG"
    mkdir -p /etc/containerd/conf.d
    warn "replaced $1, and kept its runtimes, registries and folders; the old file is now $OLD_CONTAINERD_CONFIG"
  elif [[ -s $(sum_file_of "$1") ]]; then
    copy=$(backup_path "$1")
    cp -pL "$1" "$copy"
    warn "replaced $1, which had been edited; the edited file is now $copy"
  else
    back_up "$1"
  fi
  rm -f "$(sum_file_of "$1")"
}

# Writes the step's files; an empty mode removes one. A changed file marks its service for a restart.
write_files() {
  local sum index path mode
  for index in "${!FILE_PATHS[@]}"; do
    path=${FILE_PATHS[index]} mode=${FILE_MODES[index]}
    if [[ -z $mode && ! -e $path ]]; then continue; fi
    if [[ -n $mode && -f $path && $(<"$path")$'\n' == "${FILE_TEXTS[index]}" ]]; then continue; fi
    [[ -z ${FILE_SERVICES[index]} ]] || set_marker "restart-${FILE_SERVICES[index]}"
    keep_old_file "$path"
    if [[ -z $mode ]]; then
      rm "$path"
    else
      make_folder_for "$path"
      install -m "$mode" /dev/null "$path.new~"
      printf '%s' "${FILE_TEXTS[index]}" >"$path.new~"
      sync -d "$path.new~"
      mv "$path.new~" "$path"
      mkdir -p "$STATE/written"
      # A checksum of a private file would help to guess its password.
      sum=$(cksum <"$path")
      (umask 077 && echo "$sum" >"$(sum_file_of "$path")")
    fi
  done
}
