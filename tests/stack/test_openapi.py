"""schemas/openapi.json against a stack, with requests that schemathesis makes from it."""

import os
from urllib.parse import urlsplit

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from harness.instances import spec
from infra.paths import EXAMPLES, ROOT

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
SEEDED = settings(
    max_examples=int(os.environ.get("FURROW_EXAMPLES", "3")),
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def test_no_request_gets_a_server_error_or_an_answer_outside_the_description(site, new_stack):
    stack = new_stack()
    home = site.home(stack)
    run = home.apply(EXAMPLES / "hello", "w")
    # From here on no worker runs what the requests ask for.
    home.set("w", "paused=true")
    stack.api("POST", "provision", {"workspace": "w", "spec": spec(), "id": "job"})
    real = {"workspace": "w", "run": run["id"], "release": run["release"]}
    steps = [{"workspace": "w", "release": run["release"]}]
    real["rollout"] = stack.api("POST", "start-rollout", {"steps": steps})[1]["id"]
    answered, failures = set(), []

    def sign(request):
        request.headers.update(stack.signature(request.method, request.path_url, request.body))
        return request

    def check(case, names_what_exists):
        for fields in (case.query, case.body):
            if names_what_exists and isinstance(fields, dict):
                fields.update({key: real[key] for key in fields.keys() & real.keys()})
        if names_what_exists and case.path == "/v1/job" and isinstance(case.query, dict):
            case.query["id"] = "job"
        base_url = "http://" + urlsplit(stack.endpoint).netloc
        try:
            if case.call_and_validate(base_url, auth=sign, checks=CHECKS).status_code == 200:
                answered.add(case.operation.label)
        except FailureGroup as group:
            failures.append(group.message)

    schema = schemathesis.openapi.from_path(ROOT / "schemas/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda each: each.method):
        has_fields = bool(operation.query or operation.body)
        for mode in list(schemathesis.GenerationMode)[: 1 + has_fields]:
            cases = operation.as_strategy(generation_mode=mode)
            SEEDED(given(cases, strategies.sampled_from([True, False]))(check))()

    for name in ("logs", "runs", "workspaces", "rejections"):
        fields = {"run": run["id"]} if name == "logs" else {}
        assert stack.api("GET", name, {**fields, "after": ""})[0] == 200
        assert stack.api("GET", name, {**fields, "after": "9" * 2000})[0] == 400
    assert stack.api("GET", "logs", {"run": run["id"], "after": "\x1b"})[0] == 400

    outside = {"sha256": "0" * 64, "directory": "../x", "import_existing": False}
    assert stack.api("POST", "stage-release", {"workspace": "w", "contents": outside})[0] == 400
    refusal = stack.api("POST", "set-settings", {"workspace": "w", "settings": {"retries": 3}})[1]
    assert "settings.retries" in refusal["error"]["message"]

    assert not failures, "\n".join(failures)
    # Refusals alone would say nothing about the answers.
    queries = {each.label for each in operations if each.method == "get"}
    assert queries - answered <= {"GET /v1/engine-output"}
    assert "POST /v1/read-state" in answered
