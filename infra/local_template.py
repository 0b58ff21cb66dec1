"""Derives templates for local use from template.yaml, so that there is no second one to drift."""

import copy
import functools
from pathlib import Path
from typing import Any

from samtranslator.yaml_helper import yaml_parse

from infra.paths import TEMPLATE

Template = dict[str, Any]


def load(source: Path = TEMPLATE) -> Template:
    return copy.deepcopy(_parse(source.read_text()))


@functools.cache
def _parse(text: str) -> Template:
    return dict(yaml_parse(text))


def functions(template: Template) -> dict[str, dict[str, Any]]:
    """Each function's properties, by its short name: `plan` for `PlanFunction`."""
    return {
        logical_id.removesuffix("Function").lower(): resource["Properties"]
        for logical_id, resource in template["Resources"].items()
        if resource["Type"] == "AWS::Serverless::Function"
    }


def with_zips(location: str, source: Path) -> Template:
    """The template with every function as `<location>/<name>.zip`, since images need Docker."""
    template = load(source)
    for name, properties in functions(template).items():
        for packaging in ("PackageType", "ImageUri", "ImageConfig"):
            properties.pop(packaging, None)
        properties.update(
            Runtime="provided.al2023", Handler="bootstrap", CodeUri=f"{location}/{name}.zip"
        )
    return template
