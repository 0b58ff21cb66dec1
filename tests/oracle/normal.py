"""Takes out of plans and states what is random by nature, and nothing else."""

import json
import re
from collections.abc import Iterator
from typing import Any

from oracle.side import Json

RANDOM_ATTRIBUTES = {
    "terraform_data": ["id"],
    "null_resource": ["id"],
    "random_id": ["hex", "dec", "b64_std", "b64_url"],
    "random_password": ["result", "bcrypt_hash"],
    "random_string": ["result"],
}
DEPOSED_BLOCK = re.compile(r"(?ms)^  # [^\n]*\(deposed object .*?^    }$")


class Aliases:
    """Names each random value after where and when it first appeared.

    An object that only one side replaces thus gets another name there, although both are random.
    """

    def __init__(self, written: str, fixed: dict[str, str]) -> None:
        """A value that occurs in `written`, such as an imported id, is not random."""
        self._written, self._names = written, dict(fixed)

    def learn(self, state: Json, step: int) -> None:
        for address, resource, instance in _objects(state):
            # An alias stands inside JSON strings.
            attributes, plain = instance["attributes"], re.sub(r'["\\]', "", address)
            for name in RANDOM_ATTRIBUTES.get(resource["type"], []):
                value = attributes.get(name)
                if value and value not in self._written:
                    self._names.setdefault(value, f"<{name} of {plain} since step {step}>")
            if key := instance.get("deposed"):
                # The key is drawn anew whenever an object is deposed.
                self._names[key] = f"<key of {self.text(attributes['id'])}>"

    def text(self, text: str) -> str:
        for value in sorted(self._names, key=len, reverse=True):
            text = text.replace(value, self._names[value])
        return text

    def plan(self, text: str) -> str:
        text = self.text(text).strip()
        # The engine lists deposed objects in the order of their random keys.
        in_order = iter(sorted(DEPOSED_BLOCK.findall(text)))
        return DEPOSED_BLOCK.sub(lambda _: next(in_order), text)

    def state(self, state: Json) -> str:
        """All but the serial and the lineage. Each line names its object, for a diff's sake."""
        state = json.loads(self.text(json.dumps(state)))
        parts = {f"output.{name}": output for name, output in state.get("outputs", {}).items()}
        for address, resource, instance in _objects(state):
            marks = sorted(instance.get("sensitive_attributes", []), key=json.dumps)
            deposed = f" deposed {instance['deposed']}" if "deposed" in instance else ""
            shared = {name: value for name, value in resource.items() if name != "instances"}
            parts[address + deposed] = {**shared, **instance, "sensitive_attributes": marks}
        for check in state.get("check_results") or []:
            objects = sorted(check.get("objects") or [], key=json.dumps)
            parts[f"checks of {check['config_addr']}"] = {**check, "objects": objects}
        if parts:
            parts["written by"] = {"version": state["terraform_version"]}
        return "\n".join(
            f"{name}: {line}" for name in sorted(parts) for line in _lines(parts[name])
        )


def has_random_order(state: Json) -> bool:
    """Whether it has lists that the engine shuffles, and then takes for a change of the state."""
    checks = state.get("check_results") or []
    lists = [
        checks,
        *(check.get("objects") or [] for check in checks),
        *(instance.get("sensitive_attributes", []) for _, _, instance in _objects(state)),
    ]
    return any(len(each) > 1 for each in lists)


def _objects(state: Json) -> Iterator[tuple[str, Json, Json]]:
    for resource in state.get("resources", []):
        mode = "data" if resource["mode"] == "data" else None
        names = [resource.get("module"), mode, resource["type"], resource["name"]]
        for instance in resource["instances"]:
            key = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
            yield ".".join(filter(None, names)) + key, resource, instance


def _lines(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name in sorted(value):
            yield from _lines(value[name], f"{path}.{name}" if path else name)
    else:
        yield f"{path} = {json.dumps(value, sort_keys=True)}"
