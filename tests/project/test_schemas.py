"""The JSON Schemas, on examples that furrow's own parsers are held to as well."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

TESTS = Path(__file__).parents[1]
EXAMPLES = json.loads((TESTS / "schema_examples.json").read_text(encoding="utf-8"))
SCHEMAS = {
    path.name.removesuffix(".schema.json"): json.loads(path.read_text(encoding="utf-8"))
    for path in (TESTS.parent / "schemas").glob("*.schema.json")
}


def examples(verdict):
    return [(name, example) for name, both in EXAMPLES.items() for example in both[verdict]]


def test_each_schema_is_well_formed_and_has_examples():
    # Tasks have theirs in test_machine_inputs.py and test_task_files.py.
    assert SCHEMAS.keys() == EXAMPLES.keys() | {"machine", "tasks"}
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize(("name", "example"), examples("good"))
def test_a_good_example_is_valid(name, example):
    Draft202012Validator(SCHEMAS[name]).validate(example)


@pytest.mark.parametrize(("name", "example"), examples("bad"))
def test_a_bad_example_is_not(name, example):
    assert not Draft202012Validator(SCHEMAS[name]).is_valid(example)


def test_a_request_describes_parameters_as_furrow_yaml_does():
    for key, description in SCHEMAS["furrow"]["properties"].items():
        assert key == "workspaces" or SCHEMAS["request"]["properties"][key] == description
