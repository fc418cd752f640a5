"""What runs against a cluster that is there already, and `check`."""

import argparse
import pathlib

from lab import fresh, lab, operator, timed, workers
from runs import Runs


def ssh_to_all(hosts: str) -> str:
    return f"printf '%s\\n' {hosts} | xargs -P 0 -I @ ssh -n @ true"


def build(names: list[str], spares: list[str]) -> None:
    fresh(["m1", *names, *spares])
    operator(f"k8s-cluster up --master m1 {' '.join(names)}; k8s-cluster kubeconfig --master m1 -o ~/.kube/config")


def rerun(options: argparse.Namespace) -> Runs:
    names = workers(options.workers)
    build(names, [])
    members = " ".join(names)
    return Runs(("no-op", "ssh and kubectl")).alternate(
        options.runs,
        {
            "no-op": lambda: timed(f"k8s-cluster up --master m1 {members}"),
            "ssh and kubectl": lambda: timed(f"{ssh_to_all('m1 ' + members)}; kubectl get nodes"),
        },
    )


def grow(options: argparse.Namespace) -> Runs:
    """Each newcomer is a fresh host, and is removed again, so that the cluster keeps its size."""
    names, spares = workers(options.workers), [f"new{number}" for number in range(2 * options.runs)]
    build(names, spares)
    members = " ".join(names)

    def join(command: str) -> float:
        host = spares.pop()
        after = f"k8s-cluster remove-node --yes --master m1 {host}; k8s-cluster up --master m1 {members}"
        return timed(f"k8s-cluster {command} {host}", after=after)

    runs = Runs(("grow", "alone and no-op")).alternate(
        options.runs,
        {
            "no-op": lambda: timed(f"k8s-cluster up --master m1 {members}"),
            "grow": lambda: join(f"up --master m1 {members}"),
            "alone": lambda: join("setup-workers --master m1"),
        },
    )
    for alone, nothing in zip(runs.values["alone"], runs.values["no-op"]):
        runs.add("alone and no-op", alone + nothing)
    return runs


def notice(options: argparse.Namespace) -> Runs:
    """The cluster is filled up with copies of the master's Node, since two cores cannot run 200 kubelets."""
    build([], [])
    runs = Runs()
    for line in operator(f"python3 notice.py {options.workers} {options.runs}").splitlines():
        name, value = line.rsplit(" ", 1)
        runs.add(name, float(value))
    return runs


def check(options: argparse.Namespace) -> Runs:
    lab("down")
    lab("up", "fleet")
    lab("root", "fleet", "bash", "-c", pathlib.Path("sshd-fleet").read_text(), "sshd-fleet", str(options.workers))
    hosts = [f"10.77.0.{20 + number}" for number in range(options.workers)]
    operator(f"ssh-keyscan -t ed25519 {' '.join(hosts)} >>~/.ssh/known_hosts")
    peak = "python3 peak_memory.py megabytes"
    tool = f"ulimit -n 256; {peak} k8s-cluster check --master {hosts[0]} {' '.join(hosts[1:])}"
    runs = Runs(("check", "ssh"))

    def run_check() -> float:
        seconds = timed(tool)
        runs.add("megabytes", float(pathlib.Path("megabytes").read_text()))
        return seconds

    return runs.alternate(options.runs, {"check": run_check, "ssh": lambda: timed(ssh_to_all(" ".join(hosts)))})
