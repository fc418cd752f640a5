# shellcheck shell=bash
# Installs or upgrades a copied chart. Its values, which may hold secrets, go on stdin.
declare -g INCOMING RELEASE NAMESPACE CHART VALUES LABEL DIGEST PATIENCE

trap 'rm -f "$INCOMING/$CHART"' EXIT
# A killed run leaves its revision pending, and Helm would then refuse every later one.
admin_change -n "$NAMESPACE" delete secrets -l "owner=helm,name=$RELEASE,$LABEL,status in (pending-install,pending-upgrade)" >/dev/null
printf '%s' "$VALUES" | helm --kubeconfig /etc/kubernetes/admin.conf --namespace "$NAMESPACE" \
  upgrade --install "$RELEASE" "$INCOMING/$CHART" --create-namespace --reset-values --values - \
  --server-side=true --force-conflicts --labels "$LABEL=$DIGEST" --timeout "${PATIENCE}s" >/dev/null ||
  fail "Helm cannot install $RELEASE" "fix the chart or its values, then run the same command again"
