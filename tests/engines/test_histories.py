"""furrow gives the bare engine's plans, exit statuses and states, step by step.

FURROW_ALL_ENGINES=1 runs each written history on every engine, and FURROW_HISTORIES says how many
to generate.
"""

import dataclasses
import functools

import pytest

from infra.install import ALL_ENGINES
from infra.paths import TOFU
from oracle import selection
from oracle.bare_side import BareSide
from oracle.compare import Disagreement, FaultyHistory, compare
from oracle.furrow_side import FurrowSide, worker_variables
from oracle.generator import generate
from oracle.history import Apply, Edit, History, Plan
from oracle.written import HISTORIES
from oracle.written.life import WHOLE_LIFE
from oracle.written.text import data, main, variable

NEWEST = next(label for label, path in ALL_ENGINES.items() if path == TOFU)
SIZE = variable("size", "number", "1")
SIMPLE = History("simple", [main(SIZE, data("a", "input = var.size"), data("b")), Apply(), Plan()])


@pytest.fixture
def sides(site, tmp_path):
    """`sides(history, engine)` is the bare engine and furrow, embedded unless given an emulator."""

    def make(history, engine, emulator=None):
        env = worker_variables(history, engine)
        home = site.home(site.stack(emulator, env=env)) if emulator else site.home(env=env)
        bare = BareSide(history, engine, tmp_path / "bare")
        return bare, FurrowSide(history, home, tmp_path / "furrow")

    return make


@pytest.mark.parametrize(
    ("history", "label"),
    selection.pairs(HISTORIES),
    ids=lambda each: each.name.replace(" ", "_") if isinstance(each, History) else each,
)
def test_a_written_history_agrees_with_the_bare_engine(sides, history, label):
    compare(history, *sides(history, label))


@pytest.mark.parametrize("label", selection.STACK_ENGINES)
@pytest.mark.large
def test_a_history_on_the_stack_agrees_with_the_bare_engine(sides, emulator, label):
    compare(WHOLE_LIFE, *sides(WHOLE_LIFE, label, emulator))


@pytest.mark.parametrize(
    ("seed", "label"), [(seed, selection.engine_of(seed)) for seed in range(selection.GENERATED)]
)
@pytest.mark.one_case
def test_a_generated_history_agrees_with_the_bare_engine(sides, seed, label):
    history = generate(seed, label)
    compare(history, *sides(history, label))


def test_every_history_and_every_engine_is_run():
    histories, engines = zip(*selection.pairs(HISTORIES), strict=True)
    assert {each.name for each in histories} == {each.name for each in HISTORIES}
    assert set(engines) == set(ALL_ENGINES)


def test_a_seed_always_gives_the_same_history_and_seeds_differ():
    steps = [generate(seed, NEWEST).steps for seed in range(20)]
    assert steps == [generate(seed, NEWEST).steps for seed in range(20)]
    assert len(set(map(repr, steps))) == 20


def other_value(side, run, step):
    return run(dataclasses.replace(step, variables={"size": "2"}))


def other_status(side, run, step):
    return dataclasses.replace(run(step), status=0 if isinstance(step, Apply) else 2)


def needless_replacement(side, run, step):
    if isinstance(step, Plan):
        run(Apply(replace=["terraform_data.b"]))
    return run(step)


def other_lifecycle(side, run, step):
    side.edit(Edit({"b_override.tf": data("b", "lifecycle { create_before_destroy = true }")}))
    return run(step)


@pytest.mark.parametrize(
    ("fault", "step", "aspects", "line"),
    [
        (other_value, 2, {"plan", "state"}, "+      + input  = 2"),
        (other_status, 3, {"status"}, "-0\n+2"),
        (needless_replacement, 3, {"state", "serial"}, "<id of terraform_data.b since step 3>"),
        (other_lifecycle, 2, {"state"}, "+terraform_data.b: create_before_destroy = true"),
    ],
)
def test_a_difference_is_caught_and_shown_with_its_history(sides, fault, step, aspects, line):
    bare, furrow = sides(SIMPLE, NEWEST)
    furrow.run = functools.partial(fault, furrow, furrow.run)
    with pytest.raises(Disagreement) as caught:
        compare(SIMPLE, bare, furrow)
    assert (caught.value.step, caught.value.aspects) == (step, aspects)
    assert line in str(caught.value) and SIMPLE.describe(step) in str(caught.value)


def test_two_failures_with_different_causes_do_not_agree(sides):
    history = History("broken", [main(data("a", "input = var.absent")), Plan(fails="undeclared")])
    bare, furrow = sides(history, NEWEST)
    furrow.edit(Edit({"other.tf": "not a configuration"}))
    with pytest.raises(Disagreement) as caught:
        compare(history, bare, furrow)
    assert caught.value.aspects == {"errors"}


def test_a_history_that_fails_by_mistake_does_not_pass_as_agreement(sides):
    history = History("typo", [main(data("a", "inptu = 1")), Apply()])
    with pytest.raises(FaultyHistory, match="meant to succeed"):
        compare(history, *sides(history, NEWEST))
