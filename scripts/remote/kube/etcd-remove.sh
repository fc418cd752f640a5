# shellcheck shell=bash
# Takes one member out of etcd. etcd itself refuses for a few seconds after any member has connected.
declare -g MEMBER

for _ in {1..10}; do
  if said=$(etcdctl member remove "$MEMBER" 2>&1) || [[ $said == *@('member not found'|'server stopped')* ]]; then exit; fi
  sleep 1
done
printf '%s\n' "$said"
fail "etcd did not remove the member" "see its members with: k8s-cluster status"
