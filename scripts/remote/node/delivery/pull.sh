# shellcheck shell=bash
# Pulls the role's images side by side, so that a missing one is found before kubeadm waits for it.
# With OPTIONAL, one that cannot be pulled is left to the kubelet, which may have a pull secret for it.
declare -g STATE STAGED OPTIONAL CLUSTER_CONFIG PROXY NO_PROXY_LIST
declare -ga IMAGES LOGIN_HOSTS

[[ -z $STAGED ]] || PATH=$STATE/staged:$PATH
if [[ -n $CLUSTER_CONFIG ]]; then
  listed=$(printf '%s' "$CLUSTER_CONFIG" | kubeadm config images list --config /dev/stdin) ||
    fail "kubeadm rejects the configuration" "fix the file given with --kubeadm-config"
  mapfile -t -O "${#IMAGES[@]}" IMAGES <<<"$listed"
fi
if [[ -n $PROXY ]]; then export HTTP_PROXY=$PROXY HTTPS_PROXY=$PROXY NO_PROXY=$NO_PROXY_LIST; fi

# Only whole images count: an interrupted pull can leave a name without its layers.
present=$(ctr -n k8s.io images check --quiet 2>/dev/null) || present=''
local_pull=()
if [[ $(ctr images pull --help) == *--local* ]]; then local_pull=(--local); fi

pull() {
  local errors
  for _ in 1 2 3; do
    errors=$(ctr -n k8s.io images pull "${local_pull[@]}" --hosts-dir /etc/containerd/certs.d "$1" 2>&1 >/dev/null) &&
      return
    [[ $errors != *'not found'* ]] || break
    sleep 1
  done
  printf '%s\n' "$errors"
  [[ -n $OPTIONAL ]] || fail "cannot pull the image $1"
  warn "cannot pull $1 in advance, so the kubelet will try: ${errors##*$'\n'}"
}

declare -A jobs=()
for image in "${IMAGES[@]}"; do
  if [[ -n ${jobs[$image]:-} ]] || grep -qxF "$image" <<<"$present"; then continue; fi
  # ctr would need the password on its command line, so kubeadm or the kubelet has containerd pull these.
  if [[ " ${LOGIN_HOSTS[*]} " == *" ${image%%/*} "* ]]; then continue; fi
  pull "$image" &
  jobs[$image]=$!
done
for job in "${jobs[@]}"; do wait "$job"; done
