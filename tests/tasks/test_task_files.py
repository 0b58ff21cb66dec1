"""Task files that are refused before anything is looked up, and those that are saved oddly."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from infra.paths import EXAMPLES, ROOT

SCHEMA = Draft202012Validator(json.loads((ROOT / "schemas/tasks.schema.json").read_text()))
KEYPAIR = "{kind: keypair, name: a, subject: cn=a, type: server"

# Whether the schema can tell too, the tasks, and what the refusal says.
REFUSED = [
    (True, "{kind: vpcs, name: a}", "vpcs `a`: unknown kind `vpcs`; did you mean `vpc`?"),
    (True, "{kind: file, name: /a}", "file `/a`: this is a machine task"),
    (True, "{kind: vpc, name: a, cdir: x}", "vpc `a`: unknown field `cdir`; did you mean `cidr`?"),
    (True, "{kind: iam_instance_profile}", "iam_instance_profile: Field is required: name"),
    (True, "{kind: vpc, name: a, shared: maybe}", "vpc `a`: `shared` must be true or false"),
    (True, "{kind: load_balancer, name: a, listeners: {https: 1}}", "`listeners` must map ports"),
    (True, "{kind: keypair, name: a, subject: cn=a}", "keypair `a`: Field is required: type"),
    (False, "{kind: internet_gateway, name: a, vpc: b}", "there is no vpc task of that name"),
    (False, "{kind: secret, name: a}, {kind: secret, name: a}", "another task has this kind"),
    (False, "{kind: vpc, name: a.b}, {kind: vpc, name: a_b}", "too like `a.b`"),
    (False, "{kind: vpc, name: a}, {kind: vpc, name: _a}", "too like `a`"),
    (False, "{kind: vpc, name: taken}", "the HCL declares aws_vpc.taken too"),
    (False, "{kind: vpc, name: a, cidr: '${var.x}'}", "`{hcl: EXPRESSION}`"),
    (False, "{kind: vpc, name: a, cidr: {hcl: 'x)}${(y'}}", "`cidr` is no HCL expression"),
    (False, "{kind: ssh_key, name: a, public_key: ssh-rsa AAAA}", "the whole line of a .pub file"),
    (False, "{kind: secret, name: ../a}", "`name` takes at most 64 letters"),
    (False, KEYPAIR + ", addresses_of: [load_balancer.b]}", "no load_balancer task"),
    (False, "{kind: keypair, name: a, subject: a, type: CA}", "`subject` must be `key=value`"),
]


def test_a_bad_task_is_refused_with_its_file_its_name_and_the_cause(embedded, source):
    for breaks_schema, tasks, cause in REFUSED:
        text = f"# a comment\ntasks: [{tasks}]\n"
        directory = source({"net.tasks.yaml": text, "main.tf": 'resource "aws_vpc" "taken" {}'})
        error = embedded.plan(directory, "w", ok=False)["error"]
        assert error.startswith("net.tasks.yaml, line 2: ") and cause in error
        assert SCHEMA.is_valid(yaml.safe_load(text)) != breaks_schema, tasks


def test_the_example_fits_the_schema():
    example = yaml.safe_load((EXAMPLES / "tasks/web.tasks.yaml").read_text())
    SCHEMA.validate(json.loads(json.dumps(example)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_tasks(embedded, source, encoding):
    text = "tasks:\n- kind: keypair\n  name: a\n  subject: cn=Zoë ${x} %{y}\n  type: client\n"
    embedded.apply(source({"a.tasks.yaml": text}), "w")
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert embedded.plan(source({"A.Tasks.YML": saved}), "w")["status"] == "no_changes"
    assert "cn=Zoë ${x} %{y}" in embedded.run("state", "pull", "-w", "w").stdout
