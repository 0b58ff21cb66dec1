"""The tool cache: where engines and providers come from, and what is refused."""

import base64
import functools
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness import downloads
from infra import isolation
from infra.install import VERSIONS
from infra.paths import MIRROR, TERRAFORM, TOFU
from infra.releases import host_platform

HOSTS = {str(TOFU): "registry.opentofu.org", str(TERRAFORM): "registry.terraform.io"}
PLATFORM, VERSION = host_platform(), VERSIONS["providers"]["null"]
NULL = f"{HOSTS[str(TOFU)]}/hashicorp/null"
[PROGRAM] = (MIRROR / NULL / VERSION / PLATFORM).glob("terraform-provider-*")
CONFIGURATION = {"main.tf": 'resource "null_resource" "a" {}'}
MAC_HASH = "h1:" + base64.b64encode(b"m" * 32).decode()
MAC_ZIP_HASH = "zh:" + "ab" * 32
NO_MIRROR = {"FURROW_PROVIDER_MIRROR": ""}


@pytest.fixture
def site(site):
    """Each home here begins with a cold cache."""
    site.tools = None
    return site


@functools.cache
def zipped(program, suffix=b""):
    """Bytes added to a program's end change its hash, and nothing that it does."""
    entry, packed = zipfile.ZipInfo(program.name), io.BytesIO()
    entry.external_attr = 0o100755 << 16
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(entry, program.read_bytes() + suffix)
    return packed.getvalue()


def zip_hash():
    return "zh:" + hashlib.sha256(zipped(PROGRAM)).hexdigest()


def locked(hashes, engine=str(TOFU)):
    lines = [f'provider "{HOSTS[engine]}/hashicorp/null" {{', f'version = "{VERSION}"']
    text = "\n".join([*lines, f"hashes = {json.dumps(hashes)}", "}\n"])
    return {**CONFIGURATION, ".terraform.lock.hcl": text}


def write_mirror(folder, layout, suffix=b""):
    if layout == "zipped":
        (folder / NULL).mkdir(parents=True, exist_ok=True)
        name = f"terraform-provider-null_{VERSION}_{PLATFORM}.zip"
        (folder / NULL / name).write_bytes(zipped(PROGRAM, suffix))
    else:
        (folder / NULL / VERSION / PLATFORM).mkdir(parents=True, exist_ok=True)
        copy = Path(shutil.copy(PROGRAM, folder / NULL / VERSION / PLATFORM))
        with copy.open("ab") as file:
            file.write(suffix)
    return folder


def refusal(home, directory, workspace):
    run = home.json("plan", directory, "-w", workspace, ok=False)
    assert (run["status"], run["plan"]) == ("failed", None)
    assert f"providers lock -platform={PLATFORM}" in run["error"]
    return run["error"]


def apply(home, directory, workspace, **options):
    run = home.json("apply", directory, "-w", workspace, "--auto-approve", **options)
    assert run["status"] == "applied"
    return run


def cached(home):
    return [(t["name"], t["version"], t["origin"]) for t in home.json("cache", "list")["tools"]]


@pytest.fixture
def registry(tmp_path):
    """A network mirror, which the engine downloads from as it does from a registry."""
    certificate = downloads.write_certificate(tmp_path / "certificate.pem")
    with downloads.serving(certificate) as server:
        settings = f'provider_installation {{\n network_mirror {{\n url = "{server.url}/"\n }}\n}}'
        (tmp_path / "cli.tfrc").write_text(settings)
        server.env = {
            **NO_MIRROR,
            "TF_CLI_CONFIG_FILE": str(tmp_path / "cli.tfrc"),
            "SSL_CERT_FILE": str(certificate),
        }
        release(server, VERSION)
        yield server


def release(registry, version, suffix=b""):
    """Makes this the only version that the registry has."""
    for host in HOSTS.values():
        documents = {
            "index.json": {"versions": {version: {}}},
            f"{version}.json": {"archives": {PLATFORM: {"url": f"{version}.zip"}}},
        }
        files = {name: json.dumps(document).encode() for name, document in documents.items()}
        files[f"{version}.zip"] = zipped(PROGRAM, suffix)
        registry.files.update({f"/{host}/hashicorp/null/{name}": v for name, v in files.items()})


