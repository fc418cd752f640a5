# shellcheck shell=bash
# Returns `answers` if an API server is behind the endpoint. Unlike a bare load balancer, it complains of plain HTTP.
declare -g HOST PORT

said=$(http_get "$PORT" / "$HOST") || true
if [[ $said == *'to an HTTPS server'* ]]; then value answers yes; fi
