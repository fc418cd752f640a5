# shellcheck shell=bash
# Returns `manifest`: the objects of a release.
declare -g NAMESPACE RELEASE

result manifest helm --kubeconfig /etc/kubernetes/admin.conf -n "$NAMESPACE" get manifest "$RELEASE"
