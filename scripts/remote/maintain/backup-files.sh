# shellcheck shell=bash
# Sends /etc/kubernetes as a compressed tar archive.

{ said=$({ tar -cz -C /etc/kubernetes --exclude ./tmp . | send_data >&3; } 2>&1); } 3>&1 ||
  fail "cannot read /etc/kubernetes: ${said##*$'\n'}"
