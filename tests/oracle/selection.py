"""How much to run. `make test` takes a sample, and `make test-engines` everything."""

import os
from collections.abc import Sequence

from infra.install import ALL_ENGINES
from oracle.capabilities import engines_with
from oracle.history import History

IS_EXHAUSTIVE = os.environ.get("FURROW_ALL_ENGINES") == "1"
GENERATED = int(os.environ.get("FURROW_HISTORIES", len(ALL_ENGINES)))
# A stack takes a while to deploy, so the sample has one, with the engine that can do least.
STACK_ENGINES = list(ALL_ENGINES) if IS_EXHAUSTIVE else ["terraform@1.5.7"]


def pairs(histories: Sequence[History]) -> list[tuple[History, str]]:
    """Each history with every engine that can run it or, in the sample, with the least used."""
    chosen: list[tuple[History, str]] = []
    for history in histories:
        engines, used = engines_with(history.needs), [engine for _, engine in chosen]
        least_used = min(engines, key=used.count)
        chosen += [(history, engine) for engine in (engines if IS_EXHAUSTIVE else [least_used])]
    return chosen


def engine_of(seed: int) -> str:
    return list(ALL_ENGINES)[seed % len(ALL_ENGINES)]
