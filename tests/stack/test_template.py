"""template.yaml, as deployed to the emulator with IAM enforced."""

import shutil
import subprocess

import pytest
from botocore.exceptions import ClientError

from infra import account, deploy, isolation, local_stack, local_template
from infra.package import ZIPPED
from infra.paths import TEMPLATE

PREVIEW = {"stage-release", "publish-release", "preview", "cancel-preview"}
DEPLOY = {"submit", "cancel", "retry", "provision", "label", "destroy-instance"}
APPROVE = {"approve", "approve-if-empty", "abort", "cancel"}
ADMINISTER = {
    *("set-settings", "delete-workspace", "set-secret", "delete-secret"),
    *("grant", "revoke", "read-files", "read-debug-log", "prune"),
    *("connect-repository", "disconnect-repository"),
    *("create-token", "revoke-token", "lock", "unlock"),
    *("read-state", "read-material", "stage-state", "edit-state", "stage-tool", "publish-tool"),
}
ACTIONS = PREVIEW | DEPLOY | APPROVE | ADMINISTER
WORKERS = {"plan", "apply", "broker"}
ROLES = WORKERS | {"render", "describe", "control", "sweep", "runner", "sync", "gateway"}


@pytest.fixture(scope="module")
def idle(shared_site, emulator):
    """Its triggers are off, so that what these tests upload and send starts nothing."""
    targets = {"PublishStateTargets": "arn:aws:s3:::published/states/*"}
    stack = shared_site.stack(emulator, {**targets, "PublicGateway": "true"}, triggers=False)
    stack.client("s3").create_bucket(Bucket="published")
    return stack


@pytest.fixture(scope="module")
def roles(idle):
    return {role: idle.role_keys(role) for role in ROLES}


def allowed(stack, keys, service, operation, **arguments):
    try:
        getattr(local_stack.client(service, stack.endpoint, keys), operation)(**arguments)
    except ClientError as error:
        code = error.response["Error"]["Code"]
        if "AccessDenied" in code:
            return False
        if code != "NoSuchKey":
            raise
    return True


def queues_open_to(stack, keys):
    message = {"MessageBody": "{}", "MessageGroupId": "test"}
    urls = {name: stack.outputs[f"{name.title()}QueueUrl"] for name in ("plan", "apply")}
    return {
        name
        for name, url in urls.items()
        if allowed(stack, keys, "sqs", "send_message", QueueUrl=url, **message)
    }


@pytest.mark.parametrize(
    ("policy", "actions", "queues", "uploads"),
    [
        ("reader", set(), set(), False),
        ("previewer", PREVIEW, set(), False),
        ("deployer", PREVIEW | DEPLOY, {"plan"}, True),
        ("approver", APPROVE, {"apply"}, False),
        ("administrator", ACTIONS, {"plan", "apply"}, True),
    ],
)
def test_each_policy_grants_its_share_and_no_more(idle, policy, actions, queues, uploads):
    keys = idle.user(policy)
    upload = {"Bucket": idle.outputs["UploadsBucket"], "Key": "prod/v1.zip"}
    state = {"Bucket": idle.resources["StateBucket"], "Key": "states/prod"}
    invoke = {"service": "lambda", "operation": "invoke", "Payload": '{"query": "workspaces"}'}

    assert allowed(idle, keys, "cloudformation", "describe_stacks", StackName=idle.name)
    assert allowed(idle, keys, FunctionName=idle.function("describe"), **invoke)
    assert idle.api("GET", "workspaces", keys=keys)[0] == 200
    # An action that gets through is refused for its empty body, with another status.
    assert {a for a in ACTIONS if idle.api("POST", a, keys=keys)[0] != 403} == actions
    assert queues_open_to(idle, keys) == queues
    assert allowed(idle, keys, "s3", "put_object", **upload) == uploads
    assert not allowed(idle, keys, "s3", "get_object", **state)
    published = {"Bucket": idle.outputs["ArtifactsBucket"], "Key": "_published/prod.tfstate"}
    assert allowed(idle, keys, "s3", "get_object", **published) == (policy == "administrator")
    # A direct invocation could claim to come from any caller.
    assert not allowed(idle, keys, FunctionName=idle.function("control"), **invoke)


