# shellcheck shell=bash
# Sent ahead of every step that brings files.
declare -g STATE
declare -ga FILE_PATHS FILE_TEXTS FILE_MODES FILE_SERVICES

# Where the checksum of a file is kept, as this tool last wrote it.
sum_file_of() { echo "$STATE/written/${1//\//-}"; }

# Without a checksum only the most common edit can be told: a further runtime for containerd, such as a GPU's.
was_edited() {
  local sum_file
  sum_file=$(sum_file_of "$1")
  if [[ -s $sum_file ]]; then
    [[ $(cksum <"$1") != "$(<"$sum_file")" ]]
  else
    [[ $1 == /etc/containerd/config.toml && $(grep -F .runtimes. "$1" | grep -cv runc) != 0 ]]
  fi
}

keep_old_file() {
  local copy advice=''
  if [[ -f $1 ]] && was_edited "$1"; then
    copy=$(backup_path "$1")
    cp -pL "$1" "$copy"
    if [[ $1 == /etc/containerd/config.toml ]]; then
      mkdir -p /etc/containerd/conf.d
      advice="; settings in /etc/containerd/conf.d/*.toml are kept"
    fi
    warn "replaced $1, which had been edited; the edited file is now $copy$advice"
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
      sync "$path.new~"
      mv "$path.new~" "$path"
      mkdir -p "$STATE/written"
      # A checksum of a private file would help to guess its password.
      sum=$(cksum <"$path")
      (umask 077 && echo "$sum" >"$(sum_file_of "$path")")
    fi
  done
}
