# shellcheck shell=bash
# Runs etcd on the unpacked backup until the step ends, and aims `etcdctl` at it. Sent ahead of the steps that use it.
# This etcd has a network of its own, so nothing else can reach it.
declare -g STATE ETCD_IMAGE NODE_NAME

work=$STATE/restoring
container=k8s-cluster-unpacked-etcd

etcdctl() { nsenter --target "$(<"$work/etcd.pid")" --mount --net etcdctl --endpoints http://127.0.0.1:2379 "$@"; }

# A step that was killed may have left it.
ctr -n k8s.io tasks delete --force "$container" >/dev/null 2>&1 || true
ctr -n k8s.io containers delete "$container" >/dev/null 2>&1 || true
rm -f "$work/etcd.pid"

# With no quota, so that a large backup raises no alarm that the restored cluster would inherit.
ctr -n k8s.io run --rm --pid-file "$work/etcd.pid" --mount "type=bind,src=$work,dst=/work,options=rbind:rw" \
  "$ETCD_IMAGE" "$container" etcd --name "$NODE_NAME" --data-dir /work/data --quota-backend-bytes=-1 \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 </dev/null >"$work/etcd.log" 2>&1 9>&- &
runner=$!
stop_etcd() {
  # There is no task yet if the step ends while ctr is starting.
  ctr -n k8s.io tasks kill "$container" >/dev/null 2>&1 || kill "$runner" 2>/dev/null || true
  wait "$runner" || true
}
trap stop_etcd EXIT

until [[ -s $work/etcd.pid ]] && etcdctl get / >/dev/null 2>&1; do
  if ! kill -0 "$runner" 2>/dev/null; then
    tail -n 5 "$work/etcd.log"
    fail "etcd cannot start on the backup's data; nothing was replaced"
  fi
  sleep 0.2
done