@pytest.mark.parametrize(
    ("operation", "bucket", "key", "expected"),
    [
        ("get_object", "UploadsBucket", "prod/v1.zip", {"render"}),
        ("put_object", "UploadsBucket", "prod/v1.zip", set()),
        ("get_object", "ArtifactsBucket", "prod/v1/results.json", WORKERS | {"render", "control"}),
        ("put_object", "ArtifactsBucket", "prod/v1/results.json", {"render", "sync", "control"}),
        ("put_object", "ArtifactsBucket", "_published/a", WORKERS),
        ("get_object", "ArtifactsBucket", "_published/a", WORKERS),
        ("get_object", "StateBucket", "states/a", WORKERS | {"control"}),
        ("put_object", "StateBucket", "states/a", WORKERS),
        ("delete_object", "StateBucket", "states/a/versions/a", {"broker", "control"}),
        ("get_object", "StateBucket", "sealed/a", WORKERS | {"control"}),
        ("put_object", "StateBucket", "sealed/a", WORKERS | {"render", "sync", "control"}),
        ("get_object", "StateBucket", "plans/a", WORKERS),
        ("delete_object", "StateBucket", "plans/a", WORKERS | {"sweep", "control"}),
        ("get_object", "StateBucket", "views/a", WORKERS | {"describe", "sync"}),
        ("get_object", "StateBucket", "tools/index/fetched/a", WORKERS | {"describe"}),
        ("put_object", "StateBucket", "tools/packages/a", WORKERS | {"control"}),
        ("put_object", "published", "states/a", WORKERS),
        ("put_object", "published", "other/a", set()),
    ],
)
def test_objects_are_open_only_to_the_roles_that_need_them(
    idle, roles, operation, bucket, key, expected
):
    target = {"Bucket": idle.resources.get(bucket, bucket), "Key": key}
    able = {role for role, keys in roles.items() if allowed(idle, keys, "s3", operation, **target)}
    assert able == expected


@pytest.mark.parametrize(
    ("kind", "readers"),
    [
        ("env", WORKERS),
        ("git_host", WORKERS | {"render", "sync"}),
        ("task", WORKERS | {"control"}),
        ("forge", WORKERS | {"sync"}),
        ("webhook", WORKERS | {"sync", "gateway"}),
    ],
)
def test_only_those_that_use_a_secret_can_read_it(idle, roles, kind, readers):
    name = f"/furrow/{idle.resources['Table']}/{kind}/prod/a"
    idle.client("ssm").put_parameter(Name=name, Value="x", Type="SecureString")
    able = {
        r for r, keys in roles.items() if allowed(idle, keys, "ssm", "get_parameters", Names=[name])
    }
    assert able == readers


def test_describe_cannot_write_a_record(idle, roles):
    item = {"pk": {"S": "test"}, "sk": {"S": "test"}}
    write = {"TransactItems": [{"Put": {"TableName": idle.resources["Table"], "Item": item}}]}
    writers = {
        role
        for role, keys in roles.items()
        if allowed(idle, keys, "dynamodb", "transact_write_items", **write)
    }
    # The emulator does not know the condition that keeps the gateway to its own records.
    assert writers - {"gateway"} == ROLES - {"describe", "runner", "gateway"}


def test_nothing_is_public_by_default(stack):
    resources = local_template.load()["Resources"]
    routes = {k: v for k, v in resources.items() if v["Type"] == "AWS::ApiGatewayV2::Route"}
    public = {k for k, v in routes.items() if v["Properties"]["AuthorizationType"] != "AWS_IAM"}
    assert public and public.isdisjoint(stack.resources)
    assert {"GatewayUrl", "FrontDoorUrl"}.isdisjoint(stack.outputs)
    for route in public:
        api = routes[route]["Properties"]["ApiId"]["Ref"]
        stage = resources[api.replace("Api", "Stage")]["Properties"]
        assert stage["DefaultRouteSettings"]["ThrottlingRateLimit"]


