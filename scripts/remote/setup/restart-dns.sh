# shellcheck shell=bash
# CoreDNS would wait most of a minute on its connection to the master's old address.
admin_change -n kube-system delete pods --selector k8s-app=kube-dns --wait=false