def test_a_provider_is_downloaded_once_and_a_newer_one_is_still_noticed(
    site, registry, engine, source
):
    home = site.home(env={**registry.env, "FURROW_ENGINE": engine})
    apply(home, source(CONFIGURATION), "first")
    cold_worker = {"FURROW_CACHE_DIR": str(site.directory())}
    assert apply(home, source(CONFIGURATION), "second", env=cold_worker)["plan"]["proxy"]
    assert registry.zips_sent() == 1
    assert cached(home) == [(f"{HOSTS[engine]}/hashicorp/null", VERSION, "fetched")]

    release(registry, "99.0.0", b"newer")
    [provider] = apply(home, source(CONFIGURATION), "third")["plan"]["providers"]
    assert (provider["version"], registry.zips_sent()) == ("99.0.0", 2)


def test_a_lock_file_from_a_mac_is_checked_by_the_zip_and_then_needs_no_registry(
    site, registry, engine, source
):
    home = site.home(env={**registry.env, "FURROW_ENGINE": engine})
    directory = source(locked([MAC_HASH, MAC_ZIP_HASH, zip_hash()], engine))
    home.run("plan", directory, "-w", "first")
    registry.asked.clear()
    apply(home, directory, "second")
    assert registry.asked == []


def test_a_lock_file_with_only_a_mac_hash_is_refused_cached_or_not(site, registry, engine, source):
    home = site.home(env={**registry.env, "FURROW_ENGINE": engine})
    directory = source(locked([MAC_HASH], engine))
    refusal(home, directory, "cold")
    assert cached(home) == []
    home.run("plan", source(CONFIGURATION), "-w", "unlocked")
    refusal(home, directory, "warm")


@pytest.mark.parametrize("layout", ["unpacked", "zipped"])
def test_a_mirrored_provider_must_match_the_lock_file(site, source, tmp_path, layout):
    mirror = write_mirror(tmp_path, layout)
    home, directory = site.home(env={"FURROW_PROVIDER_MIRROR": str(mirror)}), source(CONFIGURATION)
    init = [TOFU, "init", f"-plugin-dir={MIRROR}"]
    subprocess.run(init, cwd=directory, env=home.env, check=True, capture_output=True)
    home.run("plan", directory, "-w", "w")
    assert NULL in refusal(home, source(locked([MAC_HASH])), "w")
    # Nothing ties unpacked files to a zip's hash.
    home.run("plan", source(locked([MAC_HASH, zip_hash()])), "-w", "w", ok=layout == "zipped")
    refusal(home, source(locked([MAC_ZIP_HASH])), "w")

    write_mirror(mirror, layout, b"tampered")
    refusal(home, directory, "w")


def test_a_plan_is_stale_once_its_provider_cannot_be_had(site, source, tmp_path):
    home = site.home(env={"FURROW_PROVIDER_MIRROR": str(write_mirror(tmp_path, "unpacked"))})
    run = home.json("plan", source(CONFIGURATION), "-w", "w")
    write_mirror(tmp_path, "unpacked", b"rebuilt")
    run = home.json("run", "approve", run["id"], ok=False)
    assert run["status"] == "stale"
    assert NULL in run["error"]


def test_a_provider_that_a_source_brings_is_kept_from_other_sources(site, registry, source):
    home, directory = site.home(env={**NO_MIRROR, "TF_CLI_CONFIG_FILE": ""}), source(CONFIGURATION)
    write_mirror(directory / "terraform.d/plugins", "zipped", b"own build")
    [own] = apply(home, directory, "own")["plan"]["providers"]
    [public] = apply(home, source(CONFIGURATION), "public", env=registry.env)["plan"]["providers"]
    assert own["digest"] != public["digest"]


def test_providers_in_the_image_need_no_registry_and_leave_it_for_others(
    site, registry, source, tmp_path
):
    image = tmp_path / "image"
    image.mkdir()
    home = site.home(env={**registry.env, "FURROW_IMAGE_PROVIDERS": str(image)})
    apply(home, source(CONFIGURATION), "lacking")
    assert registry.zips_sent() == 1
    write_mirror(image, "unpacked")
    registry.asked.clear()
    apply(home, source(CONFIGURATION), "having")
    assert registry.asked == []


def test_on_a_stack_a_fetched_provider_serves_its_apply_and_no_other_workspace(
    site, new_stack, registry, source
):
    stack = new_stack(env=NO_MIRROR)
    home, directory = site.home(stack), source(locked([zip_hash()]))
    for number, name in enumerate(("first", "second"), 1):
        home.set(name, *(f"env.{key}={value}" for key, value in registry.env.items() if value))
        run = home.plan(directory, name)
        shutil.rmtree(stack.directory / "w.tools")
        assert home.json("run", "approve", run["id"])["status"] == "applied"
        assert (registry.zips_sent(), cached(home)) == (number, [])


