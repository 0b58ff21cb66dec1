"""ministack, mended where it would otherwise need a different template from the one AWS gets."""

from typing import Any

from ministack import app
from ministack.services import codebuild, lambda_svc


def count_requests_as_tls() -> None:
    """The buckets refuse plain HTTP, which is all that the emulator speaks here."""
    original = app.pin_request_origin
    app.pin_request_origin = lambda source_ip, _secure: original(source_ip, True)


def read_concurrency_as_a_number() -> None:
    """A parameter reaches ScalingConfig as text, which stops the poller of every queue."""
    original = lambda_svc._sqs_esm_concurrency

    def concurrency(mapping: dict[str, Any], *rest: Any) -> Any:
        scaling = {name: int(n) for name, n in (mapping.get("ScalingConfig") or {}).items()}
        return original({**mapping, "ScalingConfig": scaling}, *rest)

    lambda_svc._sqs_esm_concurrency = concurrency


def remember_build_overrides() -> None:
    """CodeBuild runs nothing here, so a test needs StartBuild's variables to play its part."""
    original = codebuild._start_build

    def start_build(request: dict[str, Any]) -> Any:
        known = set(codebuild._builds.keys())
        response = original(request)
        for build_id in set(codebuild._builds.keys()) - known:
            build = codebuild._builds[build_id]
            variables = [
                *build["environment"].get("environmentVariables", []),
                *request.get("environmentVariablesOverride", []),
            ]
            build["environment"] = {**build["environment"], "environmentVariables": variables}
        return response

    codebuild._start_build = start_build


if __name__ == "__main__":
    count_requests_as_tls()
    read_concurrency_as_a_number()
    remember_build_overrides()
    app.main()
