# shellcheck shell=bash
# Returns `release`: Helm's own record of the revision that is deployed, if one is. It needs no Helm.
declare -g NAMESPACE RELEASE

deployed() {
  local stored
  stored=$(patiently admin -n "$NAMESPACE" get secrets -l "owner=helm,name=$RELEASE,status=deployed" \
    --sort-by .metadata.creationTimestamp -o jsonpath='{range .items[*]}{.data.release}{"\n"}{end}') || return
  [[ -z $stored ]] || printf '%s' "${stored##*$'\n'}" | base64 -d | base64 -d | gzip -d
}

result release deployed
