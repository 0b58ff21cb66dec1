"""ministack, mended where it would otherwise need a different template from the one AWS gets."""

import asyncio
import functools
import gc
import json
import socketserver
from typing import Any

import hypercorn.asyncio
import uvicorn
import uvloop
from ministack import app
from ministack.core import iam_actions, iam_evaluator, lambda_runtime
from ministack.services import codebuild, iam, lambda_svc, s3
from ministack.services.cloudformation import provisioners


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


def invoke_without_pauses() -> None:
    """Each invocation would wait for a delayed ACK, and for output that goes to a file anyway."""
    socketserver.StreamRequestHandler.disable_nagle_algorithm = True
    lambda_runtime.ProvidedWorker._drain_stderr_bounded = lambda_runtime.Worker._drain_stderr


def serve_with_uvicorn() -> None:
    """Its own server is pure Python, and takes longer over a call than the service does."""

    async def serve(application: Any, settings: Any) -> None:
        host, _, port = settings.bind[0].rpartition(":")
        config = uvicorn.Config(
            application,
            host=host,
            port=int(port),
            http="httptools",
            timeout_keep_alive=settings.keep_alive_timeout,
            timeout_graceful_shutdown=1,
            access_log=False,
            date_header=False,
            proxy_headers=False,
        )
        await uvicorn.Server(config).serve()

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    hypercorn.asyncio.serve = serve  # type: ignore[assignment]


def keep_no_record_of_invocations() -> None:
    """Nothing reads their logs and metrics, and the garbage collector's pauses grow with them."""
    lambda_svc._emit_lambda_logs = lambda_svc._emit_lambda_metrics = lambda *_, **__: None


def parse_each_policy_once() -> None:
    """It would parse all of the caller's policies twice for each request."""
    original = iam_evaluator.parse_policy_document
    cached = functools.cache(original)
    iam_evaluator.parse_policy_document = lambda it: list(
        (cached if isinstance(it, str) else original)(it)
    )


def show_tenants() -> None:
    """It isolates no tenants, so a test needs to see which one an invocation asked for."""
    original = lambda_svc._invoke

    def invoke(name: str, event: Any, headers: dict[str, str], *rest: Any, **more: Any) -> Any:
        if tenant := headers.get("x-amz-tenant-id"):
            event = {**event, "tenant": tenant}
        return original(name, event, headers, *rest, **more)

    lambda_svc._invoke = invoke


def check_a_batch_of_parameters_by_its_first() -> None:
    """It checks GetParameters against `*`, which no policy of the template's allows."""
    original = iam_actions.extract_resource_arn

    def resource(service: str, method: str, path: str, headers: Any, body: Any, *rest: Any) -> Any:
        if headers.get("x-amz-target") == "AmazonSSM.GetParameters":
            body = json.dumps({"Name": json.loads(body)["Names"][0]}).encode()
        return original(service, method, path, headers, body, *rest)

    iam_actions.extract_resource_arn = resource


def give_roles_their_boundaries() -> None:
    """It enforces a permissions boundary, but its CloudFormation leaves a role's out."""
    handlers = provisioners._RESOURCE_HANDLERS["AWS::IAM::Role"]
    original = handlers["create"]

    def create(logical_id: str, properties: dict[str, Any], stack: str) -> Any:
        name, attributes = original(logical_id, properties, stack)
        if boundary := properties.get("PermissionsBoundary"):
            iam._roles[name]["PermissionsBoundary"] = boundary
        return name, attributes

    handlers["create"] = create


def notify_before_answering() -> None:
    """A test that plays a trigger must find an upload's message in the queue, and in its order."""

    def notify(bucket: str, key: str, event: str, *rest: Any, **more: Any) -> None:
        if bucket in s3._bucket_notifications:
            sequencer = s3._next_event_sequencer(event)
            s3._fire_s3_event(bucket, key, event, *rest, sequencer=sequencer, **more)

    s3._fire_s3_event_async = notify


if __name__ == "__main__":
    count_requests_as_tls()
    read_concurrency_as_a_number()
    remember_build_overrides()
    invoke_without_pauses()
    serve_with_uvicorn()
    keep_no_record_of_invocations()
    parse_each_policy_once()
    show_tenants()
    check_a_batch_of_parameters_by_its_first()
    give_roles_their_boundaries()
    notify_before_answering()
    # Each full collection walks all that it stores.
    gc.set_threshold(50_000)
    app.main()
