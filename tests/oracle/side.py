"""What the two sides of a comparison have in common."""

import abc
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oracle.history import OUTSIDE, Drift, Edit, Run, StateEdit

NO_CHANGES = "No changes."
Json = dict[str, Any]


@dataclass(frozen=True)
class Result:
    """How a command ended. `plan` is empty when it made none."""

    status: int
    plan: str = ""
    actions: list[str] = field(default_factory=list)
    errors: str = ""


def action(address: str, verb: str, moved_from: str | None, is_import: bool) -> str:
    origin = f", moved from {moved_from}" if moved_from not in (None, address) else ""
    return f"{address}: {verb}{origin}{', imported' if is_import else ''}"


class Side(abc.ABC):
    """One way to run a source. It has a copy of its own, in a folder of the same name."""

    def __init__(self, directory: Path) -> None:
        self.source, self.outside = directory / "network", directory / "outside"
        self.source.mkdir(parents=True)
        self.outside.mkdir()

    def edit(self, step: Edit) -> None:
        for name, text in step.files.items():
            path = (self.outside if isinstance(step, Drift) else self.source) / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(textwrap.dedent(text).replace(OUTSIDE, str(self.outside)))

    @abc.abstractmethod
    def run(self, step: Run) -> Result: ...

    @abc.abstractmethod
    def edit_state(self, step: StateEdit) -> Result: ...

    @abc.abstractmethod
    def state(self) -> Json:
        """Empty while there is none."""
