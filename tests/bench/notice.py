"""Usage: notice.py NODES RUNS  On the operator's side: how soon the tool sees a Node turn Ready, and at what cost."""

import json
import random
import subprocess
import sys
import time
from typing import Any


def kubectl(*words: str, given: Any = None) -> str:
    return subprocess.run(["kubectl", *words], input=json.dumps(given), check=True, text=True, stdout=-1).stdout


def set_ready(status: str) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    patch = {"status": {"conditions": [{"type": "Ready", "status": status, "lastHeartbeatTime": now}]}}
    kubectl("patch", "node", "m1", "--subresource=status", "--patch", json.dumps(patch))


def on_master(command: str) -> str:
    return subprocess.check_output(["ssh", "m1", "sudo", command], text=True)


def busy_seconds() -> float:
    """Of the master's ssh sessions, which is where kubectl runs, and of its API server."""
    counters = on_master("sh -c 'for pid in $(pgrep -x \"kube-apiserver|bash|kubectl\"); do cat /proc/$pid/stat || true; done'")
    return sum(int(field) for line in counters.splitlines() for field in line.split()[13:17]) / 100


count, runs = int(sys.argv[1]), int(sys.argv[2])
model = json.loads(kubectl("get", "node", "m1", "-o", "json"))
# Nothing else may write the Nodes, nor put pods on the copies.
on_master("pkill -STOP -x 'kubelet|kube-controller'")
labels = model["metadata"]["labels"]
names = [f"n{number}" for number in range(count - 1)]
copies = [
    {**model, "spec": {}, "metadata": {"name": name, "labels": {**labels, "kubernetes.io/hostname": name}}}
    for name in names
]
kubectl("create", "-f", "-", given={"apiVersion": "v1", "kind": "List", "items": copies})

moments = random.Random(1)
for _ in range(runs):
    set_ready("False")
    with subprocess.Popen(["k8s-cluster", "wait-ready", "--master", "m1", "m1", "--timeout", "1m"], stdout=2) as tool:
        time.sleep(2)
        started, busy = time.time(), busy_seconds()
        time.sleep(4 + moments.random())
        print("cores while waiting", (busy_seconds() - busy) / (time.time() - started))
        set_ready("True")
        turned = time.time()
        if tool.wait() != 0:
            sys.exit("wait-ready failed")
        print("seconds to notice", time.time() - turned)
