"""Configurations that look at where and as what they run."""

from oracle.history import OUTSIDE, Apply, Destroy, Drift, Edit, History, Plan
from oracle.side import NO_CHANGES
from oracle.written.text import block, data, main, output, variable


def _assertion(condition: str) -> str:
    return block("assert", f"condition = {condition}", 'error_message = "Unhealthy."')


HISTORIES = [
    History(
        "check blocks",
        [
            main(
                variable("size", "number", "1"),
                data("a"),
                block('check "size"', _assertion("var.size < 2")),
            ),
            Apply(),
            Apply(variables={"size": "2"}, shows=[NO_CHANGES]),
        ],
    ),
    History(
        "a check block with its own data source",
        [
            Drift({"health": "up"}),
            main(
                data("a"),
                block(
                    'check "health"',
                    block('data "local_file" "health"', f'filename = "{OUTSIDE}/health"'),
                    _assertion('data.local_file.health.content == "up"'),
                ),
            ),
            Apply(shows=["1 to add"]),
            Plan(only_checks=True),
            Drift({"health": "down"}),
            Apply(only_checks=True),
        ],
    ),
    History(
        "files beside the configuration",
        [
            Edit({"motd.tftpl": "Hello, ${name}."}),
            main(
                variable("name", "string", '"world"'),
                block(
                    'resource "local_file" "motd"',
                    'filename = "${path.module}/out/motd.txt"',
                    'content = templatefile("${path.module}/motd.tftpl", { name = var.name })',
                ),
                block('resource "local_sensitive_file" "key"', 'filename = "key"', 'content = "k"'),
            ),
            Apply(),
            Plan(shows=[NO_CHANGES]),
            Apply(variables={"name": "you"}, shows=["1 to add, 0 to change, 1 to destroy"]),
            Destroy(shows=["2 to destroy"]),
        ],
    ),
    History(
        "a name from the folder",
        [
            main(
                data("a", "triggers_replace = [basename(abspath(path.root)), basename(path.cwd)]"),
                output("paths", "[path.root, path.module]"),
            ),
            Apply(shows=['"network"']),
            Plan(shows=[NO_CHANGES]),
        ],
    ),
    History(
        "terraform.workspace",
        [
            Edit({"child/main.tf": data("b", 'input = "in-${terraform.workspace}"') + "\n"}),
            main(
                data("a", 'count = terraform.workspace == "staging" ? 2 : 1'),
                block('module "child"', 'source = "./child"'),
                output("literal", '"terraform.workspace"'),
            ),
            Apply(shows=['"in-staging"', "3 to add"]),
            Destroy(shows=["3 to destroy"]),
        ],
        engine_workspace="staging",
    ),
]
