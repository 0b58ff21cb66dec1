"""Commands that fail, and what they leave for the next."""

from oracle.history import OUTSIDE, Apply, Destroy, Drift, History, Plan, StateEdit
from oracle.side import NO_CHANGES
from oracle.written.text import block, data, main, output, shell, variable

PROVISIONER = "local-exec provisioner error"
RELEASE = variable("release", "number", "1")
UNLESS_BROKEN = f"test ! -e {OUTSIDE}/broken"
BREAK, REPAIR = Drift({"broken": "yes"}), Drift({"broken": None})

HISTORIES = [
    History(
        "fail halfway and taint",
        [
            main(
                data("first", shell(f"echo once >> {OUTSIDE}/made")),
                data(
                    "second", "count = 2", "input = terraform_data.first.id", shell(UNLESS_BROKEN)
                ),
                data("third", "input = terraform_data.second[0].id"),
                output("first", "terraform_data.first.id"),
                output("third", "terraform_data.third.id"),
            ),
            BREAK,
            Apply(fails=PROVISIONER),
            REPAIR,
            StateEdit("untaint", ["terraform_data.second[1]"]),
            Apply(shows=["second[0] is tainted", "2 to add, 0 to change, 1 to destroy"]),
        ],
    ),
    History(
        "fail a replacement and depose",
        [
            main(
                RELEASE,
                block(
                    'resource "null_resource" "a"',
                    "triggers = { release = var.release }",
                    "lifecycle { create_before_destroy = true }",
                    shell(UNLESS_BROKEN),
                ),
            ),
            Apply(),
            BREAK,
            Apply(variables={"release": "2"}, fails=PROVISIONER),
            Apply(variables={"release": "3"}, fails=PROVISIONER, shows=["deposed object"]),
            REPAIR,
            Apply(variables={"release": "3"}, shows=["deposed object"]),
        ],
    ),
    History(
        "fail a destroy",
        [
            main(
                data("a"),
                data("b", "input = terraform_data.a.id", shell(UNLESS_BROKEN, "when = destroy")),
                data("c", "input = terraform_data.b.id"),
            ),
            Apply(),
            BREAK,
            Destroy(fails=PROVISIONER),
            REPAIR,
            Destroy(shows=["2 to destroy"]),
        ],
    ),
    History(
        "fail a condition",
        [
            main(
                RELEASE,
                data(
                    "a",
                    "input = var.release",
                    block(
                        "lifecycle",
                        block(
                            "precondition", "condition = var.release > 0", 'error_message = "Low."'
                        ),
                        block(
                            "postcondition",
                            "condition = self.output < 3",
                            'error_message = "High."',
                        ),
                    ),
                ),
            ),
            Apply(),
            Apply(variables={"release": "0"}, fails="precondition failed"),
            Apply(variables={"release": "3"}, fails="postcondition failed", shows=["1 to change"]),
        ],
    ),
    History(
        "make mistakes",
        [
            main(RELEASE, data("a", "input = var.release")),
            Apply(),
            Apply(variables={"relaese": "2"}, fails="undeclared variable", refusal="relaese"),
            main(RELEASE, data("a", "input = var.absent")),
            Plan(fails="undeclared input variable"),
            main(RELEASE, data("a", "input = var.release")),
            Plan(shows=[NO_CHANGES]),
        ],
    ),
]
