# shellcheck shell=bash
# Imports images from a copied archive, and pins them, since the kubelet's garbage collection could not pull them again.
declare -g INCOMING ARCHIVE PLATFORM
declare -ga IMAGES

trap 'rm -f "$INCOMING/$ARCHIVE"' EXIT
flags=(--platform "$PLATFORM")
if [[ $(ctr images import --help) == *--local* ]]; then flags+=(--local); fi
# containerd checks every blob against its digest.
ctr -n k8s.io images import "${flags[@]}" "$INCOMING/$ARCHIVE" || fail "cannot import the bundle's images"
for image in "${IMAGES[@]}"; do
  ctr -n k8s.io images label "$image" io.cri-containerd.pinned=pinned >/dev/null
done
