"""Each kind of secret is followed through its life, and is never where a reader could see it."""

import base64
import hashlib
import io
import json
import re
import tarfile

import pytest

from harness import sources
from harness.exposure import readable_places, unzipped
from harness.listener import Listener

COPIES = """
resource "terraform_data" "copy" {
  input            = %(value)s
  triggers_replace = "postgres://app:${urlencode(%(value)s)}@db"
}
resource "terraform_data" "user" {
  triggers_replace = [terraform_data.copy.output, base64encode(terraform_data.copy.output)]
  provisioner "local-exec" { command = "echo ${terraform_data.copy.output}" }
}
resource "terraform_data" "other" {}
output "dsn" { value = "postgres://app:${terraform_data.copy.output}@db" }
"""
ENCRYPTION = """
terraform {
  encryption {
    key_provider pbkdf2 k {
      passphrase    = "a-long-enough-passphrase"
      iterations    = 200000
      hash_function = "sha256"
    }
    method aes_gcm m { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
"""


class Reader:
    """Keeps all that commands print, and looks through that and all that is stored."""

    def __init__(self, home, workspace):
        self.home, self.workspace, self.printed = home, workspace, []
        self.listener = Listener(home, workspace)

    def run(self, *args, **options):
        done = self.home.run(*args, "-w", self.workspace, **options)
        self.printed.append((str(args), (done.stdout + done.stderr).encode()))
        return done.stdout

    def preview(self, *args):
        run = json.loads(self.run("plan", *args, "--preview", "--json"))
        self.run("run", "show", run["id"], "--format", "markdown")
        self.run("run", "show", run["id"], "--format", "plan-json")
        self.run("run", "show", run["id"])

    def sees_none_of(self, *secrets):
        events = ("events", json.dumps(self.listener.events()).encode())
        spellings = [s.encode() for s in secrets] + [base64.b64encode(s.encode()) for s in secrets]
        for place, body in [*self.printed, events, *readable_places(self.home)]:
            assert not [text for text in spellings if text in unzipped(body)], place


@pytest.fixture
def reader(home, workspace):
    return Reader(home, workspace)


def private_bodies(home, prefix):
    if not home.stack:
        files = (home.directory / "h/store/state" / prefix).rglob("*")
        return [path.read_bytes() for path in files if path.is_file()]
    s3, bucket = home.stack.client("s3"), home.stack.resources["StateBucket"]
    found = s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
    return [s3.get_object(Bucket=bucket, Key=each["Key"])["Body"].read() for each in found]


@pytest.mark.both_homes
def test_a_secret_that_is_set_used_copied_rotated_and_deleted(reader, source):
    old, new = "old-canary-4471", "new-canary-9902"
    text = 'variable "token" { default = "none" }' + COPIES % {"value": "var.token"}
    directory = source({"main.tf": text})
    reader.run("secret", "set", "token", "--var", input=old)
    reader.run("apply", directory, "--auto-approve")
    reader.run("secret", "set", "token", "--var", input=new)
    reader.preview(directory)
    reader.run("state", "rm", "terraform_data.other")
    assert reader.run("output") == "dsn = (sensitive)\n"
    reader.run("apply", directory, "--auto-approve")
    reader.run("secret", "delete", "token")
    reader.run("state", "show", "terraform_data.user")
    reader.run("drift", ok=None)
    reader.run("destroy", "--auto-approve")
    reader.run("workspace", "delete")
    reader.sees_none_of(old, new)


@pytest.mark.both_homes
def test_a_sensitive_variable_is_sealed_and_a_new_value_deploys(reader, source):
    home, workspace = reader.home, reader.workspace
    text = 'variable "token" { sensitive = true }' + COPIES % {"value": "var.token"}
    directory = source({"main.tf": text})
    reader.run("apply", directory, "--auto-approve", "--var", "token=first-canary-1")
    reader.preview(directory, "--var", "token=second-canary-2")
    reader.run("apply", directory, "--auto-approve", env={"TF_VAR_token": "second-canary-2"})
    assert home.outputs(workspace)["dsn"] == "postgres://app:second-canary-2@db"
    # The release has recorded the value, and this caller's own is no part of it.
    drift = reader.run("drift", "--json", env={"TF_VAR_token": "another"})
    assert json.loads(drift)["status"] == "no_changes"
    reader.run("destroy", "--auto-approve")
    assert len(private_bodies(home, f"sealed/{workspace}/")) == 3
    reader.run("workspace", "delete")
    assert private_bodies(home, f"sealed/{workspace}/") == []
    reader.sees_none_of("first-canary-1", "second-canary-2")


