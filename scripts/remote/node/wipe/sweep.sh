# shellcheck shell=bash
# Resets a host that is no node: deletes what earlier clusters, or a setup that never joined, have left of their secrets.

folders=$(cluster_copies)
for folder in $folders; do
  rm -rf "$folder"
  warn "deleted $folder, which held the data or keys of an earlier cluster"
done
delete_other_secrets
name_what_stays
