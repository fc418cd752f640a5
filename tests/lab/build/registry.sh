# Writes OCI images straight into a registry's storage under ./registry, so no server is needed.
# shellcheck shell=bash source-path=SCRIPTDIR source-path=SCRIPTDIR/..
source "$(dirname "${BASH_SOURCE[0]}")/sources.sh"

storage=registry/docker/registry/v2
oci=application/vnd.oci.image

blob_file() { echo "$storage/blobs/sha256/${1:0:2}/$1/data"; }

# Stores stdin and prints its hash.
store_blob() {
  local hash
  hash=$(tee blob | sha256sum | cut -c 1-64)
  mkdir -p "$(dirname "$(blob_file "$hash")")"
  mv blob "$(blob_file "$hash")"
  echo "$hash"
}

# Stores a folder, uncompressed for quick pulls and the same on every build, and prints its hash.
store_layer() { tar --create --sort=name --mtime=@0 --owner=0 --group=0 -C "$1" . | store_blob; }

# Usage: descriptor MEDIA-TYPE HASH
descriptor() {
  printf '{"mediaType":"%s","digest":"sha256:%s","size":%d}' \
    "$oci.$1" "$2" "$(stat -c %s "$(blob_file "$2")")"
}

# Usage: link_blob FOLDER HASH
link_blob() {
  mkdir -p "$1"
  printf 'sha256:%s' "$2" >"$1/link"
}

# Usage: store_image REPOSITORY:TAG CONFIG-MEMBERS LAYER-HASH...
store_image() {
  local repository=$storage/repositories/${1%:*} tag=${1##*:} hash config manifest layers='' ids=''
  for hash in "${@:3}"; do
    layers+=,$(descriptor layer.v1.tar "$hash")
    ids+=,\"sha256:$hash\"
  done
  config=$(printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=%s"]%s},%s}' \
    "$(architecture)" "$system_path" "${2:+,$2}" \
    "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[${ids#,}]}" | store_blob)
  manifest=$(printf '{"schemaVersion":2,"mediaType":"%s","config":%s,"layers":[%s]}' \
    "$oci.manifest.v1+json" "$(descriptor config.v1+json "$config")" "${layers#,}" | store_blob)
  for hash in "$config" "${@:3}"; do link_blob "$repository/_layers/sha256/$hash" "$hash"; done
  link_blob "$repository/_manifests/revisions/sha256/$manifest" "$manifest"
  link_blob "$repository/_manifests/tags/$tag/current" "$manifest"
}
