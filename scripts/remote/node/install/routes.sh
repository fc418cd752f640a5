#!/usr/bin/env bash
# Managed by k8s-cluster. Applies /etc/k8s-cluster/routes, whose lines are: POD-RANGE NODE-ADDRESS
# Usage: routes.sh POD-RANGE [watch]
set -euo pipefail
pods=${1:?the pod range of the cluster}
table=/etc/k8s-cluster/routes
[[ -e $table ]] || table=/dev/null

# Only traffic that leaves the pod range is masqueraded, so pods see each other's addresses.
add_rules() {
  iptables-restore --wait --noflush <<END
*nat
:K8S-CLUSTER - [0:0]
-A K8S-CLUSTER -s $pods ! -d $pods -j MASQUERADE
COMMIT
*filter
:K8S-CLUSTER - [0:0]
-A K8S-CLUSTER -s $pods -j ACCEPT
-A K8S-CLUSTER -d $pods -j ACCEPT
COMMIT
END
  iptables -w -t nat -C POSTROUTING -j K8S-CLUSTER 2>/dev/null || iptables -w -t nat -A POSTROUTING -j K8S-CLUSTER
  iptables -w -C FORWARD -j K8S-CLUSTER 2>/dev/null || iptables -w -A FORWARD -j K8S-CLUSTER
}

has_rules() {
  iptables -w -t nat -C POSTROUTING -j K8S-CLUSTER && iptables -w -C FORWARD -j K8S-CLUSTER &&
    iptables -w -t nat -C K8S-CLUSTER -s "$pods" ! -d "$pods" -j MASQUERADE &&
    iptables -w -C K8S-CLUSTER -d "$pods" -j ACCEPT
} 2>/dev/null

# The protocol number marks these routes as ours, so that those of departed nodes can be found.
route_changes() {
  ip route show proto 133 | awk -v table="$table" '
    BEGIN { while ((getline <table) > 0) if (/^[0-9]/) via[$1] = $2 }
    !($1 in via) { print "route delete", $1, "proto 133"; next }
    via[$1] == $3 { delete via[$1] }
    END { for (range in via) print "route replace", range, "via", via[range], "proto 133" }'
}

if [[ ${2:-} != watch ]]; then
  add_rules
  # A node that has moved to another subnet cannot be routed to until the table has its new address.
  route_changes | ip -force -batch - || true
  exit
fi

# A link that goes down takes its routes with it, and a firewall's reload takes the rules.
while sleep 3; do
  has_rules || add_rules
  changes=$(route_changes)
  [[ -z $changes ]] || ip -force -batch - <<<"$changes" 2>/dev/null || true
done
