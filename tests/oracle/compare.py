"""Takes two sides through a history in step, and stops at their first difference."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from oracle.history import OUTSIDE, Command, Edit, History, Run, StateEdit
from oracle.normal import Aliases, has_random_order
from oracle.side import Json, Result, Side

# What follows a colon in a summary, such as the members of a cycle, may come in any order.
ERROR_SUMMARY = re.compile(r"(?m)^Error: ([^:\n]+)")


class Disagreement(AssertionError):
    """`aspects` names what differed after the step numbered `step`."""

    def __init__(self, message: str, step: int, aspects: set[str]) -> None:
        super().__init__(message)
        self.step, self.aspects = step, aspects


class FaultyHistory(AssertionError):
    """The bare engine did not do what the history's author meant."""


@dataclass(frozen=True)
class Observation:
    step: int
    command: Command
    result: Result
    # Texts that must be equal on both sides.
    aspects: dict[str, str]


def compare(history: History, bare: Side, furrow: Side) -> None:
    __tracebackhide__ = True
    for expected, found in zip(observe(history, bare), observe(history, furrow), strict=True):
        _check_intent(history, expected)
        diffs = {
            name: _diff(text, found.aspects.get(name, text))
            for name, text in expected.aspects.items()
        }
        diffs["errors"] = "\n".join(f"furrow lacks: {each}" for each in _unsaid(expected, found))
        if differing := {name: diff for name, diff in diffs.items() if diff}:
            said = {
                "the bare engine said": expected.result.errors,
                "furrow said": found.result.errors,
            }
            sections = [
                f"== {name}\n{text}" for name, text in {**differing, **said}.items() if text
            ]
            title = f"{', '.join(differing)} differ after step {found.step}: {found.command}"
            message = "\n\n".join([title, history.describe(found.step), *sections])
            raise Disagreement(message, found.step, set(differing))


def observe(history: History, side: Side) -> Iterator[Observation]:
    aliases = Aliases(history.describe(), {str(side.outside): OUTSIDE})
    before: Json = {}
    for number, step in enumerate(history.steps, 1):
        if isinstance(step, Edit):
            side.edit(step)
            continue
        result = side.edit_state(step) if isinstance(step, StateEdit) else side.run(step)
        state = side.state()
        aliases.learn(state, number)
        aspects = {
            "status": str(result.status),
            "plan": aliases.plan(result.plan),
            "actions": "\n".join(result.actions),
            "state": aliases.state(state),
            "files": aliases.text(_files(side, step)),
        }
        if before and state:
            aspects["lineage"] = "kept" if state["lineage"] == before["lineage"] else "new"
            if not has_random_order(state):
                aspects["serial"] = _movement(before["serial"], state["serial"])
        yield Observation(number, step, result, aspects)
        before = state


def _movement(before: int, after: int) -> str:
    """Not by how much: a local state is written after every object, and a remote one is not."""
    return "kept" if after == before else "rose" if after > before else "fell"


def _files(side: Side, step: Command) -> str:
    """What has been done outside, and the configuration that this step generated."""
    paths = sorted(side.outside.rglob("*"))
    if isinstance(step, Run) and step.generate_config_out:
        paths.append(side.source / step.generate_config_out)
    return "\n".join(
        f"{path.relative_to(side.source.parent)}: {line}"
        for path in paths
        if path.is_file()
        for line in path.read_text().split("\n")
    )


def _check_intent(history: History, bare: Observation) -> None:
    __tracebackhide__ = True
    command, result = bare.command, bare.result
    faults = [f"show `{phrase}`" for phrase in command.shows if phrase not in result.plan]
    if command.fails:
        if result.status != 1 or command.fails not in result.errors:
            faults.append(f"fail with `{command.fails}`")
    elif result.status == 1:
        summaries = ERROR_SUMMARY.findall(result.errors) or [result.errors]
        if not all(each.startswith(tuple(history.may_fail_with)) for each in summaries):
            faults.append("succeed")
    if faults:
        title = f"at step {bare.step} the bare engine was meant to {' and '.join(faults)}"
        raise FaultyHistory(
            "\n\n".join([title, history.describe(bare.step), result.plan, result.errors])
        )


def _unsaid(expected: Observation, found: Observation) -> list[str]:
    """Two failures agree only if they have the same cause."""
    refusal = expected.command.refusal
    phrases = [refusal] if refusal else ERROR_SUMMARY.findall(expected.result.errors)
    return sorted({phrase for phrase in phrases if phrase not in found.result.errors})


def _diff(expected: str, found: str) -> str:
    lines = expected.splitlines(), found.splitlines()
    return "\n".join(difflib.unified_diff(*lines, "bare engine", "furrow", lineterm=""))
