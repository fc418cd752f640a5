# shellcheck shell=bash
# Creates a join token, or with no SECRET deletes it. Listed tokens are also deleted when the session ends.
declare -g TOKENS TOKEN_ID SECRET

echo "$TOKEN_ID" >>"$TOKENS"
for _ in 1 2 3; do
  if [[ -z $SECRET ]]; then
    if revoke_tokens; then exit; fi
  elif printf '%s' "$SECRET" | admin apply --server-side --validate=false -f -; then
    exit
  fi
  sleep 1
done
fail "the API server rejected the change"
