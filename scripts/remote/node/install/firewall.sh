# shellcheck shell=bash
# Adds and removes this tool's rules in ufw or firewalld. Both steps and the peers service use it.
#
# A rule is one line: `ufw WORDS`, or `firewalld ZONE KIND VALUE`. The file $STATE/firewall-GROUP lists the rules that
# are ours, each after `adding` or `added`. A rule that the user made first is never listed, and so never removed.
declare -g STATE

# firewalld ARGUMENT...: asks about the stored settings, or changes them, whether or not firewalld runs.
firewalld() {
  if systemctl -q is-active firewalld; then firewall-cmd --permanent "$@"; else firewall-offline-cmd "$@"; fi
}

# Changes the running settings too, since a reload would drop those that the user has not stored.
change_firewalld() {
  firewalld "$@" >/dev/null
  if systemctl -q is-active firewalld; then firewall-cmd -q "$@"; fi
}

source_rule() {
  if [[ $1 == ufw ]]; then echo "ufw allow from $2"; else echo "firewalld trusted source $2"; fi
}

# Whether the user has a rule for the same traffic. It may deny that traffic, and ufw would replace it with ours.
user_has_rule() {
  local tool zone kind value rules
  read -r tool zone kind value <<<"$1"
  if [[ $tool == ufw ]]; then
    rules=$(ufw show added) || exit
    rules=$(sed -E "/ comment 'k8s-cluster'$/d; s/ comment '.*//; s/ (allow|deny|reject|limit)( log(-all)?)? / allow /" <<<"$rules")
    grep -qxF "$1" <<<"$rules"
  elif [[ $kind == source ]]; then
    firewalld --get-zone-of-source="$value" &>/dev/null
  else
    firewalld --zone="$zone" "--query-$kind=$value" >/dev/null
  fi
}

add_rule() {
  local -a words
  read -ra words <<<"$1"
  if [[ ${words[0]} == ufw ]]; then
    ufw "${words[@]:1}" comment k8s-cluster >/dev/null
  else
    change_firewalld --zone="${words[1]}" "--add-${words[2]}=${words[*]:3}"
  fi
}

# Leaves alone what the user has changed since: a ufw rule without our comment, or a port inside a wider range.
remove_rule() {
  local present
  local -a words
  read -ra words <<<"$1"
  if [[ ${words[0]} == ufw ]]; then
    command -v ufw >/dev/null || return 0
    present=$(ufw show added)
    grep -qxF "$1 comment 'k8s-cluster'" <<<"$present" || return 0
    read -ra words <<<"${1/allow/delete allow}"
    ufw "${words[@]:1}" comment k8s-cluster >/dev/null
  else
    command -v firewall-cmd >/dev/null || return 0
    present=$(firewalld --get-zones)
    [[ " $present " == *" ${words[1]} "* ]] || return 0
    present=$(firewalld --zone="${words[1]}" "--list-${words[2]}s")
    [[ " ${present//$'\n'/ } " == *" ${words[*]:3} "* ]] || return 0
    change_firewalld --zone="${words[1]}" "--remove-${words[2]}=${words[*]:3}"
  fi
}

# Writes the array `ours` of keep_rules to its `list`.
save_rules() {
  local rule
  mkdir -p "$STATE"
  for rule in "${!ours[@]}"; do echo "${ours[$rule]} $rule"; done >"$list.new~"
  sync -d "$list.new~"
  mv "$list.new~" "$list"
}

# keep_rules GROUP RULE...: makes these the rules of the group. One that the user has deleted is not put back.
keep_rules() {
  local list=$STATE/firewall-$1 stage rule
  local -A ours=() wanted=()
  if [[ -e $list ]]; then
    while read -r stage rule; do ours[$rule]=$stage; done <"$list"
  fi
  for rule in "${@:2}"; do
    wanted[$rule]=yes
    if [[ -z ${ours[$rule]:-} ]] && user_has_rule "$rule"; then continue; fi
    [[ ${ours[$rule]:-} != added ]] || continue
    ours[$rule]=adding
    save_rules
    add_rule "$rule"
    ours[$rule]=added
  done
  for rule in "${!ours[@]}"; do
    [[ -z ${wanted[$rule]:-} ]] || continue
    ours[$rule]=adding
    save_rules
    remove_rule "$rule"
    unset 'ours[$rule]'
  done
  save_rules
}
