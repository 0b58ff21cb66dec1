"""A tag query, beside the engine's `show -json` and beside the same query in a far larger home."""

import json
import os
import statistics
import subprocess
import time

from benchmark.meter import Cost, measure
from infra.install import TERRAFORM_ORIGIN, TOFU_ORIGIN
from infra.paths import MIRROR

QUERY = ["describe", "--tag", "team=data", "--json"]
REPEATS = 15


def state(workspace, count, wanted=0):
    def instance(number):
        tags = {"Name": f"{workspace}-{number}", "team": "data" if number < wanted else "web"}
        id = f"vpc-{workspace}-{number}"
        attributes = {
            "id": id,
            "arn": f"arn:aws:ec2:::{id}",
            "cidr_block": "10.0.0.0/16",
            "tags": tags,
        }
        return {"index_key": number, "schema_version": 1, "attributes": attributes}

    provider = 'provider["registry.terraform.io/hashicorp/aws"]'
    block = {"mode": "managed", "type": "aws_vpc", "name": "a", "provider": provider}
    header = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": workspace}
    return json.dumps(
        {**header, "resources": [{**block, "instances": [*map(instance, range(count))]}]}
    )


def query(home, arguments=QUERY, is_right=lambda answer: len(answer["resources"]) == 50):
    """The median of several. One ends sooner than `measure` would look at it."""

    def once():
        started = time.monotonic()
        process = subprocess.Popen(
            [home.binary, *arguments], env=home.env, cwd=home.directory, stdout=subprocess.PIPE
        )
        answer = process.stdout.read()
        usage, wall = os.wait4(process.pid, 0)[2], time.monotonic() - started
        if not is_right(json.loads(answer)):
            raise SystemExit("the query gave a wrong answer")
        return usage.ru_utime + usage.ru_stime, wall

    cpu, wall = map(statistics.median, zip(*(once() for _ in range(REPEATS)), strict=True))
    return Cost(cpu=cpu, own_cpu=cpu, wall=wall)


def inventory(bench, _):
    small, large, wanted = bench.home, bench.site.home(), state("wanted", 5000, wanted=50)
    for home in (small, large):
        home.run("state", "push", "-", "-w", "wanted", input=wanted)
    for number in range(199):
        count = 95_000 // 199 + (number < 95_000 % 199)
        large.run("state", "push", "-", "-w", f"w{number}", input=state(f"w{number}", count))
    directory = bench.site.directory()
    (directory / "main.tf").write_text('resource "aws_vpc" "a" { count = 5000 }')
    origin = TOFU_ORIGIN if bench.engine.name == "tofu" else TERRAFORM_ORIGIN
    (directory / "terraform.tfstate").write_text(wanted.replace(TERRAFORM_ORIGIN, origin))
    measure([bench.engine, "init", f"-plugin-dir={MIRROR}"], small.env, directory)

    def one_round():
        show, alone = measure([bench.engine, "show", "-json"], small.env, directory), query(small)
        return {
            "Tag query on 5,000 resources, beside `show -json`": (show, alone),
            "The same among 100,000 in 200 workspaces, beside that": (alone, query(large)),
        }

    return one_round
