"""What a history may need of an engine. Apart from furrow's own table, so as to check it."""

import enum
from collections.abc import Iterable

from infra.install import ALL_ENGINES


class Capability(enum.Enum):
    EXCLUDE = enum.auto()
    IMPORT_FOR_EACH = enum.auto()
    # Terraform's `removed` forgets only with `destroy = false`, which OpenTofu at first refused.
    REMOVED_WITH_LIFECYCLE = enum.auto()
    REMOVED_ALONE = enum.auto()


SINCE = {
    Capability.EXCLUDE: {"opentofu": (1, 9)},
    Capability.IMPORT_FOR_EACH: {"opentofu": (1, 7), "terraform": (1, 7)},
    Capability.REMOVED_WITH_LIFECYCLE: {"opentofu": (1, 10), "terraform": (1, 7)},
    Capability.REMOVED_ALONE: {"opentofu": (1, 7)},
}


def has(engine: str, capability: Capability) -> bool:
    """`engine` is a label such as `terraform@1.5.7`."""
    name, version = engine.split("@")
    since = SINCE[capability].get(name)
    return since is not None and tuple(map(int, version.split("."))) >= since


def engines_with(needs: Iterable[Capability]) -> list[str]:
    wanted = list(needs)
    return [engine for engine in ALL_ENGINES if all(has(engine, each) for each in wanted)]
