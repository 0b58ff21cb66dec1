"""Which target runs each case of a test. FURROW_CASES names one, and the default is `first`."""

import os
import zlib

from infra.paths import TERRAFORM, TOFU

HOMES = ["embedded", "stack"]
ENGINES = [TOFU, TERRAFORM]
WANTED = os.environ.get("FURROW_CASES", "first")
# `make test-matrix` runs each test in every way, and the large ones at their full size.
IS_MATRIX = WANTED == "matrix"


def wanted(cases):
    """Those of one test's cases that are to run."""
    number = zlib.crc32(cases[0].originalname.encode())
    usual = [case for case in cases if is_usual(case, number)]
    first = [
        case for case in usual if not (is_in_both(case) and chosen(case, "home_kind") == "stack")
    ]
    if marker := cases[0].get_closest_marker("one_case"):
        first = [first[marker.kwargs.get("index", number) % len(first)]]
    if cases[0].get_closest_marker("large"):
        first = []
    repeats = [case for case in usual if case not in first]
    return {"first": first, "repeats": repeats, "matrix": cases}[WANTED]


def is_usual(case, number):
    """The homes share most of their code, and so do the engines, so `number` picks one of each."""
    named = "".join(str(each.args[0]) for each in case.iter_markers("parametrize"))
    home = chosen(case, "home_kind")
    if is_in_both(case):
        # Each home then gets another engine.
        number = number // 2 * 2 + 3 * HOMES.index(home)
    has_engine = "engine" in named or chosen(case, "engine") in (None, ENGINES[number // 2 % 2])
    has_home = home in (None, HOMES[number % 2])
    return has_engine and has_home and not case.get_closest_marker("matrix_only")


def is_in_both(case):
    return case.get_closest_marker("both_homes")


def chosen(case, parameter):
    return case.callspec.params.get(parameter) if hasattr(case, "callspec") else None
