"""A real kube-apiserver and etcd on loopback. No controller runs, so objects stay as written."""

import contextlib
import datetime
import json
import ssl
import urllib.error
import urllib.request

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.waiting import wait_until
from infra import isolation, server
from infra.paths import CLUSTER

# Each user's token is `<name>-token`. Only those in system:masters may do anything at first.
USERS = {"admin": "system:masters", "importer": "system:masters", "guest": "guests"}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": ["importer"]}],
}


class Cluster:
    def __init__(self, url, directory):
        self.url, self.directory = url, directory
        self.authority = directory / "certs/apiserver.crt"
        self.client_certificate = directory / "client.crt"
        self.client_key = directory / "key.pem"
        self._resources = {}
        context = ssl.create_default_context(cafile=self.authority)
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        self._opener = urllib.request.build_opener(*handlers)

    def request(self, method, path, body=None, content_type="application/json"):
        """As the administrator. None for what is not found."""
        headers = {"Authorization": "Bearer admin-token", "Content-Type": content_type}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with self._opener.open(request) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as error:
            if error.code == 404 and method == "GET":
                return None
            raise AssertionError(f"{method} {path}: {error.read().decode()}") from None

    def create(self, *objects, namespace="default"):
        """Returns the path of each."""
        paths = []
        for each in objects:
            version, kind = each["apiVersion"], each["kind"]
            root = f"/{'apis' if '/' in version else 'api'}/{version}"
            # A new definition is served a moment after it is made.
            resource = wait_until(lambda root=root, kind=kind: self._resource(root, kind))
            within = f"/namespaces/{each['metadata'].get('namespace', namespace)}"
            collection = f"{root}{within if resource['namespaced'] else ''}/{resource['name']}"
            self.request("POST", collection, each)
            paths.append(f"{collection}/{each['metadata']['name']}")
        return paths

    def _resource(self, root, kind):
        if (root, kind) not in self._resources:
            for resource in (self.request("GET", root) or {"resources": []})["resources"]:
                if "/" not in resource["name"]:
                    self._resources[root, resource["kind"]] = resource
        return self._resources.get((root, kind))

    def namespace(self, name):
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return name

    def kubeconfig(self, path, context="test", cluster=None, user=None):
        """Writes one, for the user `importer` unless `user` holds other credentials."""
        cluster = cluster or {"server": self.url, "certificate-authority": str(self.authority)}
        content = {
            "current-context": context,
            "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
            "clusters": [{"name": context, "cluster": cluster}],
            "users": [{"name": context, "user": user or {"token": "importer-token"}}],
        }
        path.write_text(json.dumps(content))
        return path

    def importers_requests(self):
        return [
            json.loads(line) for line in (self.directory / "audit.log").read_text().splitlines()
        ]

    def is_ready(self):
        with contextlib.suppress(AssertionError):
            binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:discovery"
            wanted = [binding, "/api/v1/namespaces/default/services/kubernetes"]
            return all(self.request("GET", path) for path in wanted)


def _write_credentials(directory):
    """One key signs service account tokens, and a client certificate that is its own authority."""
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (directory / "key.pem").write_bytes(key.private_bytes(pem, *plain))
    name = x509.Name.from_rfc4514_string("CN=holder,O=system:masters")
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    (directory / "client.crt").write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    lines = (f"{user}-token,{user},{user},{group}\n" for user, group in USERS.items())
    (directory / "tokens.csv").write_text("".join(lines))
    (directory / "audit.json").write_text(json.dumps(AUDIT_POLICY))


@contextlib.contextmanager
def running(directory):
    host = server.LOOPBACK
    store_port, peer_port, port = (server.reserved_port() for _ in range(3))
    store, peer = f"http://{host}:{store_port}", f"http://{host}:{peer_port}"
    url = f"https://{host}:{port}"
    _write_credentials(directory)
    etcd = {
        "data-dir": directory / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
        "unsafe-no-fsync": "true",
    }
    apiserver = {
        "etcd-servers": store,
        "bind-address": host,
        "advertise-address": host,
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/20",
        "cert-dir": directory / "certs",
        "token-auth-file": directory / "tokens.csv",
        "client-ca-file": directory / "client.crt",
        "authorization-mode": "RBAC",
        "allow-privileged": "true",
        "service-account-issuer": url,
        "service-account-key-file": directory / "key.pem",
        "service-account-signing-key-file": directory / "key.pem",
        "audit-policy-file": directory / "audit.json",
        "audit-log-path": directory / "audit.log",
    }

    def serving(program, flags, port):
        command = [str(CLUSTER / "bin" / program), *(f"--{k}={v}" for k, v in flags.items())]
        log = directory / f"{program}.log"
        return server.serving(command, isolation.environment(), (host, port), log)

    with serving("etcd", etcd, store_port), serving("kube-apiserver", apiserver, port):
        cluster = wait_until(lambda: _connect(url, directory))
        wait_until(cluster.is_ready, timeout=server.START_SECONDS)
        yield cluster


def _connect(url, directory):
    """The server listens before it has written its certificate."""
    with contextlib.suppress(OSError):
        return Cluster(url, directory)
