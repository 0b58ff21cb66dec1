"""furrow's own cost for ten times a usual job. The baseline is the usual job."""

import base64
import json
import random

from benchmark.inventory import query, state
from benchmark.meter import Cost
from harness import sources
from harness.instances import spec

PROVIDER = """provider "aws" {
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}"""


def text(seed, size):
    return base64.encodebytes(random.Random(seed).randbytes(size * 3 // 4)).decode()


def growth(bench, _):
    home = bench.home

    def own(*arguments):
        cost = bench.furrow(*arguments)
        return Cost(cost.own_cpu, cost.own_cpu, cost.wall, cost.own_memory)

    def preview(workspace, files, *options):
        directory = sources.write(bench.site.directory(), files)
        return lambda: own("plan", directory, "-w", workspace, "--preview", *options)

    def sensitive_value(scale):
        """It is in the state, and is replaced by another."""
        main = 'resource "terraform_data" "a" { triggers_replace = sensitive(file("value")) }'
        workspace, size = next(bench.workspaces), 500_000 * scale
        first = sources.write(bench.site.directory(), {"main.tf": main, "value": text(1, size)})
        home.apply(first, workspace)
        return preview(workspace, {"main.tf": main, "value": text(2, size)})

    def secrets(scale):
        workspace, main = next(bench.workspaces), ""
        for number in range(10 * scale):
            value = text(number, 2000).replace("+", " ").replace("\n", " ")
            home.run("secret", "set", f"s{number}", "--var", "-w", workspace, input=value)
            main += f'variable "s{number}" {{}}\n'
            main += f'resource "terraform_data" "s{number}" {{ input = var.s{number} }}\n'
        return preview(workspace, {"main.tf": main})

    def instances(scale):
        workspace = next(bench.workspaces)
        home.apply(sources.write(bench.site.directory(), {"main.tf": PROVIDER}), workspace)
        for number in range(10 * scale):
            body = {"ami": "ami-12345678", "instance_type": "t3.micro"}
            given = json.dumps(spec(type="aws_instance", body=body, Init=text(number, 12_000)))
            home.run("instance", "provision", "-", "-w", workspace, "--no-wait", input=given)
        home.run("work")

        def plan_again():
            home.run("instance", "provision", "-", "-w", workspace, "--no-wait", input=given)
            cost = own("work")
            if home.runs(workspace)[0]["changes"]["add"] <= 10 * scale:
                raise SystemExit("the instances were not planned")
            return cost

        return plan_again

    def resources(scale):
        workspace = next(bench.workspaces)
        home.run("state", "push", "-", "-w", workspace, input=state(workspace, 10_000 * scale))
        return lambda: own("state", "list", "-w", workspace)

    def runs(scale):
        other = bench.site.home()
        for number in range(100 * scale):
            other.run("state", "push", "-", "-w", f"w{number}", input=state(f"w{number}", 1))
        return lambda: query(other, ["run", "list", "--json"], lambda answer: answer["runs"])

    jobs = {
        "Plan with a sensitive value of 0.5 MB, and of 5": sensitive_value,
        "Plan with 10 secrets, and with 100": secrets,
        "Plan 10 instances with `Init`, and 100": instances,
        "List 10,000 resources, and 100,000": resources,
        "List the runs of 100 workspaces, and of 1,000": runs,
    }
    sides = {row: (job(1), job(10)) for row, job in jobs.items()}
    return lambda: {row: (usual(), large()) for row, (usual, large) in sides.items()}
