# Lays programs out under www/ as their makers publish them, checksum files included.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/..
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"
source "$parts/build/sources.sh"

# Usage: write_checksum FILE CHECKSUM-FILE  In the `hash  name` form.
write_checksum() { (cd "${1%/*}" && sha256sum "${1##*/}") >"$2"; }

# Usage: pack ARCHIVE FOLDER MEMBER...
pack() {
  mkdir -p "${1%/*}"
  tar --create --owner=0 --group=0 --directory "$2" "${@:3}" | gzip --fast >"$1"
}

build_kubernetes_release() {
  local program folder
  folder=www/dl.k8s.io/release/v$1/bin/linux/$(architecture)
  mkdir -p bin "$folder"
  if [[ -n ${LAB_UPSTREAM:-} && -d $LAB_UPSTREAM/files/${folder#www/} ]]; then
    for program in "${kubernetes_programs[@]}"; do install "$LAB_UPSTREAM/files/${folder#www/}/$program" bin; done
  else
    "fetch_kubernetes_from_$(binary_source)" "$1"
  fi
  for program in kubeadm kubelet kubectl; do
    ln "bin/$program" "$folder"
    sha256sum <"bin/$program" | cut -c 1-64 | tr -d '\n' >"$folder/$program.sha256"
  done
}

# Usage: build_containerd_release SUITE  Debian 13 has containerd 1.7; testing's containerd 2 runs on it too.
build_containerd_release() {
  local version archive
  bootstrap "$1" tree --variant=extract --include=containerd \
    --skip=essential/unlink --extract-hook="cp \"\$1\"/var/cache/apt/archives/containerd_*.deb ."
  version=$(dpkg-deb --field containerd_*.deb Version | grep -oE '^[0-9]+\.[0-9]+\.[0-9]+')
  archive=www/$(github_release containerd/containerd "$version")
  archive+=/containerd-$version-linux-$(architecture).tar.gz
  pack "$archive" tree/usr bin/{containerd,containerd-shim-runc-v2,ctr}
  write_checksum "$archive" "$archive.sha256sum"
  echo "K8S_CLUSTER_CONTAINERD_VERSION=$version" >environment
  remove_tree tree containerd_*.deb
}

build_node_releases() {
  local runc plugins helm
  mkdir bin cni
  "fetch_node_programs_from_$(binary_source)"

  runc=www/$(github_release opencontainers/runc "$runc_version")/runc.$(architecture)
  install -D bin/runc "$runc"
  write_checksum "$runc" "${runc%/*}/runc.sha256sum"

  plugins=www/$(github_release containernetworking/plugins "$cni_plugins_version")
  plugins+=/cni-plugins-linux-$(architecture)-v$cni_plugins_version.tgz
  pack "$plugins" cni .
  write_checksum "$plugins" "$plugins.sha256"

  helm=www/get.helm.sh/helm-v$helm_version-linux-$(architecture).tar.gz
  install -D -t "linux-$(architecture)" bin/helm
  pack "$helm" . "linux-$(architecture)"
  sha256sum <"$helm" | cut -c 1-64 >"$helm.sha256"

  printf '%s\n' "K8S_CLUSTER_RUNC_VERSION=$runc_version" "K8S_CLUSTER_HELM_VERSION=$helm_version" \
    "K8S_CLUSTER_CNI_PLUGINS_VERSION=$cni_plugins_version" >environment
  rm -r cni linux-* bin/runc
}
