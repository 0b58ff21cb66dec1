"""A preview of a whole repository, beside Terragrunt's own plan of the same units."""

from benchmark.meter import measure
from harness import sources
from infra.paths import MIRROR, TERRAGRUNT

ENVIRONMENTS, LAYERS = 5, 4
MODULE = """variable "name" {}
variable "upstream" { default = "none" }
variable "generation" {}
resource "aws_ssm_parameter" "it" {
  name  = "/${var.name}"
  type  = "String"
  value = "${var.upstream}-${var.generation}"
}
output "name" { value = aws_ssm_parameter.it.name }
"""
UNIT = """terraform { source = "../../../module" }
%s
inputs = { name = "%s", generation = %d%s }
"""
CLI_CONFIGURATION = 'provider_installation {\n filesystem_mirror { path = "%s" }\n}\n'


def units(prefix, generation):
    files = {"module/main.tf": MODULE}
    for env in range(ENVIRONMENTS):
        for layer in range(LAYERS):
            block = f'dependency "up" {{ config_path = "../l{layer - 1}" }}' if layer else ""
            more = ", upstream = dependency.up.outputs.name" if layer else ""
            text = UNIT % (block, f"{prefix}/e{env}/l{layer}", generation, more)
            files[f"live/e{env}/l{layer}/terragrunt.hcl"] = text
    return files


def rollout(bench, _):
    theirs, ours = bench.site.directory(), bench.site.directory()
    settings = bench.site.directory() / "settings"
    settings.write_text(CLI_CONFIGURATION % MIRROR)
    env = {**bench.home.env, "TG_TF_PATH": str(bench.engine), "TF_CLI_CONFIG_FILE": str(settings)}
    own = {**bench.home.env, "FURROW_TERRAGRUNT": str(TERRAGRUNT)}

    def terragrunt(command):
        # More at once would need more memory than a small machine has.
        options = ["--all", "--non-interactive", "--parallelism", "4"]
        # The engine only links to a mirror's provider, and races with itself in a shared cache.
        options.append("--no-auto-provider-cache-dir")
        return measure([TERRAGRUNT, "run", *options, command], env, theirs / "live")

    def furrow(*arguments):
        return measure([bench.home.binary, *arguments], own, ours)

    def write(generation):
        sources.write(theirs, units("theirs", generation))
        sources.write(ours, units("ours", generation))

    write(1)
    measure(["git", "init"], own, ours)
    terragrunt("apply")
    furrow("init")
    furrow("apply", "--all", "--auto-approve")
    write(2)

    def one_round():
        costs = terragrunt("plan"), furrow("plan", "--all", "--preview")
        steps = bench.home.json("rollout", "list")["rollouts"][0]["steps"]
        if [step["changes"]["change"] for step in steps] != [1] * (ENVIRONMENTS * LAYERS):
            raise SystemExit("the preview did not find one change in each unit")
        return {f"Preview {len(steps)} Terragrunt units": costs}

    return one_round
