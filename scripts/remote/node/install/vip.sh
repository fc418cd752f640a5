# shellcheck shell=bash
# Starts keepalived. The first master waits for the address, which kubeadm is about to use.
declare -g VIP MUST_HOLD SELINUX

give_up() {
  journalctl -q -u keepalived -n 5 -o cat
  fail "$1" "$2"
}

# SELinux would deny the check of the API server, and the address would stay on a dead one.
if [[ -n $SELINUX ]]; then
  setsebool -P keepalived_connect_any on ||
    fail "cannot let keepalived check the API server" "run: setsebool -P keepalived_connect_any on"
fi
write_files
systemctl -q enable keepalived
systemctl restart keepalived || give_up "keepalived does not start" "see: journalctl -u keepalived"
clear_marker restart-keepalived

deadline=$((SECONDS + 20))
while [[ -n $MUST_HOLD && -z $(ip -o address show to "$VIP") ]]; do
  ((SECONDS < deadline)) || give_up "keepalived did not take the address $VIP" "see: journalctl -u keepalived"
  sleep 0.2
done
