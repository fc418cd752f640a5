# shellcheck shell=bash
# Imports the user's archive, and gives each image the whole name by which the kubelet asks for it.
declare -g INCOMING ARCHIVE PLATFORM
declare -ga IMAGES IMPORTED_AS

trap 'rm -f "$INCOMING/$ARCHIVE"' EXIT
flags=(--platform "$PLATFORM")
if [[ $(ctr images import --help) == *--local* ]]; then flags+=(--local); fi
ctr -n k8s.io images import "${flags[@]}" "$INCOMING/$ARCHIVE" || fail "containerd cannot import the archive"
for index in "${!IMAGES[@]}"; do
  [[ ${IMAGES[index]} != "${IMPORTED_AS[index]}" ]] || continue
  ctr -n k8s.io images tag --force "${IMPORTED_AS[index]}" "${IMAGES[index]}"
done