def test_an_upload_cannot_become_an_approval(idle, roles):
    assert queues_open_to(idle, roles["render"]) == {"plan"}


def test_storage_is_kept_versioned_and_closed_to_plain_http():
    resources = local_template.load()["Resources"]
    for name in ("UploadsBucket", "ArtifactsBucket", "StateBucket"):
        assert resources[name]["DeletionPolicy"] == "RetainExceptOnCreate"
        assert resources[name]["Properties"]["VersioningConfiguration"] == {"Status": "Enabled"}
        (rule,) = resources[f"{name}Policy"]["Properties"]["PolicyDocument"]["Statement"]
        assert rule["Effect"] == "Deny"
        assert rule["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}
    table = resources["Table"]
    assert table["DeletionPolicy"] == "RetainExceptOnCreate"
    assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]


def test_the_build_knows_its_own_timeout_and_pulls_only_its_own_image(idle):
    project = local_template.load()["Resources"]["BuildProject"]["Properties"]
    variables = {v["Name"]: v["Value"] for v in project["Environment"]["EnvironmentVariables"]}
    assert variables["FURROW_BUILD_MINUTES"] == str(project["TimeoutInMinutes"])
    policy = idle.client("iam").get_role_policy(RoleName=idle.role("runner"), PolicyName="runner")
    assert policy["PolicyDocument"]["Statement"][3]["Resource"].endswith(":repository/team/runner")


def test_concurrency_is_fitted_to_the_account():
    larger = {"Parameters": [{"ParameterKey": "Concurrency", "ParameterValue": "300"}]}
    assert account.fit_concurrency(1000, ["Timeout=60"], {}) == ["Timeout=60"]
    assert account.fit_concurrency(10, [], {}) == ["Concurrency=2"]
    assert account.fit_concurrency(1000, [], larger) == ["Concurrency=200"]
    with pytest.raises(SystemExit, match="enough for Concurrency=2"):
        account.fit_concurrency(10, ["Concurrency=3"], {})


def test_the_smoke_run_leaves_no_workspace_and_fails_with_the_stack(site, new_stack):
    stack = new_stack()
    home = site.home(stack)
    account.smoke_run(home.binary, stack.name, home.env)
    assert home.json("workspace", "list")["workspaces"] == []
    with (
        stack.denying("plan", "lambda:InvokeFunction", "*"),
        pytest.raises(SystemExit, match="doctor"),
    ):
        account.smoke_run(home.binary, stack.name, home.env)


def test_sam_deploys_the_unchanged_template_into_a_vpc(site, source):
    endpoint = site.emulator()
    project = source({f"dist/functions/{name}/bootstrap": "" for name in ZIPPED})
    shutil.copy(TEMPLATE, project)
    ecr = local_stack.client("ecr", endpoint)
    (runner,) = {f"{deploy.repository(ecr, 'furrow')}:1" for _ in range(2)}
    policy = ecr.get_repository_policy(repositoryName="furrow-runner")["policyText"]
    assert policy.count("lambda.amazonaws.com") == 1
    assert "expire" in str(ecr.get_lifecycle_policy(repositoryName="furrow-runner"))
    network = ["VpcId=vpc-1", "SubnetIds=subnet-1,subnet-2", "SecurityGroupIds=sg-1"]

    command = deploy.sam_deploy("furrow", isolation.REGION, runner, network, ask=False)
    subprocess.run(command, cwd=project, env=isolation.environment(endpoint), check=True)

    lambdas = local_stack.client("lambda", endpoint)
    (plan,) = (f for f in lambdas.list_functions()["Functions"] if "Plan" in f["FunctionName"])
    assert lambdas.get_function(FunctionName=plan["FunctionName"])["Code"]["ImageUri"] == runner
    # The emulator drops a function's VpcConfig, but shows that the condition for it held.
    made = local_stack.client("cloudformation", endpoint).describe_stack_resources(
        StackName="furrow"
    )
    assert "NetworkPolicy" in [each["LogicalResourceId"] for each in made["StackResources"]]
