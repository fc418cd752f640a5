#!/usr/bin/env bash
# Managed by k8s-cluster. Applies /etc/k8s-cluster/routes, whose lines are: POD-RANGE NODE-ADDRESS
set -euo pipefail
pods=${1:?the pod range of the cluster}
table=/etc/k8s-cluster/routes
[[ -e $table ]] || table=/dev/null

# Only traffic that leaves the pod range is masqueraded, so pods see each other's addresses.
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

# The protocol number marks these routes as ours, so that those of departed nodes can be found.
ip route show proto 133 | awk -v table="$table" '
  BEGIN { while ((getline <table) > 0) if (/^[0-9]/) { wanted[$1]; print "route replace", $1, "via", $2, "proto 133" } }
  !($1 in wanted) { print "route delete", $1, "proto 133" }' | ip -force -batch -
