# shellcheck shell=bash
# Returns `alive` if something listens on etcd's peer port at the address.
declare -g ADDRESS

if knock "$ADDRESS" 2380 2>/dev/null; then value alive yes; fi
