"""A history: a source, its edits and the commands between them."""

import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from infra.paths import MIRROR
from oracle.capabilities import Capability

# In a source, this stands for a folder that plays the cloud's part. Each side has its own.
OUTSIDE = "@outside@"


@dataclass(frozen=True)
class Edit:
    """Writes files of the source. None deletes one."""

    files: Mapping[str, str | None]

    def __str__(self) -> str:
        return "\n".join(
            f"delete {name}"
            if text is None
            else f"write {name}\n{textwrap.indent(textwrap.dedent(text).strip(), '    ')}"
            for name, text in self.files.items()
        )


class Drift(Edit):
    """Changes files under OUTSIDE, behind the engine's back."""

    def __str__(self) -> str:
        return f"outside: {super().__str__()}"


@dataclass(frozen=True, kw_only=True)
class Command:
    """The fields here say what the bare engine must do, so that a typo cannot pass as agreement."""

    # Phrases of its plan.
    shows: Sequence[str] = ()
    # A phrase of its error. Without one, it must succeed.
    fails: str | None = None
    # A phrase of furrow's error, where furrow refuses in its own words and not the engine's.
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class Run(Command):
    """A command that makes a plan."""

    variables: Mapping[str, str] = field(default_factory=dict)
    target: Sequence[str] = ()
    exclude: Sequence[str] = ()
    replace: Sequence[str] = ()
    refresh: bool = True
    refresh_only: bool = False
    destroy: bool = False
    parallelism: int | None = None
    generate_config_out: str | None = None
    # The plan only reads a check block's own data source, which to furrow is no change.
    only_checks: bool = False

    def options(self) -> list[str]:
        """As the engine spells them, less the leading dash."""
        lists = {
            "var": [f"{name}={value}" for name, value in self.variables.items()],
            "target": self.target,
            "exclude": self.exclude,
            "replace": self.replace,
        }
        switches = {
            "refresh=false": not self.refresh,
            "refresh-only": self.refresh_only,
            "destroy": self.destroy,
            f"parallelism={self.parallelism}": self.parallelism,
            f"generate-config-out={self.generate_config_out}": self.generate_config_out,
        }
        return [
            *(f"{name}={value}" for name, values in lists.items() for value in values),
            *(switch for switch, is_on in switches.items() if is_on),
        ]

    def __str__(self) -> str:
        return shlex.join([type(self).__name__.lower(), *(f"-{each}" for each in self.options())])


class Plan(Run):
    """Plans, with `-detailed-exitcode`."""


class Apply(Run):
    """Plans, and applies that plan even if it is empty."""


class Destroy(Run):
    """`furrow destroy`, which takes no source: it must follow an apply, with no edit between."""


@dataclass(frozen=True)
class StateEdit(Command):
    """`verb` is `mv`, `rm` or `untaint`."""

    verb: str
    addresses: Sequence[str]

    def __str__(self) -> str:
        return shlex.join(["state", self.verb, *self.addresses])


Step = Edit | Run | StateEdit


@dataclass(frozen=True)
class History:
    name: str
    steps: Sequence[Step]
    needs: Sequence[Capability] = ()
    # What `terraform.workspace` reads.
    engine_workspace: str | None = None
    mirror: Path = MIRROR
    # Errors that any command may end in, for a history whose author cannot foresee them.
    may_fail_with: Sequence[str] = ()

    def describe(self, last: int | None = None) -> str:
        """The steps, numbered from 1, up to `last`."""
        steps = enumerate(self.steps[:last], 1)
        lines = (f"{n:>2}. {textwrap.indent(str(step), '    ').lstrip()}" for n, step in steps)
        return "\n".join([f"history `{self.name}`", *lines])
