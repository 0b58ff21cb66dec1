"""Small histories from a seed: three to five commands, with edits between them."""

import itertools
import random
from collections.abc import Callable
from typing import Any

from oracle.capabilities import Capability, has
from oracle.history import Apply, Destroy, Edit, History, Plan, StateEdit, Step
from oracle.model import CHECK, Configuration, Resource

# Starting a provider costs more than all the rest of a command, so most histories have none.
PROVIDER_SHARE = 0.2
PROVIDER_TYPES = ["null_resource", "random_id", "local_file"]
REPETITIONS = [
    *["", "", "", "count = 2", "count = var.size"],
    *['for_each = toset(["x", "y"])', 'for_each = toset(["x", "a b.c"])'],
]
VALUES = ['"a"', '"b"', '"ü \\"c\\"\\n$${d}"', "var.size", "jsonencode(var.tags)", 'sensitive("e")']
LIFECYCLES = [
    *["", "create_before_destroy = true", "create_before_destroy = true"],
    *["ignore_changes = all", "prevent_destroy = true"],
    'postcondition {\n  condition = self.id != ""\n  error_message = "No id."\n}',
]
VARIABLES = {
    "size": ["0", "2", "3"],
    "tags": ['{ team = "blue" }', '{ team = "red", "a b" = "007" }', "{}"],
    "token": ["second-token", "third token"],
}
# A random edit may lead to these. Any other error is a fault of the generator.
ERRORS = [
    "local-exec provisioner error",
    "Instance cannot be destroyed",
    "Resource instance cannot be destroyed",
    "Moved resource instances excluded by targeting",
    "Invalid source address",
    "Invalid target address",
    "Cycle",
    # Terraform, for a refresh-only plan beside a `removed` block.
    "Cannot apply non-applyable plan",
]


def generate(seed: int, engine: str) -> History:
    return History(f"seed {seed} on {engine}", _Author(seed, engine).write(), may_fail_with=ERRORS)


