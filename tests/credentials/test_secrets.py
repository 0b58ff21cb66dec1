"""Stored secrets reach the engine, and nothing else."""

import base64
import json
from urllib.parse import quote_plus

import pytest

from harness import git_servers
from harness.exposure import readable_places, unzipped

CANARY = 'canary-7f3a "$(x)`\\ &é?'
MARK = "canary-7f3a"

LEAKY = """
variable "token" { type = string }
variable "fail" { default = false }

resource "terraform_data" "leak" {
  for_each = toset([var.token])
  input    = { plain = var.token, json = jsonencode([var.token]), url = urlencode(var.token) }

  provisioner "local-exec" {
    environment = { TOKEN = var.token }
    command     = <<-EOT
      printf '%s\\n' "$TOKEN" "$FROM_ENV"; printf 'x%s' "$TOKEN" | base64
      head -c 16380 /dev/zero | tr '\\0' .; printf '%s\\n' "$TOKEN"
      exit ${var.fail ? 1 : 0}
    EOT
  }
}

import {
  to = terraform_data.imported
  id = var.token
}
resource "terraform_data" "imported" {}

output "unmarked" { value = "x${var.token}" }
"""

INVALID = """
variable "token" {
  validation {
    condition     = length(var.token) < 3
    error_message = "Not ${var.token}."
  }
}
"""


def secret(home, workspace, name, kind, value):
    scope = ["-w", workspace] if workspace else ["--shared"]
    return home.run("secret", "set", name, f"--{kind}", *scope, input=value)


def test_a_canary_shows_nowhere(new_home, engine, source, tmp_path):
    home, printed = new_home({"FURROW_ENGINE": engine}), []

    def furrow(*args, ok=None):
        done = home.run(*args, ok=ok)
        printed.append((str(args), (done.stdout + done.stderr).encode()))
        return done.stdout + done.stderr

    secret(home, "w", "token", "var", CANARY)
    secret(home, None, "FROM_ENV", "env", f"env-{CANARY}")
    leaky = ["apply", source({"main.tf": LEAKY}), "-w", "w", "--auto-approve"]
    assert "local-exec provisioner error" in furrow(*leaky, "--var", "fail=true", ok=False)
    assert "(sensitive)" in furrow(*leaky, ok=True)
    assert home.outputs("w")["unmarked"] == f"x{CANARY}"
    assert "Not (sensitive)" in furrow("plan", source({"main.tf": INVALID}), "-w", "w", ok=False)

    with git_servers.http_server(tmp_path, user="me", password="another") as server:
        secret(home, "w", server.host, "git-host", f"me:{CANARY}")
        module = f'module "m" {{ source = "git::{server.url("a.git")}" }}'
        furrow("plan", source({"main.tf": module}), "-w", "w", ok=False)
        assert f"me:{CANARY}" in server.logins
        url = server.url("a.git").replace("://", f"://me:{quote_plus(CANARY)}@")
        furrow("plan", url, "-w", "w", ok=False)
        if home.stack:
            count = len(home.runs("w"))
            home.stack.upload(
                "w/git.request.json", json.dumps({"source": {"git": server.url("a.git")}})
            )
            assert home.stack.rested("w", count + 1)["status"] == "failed"

    for run in home.runs("w"):
        (
            furrow("run", "show", run["id"], ok=True),
            furrow("run", "logs", run["id"], "--json", ok=True),
        )
    for command in (["describe"], ["output"], ["secret", "list"], ["run", "list"], ["doctor"]):
        furrow(*command, "-w", "w", "--json")
    encoded = [base64.b64encode(b"x" * n + CANARY.encode())[4:16] for n in range(3)]
    for place, body in [*printed, *readable_places(home)]:
        assert not [text for text in (MARK.encode(), *encoded) if text in unzipped(body)], place


def test_secrets_take_their_place_in_the_order_of_variables(new_home, engine, source):
    home = new_home({"FURROW_ENGINE": engine})
    names = ["shared", "own", "typed", "digits", "list"]
    declarations = "".join(f'variable "{name}" {{}}\n' for name in names[:-1])
    declarations += 'variable "list" { type = list(number) }\n'
    outputs = "".join(f'output "{name}" {{ value = var.{name} }}\n' for name in names)
    files = {"main.tf": declarations + outputs, "z.auto.tfvars": 'shared = "file"\nown = "file"'}
    for name in ("shared", "own", "typed", "undeclared"):
        secret(home, None, name, "var", "{{{shared}}}\r\n")
    for name, value in [("own", "two\nlines\n"), ("digits", "123456"), ("list", "[1, 2]")]:
        secret(home, "w", name, "var", value)
    home.apply(source(files), "w", "--var", "typed=typed")
    expected = ["{{{shared}}}", "two\nlines\n", "typed", "123456", [1, 2]]
    assert home.outputs("w") == dict(zip(names, expected, strict=True))
    assert "--show-sensitive" in home.run("output", "own", "--raw", "-w", "w", ok=False).stderr


