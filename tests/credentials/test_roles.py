"""Whose AWS keys the engine holds."""

import json
import sys

import pytest

from infra import local_stack

WHO = """
import boto3, json, os, sys, time
seen = []
for pause in map(int, sys.argv[2:]):
    time.sleep(pause)
    session = boto3.Session()
    keys = session.get_credentials()
    seen.append(keys and [keys.access_key, session.client("sts").get_caller_identity()["Arn"]])
json.dump({"seen": seen, "environment": dict(os.environ)}, open(sys.argv[1], "w"))
"""


@pytest.fixture
def witness(source, tmp_path):
    """A source that notes whom AWS takes it for, at plan and at apply."""

    class Witness:
        def source(self, pauses="0", **files):
            command = f"{sys.executable} who.py {tmp_path}"
            configuration = f"""resource "terraform_data" "a" {{
              triggers_replace = timestamp()
              provisioner "local-exec" {{ command = "{command}/apply {pauses}" }}
            }}"""
            return source(
                {"who.py": WHO, "prerun.sh": f"{command}/plan 0", "main.tf": configuration, **files}
            )

        def at(self, phase):
            return json.loads((tmp_path / phase).read_text())

        def role_at(self, phase):
            return self.at(phase)["seen"][0][1].split("/")[1]

    return Witness()


def new_role(stack, trusted=None):
    arn, _ = stack.workspace_roles(trusted=trusted)
    return arn.split("/")[1], arn


def test_the_engine_holds_the_roles_keys_and_never_the_workers(site, stack, workspace, witness):
    home = site.home(stack)
    home.apply(witness.source(), workspace)
    assert witness.at("plan")["seen"] == witness.at("apply")["seen"] == [None]
    assert not [
        name
        for name in witness.at("apply")["environment"]
        if "FURROW_TABLE" in name or "LAMBDA" in name
    ]

    (strong, strong_arn), (weak, weak_arn), (other, other_arn) = (new_role(stack) for _ in range(3))
    home.set(workspace, f"role={strong_arn}", f"plan_role={weak_arn}")
    home.apply(witness.source(), workspace)
    assert (witness.role_at("plan"), witness.role_at("apply")) == (weak, strong)

    asking = witness.source(**{"furrow.yaml": f"role: {other_arn}"})
    assert "allowed_roles" in home.apply(asking, workspace, ok=False)["error"]
    home.set(workspace, f"allowed_roles={other_arn}")
    home.apply(asking, workspace)
    assert (witness.role_at("plan"), witness.role_at("apply")) == (weak, other)


def test_a_plan_only_reads_unless_it_has_a_role_of_its_own(site, stack, workspace, source):
    home, (role, for_plans) = site.home(stack), stack.workspace_roles("AdministratorAccess")
    stack.client("s3").create_bucket(Bucket=workspace)
    client = f'{sys.executable} -c \'import boto3; boto3.client("s3").%s(Bucket="{workspace}"%s)\''
    reads, writes = client % ("list_objects_v2", ""), client % ("put_object", ', Key="a"')
    main = {"main.tf": 'resource "terraform_data" "a" {}'}

    home.set(workspace, f"role={role}")
    home.plan(source({**main, "prerun.sh": reads}), workspace)
    writing = source({**main, "prerun.sh": writes})
    assert "plan_role=ARN" in home.run("plan", writing, "-w", workspace, ok=False).stderr
    home.set(workspace, f"plan_role={for_plans}")
    home.plan(source({**main, "prerun.sh": reads}), workspace)
    assert "AccessDenied" in home.run("plan", writing, "-w", workspace, ok=False).stderr
    home.set(workspace, f"plan_role={role}")
    home.plan(writing, workspace)


def test_a_plan_that_only_reads_takes_no_lock_in_the_users_backend(site, stack, workspace, source):
    home, (role, _) = site.home(stack), stack.workspace_roles("AdministratorAccess")
    stack.client("s3").create_bucket(Bucket=workspace)
    backend = f"""terraform {{
      backend "s3" {{
        bucket         = "{workspace}"
        key            = "prod.tfstate"
        region         = "us-east-1"
        use_lockfile   = true
        use_path_style = true
      }}
    }}"""
    home.set(workspace, f"role={role}", "state=own")
    for name in ("a", "b"):
        files = {"main.tf": f'resource "terraform_data" "{name}" {{}}', "backend.tf": backend}
        assert home.apply(source(files), workspace)["status"] == "applied"
    assert list(home.resources(workspace)) == ["terraform_data.b"]


def test_keys_are_renewed_during_a_run_with_no_deadline(site, stack, witness):
    root = local_stack.client("sts", stack.endpoint).get_caller_identity()["Arn"]
    name, arn = new_role(stack, [root])
    home = site.home(env={"AWS_ENDPOINT_URL": stack.endpoint, "FURROW_ROLE_REFRESH_SECONDS": "1"})
    home.set("w", f"role={arn}")
    home.apply(witness.source(pauses="0 3"), "w")
    (first_key, first), (second_key, second) = witness.at("apply")["seen"]
    assert first == second and name in first and first_key != second_key


def test_doctor_says_what_is_missing(site, stack, workspace):
    home = site.home(stack)

    def problems(ok):
        checks = home.json("doctor", "-w", workspace, ok=ok)["checks"]
        return {each["check"]: each["detail"] for each in checks if each["status"] == "problem"}

    assert "no workspace" in problems(False)["workspace"]
    home.set(workspace, f"role={new_role(stack, [stack.outputs['PlanRoleArn']])[1]}")
    found = problems(False)
    assert list(found) == ["apply role"] and stack.outputs["ApplyRoleArn"] in found["apply role"]
    home.set(workspace, f"role={new_role(stack)[1]}")
    assert problems(True) == {}


def test_doctor_names_a_cache_that_cannot_be_written(embedded, tmp_path):
    (file := tmp_path / "file").touch()
    said = embedded.run("doctor", env={"FURROW_CACHE_DIR": str(file)}, ok=False).stdout
    assert "FURROW_CACHE_DIR" in said and str(file) in said


def test_doctor_names_a_missing_engine_or_stack(embedded, stack):
    assert "opentofu@" in embedded.run("doctor").stdout
    assert "FURROW_ENGINE" in embedded.run("doctor", env={"FURROW_ENGINE": "none"}, ok=False).stdout
    assert "--stack" in embedded.run("doctor", "--stack", "absent", env=stack.env, ok=False).stdout


def test_a_role_that_changes_during_the_plan_makes_it_stale(embedded, probe):
    setting = "role=arn:aws:iam::123456789012:role/other"
    (probe.source / "prerun.sh").write_text(f"{embedded.binary} workspace set -w w {setting}")
    assert embedded.apply(probe.source, "w", ok=False)["status"] == "stale"
