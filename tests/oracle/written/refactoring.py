"""Objects that get another address, come in from outside, or are forgotten."""

from oracle.capabilities import Capability
from oracle.history import Apply, Destroy, Edit, History, Plan, StateEdit
from oracle.side import NO_CHANGES
from oracle.written.text import block, data, main, moved, output

PAIR = [data("a", 'input = "a"'), data("b", "count = 2", "input = terraform_data.a.id")]
MODULE = Edit({"modules/pair/main.tf": "\n".join([*PAIR, output("id", "terraform_data.a.id"), ""])})
SOURCE = 'source = "./modules/pair"'


def _import(address: str, id: str, *lines: str) -> str:
    return block("import", *lines, f"to = {address}", f"id = {id}")


def _forgetting(name: str, need: Capability, *lines: str) -> History:
    gone = [block("removed", f"from = {each}", *lines) for each in ("terraform_data.a", "module.m")]
    return History(
        name,
        [
            MODULE,
            main(data("a"), data("kept"), block('module "m"', SOURCE)),
            Apply(),
            main(data("kept"), *gone),
            Plan(shows=["terraform_data.a will", "0 to destroy"]),
            Apply(),
            Destroy(shows=["1 to destroy"]),
        ],
        needs=[need],
    )


HISTORIES = [
    History(
        "refactor into modules",
        [
            main(*PAIR),
            Apply(),
            MODULE,
            main(
                block('module "pair"', SOURCE),
                moved("terraform_data.a", "module.pair.terraform_data.a"),
                moved("terraform_data.b", "module.pair.terraform_data.b"),
            ),
            Plan(shows=["has moved to", "0 to add, 0 to change, 0 to destroy"]),
            Apply(),
            main(
                block('module "pair"', SOURCE, 'for_each = toset(["old", "new"])'),
                moved("module.pair", 'module.pair["old"]'),
                output("ids", "values(module.pair)[*].id"),
            ),
            Apply(shows=["has moved to", "3 to add, 0 to change, 0 to destroy"]),
        ],
    ),
    History(
        "move from count to for_each",
        [
            main(data("a", 'input = "x"')),
            Apply(),
            main(data("a", "count = 2", 'input = "x"')),
            Apply(shows=["has moved to terraform_data.a[0]"]),
            main(
                data("a", 'for_each = toset(["x", "y z"])', "input = each.key"),
                moved("terraform_data.a[0]", 'terraform_data.a["x"]'),
                moved("terraform_data.a[1]", 'terraform_data.a["y z"]'),
            ),
            Plan(target=['terraform_data.a["x"]'], fails="excluded by targeting"),
            Apply(shows=["(moved from terraform_data.a[1])"]),
        ],
    ),
    History(
        "state mv and state rm",
        [
            main(*PAIR),
            Apply(),
            StateEdit("mv", ["terraform_data.a", "module.pair.terraform_data.a"]),
            StateEdit("mv", ["terraform_data.b[1]", "module.pair.terraform_data.b[0]"]),
            StateEdit("mv", ["terraform_data.c", "terraform_data.d"], fails="Invalid source"),
            StateEdit("rm", ["terraform_data.b[0]"]),
            MODULE,
            main(block('module "pair"', SOURCE)),
            Apply(shows=["1 to add, 0 to change, 0 to destroy"]),
            StateEdit("rm", ["module.pair"]),
            Plan(shows=["3 to add"]),
        ],
    ),
    History(
        "import",
        [
            main(
                block('resource "random_string" "name"', "length = 12"),
                _import("random_string.name", '"importedname"'),
                data("a", "input = random_string.name.result"),
                _import("terraform_data.a", '"found-outside"'),
            ),
            Plan(shows=["2 to import, 0 to add, 1 to change"]),
            Apply(),
            Apply(shows=[NO_CHANGES]),
        ],
    ),
    History(
        "import with for_each",
        [
            main(
                data("a", 'for_each = toset(["left-id", "right-id"])'),
                _import("terraform_data.a[each.key]", "each.key", 'for_each = toset(["left-id"])'),
            ),
            Apply(shows=["1 to import, 1 to add"]),
        ],
        needs=[Capability.IMPORT_FOR_EACH],
    ),
    History(
        "import with generated configuration",
        [
            main(
                _import("random_integer.port", '"8080,1024,9999"'),
                block('resource "random_id" "other"', "byte_length = 10"),
            ),
            Plan(generate_config_out="generated.tf", shows=["config will be generated"]),
            Apply(shows=["1 to import, 1 to add"]),
        ],
    ),
    _forgetting(
        "forget with destroy = false",
        Capability.REMOVED_WITH_LIFECYCLE,
        "lifecycle { destroy = false }",
    ),
    _forgetting("forget with removed alone", Capability.REMOVED_ALONE),
]
