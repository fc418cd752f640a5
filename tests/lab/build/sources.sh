# Fetches Go programs: from conda-forge where micromamba exists, else from their makers.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/..
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

runc_version=1.4.1
cni_plugins_version=1.3.0
coredns_version=1.8.4
helm_version=4.2.0
kubernetes_programs=(kubeadm kubelet kubectl kube-{apiserver,controller-manager,scheduler,proxy})

architecture() { dpkg --print-architecture; }

binary_source() { if command -v micromamba >/dev/null; then echo conda; else echo makers; fi; }

conda_install() {
  timeout --foreground 1200 micromamba create --yes --quiet --prefix "$PWD/conda" \
    --override-channels --channel conda-forge "$@"
}

# Usage: download URL CHECKSUM-URL FILE
download() {
  local sum sums curl=(curl --fail --silent --show-error --location --retry 3 --max-time 600)
  "${curl[@]}" --output "$3" "$1"
  sums=$("${curl[@]}" "$2")
  sum=$(sha256sum <"$3")
  [[ $sums == *"${sum%% *}"* ]] || die "$1 does not match its published checksum"
}

# Each pair below leaves the same files: bin/PROGRAM, and for the plugins cni/PLUGIN.

fetch_kubernetes_from_conda() {
  local program
  conda_install kubernetes-{server,node,client}="$1"
  for program in "${kubernetes_programs[@]}"; do cp -l "conda/bin/$program" bin; done
  rm -r conda
}

fetch_kubernetes_from_makers() {
  local program url
  for program in "${kubernetes_programs[@]}"; do
    url=https://dl.k8s.io/release/v$1/bin/linux/$(architecture)/$program
    download "$url" "$url.sha256" "bin/$program"
  done
  chmod 755 bin/*
}

fetch_node_programs_from_conda() {
  local bridge
  conda_install "runc=$runc_version" "cni-plugins=$cni_plugins_version" "coredns=$coredns_version" \
    "kubernetes-helm=$helm_version"
  install conda/bin/{runc,coredns,helm} bin
  bridge=$(find conda -type f -name bridge)
  install "${bridge%/*}"/* cni
  rm -r conda
}

fetch_node_programs_from_makers() {
  local url arch
  arch=$(architecture)
  url=https://$(github_release opencontainers/runc "$runc_version")
  download "$url/runc.$arch" "$url/runc.sha256sum" bin/runc
  chmod 755 bin/runc
  url=https://$(github_release containernetworking/plugins "$cni_plugins_version")
  url+=/cni-plugins-linux-$arch-v$cni_plugins_version.tgz
  download "$url" "$url.sha256" archive
  tar -xzf archive -C cni
  url=https://$(github_release coredns/coredns "$coredns_version")
  url+=/coredns_${coredns_version}_linux_$arch.tgz
  download "$url" "$url.sha256" archive
  tar -xzf archive -C bin
  url=https://get.helm.sh/helm-v$helm_version-linux-$arch.tar.gz
  download "$url" "$url.sha256" archive
  tar -xzf archive -C bin --strip-components=1 "linux-$arch/helm"
  rm archive
}

# Usage: github_release REPOSITORY VERSION
github_release() { echo "github.com/$1/releases/download/v$2"; }
