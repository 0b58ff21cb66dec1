"""From the first apply to the destroy, and edits that change the state but no object."""

from oracle.history import OUTSIDE, Apply, Destroy, History, Plan
from oracle.side import NO_CHANGES
from oracle.written.text import block, data, main, output, shell, variable

SERVERS = [
    variable("zones", "set(string)", '["north", "south"]'),
    variable("image", "string", '"007"'),
    variable("password", "string", '"first-password"', "sensitive = true"),
    block('resource "random_id" "network"', "byte_length = 10"),
    data(
        "server",
        "for_each = var.zones",
        "input = { network = random_id.network.hex, zone = each.key }",
        "triggers_replace = [var.image, var.password]",
    ),
    output("servers", "{ for zone, each in terraform_data.server : zone => each.id }"),
    output("password", "var.password", "sensitive = true"),
]
EDITED = {"zones": '["north", "west"]', "image": "1.10", "password": "second-password"}

WHOLE_LIFE = History(
    "create, change and destroy",
    [
        main(*SERVERS),
        Plan(shows=["3 to add"]),
        Apply(),
        Plan(shows=[NO_CHANGES]),
        Apply(variables=EDITED, shows=["must be replaced", "2 to add, 0 to change, 2 to destroy"]),
        Destroy(shows=["3 to destroy"]),
    ],
)


def _logged(name: str, *lines: str) -> str:
    return data(name, *lines, shell(f"echo {name} >> {OUTSIDE}/destroyed", "when = destroy"))


HISTORIES = [
    WHOLE_LIFE,
    History(
        "only depends_on changes",
        [
            main(_logged("a"), _logged("b", "depends_on = [terraform_data.a]")),
            Apply(),
            main(_logged("a", "depends_on = [terraform_data.b]"), _logged("b")),
            Apply(shows=[NO_CHANGES]),
            Apply(shows=[NO_CHANGES]),
            Destroy(shows=["2 to destroy"]),
        ],
    ),
    History(
        "only a lifecycle rule changes",
        [
            main(data("a")),
            Apply(),
            main(data("a", "lifecycle { create_before_destroy = true }")),
            Apply(shows=[NO_CHANGES]),
            Apply(replace=["terraform_data.a"], shows=["+/-"]),
            main(data("a", "input = 1", "lifecycle { ignore_changes = [input] }")),
            Apply(shows=[NO_CHANGES]),
            main(data("a", "lifecycle { prevent_destroy = true }")),
            Apply(shows=[NO_CHANGES]),
            Destroy(fails="cannot be destroyed"),
        ],
    ),
    History(
        "only outputs and sensitive marks change",
        [
            main(data("a", 'input = "plain"'), output("a", '"one"')),
            Apply(),
            main(data("a", 'input = "plain"'), output("b", '["two", 2, null]')),
            Plan(shows=["Changes to Outputs"]),
            Apply(),
            main(
                data("a", 'input = sensitive("plain")'),
                output("b", '["two", 2, null]', "sensitive = true"),
            ),
            Apply(shows=["will be marked as sensitive"]),
        ],
    ),
    History(
        "one replacement triggers another",
        [
            main(
                variable("release", "number", "1"),
                data("release", "input = var.release"),
                data("a", "lifecycle { replace_triggered_by = [terraform_data.release] }"),
            ),
            Apply(),
            Apply(variables={"release": "2"}, shows=["due to changes in replace_triggered_by"]),
            main("# Nothing is left."),
            Apply(shows=["2 to destroy"]),
        ],
    ),
]
