# shellcheck shell=bash
# Uninstalls a release, and waits until its objects are gone.
declare -g NAMESPACE RELEASE PATIENCE

helm --kubeconfig /etc/kubernetes/admin.conf -n "$NAMESPACE" uninstall "$RELEASE" --wait --timeout "${PATIENCE}s"
