"""Measures furrow's release build beside the bare engine. docs/performance.md has the method."""

import argparse
import os
import statistics
import sys
from pathlib import Path

from benchmark import comparisons, inputs
from benchmark.affected import affected
from benchmark.growth import growth
from benchmark.inventory import inventory
from benchmark.journal import journal
from benchmark.kubernetes import kubernetes
from benchmark.policy import policy
from benchmark.pulls import pulls
from benchmark.refresh import previews, refresh, throttled
from benchmark.rollout import rollout
from harness import moto
from harness.site import Site
from infra.paths import BIN, EXAMPLES, TARGET

COMPARISONS = [
    "warm",
    "cold",
    "broker",
    "scale",
    "render",
    "inventory",
    "kubernetes",
    "journal",
    "growth",
    "affected",
    "rollout",
    "refresh",
    "throttled",
    "previews",
    "policy",
    "pulls",
]
IMPORTED = (
    affected,
    growth,
    inventory,
    journal,
    kubernetes,
    policy,
    previews,
    pulls,
    refresh,
    rollout,
    throttled,
)
OWN_FILES = {it.__name__: it for it in IMPORTED}
COLUMNS = ["Work", "CPU s", "CPU ratio", "furrow's own share", "Wall s", "Wall ratio", "Peak MB"]


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "--directory",
        type=Path,
        default=EXAMPLES / "aws-network",
        help="what `warm` and `cold` deploy to moto; its providers must be in .local/mirror",
    )
    subject.add_argument(
        "--vpc-module", type=Path, help="deploy this checkout of terraform-aws-modules/vpc instead"
    )
    parser.add_argument("--engine", choices=["tofu", "terraform"], default="tofu")
    parser.add_argument("--only", choices=COMPARISONS, nargs="+", default=COMPARISONS)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=3)
    chosen = parser.parse_args()
    if not any((chosen.vpc_module or chosen.directory).glob("*.tf*")):
        parser.error(f"{chosen.vpc_module or chosen.directory} holds no configuration")
    return chosen


def cells(pairs):
    """Medians over the rounds, except for memory, which is the highest."""

    def both(field, summary, digits):
        sides = ([getattr(cost, field) for cost in side] for side in zip(*pairs, strict=True))
        return " / ".join(f"{summary(side):.{digits}f}" for side in sides)

    def ratio(field, baseline_field):
        ratios = [getattr(ours, field) / getattr(bare, baseline_field) for bare, ours in pairs]
        return statistics.median(ratios), min(ratios), max(ratios)

    return [
        both("cpu", statistics.median, 3),
        "{:.3f} ({:.3f} to {:.3f})".format(*ratio("cpu", "cpu")),
        f"{ratio('own_cpu', 'cpu')[0]:.1%}",
        both("wall", statistics.median, 3),
        f"{ratio('wall', 'wall')[0]:.3f}",
        both("memory", max, 0),
    ]


def main():
    chosen = options()
    if sys.platform != "linux":
        raise SystemExit("the benchmark reads /proc; run it on Linux")
    print(f"{chosen.engine}, {chosen.rounds} rounds, {os.cpu_count()} cores. Baseline / furrow.\n")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|", flush=True)
    for name in chosen.only:
        with Site(TARGET / "release") as site, moto.running(site.directory()) as cloud:
            source = chosen.directory.resolve()
            if chosen.vpc_module:
                source = inputs.around_vpc_module(chosen.vpc_module, site.directory())
            bench = comparisons.Bench(site, BIN / chosen.engine, cloud)
            set_up = OWN_FILES.get(name) or getattr(comparisons, name)
            one_round = set_up(bench, source)
            rounds = [one_round() for _ in range(chosen.rounds)]
        for row in rounds[0]:
            print(f"| {row} | {' | '.join(cells([each[row] for each in rounds]))} |", flush=True)
    print(f"\nLoad average over the last 15 minutes: {os.getloadavg()[2]:.1f}")


if __name__ == "__main__":
    main()