class _Author:
    def __init__(self, seed: int, engine: str) -> None:
        self.chance, self.engine = random.Random(seed), engine
        self.types = ["terraform_data"]
        if self.sometimes(PROVIDER_SHARE):
            self.types.append(self.chance.choice(PROVIDER_TYPES))
        # No name is used twice, so `moved` blocks can stay for ever.
        self.names = (f"r{number}" for number in itertools.count(1))
        self.configuration = Configuration()
        self.written: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self.steps: list[Step] = []
        # Whether the last command was an apply of the whole source that was not meant to fail.
        self.is_settled = False

    def write(self) -> list[Step]:
        for type in [*self.types, *self.chance.choices(self.types, k=self.chance.randint(1, 2))]:
            self.add(type)
        if self.sometimes(0.15):
            self.break_one()
        self.run(Apply, {})
        for left in reversed(range(self.chance.choice([2, 2, 2, 3, 3, 4]))):
            if not left and self.sometimes(0.3):
                self.destroy()
            elif left and self.is_settled and self.sometimes(0.2):
                self.edit_state()
            else:
                self.change()
                self.run(Plan if self.sometimes(0.15) else Apply, self.options())
        return self.steps

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def any_resource(self) -> Resource:
        return self.chance.choice(self.configuration.resources)

    # Commands

    def run(self, command: type[Plan] | type[Apply], options: dict[str, Any]) -> None:
        files = self.configuration.files()
        changed = {name: text for name, text in files.items() if self.written.get(name) != text}
        if edits := {**changed, **dict.fromkeys(sorted(self.written.keys() - files.keys()))}:
            self.steps.append(Edit(edits))
        self.written = files
        self.steps.append(command(variables=dict(self.variables), **options))
        may_fail = any(
            each.fails_at or "prevent" in each.lifecycle for each in self.configuration.resources
        )
        self.is_settled = command is Apply and not options and not may_fail

    def options(self) -> dict[str, Any]:
        if self.sometimes(0.65):
            return {}
        resource = self.any_resource()
        replace = {"replace": [resource.first_instance]}
        others: list[dict[str, Any]] = [{"refresh_only": True}, {"destroy": True}, replace, replace]
        return self.chance.choice([*others, *self.destroy_options(resource)])

    def destroy_options(self, resource: Resource) -> list[dict[str, Any]]:
        """Those that a destroy takes too."""
        options: list[dict[str, Any]] = [
            {"target": [resource.address]},
            {"target": [resource.first_instance]},
            {"refresh": False},
            {"parallelism": 1},
        ]
        if has(self.engine, Capability.EXCLUDE):
            options += [{"exclude": [resource.address]}] * 2
        return options

    def destroy(self) -> None:
        choices = self.destroy_options(self.any_resource())
        options = self.chance.choice(choices) if self.sometimes(0.3) else {}
        if self.is_settled:
            self.steps.append(Destroy(**options))
        else:
            self.run(Apply, {**options, "destroy": True})

    def edit_state(self) -> None:
        resource = self.any_resource()
        if self.sometimes(0.5):
            self.steps.append(StateEdit("rm", [resource.first_instance]))
        else:
            self.steps.append(StateEdit("mv", self.relocate(resource)))
        self.is_settled = False

    # Edits

    def change(self) -> None:
        for resource in self.configuration.resources:
            if self.sometimes(0.6):
                resource.fails_at = None
        edits: list[Callable[[], None]] = [
            *[self.add, self.drop, self.forget, self.move, self.move, self.rename],
            *[self.set_value, self.set_trigger, self.set_variable, self.set_variable],
            *[self.repeat, self.depend, self.set_lifecycle, self.publish],
            *[self.break_one, self.break_one, self.toggle_check],
        ]
        for edit in self.chance.choices(edits, k=self.chance.choice([0, 1, 1, 2, 2, 3])):
            edit()

    def add(self, type: str | None = None) -> None:
        name = next(self.names)
        resource = Resource(type or self.chance.choice(self.types), name, file=name)
        resource.in_module = self.sometimes(0.15)
        self.configuration.resources.append(resource)
        for edit in (
            self.set_value,
            self.set_trigger,
            self.repeat,
            self.set_lifecycle,
            self.publish,
        ):
            if self.sometimes(0.5):
                edit(resource)

    def drop(self) -> None:
        if len(self.configuration.resources) > 1:
            self.configuration.remove(self.any_resource())

    def forget(self) -> None:
        if has(self.engine, Capability.REMOVED_WITH_LIFECYCLE):
            lifecycle = "  lifecycle { destroy = false }\n"
        elif has(self.engine, Capability.REMOVED_ALONE):
            lifecycle = ""
        else:
            return self.drop()
        if len(self.configuration.resources) > 1:
            self.configuration.remove(resource := self.any_resource())
            self.configuration.blocks.append(
                f"removed {{\n  from = {resource.address}\n{lifecycle}}}"
            )

    def relocate(self, resource: Resource) -> list[str]:
        """Gives it another name, in a module or out of one. Returns both addresses."""
        old = resource.address
        resource.name, resource.in_module = next(self.names), self.sometimes(0.5)
        return [old, resource.address]

    def move(self) -> None:
        old, new = self.relocate(self.any_resource())
        self.configuration.blocks.append(f"moved {{\n  from = {old}\n  to = {new}\n}}")

    def rename(self) -> None:
        self.relocate(resource := self.any_resource())
        resource.file = resource.name

    def earlier(self, resource: Resource) -> list[Resource]:
        resources = self.configuration.resources
        return resources[: resources.index(resource)]

    def expression(self, resource: Resource, more: list[str]) -> str | Resource:
        # A file's id is a hash of its content, which no alias could follow if that were random.
        others = [] if resource.type == "local_file" else self.earlier(resource)
        choices: list[str | Resource] = [*VALUES, *more, *others, *others]
        return self.chance.choice(choices)

    def set_value(self, resource: Resource | None = None) -> None:
        resource = resource or self.any_resource()
        resource.value = self.expression(resource, [])

    def set_trigger(self, resource: Resource | None = None) -> None:
        resource = resource or self.any_resource()
        # Not in `input`: the engine prints that again, unmarked, as `output`, and furrow masks it.
        resource.trigger = self.expression(resource, ["var.token"] * 2)

    def set_variable(self) -> None:
        name = self.chance.choice(list(VARIABLES))
        self.variables[name] = self.chance.choice(VARIABLES[name])

    def repeat(self, resource: Resource | None = None) -> None:
        (resource or self.any_resource()).repetition = self.chance.choice(REPETITIONS)

    def depend(self) -> None:
        resource = self.any_resource()
        resource.depends_on = self.chance.choice([None, *self.earlier(resource) * 3])

    def set_lifecycle(self, resource: Resource | None = None) -> None:
        (resource or self.any_resource()).lifecycle = self.chance.choice(LIFECYCLES)

    def publish(self, resource: Resource | None = None) -> None:
        (resource or self.any_resource()).output = self.chance.choice([None, False, False, True])

    def break_one(self) -> None:
        resource = self.any_resource()
        resource.fails_at = self.chance.choice(["create", "create", "destroy"])
        # A provisioner runs only when its object is made or destroyed.
        resource.trigger = f'"{next(self.names)}"'

    def toggle_check(self) -> None:
        blocks = self.configuration.blocks
        if CHECK in blocks:
            blocks.remove(CHECK)
        else:
            blocks.append(CHECK)