def test_an_ephemeral_variable_is_given_again_at_apply(new_home, engine, source, tmp_path):
    home = new_home({"FURROW_ENGINE": engine})
    configuration = f"""
    variable "rotated" {{ ephemeral = true }}
    variable "typed" {{ ephemeral = true }}
    variable "kept" {{}}
    variable "beaten" {{}}
    resource "terraform_data" "a" {{
      provisioner "local-exec" {{
        command     = "echo ${{var.rotated}} ${{var.typed}} ${{var.kept}} ${{var.beaten}} > seen"
        working_dir = "{tmp_path}"
      }}
    }}"""
    files = {"main.tf": configuration, "z.auto.tfvars": 'kept = "file"\nbeaten = "file"'}
    for name in ("rotated", "kept"):
        secret(home, "w", name, "var", "at-plan")
    run = home.plan(source(files), "w", "--var", "typed=typed", "--var", "beaten=typed")
    for name in ("rotated", "kept"):
        secret(home, "w", name, "var", "at-apply")
    home.run("run", "approve", run["id"])
    assert (tmp_path / "seen").read_text() == "at-apply typed at-plan typed\n"


def test_a_sensitive_variable_is_masked_where_the_engine_would_show_it(embedded, source):
    configuration = """
    variable "password" { sensitive = true }
    resource "terraform_data" "a" { input = nonsensitive(var.password) }
    output "password" {
      value     = var.password
      sensitive = true
    }"""
    done = embedded.run(
        "apply",
        source({"main.tf": configuration}),
        "-w",
        "w",
        "--auto-approve",
        f"--var=password={MARK}",
    )
    assert MARK not in done.stdout + done.stderr
    assert embedded.json("output", "-w", "w")["password"] == {
        "sensitive": True,
        "type": "string",
        "value": None,
    }
    assert embedded.outputs("w") == {"password": MARK}


def test_secrets_are_listed_deleted_and_not_inherited_by_a_namesake(home, workspace):
    def listed():
        found = home.json("secret", "list", "-w", workspace)["secrets"]
        return [(each["kind"], each["name"]) for each in found]

    for kind in ("env", "var"):
        secret(home, workspace, "TOKEN", kind, "x" * 7000)
    assert listed() == [("env", "TOKEN"), ("var", "TOKEN")]
    assert "--env" in home.run("secret", "delete", "TOKEN", "-w", workspace, ok=False).stderr
    home.run("secret", "delete", "TOKEN", "--env", "-w", workspace)
    assert listed() == [("var", "TOKEN")]
    home.run("workspace", "delete", "-w", workspace)
    home.set(workspace)
    assert listed() == []


def test_a_deletion_that_failed_among_the_secrets_can_be_repeated(embedded):
    secret(embedded, "w", "TOKEN", "env", "a-long-value")
    (value,) = (embedded.directory / "h/store/secrets").iterdir()
    value.unlink()
    value.mkdir()
    embedded.run("workspace", "delete", "-w", "w", ok=False)
    value.rmdir()
    embedded.run("workspace", "delete", "-w", "w")
    embedded.set("w")
    assert embedded.json("secret", "list", "-w", "w")["secrets"] == []


@pytest.mark.parametrize(
    ("arguments", "value", "cause"),
    [
        (["A", "--env"], "", "empty"),
        (["A", "--env"], "x" * 9000, "limit"),
        ([f"A={MARK}", "--env"], "x", "stdin"),
        (["A", MARK, "--env"], "x", "stdin"),
        (["TF_LOG", "--env"], "x", "furrow sets"),
        (["A"], "x", "--git-host"),
        (["example.com", "--git-host"], "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 me", "public"),
    ],
    ids=["empty", "large", "in the name", "as an argument", "reserved", "no kind", "public key"],
)
def test_a_wrong_secret_is_refused_and_not_echoed(embedded, arguments, value, cause):
    refusal = embedded.run("secret", "set", *arguments, "--shared", input=value, ok=False).stderr
    assert cause in refusal and MARK not in refusal


def test_parts_of_a_secret_and_inherited_sensitive_values_are_masked(embedded, source):
    configuration = """
    variable "json" {}
    variable "map" { type = map(string) }
    variable "inherited" { sensitive = true }
    resource "terraform_data" "a" { input = [var.json, var.map, nonsensitive(var.inherited)] }"""
    secret(embedded, "w", "json", "var", json.dumps({"user": "plain", "password": f"{MARK}-1"}))
    secret(embedded, "w", "map", "var", f'{{ a = "{MARK}-2" }}')
    env = {"TF_VAR_inherited": f"{MARK}-3"}
    text = embedded.run("plan", source({"main.tf": configuration}), "-w", "w", env=env).stdout
    assert MARK not in text and '"plain"' in text


def test_opentofu_gets_the_same_variables_at_init(embedded, source):
    files = {
        "main.tf": 'variable "m" {}\nmodule "m" { source = "./${var.m}" }',
        "z.auto.tfvars": 'm = "automatic"',
        "automatic/main.tf": "",
        "typed/main.tf": 'resource "terraform_data" "a" {}',
    }
    embedded.apply(source(files), "w", "--var", "m=typed")
    embedded.run("state", "rm", "module.m.terraform_data.a", "-w", "w")
