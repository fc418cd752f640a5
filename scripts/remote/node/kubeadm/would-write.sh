# shellcheck shell=bash
# Returns kubeadm's `version`, and each manifest as kubeadm would write it. It changes nothing.
declare -g STATE CONFIG STAGED HAS_ETCD

[[ -z $STAGED ]] || PATH=$STATE/staged:$PATH
folder=$(mktemp -d /run/k8s-cluster.manifests.XXXXXX)
trap 'rm -rf "$folder"' EXIT

rehearse() {
  printf '%s' "$CONFIG" | KUBEADM_INIT_DRYRUN_DIR=$folder kubeadm init phase "$@" --dry-run --config /dev/stdin >/dev/null ||
    fail "kubeadm cannot say which manifests it would write"
}

result version kubeadm version -o short
rehearse control-plane all
[[ -z $HAS_ETCD ]] || rehearse etcd local
while read -r path; do
  name=${path##*/}
  value "manifest:${name%.yaml}" "$(<"$path")"
done < <(find "$folder" -name '*.yaml')
