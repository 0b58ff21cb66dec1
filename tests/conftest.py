"""Fixtures. Every server belongs to one pytest process, so the suite runs under xdist."""

import collections
import functools
import gc
import os
import uuid

import pytest

import harness
from harness import backends, dashboard, downloads, sampling, sources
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

LOG_TAIL = 4000
TOOLS = "FURROW_TEST_TOOLS"


def pytest_configure(config):
    # Every pytest process uses the first one's cache, so each provider is hashed and read once.
    if TOOLS not in os.environ:
        config.add_cleanup((site := Site()).close)
        os.environ[TOOLS] = str(site.directory())
    # Engines and providers live for moments, and would spend a fifth of that on their garbage.
    os.environ["GOGC"] = "400"
    # By default, looking for garbage takes a quarter of the tests' own time.
    gc.set_threshold(50_000)
    # Clients in this process, too, must not see the user's AWS configuration.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update({k: v for k, v in isolation.environment().items() if k.startswith("AWS_")})


def pytest_collection_modifyitems(config, items):
    tests = collections.defaultdict(list)
    for item in items:
        tests[item.function].append(item)
    wanted = {case for cases in tests.values() for case in sampling.wanted(cases)}
    config.hook.pytest_deselected(items=[item for item in items if item not in wanted])
    items[:] = [item for item in items if item in wanted]
    # The first process takes these. Met near the end, one would keep the run going on idle cores.
    items.sort(key=lambda item: not item.get_closest_marker("long"))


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
    with Site(tools=os.environ[TOOLS]) as site:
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


@pytest.fixture(scope="module")
def served(shared_site):
    """The front door of `furrow serve`. A module's tests share it, each in its own workspace."""
    with Site(tools=shared_site.tools) as site:
        yield Door(site)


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


@pytest.fixture(params=sampling.HOMES)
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


@pytest.fixture(params=sampling.ENGINES, ids=lambda path: path.name)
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
