"""A small configuration that the generator can change, and its text."""

from dataclasses import dataclass, field

PREAMBLE = """\
variable "size" {
  type    = number
  default = 1
}
variable "tags" {
  type    = map(string)
  default = { team = "red" }
}
variable "token" {
  type      = string
  default   = "first-token"
  sensitive = true
}"""
CHECK = """\
check "size" {
  assert {
    condition     = var.size < 2
    error_message = "Too large."
  }
}"""
# Only terraform_data can change in place.
ARGUMENTS = {
    "terraform_data": ["input = {value}", "triggers_replace = {trigger}"],
    "null_resource": ["triggers = {{ value = {value}, trigger = {trigger} }}"],
    "random_id": ["keepers = {{ value = {value}, trigger = {trigger} }}", "byte_length = 10"],
    "local_file": ['content = join("-", [{value}, {trigger}])', "filename = {file}"],
}


@dataclass(eq=False)
class Resource:
    type: str
    name: str
    # Survives a move. Two objects that shared a file would race for it.
    file: str
    # Alone in a module called `name`.
    in_module: bool = False
    # `count = …` or `for_each = …`.
    repetition: str = ""
    # Expressions of the root module. A resource stands for its ids.
    value: "str | Resource" = '"a"'
    trigger: "str | Resource" = '"a"'
    depends_on: "Resource | None" = None
    lifecycle: str = ""
    # The `when` of a provisioner that fails.
    fails_at: str | None = None
    # None for no output; otherwise whether it is sensitive.
    output: bool | None = None

    @property
    def address(self) -> str:
        return (
            f"module.{self.name}.{self._local_address}" if self.in_module else self._local_address
        )

    @property
    def first_instance(self) -> str:
        keys = {"": "", "count": "[0]", "for_each": '["x"]'}
        return self.address + keys[self.repetition.partition(" ")[0]]

    @property
    def _local_address(self) -> str:
        return f"{self.type}.{'this' if self.in_module else self.name}"

    def root_text(self) -> str:
        value, trigger, after = _expression(self.value), _expression(self.trigger), []
        if other := self.depends_on:
            after = [
                f"depends_on = [{f'module.{other.name}' if other.in_module else other.address}]"
            ]
        if self.in_module:
            inputs = [f"value = {value}", f"trigger = {trigger}", "size = var.size"]
            source = f'source = "./modules/{self.name}"'
            blocks = [_block(f'module "{self.name}"', [source, *inputs, *after])]
        else:
            blocks = [self._resource(self.name, value, trigger, after)]
        if self.output is not None:
            lines = [f"value = {_expression(self)}", f"sensitive = {str(self.output).lower()}"]
            blocks.append(_block(f'output "{self.name}"', lines))
        return "\n".join(blocks)

    def module_text(self) -> str:
        inputs = [f'variable "{name}" {{}}' for name in ("value", "trigger", "size")]
        resource = self._resource("this", "var.value", "var.trigger", [])
        return "\n".join([*inputs, resource, f'output "ids" {{ value = {self._ids()} }}', ""])

    def joined_ids(self) -> str:
        return f"module.{self.name}.ids" if self.in_module else self._ids()

    def _ids(self) -> str:
        objects = self._local_address
        if self.repetition.startswith("for_each"):
            objects = f"values({objects})"
        return f'join(",", {objects}[*].id)'

    def _resource(self, name: str, value: str, trigger: str, more: list[str]) -> str:
        keys = {"": "", "count": "-${count.index}", "for_each": "-${each.key}"}
        file = f'"${{path.root}}/out/{self.file}{keys[self.repetition.partition(" ")[0]]}.txt"'
        fields = {"value": value, "trigger": trigger, "file": file}
        lines = [self.repetition, *(each.format(**fields) for each in ARGUMENTS[self.type]), *more]
        if self.lifecycle:
            lines.append(_block("lifecycle", [self.lifecycle]))
        if self.fails_at:
            provisioner = [f"when = {self.fails_at}", 'command = "exit 1"']
            lines.append(_block('provisioner "local-exec"', provisioner))
        return _block(f'resource "{self.type}" "{name}"', lines)


@dataclass
class Configuration:
    """A resource refers only to those before it, so there is no cycle."""

    resources: list[Resource] = field(default_factory=list)
    # `moved`, `removed` and `check` blocks.
    blocks: list[str] = field(default_factory=list)

    def remove(self, gone: Resource) -> None:
        self.resources.remove(gone)
        for each in self.resources:
            each.value = '"orphan"' if each.value is gone else each.value
            each.trigger = '"orphan"' if each.trigger is gone else each.trigger
            each.depends_on = None if each.depends_on is gone else each.depends_on

    def files(self) -> dict[str, str]:
        root = [*(each.root_text() for each in self.resources), *self.blocks, ""]
        modules = (each for each in self.resources if each.in_module)
        return {
            "variables.tf": f"{PREAMBLE}\n",
            "main.tf": "\n".join(root),
            **{f"modules/{each.name}/main.tf": each.module_text() for each in modules},
        }


def _expression(value: str | Resource) -> str:
    return value if isinstance(value, str) else value.joined_ids()


def _block(header: str, lines: list[str]) -> str:
    body = [f"  {part}" for line in lines for part in line.splitlines()]
    return "\n".join([f"{header} {{", *body, "}"])
