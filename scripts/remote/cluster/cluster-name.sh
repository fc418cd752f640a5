# shellcheck shell=bash
# Returns `name`: the cluster's name in the login user's kubeconfig, if this tool has put it there.
declare -g FILE

[[ ! -e $FILE ]] || result name cat "$FILE"
