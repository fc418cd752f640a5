# shellcheck shell=bash
# Asks an API server that is not trusted yet for its CA, which the caller checks against the join string.
declare -g API_HOST API_PORT SERVER

require_api_port "$API_HOST" "$API_PORT"
# kubectl would prompt without a user. The server ignores this one, and takes the request as anonymous.
result cluster-info within 20 kubectl --kubeconfig /dev/null --server "$SERVER" --insecure-skip-tls-verify \
  --username anonymous --password none get --raw /api/v1/namespaces/kube-public/configmaps/cluster-info ||
  fail "$SERVER did not give its cluster-info" "check that the cluster allows anonymous discovery, as kubeadm's do"
