# shellcheck shell=bash
# Deletes entries of etcd, and gives others new values, which come in base64.
declare -ga DELETED REPLACED VALUES

for key in "${DELETED[@]}"; do
  etcdctl del -- "$key" >/dev/null
done
for index in "${!REPLACED[@]}"; do
  printf '%s' "${VALUES[index]}" | base64 -d | etcdctl put -- "${REPLACED[index]}" >/dev/null
done
