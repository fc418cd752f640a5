"""Building a cluster on fresh hosts."""

import argparse
import functools
import json
import pathlib

from lab import fresh, lab, operator, timed, workers
from runs import Runs

CONTESTANTS = {
    "tool": "k8s-cluster up --timings --master m1 {workers} 2>&1 | tee -a /tmp/k8s-cluster-bench.log",
    "other": "./other up --timings --master m1 {workers} 2>&1 | tee -a /tmp/k8s-cluster-bench.log",
    "peer": "./peer build m1 {workers}",
    "floor": "./floor m1 {workers}",
    "script": "./script m1 {workers}",
    "ansible": "ansible-playbook --forks {forks} --inventory m1,{inventory} playbook.yaml </dev/null | cat",
}
# Asked after the clock has stopped, so that nobody wins by returning early.
IS_BUILT = """ssh m1 sudo kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes,pods -A --no-headers >found
    (($(grep -c ' Ready ' found) == {nodes})) && grep -q 'coredns-.* 1/1 ' found || ! cat found"""


def build(contestant: str, names: list[str], delay: int | None = None) -> float:
    hosts = ["m1", *names]
    fresh(hosts)
    if contestant == "ansible":
        # Most images come with Python, so its installation is not timed.
        install = "sudo apt-get -qq update && sudo apt-get -qq -y install python3"
        operator(f"printf '%s\\n' {' '.join(hosts)} | xargs -P 4 -I @ ssh @ '{install}'")
    if contestant == "peer":
        operator(f"./peer prepare {' '.join(hosts)}")
    command = CONTESTANTS[contestant].format(workers=" ".join(names), forks=len(hosts), inventory=",".join(names))
    before = f"python3 relay.py {delay} {' '.join(hosts)}" if delay else ""
    return timed(command, before, IS_BUILT.format(nodes=len(hosts)))


def race(options: argparse.Namespace) -> Runs:
    names = workers(options.workers)
    named = [name for name in ["other", "peer"] if getattr(options, name)]
    usual = ["tool", *(named or ["floor", "script", "ansible"])]
    entered = {name: functools.partial(build, name, names, options.delay) for name in options.only or usual}
    runs = Runs(("tool", "floor"), ("tool", "other"), ("peer", "tool"), ("script", "tool"), ("ansible", "tool"))
    return runs.alternate(options.runs, dict(entered))


def rebuild(options: argparse.Namespace) -> Runs:
    """The two ways back to a clean cluster, against the first build on the same hosts."""
    names = workers(options.workers)
    hosts, is_built = " ".join(["m1", *names]), IS_BUILT.format(nodes=len(names) + 1)
    up = CONTESTANTS["tool"].format(workers=" ".join(names))
    restore = "k8s-cluster restore --timings --yes --master m1 clean.backup 2>&1 | tee -a /tmp/k8s-cluster-bench.log"
    runs = Runs(("reset and up", "first build"), ("restore", "reset and up"))
    for _ in range(options.runs):
        runs.add("first build", build("tool", names))
        runs.add("reset and up", timed(f"k8s-cluster reset --yes {hosts}; {up}", after=is_built))
        backup = "rm -f clean.backup; k8s-cluster backup --master m1 --output clean.backup >&2"
        runs.add("restore", timed(restore, backup, is_built))
    return runs


def others_ready(names: list[str], last_rate: int) -> float:
    """When all but the last worker were Ready. Every link is limited, so that a tenth has a meaning."""
    fresh(["m1", *names])
    for name in ["m1", *names]:
        rate = last_rate if name == names[-1] else 1000
        lab("limit", name, f"{rate}mbit")
    operator(f"k8s-cluster up --master m1 {' '.join(names)} --json --timings >result.json")
    spans = json.loads(pathlib.Path("result.json").read_text())["timings"]
    ready = [span for span in spans if span["step"] == "wait for Ready" and span["host"] != names[-1]]
    return max(float(span["start"] + span["seconds"]) for span in ready)


def slow_worker(options: argparse.Namespace) -> Runs:
    ready = functools.partial(others_ready, workers(options.workers))
    return Runs(("one slow", "all fast")).alternate(
        options.runs, {"one slow": lambda: ready(100), "all fast": lambda: ready(1000)}
    )