@pytest.mark.parametrize("proxy", ["true", "false"])
@pytest.mark.both_homes
def test_a_generated_password(reader, source, proxy):
    reader.home.set(reader.workspace, f"provider_proxy={proxy}")
    text = 'resource "random_password" "db" {\n length = 24\n special = false\n}'
    directory = source({"main.tf": text + COPIES % {"value": "random_password.db.result"}})
    passwords = []
    for options in ([], ["--replace", "random_password.db"]):
        reader.preview(directory, *options)
        reader.run("apply", directory, "--auto-approve", *options)
        passwords += re.findall(r"app:(\w{24})@", reader.home.outputs(reader.workspace)["dsn"])
    reader.run("destroy", "--auto-approve")
    assert len(set(passwords)) == 2
    assert any(b"(local-exec): (sensitive)" in body for _, body in reader.printed)
    reader.sees_none_of(*passwords)


@pytest.mark.parametrize("state", ["managed", "own"])
@pytest.mark.both_homes
def test_an_encrypted_state(reader, source, backend, state):
    home, workspace = reader.home, reader.workspace
    hidden = 'resource "terraform_data" "a" { input = sensitive(strrev("yranac-detpyrcne")) }\n'
    text = hidden + 'variable "token" {}' + COPIES % {"value": "var.token"}
    directory = source({"main.tf": text, "state.tofu": backend + ENCRYPTION})
    home.set(workspace, f"state={state}")
    reader.run("secret", "set", "token", "--var", input="old-canary-4471")
    reader.run("apply", directory, "--auto-approve")
    reader.run("secret", "set", "token", "--var", input="new-canary-9902")
    reader.preview(directory, "--replace", "terraform_data.a")
    pulled = home.run("state", "pull", "-w", workspace, ok=state == "managed")
    assert "encrypted" in pulled.stdout + pulled.stderr
    reader.sees_none_of("encrypted-canary", "old-canary-4471", "new-canary-9902")
    assert b"canary" not in b"".join(private_bodies(home, f"states/{workspace}/"))

    waiting = home.plan(directory, workspace, "--replace", "terraform_data.a")
    (snapshot,) = private_bodies(home, f"plans/{workspace}/{waiting['id']}/")
    with tarfile.open(fileobj=io.BytesIO(snapshot)) as saved:
        bodies = [unzipped(saved.extractfile(each).read()) for each in saved if each.isfile()]
    assert len(bodies) > 3 and b"canary" not in b"".join(bodies)
    reader.run("secret", "set", "token", "--var", input="last-canary-3317")
    assert "a secret changed" in home.run("run", "approve", waiting["id"], ok=False).stderr


def test_an_upload_seals_what_git_ignores_and_deploys_it(site, stack, workspace, source):
    home = site.home(stack)
    home.set(workspace, "auto_approve=true")
    files = {".gitignore": "*.key\n", "main.tf": 'output "a" { value = length(file("a.key")) }'}
    for count, key in enumerate(["ignored-canary", "ignored-canary-two"], 1):
        archive = sources.archive(source({**files, "a.key": key}))
        stack.upload(f"{workspace}/v{count}.tar.gz", archive)
        assert stack.rested(workspace, count)["status"] == "applied"
        assert home.outputs(workspace) == {"a": len(key)}
        assert b"canary" not in unzipped(
            stack.artifact(f"{workspace}/v{count}/terraform-archive.zip")
        )


def test_a_plain_setting_is_not_masked_and_no_digest_confirms_a_guess(home, workspace, source):
    text = """
    variable "region" {}
    variable "user" {}
    resource "terraform_data" "admin" {
      for_each = toset([var.user])
      provisioner "local-exec" { command = "echo in $ZONE" }
    }
    output "region" { value = var.region }"""
    directory = source({"main.tf": text})
    home.run("secret", "set", "region", "--var", "-w", workspace, input="eu-north-1")
    home.run("secret", "set", "user", "--var", "-w", workspace, input="admin")
    home.set(workspace, "env.ZONE=eu-north-1a")
    shown = home.run("apply", directory, "-w", workspace, "--auto-approve").stdout
    assert '# terraform_data.admin["(sensitive)"]' in shown and "region = (sensitive)" in shown
    (address,) = home.resources(workspace)
    assert re.fullmatch(r'terraform_data\.admin\["\(sensitive\)~\w{6}"\]', address)
    assert hashlib.sha256(b"admin").hexdigest()[:6] not in address

    waiting = home.plan(directory, workspace, "--replace", 'terraform_data.admin["admin"]')
    home.run("secret", "delete", "region", "-w", workspace)
    home.set(workspace, "var.region=eu-north-1")
    assert home.show(waiting)["status"] == "stale"
    replace = ["--replace", 'terraform_data.admin["admin"]']
    done = home.run("apply", directory, "-w", workspace, "--auto-approve", *replace)
    assert 'region = "eu-north-1"' in done.stdout and "in eu-north-1a" in done.stderr
