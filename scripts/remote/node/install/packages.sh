# shellcheck shell=bash
# Installs missing system tools, after whoever else is using the package manager.
declare -g MANAGER PROXY NO_PROXY_LIST
declare -ga PACKAGES

if [[ -n $PROXY ]]; then export http_proxy=$PROXY https_proxy=$PROXY no_proxy=$NO_PROXY_LIST; fi

# Names what stands in the way, if anything.
holder() {
  local lock inode pid
  for lock in /var/lib/dpkg/lock-frontend /var/lib/dpkg/lock /var/lib/apt/lists/lock; do
    inode=$(stat -c %i "$lock" 2>/dev/null) || continue
    pid=$(awk -v file=":$inode\$" '$6 ~ file {print $5; exit}' /proc/locks)
    if [[ -n $pid ]]; then
      echo "$(cat "/proc/$pid/comm" 2>/dev/null) (pid $pid), which holds $lock"
      return
    fi
  done
}

announced='' deadline=$((SECONDS + 600))
while busy=$(holder) && [[ -n $busy ]]; do
  ((SECONDS < deadline)) || fail "still waiting for $busy" "let it finish, then run the same command again"
  [[ $busy == "$announced" ]] || progress "waiting for $busy"
  announced=$busy
  sleep 1
done

advice="fix the host's package sources, or install them by hand"
if [[ ${PACKAGES[*]} == *kernel-modules-extra* ]]; then
  advice+="; if they no longer have the running kernel, run \`dnf install kernel-modules-extra\` and reboot"
fi
case $MANAGER in
  apt-get)
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    apt=(apt-get -q -y -o DPkg::Lock::Timeout=120 -o Dpkg::Options::=--force-confold)
    # What a power cut during an earlier install leaves behind.
    if compgen -G '/var/lib/dpkg/updates/*' >/dev/null; then dpkg --force-confold --configure -a; fi
    "${apt[@]}" update || echo "apt-get update failed; trying the lists that are there"
    "${apt[@]}" install --no-install-recommends "${PACKAGES[@]}"
    ;;
  dnf) dnf -y install "${PACKAGES[@]}" ;;
  zypper) ZYPP_LOCK_TIMEOUT=120 zypper --non-interactive install --no-recommends "${PACKAGES[@]}" ;;
esac || fail "$MANAGER could not install ${PACKAGES[*]}" "$advice"

# Debian starts a service of its own, which has nothing to do.
if [[ " ${PACKAGES[*]} " == *' haproxy '* ]]; then systemctl -q disable --now haproxy; fi
