"""Fixtures. Every server belongs to one pytest process, so the suite runs under xdist."""

import functools
import gc
import os
import uuid
import zlib

import pytest

import harness
from harness import backends, dashboard, downloads, sources
from harness import cluster as cluster_server
from harness import moto as moto_server
from harness.door import Door
from harness.forges import gitea as gitea_server
from harness.importer import Importer
from harness.machines import Machine
from harness.probe import Probe
from harness.repository import Repository
from harness.site import Site
from infra import isolation
from infra.paths import TERRAFORM, TOFU

LOG_TAIL = 4000
HOMES = ["embedded", "stack"]
ENGINES = [TOFU, TERRAFORM]


def pytest_configure():
    # By default, looking for garbage takes a quarter of the tests' own time.
    gc.set_threshold(50_000)
    # Clients in this process, too, must not see the user's AWS configuration.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update({k: v for k, v in isolation.environment().items() if k.startswith("AWS_")})


def is_sampled(item):
    """Whether a case has the home and the engine that its test's name picks."""
    if item.get_closest_marker("matrix_only"):
        return False
    params = item.callspec.params if hasattr(item, "callspec") else {}
    named = "".join(str(each.args[0]) for each in item.iter_markers("parametrize"))
    number, home = zlib.crc32(item.originalname.encode()), params.get("home_kind")
    if "team" not in named and params.get("team", "").startswith("gitea-"):
        home = params["team"].removeprefix("gitea-")
    if home and item.get_closest_marker("both_homes"):
        # Each home then gets another engine.
        number = number // 2 * 2 + 3 * HOMES.index(home)
    has_engine = "engine" in named or params.get("engine") in (None, ENGINES[number // 2 % 2])
    return has_engine and home in (None, HOMES[number % 2])


def pytest_collection_modifyitems(config, items):
    """The homes share most of their code, so only FURROW_MATRIX runs each test in every way."""
    if not harness.IS_MATRIX:
        config.hook.pytest_deselected(items=[item for item in items if not is_sampled(item)])
        items[:] = filter(is_sampled, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the functions' logs to a failure, since the stack's files go when it does."""
    report = yield
    if report.failed:
        sites = [v for v in getattr(item, "funcargs", {}).values() if isinstance(v, Site)]
        for stack in (stack for site in sites for stack in site.stacks):
            for log in sorted(stack.directory.glob("*.log")):
                report.sections.append(
                    (f"{stack.name} {log.name}", stack.log(log.stem)[-LOG_TAIL:])
                )
    return report


@pytest.fixture(scope="session")
def shared_site():
    with Site() as site:
        site.tools = site.directory()
        yield site


@pytest.fixture
def site(shared_site):
    # It depends on the shared site so that a failure's report finds the shared stack's logs.
    with Site(shared_site.binaries, shared_site.tools) as site:
        yield site


@pytest.fixture(scope="session")
def moto(shared_site):
    with moto_server.running(shared_site.directory()) as server:
        yield server


@pytest.fixture(scope="session")
def emulator(shared_site):
    """The emulator's endpoint."""
    return shared_site.emulator()


@pytest.fixture(scope="session")
def stack(shared_site, emulator):
    """A stack with default parameters. Tests share it, each in its own workspace."""
    return shared_site.stack(emulator)


@pytest.fixture(scope="session")
def served(shared_site):
    """The front door of `furrow serve`. Tests share it, each in its own workspace."""
    return Door(shared_site)


@pytest.fixture(scope="session")
def stack_door(shared_site, emulator):
    return Door(shared_site, emulator)


@pytest.fixture
def door(request, home_kind):
    return request.getfixturevalue("stack_door" if home_kind == "stack" else "served")


@pytest.fixture(scope="session")
def gitea(shared_site):
    with gitea_server.running(shared_site.directory()) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with dashboard.browser() as started:
        yield started


@pytest.fixture
def new_stack(site, emulator):
    """`new_stack(parameters=None, env=None, triggers=True)` deploys one for this test alone."""
    return functools.partial(site.stack, emulator)


@pytest.fixture
def embedded(site):
    return site.home()


@pytest.fixture(params=HOMES)
def home_kind(request):
    return request.param


@pytest.fixture
def home(request, site, home_kind):
    return site.home(request.getfixturevalue("stack") if home_kind == "stack" else None)


@pytest.fixture
def new_home(request, site, home_kind):
    """`new_home(env)` is a home of each kind whose workers see `env`, such as FURROW_ENGINE."""

    def make(env):
        if home_kind == "embedded":
            return site.home(env=env)
        return site.home(site.stack(request.getfixturevalue("emulator"), env=env))

    return make


@pytest.fixture(params=ENGINES, ids=lambda path: path.name)
def engine(request):
    """The path of each pinned engine, as text."""
    return str(request.param)


@pytest.fixture
def workspace():
    return f"ws-{uuid.uuid4().hex[:10]}"


@pytest.fixture
def backend(moto, workspace):
    """A `terraform` block for `prod.tfstate`, in a new bucket that has the workspace's name."""
    moto.client("s3").create_bucket(Bucket=workspace)
    return backends.BACKEND % (workspace, moto.endpoint)


@pytest.fixture
def source(tmp_path_factory):
    """`source({"main.tf": ...})` writes a new directory."""
    return lambda files: sources.write(tmp_path_factory.mktemp("source"), files)


@pytest.fixture
def repository(home, tmp_path, workspace):
    return Repository(home, tmp_path / "repository", workspace)


@pytest.fixture
def probe(tmp_path_factory):
    probe = Probe(tmp_path_factory.mktemp("probe"))
    yield probe
    probe.open_gate()


@pytest.fixture
def wait_until():
    return harness.wait_until


@pytest.fixture
def machine(embedded, tmp_path):
    return Machine(embedded, tmp_path / "machine")


@pytest.fixture
def file_server():
    with downloads.serving() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(shared_site):
    """A Kubernetes API server. Tests share it, each in its own namespace."""
    with cluster_server.running(shared_site.directory()) as running:
        yield running


@pytest.fixture
def importer(embedded, cluster):
    return Importer(embedded, cluster)
