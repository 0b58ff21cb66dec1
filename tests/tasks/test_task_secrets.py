"""Secrets and keypairs: made by an apply, and used by HCL and by machines."""

import re
import socket
import ssl
import subprocess
import threading

import pytest

from harness.tasks import TaskSource

SECRET = {"kind": "secret", "name": "db"}
SERVER = {
    "kind": "keypair",
    "name": "api",
    # The authority's own subject, which must not make it look self-signed.
    "subject": "CN=kubernetes",
    "type": "server",
    "alternate_names": [" api.example ", "", "127.0.0.1", "0:0::1", "ops@example.com"],
}
CLIENT = {"kind": "keypair", "name": "me", "subject": "cn=me,o=ops,c=DE", "type": "client"}


@pytest.fixture
def tasks(home, workspace, tmp_path):
    (tmp_path / "source").mkdir()
    return TaskSource(home, workspace, tmp_path / "source")


def openssl(*arguments):
    return subprocess.check_output(["openssl", *arguments], text=True)


def stored(tasks):
    secrets = tasks.home.json("secret", "list", "-w", tasks.workspace)["secrets"]
    return sorted(each["name"].rpartition(".")[0] for each in secrets if each["kind"] == "task")


def test_a_secret_is_made_once_by_an_apply_and_shown_nowhere(tasks, tmp_path):
    home, workspace = tasks.home, tasks.workspace
    hcl = f"""
    resource "terraform_data" "user" {{
      input = nonsensitive(local.task_secret_db.value)
      provisioner "local-exec" {{ command = "echo ${{self.input}} | tee {tmp_path}/seen" }}
    }}
    output "plain" {{ value = terraform_data.user.output }}"""
    run = tasks.write([SECRET], main_tf=hcl).plan()
    assert run["changes"]["add"] == 2 and stored(tasks) == []
    assert (
        "has no secret.db yet"
        in home.run("secret", "show", "secret.db", "-w", workspace, ok=False).stderr
    )

    home.run("run", "approve", run["id"])
    value = tasks.show("secret.db").strip()
    assert (
        re.fullmatch("[A-Za-z0-9]{32}", value) and (tmp_path / "seen").read_text() == value + "\n"
    )
    assert tasks.is_settled() and tasks.show("secret.db").strip() == value
    for command in [
        ("run", "logs", run["id"]),
        ("run", "show", run["id"]),
        ("output", "-w", workspace),
    ]:
        assert value not in home.run(*command).stdout

    home.run("secret", "delete", "secret.db", "-w", workspace)
    assert tasks.apply("--target", "terraform_data.user") == {"change": 2}
    assert tasks.show("secret.db").strip() != value
    assert tasks.destroy()["destroy"] == 2 and stored(tasks) == []


def test_a_plan_is_stale_once_its_secret_has_been_deleted(tasks):
    tasks.write([SECRET]).apply()
    run = tasks.write([SECRET], main_tf='resource "terraform_data" "a" {}').plan()
    tasks.home.run("secret", "delete", "secret.db", "-w", tasks.workspace)
    assert "secret.db changed" in tasks.home.run("run", "approve", run["id"], ok=False).stderr


def test_certificates_verify_and_carry_a_handshake(tasks, tmp_path):
    hcl = 'output "certificate" { value = local.task_keypair_api.certificate }'
    assert tasks.write([SERVER, CLIENT], main_tf=hcl).apply() == {"add": 2}
    assert tasks.home.outputs(tasks.workspace) == {
        "certificate": tasks.show("keypair.api.certificate")
    }

    machine, root = tmp_path / "tls.machine.yaml", tmp_path / "root"
    parts = [f"{name}.{part}" for name in ("api", "me") for part in ("certificate", "private_key")]
    lines = [
        f"- {{kind: file, name: /{p}, contents_from: keypair.{p}}}"
        for p in [*parts, "api.authority"]
    ]
    machine.write_text("\n".join(["tasks:", *lines]))
    root.mkdir()
    applied = tasks.home.run("machine", "apply", machine, "--root", root, "-w", tasks.workspace)
    key_line = (root / "api.private_key").read_text().splitlines()[3]
    assert key_line not in applied.stdout + applied.stderr
    assert (root / "api.private_key").stat().st_mode & 0o777 == 0o600
    assert (
        "holds keypair.api.private_key"
        in tasks.home.run("machine", "cloud-init", machine, "-w", tasks.workspace).stderr
    )

    authority = root / "api.authority"
    for name, purpose in [("api", "sslserver"), ("me", "sslclient")]:
        certificate = root / f"{name}.certificate"
        verdict = openssl(
            "verify", "-x509_strict", "-CAfile", authority, "-purpose", purpose, certificate
        )
        assert verdict.endswith("OK\n")
    text = openssl("x509", "-text", "-noout", "-in", root / "api.certificate")
    for part in ["(2048 bit)", "CA:FALSE", "DNS:api.example", "email:ops@example.com", "0:0:0:1"]:
        assert part in text

    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
    server.verify_mode = ssl.CERT_REQUIRED
    client = ssl.create_default_context(cafile=authority)
    for context, name in [(server, "api"), (client, "me")]:
        context.load_cert_chain(root / f"{name}.certificate", root / f"{name}.private_key")
    near, far = socket.socketpair()

    def greet():
        with server.wrap_socket(far, server_side=True) as accepted:
            accepted.sendall(str(accepted.getpeercert()["subject"]).encode())

    threading.Thread(target=greet, daemon=True).start()
    with client.wrap_socket(near, server_hostname="api.example") as connected:
        assert "('organizationName', 'ops')" in connected.recv(1000).decode()


def test_a_keypair_is_issued_again_only_for_a_reason(tasks):
    tasks.write([SERVER]).apply()
    seen, authority = [tasks.show("keypair.api.certificate")], tasks.show("keypair.api.authority")
    respelled = {
        **SERVER,
        "subject": " cn = kubernetes",
        "type": "ExtKeyUsageServerAuth",
        "alternate_names": ["::1", "API.example", "ops@example.com", "127.0.0.1"],
    }
    assert tasks.write([respelled]).is_settled()

    task = SERVER
    for change in [{"subject": "cn=other"}, {"type": "client"}, {"alternate_names": []}]:
        task = {**task, **change}
        assert tasks.write([task]).apply() == {"change": 1}
        seen.append(tasks.show("keypair.api.certificate"))
    assert len(set(seen)) == 4 and tasks.show("keypair.api.authority") == authority

    assert tasks.write([]).apply() == {"forget": 1}
    assert stored(tasks) == ["authority", *["keypair.api"] * 4]