def test_a_snapshot_holds_no_provider(embedded, source):
    embedded.run("plan", source(CONFIGURATION), "-w", "w")
    [snapshot] = Path(embedded.env["FURROW_HOME"]).glob("store/state/plans/**/*.tar.gz")
    with tarfile.open(snapshot) as archive:
        assert sum(member.size for member in archive) < PROGRAM.stat().st_size / 100


@pytest.mark.parametrize("origin", ["registry", "zipped mirror", "bucket"])
@pytest.mark.one_case
def test_ten_runs_at_once_on_one_cold_cache_all_pass(site, registry, source, tmp_path, origin):
    home, mirror = site.home(env=registry.env), write_mirror(tmp_path / "mirror", "zipped")
    if origin == "bucket":
        home.run("cache", "push", mirror)
    elif origin == "zipped mirror":
        home.env["FURROW_PROVIDER_MIRROR"] = str(mirror)
    directory = source(locked([zip_hash()]))
    runs = [home.spawn("apply", directory, "-w", f"w{n}", "--auto-approve") for n in range(10)]
    for run in runs:
        _, progress = run.communicate()
        assert run.returncode == 0, progress
    ends = [(run["status"], run["plan"]["proxy"]) for run in home.json("run", "list")["runs"]]
    assert ends == [("applied", True)] * 10
    assert bool(registry.asked) == (origin == "registry")


@pytest.fixture
def releases():
    """Terraform's releases, with the pinned version, and a wrong checksum for version 1.6.6."""
    with downloads.serving() as server:
        for version, archive in [(VERSIONS["engines"]["terraform"], None), ("1.6.6", b"other")]:
            name, folder = f"terraform_{version}_{PLATFORM}.zip", f"/terraform/{version}"
            sums = f"{hashlib.sha256(archive or zipped(TERRAFORM)).hexdigest()}  {name}\n"
            server.files[f"{folder}/terraform_{version}_SHA256SUMS"] = sums.encode()
            server.files[f"{folder}/{name}"] = zipped(TERRAFORM)
        server.engine = f"terraform@{VERSIONS['engines']['terraform']}"
        yield server


def test_an_engine_is_downloaded_once_and_only_with_a_good_checksum(site, releases, source):
    home = site.home(env={"FURROW_ENGINE_MIRROR": releases.url})
    directory = source({"main.tf": 'resource "terraform_data" "a" {}'})
    home.run("workspace", "set", "-w", "w", "engine=terraform@1.6.6")
    assert "published checksum" in home.json("plan", directory, "-w", "w", ok=False)["error"]
    assert cached(home) == []

    home.run("workspace", "set", "-w", "w", f"engine={releases.engine}")
    run = home.json("plan", directory, "-w", "w")
    assert run["plan"]["engine"]["name"] == "terraform"
    releases.asked.clear()
    home.run("run", "approve", run["id"], env={"FURROW_CACHE_DIR": str(site.directory())})
    assert releases.asked == []


def test_pushed_tools_serve_workers_with_no_internet(new_home, releases, source, tmp_path):
    home = new_home({**NO_MIRROR, "HTTPS_PROXY": isolation.dead_end()})
    directory = source(CONFIGURATION)
    home.run("workspace", "set", "-w", "w", "retries=0")
    assert "furrow cache push" in home.json("plan", directory, "-w", "w", ok=False)["error"]
    assert "no providers" in home.run("cache", "push", tmp_path, ok=False).stderr

    write_mirror(tmp_path, "zipped")
    shutil.copytree(tmp_path / HOSTS[str(TOFU)], tmp_path / HOSTS[str(TERRAFORM)])
    env = {"FURROW_ENGINE_MIRROR": releases.url}
    home.run(
        "cache", "push", tmp_path, "--engine", releases.engine, "--platform", PLATFORM, env=env
    )
    providers = [(f"{host}/hashicorp/null", VERSION, "pushed") for host in HOSTS.values()]
    assert cached(home) == [*providers, (*releases.engine.split("@"), "pushed")]

    assert apply(home, directory, "w")["plan"]["proxy"]
    refusal(home, source(locked([MAC_HASH])), "w")
    home.run("workspace", "set", "-w", "other", f"engine={releases.engine}")
    run = apply(home, source(locked([MAC_HASH, zip_hash()], str(TERRAFORM))), "other")
    assert run["plan"]["engine"]["name"] == "terraform"
