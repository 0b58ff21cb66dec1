"""Plans that are worth showing: one of each kind of change, and one full of markup."""

import json

BEFORE = """
resource "terraform_data" "a_updated" { input = { size = "small", zone = "north" } }
resource "terraform_data" "m_replaced" { triggers_replace = "first" }
resource "terraform_data" "z_destroyed" {}
"""
AFTER = """
resource "terraform_data" "a_updated" { input = { size = "large", zone = "north" } }
resource "terraform_data" "b_created" { input = sensitive("hunter2-hunter2") }
resource "terraform_data" "m_replaced" { triggers_replace = "second" }
"""

MARKUP = (
    "<script>document.title='run'</script><img src=x onerror=alert(1)></details>"
    " **bold** [link](x) @team | ``` `"
)
LINES = f"one\n```\n# heading\n\n{MARKUP}"


def of_each_kind(home, source, workspace):
    home.apply(source({"main.tf": BEFORE}), workspace)
    return home.plan(source({"main.tf": AFTER}), workspace)


def full_of_markup(source):
    """Markup is in an address and a value, and in the log and the error of its failing apply."""
    command = {"command": 'echo "$TEXT"; exit 1', "environment": {"TEXT": LINES}}
    resource = {"for_each": {MARKUP: 1}, "input": LINES, "provisioner": {"local-exec": command}}
    return source({"main.tf.json": json.dumps({"resource": {"terraform_data": {"it": resource}}})})
