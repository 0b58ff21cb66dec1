"""Providers that are upgraded, renamed and dropped."""

from infra.install import TERRAFORM_ORIGIN, TOFU_ORIGIN, VERSIONS
from infra.paths import UPGRADE_MIRROR
from oracle.history import Apply, Destroy, Edit, History, Plan
from oracle.side import NO_CHANGES
from oracle.written.text import block, data, main, variable

OLD, NEW = VERSIONS["older_providers"]["random"], VERSIONS["providers"]["random"]
# The schemas of both types changed between those versions.
SECRETS = main(
    variable("note", "string", '"first"'),
    block('resource "random_password" "a"', "length = 20", "special = false"),
    block('resource "random_string" "b"', "length = 20", "special = false"),
    data("note", "input = var.note"),
)


def _require(version: str) -> Edit:
    random = f'random = {{ source = "hashicorp/random", version = "{version}" }}'
    return Edit({"versions.tf": block("terraform", block("required_providers", random)) + "\n"})


def _lock(version: str) -> Edit:
    entries = (
        block(f'provider "{origin}/hashicorp/random"', f'version = "{version}"') + "\n"
        for origin in (TOFU_ORIGIN, TERRAFORM_ORIGIN)
    )
    return Edit({".terraform.lock.hcl": "".join(entries)})


def _aliased(alias: str) -> Edit:
    return main(
        block('provider "null"', f'alias = "{alias}"'),
        block('resource "null_resource" "a"', f"provider = null.{alias}"),
    )


HISTORIES = [
    History(
        "upgrade a provider by its constraint",
        [
            SECRETS,
            _require(OLD),
            Apply(),
            _require(NEW),
            Apply(shows=[NO_CHANGES]),
            _require(OLD),
            Plan(fails="newer provider version"),
        ],
        mirror=UPGRADE_MIRROR,
    ),
    History(
        "upgrade a provider by its lock file, and target past it",
        [
            SECRETS,
            _lock(OLD),
            Apply(),
            _lock(NEW),
            Apply(
                variables={"note": "second"}, target=["terraform_data.note"], shows=["1 to change"]
            ),
            Apply(variables={"note": "second"}, refresh_only=True),
        ],
        mirror=UPGRADE_MIRROR,
    ),
    History(
        "only a provider's alias changes",
        [
            _aliased("old"),
            Apply(),
            _aliased("new"),
            Apply(shows=[NO_CHANGES]),
            # This needs the provider that the state names.
            main(block('provider "null"', 'alias = "new"'), data("b")),
            Apply(shows=["1 to destroy"]),
            Destroy(),
        ],
    ),
]
