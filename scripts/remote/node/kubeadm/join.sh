# shellcheck shell=bash
# Joins this host as a worker, or with KEYS as a master. It looks again first, since another run may have done so.
declare -g STATE CONFIG DISCOVERY BOOTSTRAP DOUBT_TOKEN CA API_HOST API_PORT TAKE_OVER KEYS private
declare -ga PATCHES

state=$(node_state)
if [[ $state == master ]]; then
  [[ -n $KEYS && $(</etc/kubernetes/pki/ca.crt) == "$CA" ]] || fail "the host has become a master meanwhile"
  exit 0
fi
if [[ $state == worker ]]; then
  [[ $(</etc/kubernetes/pki/ca.crt) != "$CA" ]] || exit 0
  [[ -n $TAKE_OVER ]] || fail "the host has joined another cluster meanwhile"
fi
if has_made_a_cluster && [[ -z $KEYS || $(<"$STATE/initialising") != "$CA" ]]; then
  fail "an earlier run has made the host a master, and its cluster may be in use; nothing was changed" \
    "to discard this host's data, wipe it with: k8s-cluster reset"
fi

require_api_port "$API_HOST" "$API_PORT"
printf '%s' "$DISCOVERY" >"$private/discovery.conf"
if [[ -n $DOUBT_TOKEN ]]; then
  printf '%s' "$BOOTSTRAP" >"$private/bootstrap.conf"
  answer=$(within 20 kubectl --kubeconfig "$private/bootstrap.conf" get --raw /version 2>&1) && answer=accepted
  [[ $answer != *@(Unauthorized|'must be logged in')* ]] ||
    fail "the cluster refuses the token: it has expired, or was deleted" "make a new one with: k8s-cluster token"
  # The host's old cluster is not given up for a join that may well fail.
  [[ $state != worker || $answer == @(accepted|*Forbidden*) ]] ||
    fail "cannot find out whether the cluster accepts the token: ${answer##*$'\n'}"
fi

[[ -z $KEYS ]] || require_no_foreign_etcd
clear_the_way join
set_marker joining
if [[ -n $KEYS ]]; then
  set_marker initialising "$CA"
  mkdir -p /etc/kubernetes/pki
  printf '%s\n' "$KEYS" | base64 -d | tar -xz -C /etc/kubernetes/pki
fi
write_patches "$private/patches" "${PATCHES[@]}"
printf '%s' "$CONFIG" >"$private/join.yaml"
supervised_kubeadm join --config "$private/join.yaml"
# In this order, a master that has joined never looks like one that has made a cluster of its own.
clear_marker initialising
clear_marker joining
