"""The environment that keeps a script or a test away from every real account."""

import functools
import os
from pathlib import Path

from infra import server

REGION = "us-east-1"
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
_PERSONAL = ("AWS_", "FURROW_", "KUBE", "TF_", "TOFU_")


def environment(endpoint: str | None = None) -> dict[str, str]:
    """This process's environment, less the user's accounts, with AWS at `endpoint` or nowhere."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_PERSONAL) and not name.lower().endswith("_proxy")
    }
    return {
        **inherited,
        **KEYS,
        "AWS_ENDPOINT_URL": endpoint or dead_end(),
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
        "KUBECONFIG": os.devnull,
        "SAM_CLI_TELEMETRY": "0",
        # No real server can be trusted, and no process spends its start on the system's list.
        "SSL_CERT_FILE": str(Path(__file__).with_name("nobody.pem")),
        "SSL_CERT_DIR": "",
        # Local servers speak plain HTTP and real services HTTPS, so this stops only strays.
        "HTTPS_PROXY": dead_end(),
    }


@functools.cache
def dead_end() -> str:
    """A loopback address that refuses every connection for as long as this process lives."""
    return f"http://{server.LOOPBACK}:{server.reserved_port()}"
