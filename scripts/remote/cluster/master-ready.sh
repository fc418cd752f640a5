# shellcheck shell=bash
# Returns `master` if this host is a master, and `ready` if its API server answers too.
declare -g STATE

[[ $(node_state) == master ]] || exit 0
value master yes
# One that is leaving must not be chosen to lead.
[[ ! -e $STATE/unfinished-reset && ! -e $STATE/unfinished-remove-node ]] || exit 0
if KUBECTL_SECONDS=3 admin get --raw /readyz >/dev/null; then value ready yes; fi
