"""The lab, as the benchmarks use it."""

import contextlib
import fcntl
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator

ROOT = pathlib.Path(__file__).resolve().parents[2]


def say(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def lab(*words: str) -> str:
    done = subprocess.run([ROOT / "scripts/lab", *words], capture_output=True, text=True, timeout=3600, check=False)
    if done.returncode != 0:
        sys.exit(f"bench: lab {' '.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def operator(script: str) -> str:
    """Runs bash on the operator's side, in a folder that holds this one's files and the tool."""
    return lab("exec", "bash", "-euo", "pipefail", "-c", f"PATH=$PWD:$PATH\n{script}")


def timed(command: str, before: str = "", after: str = "") -> float:
    """Seconds that the command took, without the way into the lab. All three parts must succeed."""
    script = f"""{before}
        started=$EPOCHREALTIME
        ({command}) >&2
        echo $started $EPOCHREALTIME
        (:; {after}) >&2"""
    started, ended = operator(script).split()[-2:]
    return float(ended) - float(started)


def workers(count: int) -> list[str]:
    return [f"w{number}" for number in range(1, count + 1)]


def fresh(hosts: list[str]) -> None:
    """New hosts, and a warm download cache: every contestant starts with the files on the operator's disk."""
    lab("down")
    lab("up", *hosts)
    operator("./stage")
    os.sync()


@contextlib.contextmanager
def turn(binary: pathlib.Path) -> Iterator[None]:
    """Waits for the lab tests' lock, and works in a scratch folder."""
    lock = pathlib.Path(tempfile.gettempdir(), "k8s-cluster-lab-tests.lock")
    with lock.open("w") as held, tempfile.TemporaryDirectory(prefix="k8s-cluster-bench.") as folder:
        fcntl.flock(held, fcntl.LOCK_EX)
        shutil.copytree(ROOT / "tests/bench", folder, dirs_exist_ok=True)
        shutil.copy(binary, f"{folder}/k8s-cluster")
        with contextlib.chdir(folder):
            try:
                yield
            finally:
                lab("down")
