# shellcheck shell=bash
# Returns `revisions`: the labels of each revision of a release, one revision a line. It needs no Helm.
declare -g NAMESPACE RELEASE

result revisions patiently admin -n "$NAMESPACE" get secrets -l "owner=helm,name=$RELEASE" \
  -o jsonpath='{range .items[*]}{.metadata.labels}{"\n"}{end}'
