"""Where things are in a checkout."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TEMPLATE = ROOT / "template.yaml"
EXAMPLES = ROOT / "examples"
DIST = ROOT / "dist"
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
DEBUG = TARGET / "debug"

LOCAL = ROOT / ".local"
BIN = LOCAL / "bin"
TOFU = BIN / "tofu"
TERRAFORM = BIN / "terraform"
TERRAGRUNT = LOCAL / "terragrunt" / "bin" / "terragrunt"
OLDER_ENGINES = LOCAL / "engines"
MIRROR = LOCAL / "mirror"
UPGRADE_MIRROR = LOCAL / "upgrade-mirror"
CLUSTER = LOCAL / "cluster"
CONFTEST = LOCAL / "conftest" / "bin" / "conftest"
GITEA = LOCAL / "gitea" / "bin" / "gitea"
LINTERS = LOCAL / "linters"
VENV = LOCAL / "venv"
CROSS_VENV = LOCAL / "cross"
SAM = VENV / "bin" / "sam"
