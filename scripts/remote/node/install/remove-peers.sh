# shellcheck shell=bash
# Removes the peers service, and every rule that this tool gave the firewall.
declare -g STATE

unit=/etc/systemd/system/k8s-cluster-peers.service
[[ ! -e $unit ]] || systemctl -q disable --now k8s-cluster-peers
take_over_records
keep_rules nodes
keep_rules fixed
if has firewall-cmd && firewalld --info-policy=k8s-cluster &>/dev/null; then
  # Only a reload ends a running policy, so that one is emptied.
  while read -r rule; do
    [[ $rule != rule* ]] || firewall-cmd -q --policy=k8s-cluster --remove-rich-rule="$rule"
  done <<<"$(firewall-cmd --policy=k8s-cluster --list-rich-rules 2>/dev/null)"
  firewalld --delete-policy=k8s-cluster >/dev/null
fi
rm -f /etc/k8s-cluster/peers.sh /etc/keepalived/k8s-cluster-peers "$unit" \
  "$STATE"/{restart-k8s-cluster-peers,firewall-nodes,firewall-fixed}
systemctl daemon-reload
