"""A home's front door over TLS, and the clients that come in by it."""

import http.client
import json
import subprocess
import uuid
from urllib.parse import urlsplit

import requests

from harness import downloads, sources
from harness.forges.hub import serving
from harness.home import Home
from infra import isolation, server
from infra.paths import MIRROR

CLOUD = """terraform {
  cloud {
    hostname     = "%s"
    organization = "acme"
    workspaces { %s }
  }
}
"""
REMOTE = CLOUD.replace("cloud", 'backend "remote"')
CONFIGURATION = """credentials "%s" { token = "%s" }
provider_installation {
  filesystem_mirror { path = "%s" }
}
"""


class Door:
    """`home` is the command line of an administrator who does not come in by the door.

    The door is at `localhost` and the emulator at 127.0.0.1, which are two hosts to a client.
    """

    def __init__(self, site, emulator=None, provider=None):
        """With `emulator` it is a stack's.

        `provider(callback)` registers a client, and gives the issuer, its id and its secret.
        """
        self.site = site
        self.certificate = downloads.write_certificate(site.directory() / "door.pem")
        self.trust = {"SSL_CERT_FILE": str(self.certificate), "NO_PROXY": "localhost"}
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, str(self.certificate)
        if emulator:
            port = urlsplit(site.enter_context(serving(self._relay, self.certificate))).port
        else:
            port = server.reserved_port()
        self.host = f"localhost:{port}"
        self.url = f"https://{self.host}"
        client = provider and provider(f"{self.url}/sign-in/callback")
        self.home = self._deploy(emulator, client) if emulator else self._serve(port, client)
        self.root = self.token()

    def _serve(self, port, client):
        home = self.site.home()
        flags = [f"--port={port}", "--tls-cert", self.certificate, "--tls-key", self.certificate]
        if client:
            (home.directory / "secret").write_text(client[2] + "\n")
            flags += ["--public-url", self.url, "--oidc-issuer", client[0]]
            flags += ["--oidc-client-id", client[1], "--oidc-client-secret-file", "secret"]
        self.server = home.spawn("serve", *flags, stderr=None)
        assert self.server.stdout.readline().startswith("https://")
        return home

    def _deploy(self, emulator, client):
        parameters = {"FrontDoor": "true", "FrontDoorDomain": self.host}
        if client:
            name = f"/oidc/{uuid.uuid4().hex}"
            parameters.update(
                OidcIssuer=client[0], OidcClientId=client[1], OidcSecretParameter=name
            )
        stack = self.site.stack(emulator, parameters)
        if client:
            stack.client("ssm").put_parameter(Name=name, Value=client[2], Type="SecureString")
        return self.site.home(stack)

    def _relay(self, request, body):
        """Plays the custom domain, which ends TLS in front of the API."""
        outputs = self.home.stack.outputs
        rest = urlsplit(outputs["ApiUrl"]).netloc.partition(".")[2]
        headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
        headers["Host"] = f"{outputs['FrontDoorApiId']}.{rest}"
        connection = http.client.HTTPConnection(urlsplit(self.home.stack.endpoint).netloc)
        connection.request(request.command, request.path, body or None, headers)
        with connection.getresponse() as answer:
            framing = ("content-length", "transfer-encoding", "connection", "date", "server")
            kept = [each for each in answer.getheaders() if each[0].lower() not in framing]
            return answer.status, kept, answer.read()

    def token(self, *flags, by=None):
        name = f"token-{uuid.uuid4().hex[:8]}"
        return (by or self.home).json("token", "create", name, *flags)["token"]

    def send(self, method, path, token=None, **options):
        """`path` may be a whole URL. It follows no redirect."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        options["headers"] = {**headers, **options.get("headers", {})}
        url = path if "://" in path else self.url + path
        return self.session.request(method, url, allow_redirects=False, timeout=60, **options)

    def api(self, method, path, token=None, **data):
        """A call of the engines' API. `data` is its document's."""
        body = {"json": {"data": data}} if data else {}
        return self.send(method, f"/api/v2/{path}", token or self.root, **body)

    def data(self, *call, **data):
        answer = self.api(*call, **data)
        assert answer.ok, answer.text
        return answer.json()["data"]

    def upload(self, workspace, source, token=None, **attributes):
        """Returns the relationships of a run of `source`."""
        path = f"workspaces/ws-{workspace}/configuration-versions"
        version = self.data("POST", path, token, attributes=attributes)
        link = version["attributes"]["upload-url"]
        self.send("PUT", link, data=sources.archive(source)).raise_for_status()
        ids = {"workspace": f"ws-{workspace}", "configuration-version": version["id"]}
        return {name: {"data": {"id": each}} for name, each in ids.items()}

    def _client(self, binary, directory, env):
        """It has no AWS credentials."""
        variables = {k: v for k, v in isolation.environment().items() if k not in isolation.KEYS}
        variables.update(self.trust, HOME=str(self.site.directory()), **env)
        client = Home(binary, variables, directory)
        self.site.callback(client.close)
        return client

    def command(self, token=None):
        """`furrow`, as someone who has only a token, or not even that."""
        env = {"FURROW_URL": self.url, "FURROW_TOKEN": token} if token else {}
        return self._client(self.home.binary, self.site.directory(), env)

    def engine(self, program, directory, workspaces=None, token=None, block=CLOUD):
        """The engine in `directory`. With `workspaces`, such as `name = "a"`, that gets a block."""
        if workspaces:
            (directory / "cloud.tf").write_text(block % (self.host, workspaces))
        settings = self.site.directory() / "settings.tfrc"
        settings.write_text(CONFIGURATION % (self.host, token or self.root, MIRROR))
        env = {"TF_CLI_CONFIG_FILE": str(settings), "TF_CLI_ARGS": "-no-color"}
        return Engine(self._client(program, directory, env))


class Engine:
    def __init__(self, client):
        self.spawn, self.env, self.directory = client.spawn, client.env, client.directory

    def run(self, *args, status=0, input="", env=None):
        """All that it has printed, on one line, since the engines wrap their errors."""
        __tracebackhide__ = True
        process = self.spawn(*args, env=env, stdin=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.printed = process.communicate(input, timeout=180)[0]
        assert process.returncode == status, f"{args} exited {process.returncode}\n{self.printed}"
        return " ".join(self.printed.split())

    def json(self, *args):
        self.run(*args)
        return json.loads(self.printed)

    def init(self):
        self.run("init", "-input=false")
        return self
