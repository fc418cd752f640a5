"""Times k8s-cluster against its baselines on fresh lab hosts. It replaces any lab that is up."""

import argparse
import json
import pathlib

import builds
import lab
import links
import upkeep

CASES = {
    "build": builds.race,
    "rebuild": builds.rebuild,
    "thin-link": links.thin_link,
    "thin-bundle": links.thin_bundle,
    "slow-worker": builds.slow_worker,
    "no-op": upkeep.rerun,
    "grow": upkeep.grow,
    "notice": upkeep.notice,
    "check": upkeep.check,
}


def count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("case", nargs="?", default="build", choices=CASES, help="what to time (default: build)")
    parser.add_argument("--workers", type=count, default=3, metavar="N", help="default: 3")
    parser.add_argument("--runs", type=count, default=7, metavar="N", help="default: 7")
    parser.add_argument("--only", nargs="+", choices=builds.CONTESTANTS, help="for build: leave the others out")
    parser.add_argument("--delay", type=count, metavar="MS", help="for build: the operator's round trip to hosts")
    parser.add_argument("--binary", type=pathlib.Path, default=lab.ROOT / "k8s-cluster", help="the tool to time")
    parser.add_argument("--other", type=pathlib.Path, help="for build: another binary, to time against the tool")
    parser.add_argument("--peer", type=pathlib.Path, help="for build: a program that drives another installer")
    parser.add_argument("--json", action="store_true", help="print one object: the medians, and every run")
    options = parser.parse_args()

    programs = {name: path.resolve() for name, path in [("other", options.other), ("peer", options.peer)] if path}
    with lab.turn(options.binary.resolve()):
        for name, path in programs.items():
            pathlib.Path(name).symlink_to(path)
        runs = CASES[options.case](options)
    medians = runs.medians()
    if options.json:
        print(json.dumps({**medians, "workers": options.workers, "ratios": runs.ratios(), "runs": runs.values}))
        return
    for name, median in medians.items():
        print(f"{name:24} {median:8.2f}   from {min(runs.values[name]):.2f} to {max(runs.values[name]):.2f}")
    for name, ratio in runs.ratios().items():
        print(f"{name:24} {ratio:8.2f}")


main()
