# shellcheck shell=bash
# Sent ahead of the steps that end a master's part in the VIP.

stop_vip() {
  grep -qs '^# Managed by k8s-cluster' /etc/keepalived/keepalived.conf || return 0
  systemctl -q disable --now keepalived
  rm /etc/keepalived/keepalived.conf
}
