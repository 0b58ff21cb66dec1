"""`furrow affected` on 1,000 workspaces. The baseline is the same on 100."""

import subprocess

from benchmark.inventory import query
from harness import sources

LAYERS = 5
PROJECT = """workspaces:
  - name: "{env}-{layer}"
    directory: "live/{env}/{layer}"
    var_files: [../env.tfvars]
    backend_config: {key: "{env}/{layer}"}
"""
MAIN = """terraform {
  backend "s3" { bucket = "states" }
}
variable "env" {}
module "layer" { source = "../../../modules/LAYER" }
"""
READER = """data "terraform_remote_state" "below" {
  backend = "s3"
  config  = { bucket = "states", key = "${var.env}/BELOW" }
}
"""


def affected(bench, _):
    def job(count):
        """The module of the last layer but one changes, so two layers are affected."""
        files = {"furrow.yaml": PROJECT}
        for layer in range(LAYERS):
            files[f"modules/l{layer}/main.tf"] = 'resource "terraform_data" "a" {}\n'
            main = MAIN.replace("LAYER", f"l{layer}") + READER.replace("BELOW", f"l{layer - 1}")
            for env in range(count // LAYERS):
                files[f"live/e{env}/env.tfvars"] = f'env = "e{env}"\n'
                files[f"live/e{env}/l{layer}/main.tf"] = main
        home = bench.site.home()
        sources.write(home.directory, files)
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        for arguments in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "first"]):
            subprocess.run(["git", *identity, *arguments], cwd=home.directory, check=True)
        sources.write(home.directory, {f"modules/l{LAYERS - 2}/more.tf": "# new\n"})

        def is_right(answer):
            return len(answer["workspaces"]) == 2 * count // LAYERS

        return lambda: query(home, ["affected", "--json"], is_right)

    usual, large = job(100), job(1000)
    return lambda: {"Find the affected of 100 workspaces, and of 1,000": (usual(), large())}
