# shellcheck shell=bash
# Loads modules, sets sysctls and stops swap, now and for later boots. Only what is wrong is named.
declare -g STOP_SWAP
declare -ga MODULES SYSCTLS

write_files
# An interrupted run may have written its file, so it is told each time.
if [[ -d /run/NetworkManager ]] && systemctl -q is-active NetworkManager; then
  within 30 nmcli general reload conf || warn "NetworkManager may take over the pods' interfaces until it is restarted"
fi
for module in "${MODULES[@]}"; do
  modprobe "$module" || fail "cannot load the kernel module $module" \
    "install the running kernel's modules (kernel-modules-extra on RHEL 10), or reboot into the installed kernel"
done
for setting in "${SYSCTLS[@]}"; do
  echo 1 >"/proc/sys/$setting" || fail "cannot set $setting to 1"
done
if [[ -n $STOP_SWAP ]]; then
  swap_line='^[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]'
  if grep -qsE "$swap_line" /etc/fstab; then
    back_up /etc/fstab
    sed -i --follow-symlinks -E "/$swap_line/s/^/# disabled by k8s-cluster: /" /etc/fstab
    sync -d /etc/fstab /etc
  fi
  swapoff -a || fail "cannot turn swap off" "free some memory, so that what is swapped out fits"
fi
