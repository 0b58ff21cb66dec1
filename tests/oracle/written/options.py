"""The options that narrow a plan or change its kind."""

from oracle.capabilities import Capability
from oracle.history import OUTSIDE, Apply, Destroy, Drift, History, Plan
from oracle.side import NO_CHANGES
from oracle.written.text import block, data, main, output, shell, variable

CHAIN = main(
    variable("release", "number", "1"),
    data("a", "input = var.release"),
    data("b", 'for_each = toset(["x", "y"])', "input = [terraform_data.a.id, var.release]"),
    data("c", "input = var.release"),
    output("c", "terraform_data.c.output"),
)
FILE = main(
    block('resource "local_file" "a"', f'filename = "{OUTSIDE}/a.txt"', 'content = "managed"'),
    data("b"),
)
# Fails if two run at once.
ALONE = f"mkdir {OUTSIDE}/busy && sleep 0.1 && rmdir {OUTSIDE}/busy"
SECOND = {"release": "2"}

HISTORIES = [
    History(
        "target and replace",
        [
            CHAIN,
            Apply(target=['terraform_data.b["x"]'], shows=["2 to add"]),
            Apply(shows=["2 to add"]),
            Apply(variables=SECOND, target=["terraform_data.c"], shows=["1 to change"]),
            Apply(replace=['terraform_data.b["y"]', "terraform_data.c"], shows=["as requested"]),
            Destroy(target=["terraform_data.a"], shows=["3 to destroy"]),
        ],
    ),
    History(
        "exclude",
        [
            CHAIN,
            Apply(exclude=["terraform_data.a"], shows=["1 to add"]),
            Plan(exclude=["terraform_data.b", "terraform_data.c"], shows=["1 to add"]),
            Apply(),
            Destroy(exclude=["terraform_data.c"], shows=["3 to destroy"]),
        ],
        needs=[Capability.EXCLUDE],
    ),
    History(
        "refresh only",
        [
            FILE,
            Apply(),
            Plan(refresh_only=True, shows=[NO_CHANGES]),
            Drift({"a.txt": None}),
            Plan(refresh_only=True, shows=["local_file.a has been deleted"]),
            Apply(refresh_only=True),
            Plan(refresh=False, shows=["1 to add"]),
        ],
    ),
    History(
        "no refresh",
        [
            FILE,
            Apply(),
            Drift({"a.txt": "changed"}),
            Apply(refresh=False, shows=[NO_CHANGES]),
            Destroy(refresh=False, shows=["2 to destroy"]),
        ],
    ),
    History(
        "one at a time",
        [
            main(data("a", "count = 3", shell(ALONE), shell(ALONE, "when = destroy"))),
            Apply(parallelism=1),
            Destroy(parallelism=1, shows=["3 to destroy"]),
        ],
    ),
    History(
        "plan a destroy of a source",
        [
            CHAIN,
            Apply(),
            Plan(destroy=True, shows=["4 to destroy"]),
            Apply(
                destroy=True, variables=SECOND, target=["terraform_data.b"], shows=["2 to destroy"]
            ),
            Apply(destroy=True, shows=["2 to destroy"]),
        ],
    ),
]
