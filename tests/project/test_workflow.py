"""The scripts of examples/github-actions/furrow.yml, with the rights that docs/ci.md gives them."""

import hashlib
import json
import os
import subprocess
import tarfile

import pytest
import yaml

from harness import identities, plans
from infra.paths import EXAMPLES, ROOT

EXAMPLE = EXAMPLES / "github-actions/furrow.yml"
# Lists the comments in comments.json, and records every other call.
GH = """#!/bin/sh
case "$*" in *--paginate*) cat comments.json ;; *) echo "$*" > call ;; esac
"""


def scripts(workflow):
    jobs = yaml.safe_load(workflow.read_text())["jobs"].values()
    steps = [step for job in jobs for step in job["steps"] if "run" in step]
    return {step.get("name", step["run"]): step["run"] for step in steps}


@pytest.fixture
def step(site, stack, workspace, tmp_path):
    """`step(name, **variables)` runs one script as GitHub would, and returns its exit status."""
    home = site.home(stack)
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    runner = {
        "PATH": os.pathsep.join([str(tmp_path), str(home.binary.parent), home.env["PATH"]]),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_REPOSITORY": "owner/repository",
        "NUMBER": "7",
        "WORKSPACE": workspace,
        **{f"GITHUB_{name}": str(tmp_path / name) for name in ("OUTPUT", "PATH", "STEP_SUMMARY")},
    }

    def run(name, **variables):
        command = ["bash", "-eo", "pipefail", "-c", scripts(EXAMPLE)[name]]
        environment = {**home.env, **runner, **variables}
        return subprocess.run(command, cwd=tmp_path, env=environment).returncode

    return run


@pytest.mark.parametrize("workflow", [EXAMPLE, *sorted(ROOT.glob(".github/workflows/*"))])
def test_no_expression_is_pasted_into_a_script(workflow):
    assert scripts(workflow) and not any("${{" in each for each in scripts(workflow).values())


def test_a_download_is_checked_before_it_is_installed(step, tmp_path):
    release = tmp_path / "release.tar.gz"
    with tarfile.open(release, "w:gz") as archive:
        archive.add(tmp_path / "gh", "furrow")
    assert step("Install furrow", URL=release.as_uri(), SHA256="0" * 64) != 0
    assert not (tmp_path / "bin").exists()
    digest = hashlib.sha256(release.read_bytes()).hexdigest()
    assert step("Install furrow", URL=release.as_uri(), SHA256=digest) == 0
    assert (tmp_path / "PATH").read_text() == f"{tmp_path}/bin\n"
    assert os.access(tmp_path / "bin/furrow", os.X_OK)


def test_a_pull_request_keeps_one_comment(step, stack, source, tmp_path):
    def comment_among(*comments):
        (tmp_path / "comments.json").write_text(f"[]{json.dumps(comments)}")
        assert step("Comment") == 0
        return (tmp_path / "call").read_text()

    previewer = stack.user("previewer")
    assert step("Preview", SOURCE=str(plans.full_of_markup(source)), **previewer) == 0
    assert step("Summarise", **previewer) == 0
    summary = (tmp_path / "summary.md").read_text()
    assert "1 to add" in summary and summary == (tmp_path / "STEP_SUMMARY").read_text()

    own = {"id": 1, "user": {"login": "github-actions[bot]"}, "body": summary}
    others = [{**own, "id": 2, "body": "Tests pass"}, {**own, "id": 3, "user": {"login": "x"}}]
    assert "POST repos/owner/repository/issues/7/comments " in comment_among(*others)
    assert "PATCH repos/owner/repository/issues/comments/1 " in comment_among(own, *others)


def test_a_merge_deploys_and_a_failure_is_summarised(step, stack, probe, workspace, tmp_path):
    policies = [stack.outputs[f"{name}PolicyArn"] for name in ("Deployer", "Approver")]
    role = identities.user(stack.client("iam"), policies)
    assert step("Deploy", SOURCE=str(probe.source), **role) == 0
    assert probe.applied() == ["1"]

    (probe.source / "broken.tf").write_text('output "a" { value = local.missing }')
    assert step("Deploy", SOURCE=str(probe.source), **role) == 1
    assert step("Summarise", **role) == 0
    assert f"Deploy of `{workspace}`: failed" in (tmp_path / "summary.md").read_text()

    (tmp_path / "OUTPUT").unlink()
    assert step("Deploy", SOURCE="nowhere", **role) == 1
    assert step("Summarise", **role) == 0 and not (tmp_path / "OUTPUT").exists()
