"""A tag query, beside the engine's `show -json` and beside the same query in a far larger home."""

import json
import statistics

from benchmark.meter import Cost, measure
from infra.paths import MIRROR

QUERY = ["describe", "--tag", "team=data", "--json"]
REPEATS = 15


def state(workspace, count, wanted=0):
    def instance(number):
        tags = {"Name": f"{workspace}-{number}", "team": "data" if number < wanted else "web"}
        id = f"vpc-{workspace}-{number}"
        attributes = {"id": id, "arn": f"arn:aws:ec2:::{id}", "cidr_block": "10.0.0.0/16", "tags": tags}
        return {"index_key": number, "schema_version": 1, "attributes": attributes}

    provider = 'provider["registry.terraform.io/hashicorp/aws"]'
    block = {"mode": "managed", "type": "aws_vpc", "name": "a", "provider": provider}
    header = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": workspace}
    return json.dumps({**header, "resources": [{**block, "instances": [*map(instance, range(count))]}]})


def query(home):
    """The median of several, because one takes milliseconds."""
    if len(home.json(*QUERY[:-1])["resources"]) != 50:
        raise SystemExit("the query gave a wrong answer")
    costs = [measure([home.binary, *QUERY], home.env) for _ in range(REPEATS)]
    return Cost(*map(statistics.median, zip(*(vars(cost).values() for cost in costs), strict=True)))


def inventory(bench, _):
    small, large, wanted = bench.home, bench.site.home(), state("wanted", 5000, wanted=50)
    for home in (small, large):
        home.run("state", "push", "-", "-w", "wanted", input=wanted)
    for number in range(199):
        count = 95_000 // 199 + (number < 95_000 % 199)
        large.run("state", "push", "-", "-w", f"w{number}", input=state(f"w{number}", count))
    directory = bench.site.directory()
    (directory / "terraform.tfstate").write_text(wanted)
    measure([bench.engine, "init", f"-plugin-dir={MIRROR}"], small.env, directory)

    def one_round():
        show, alone = measure([bench.engine, "show", "-json"], small.env, directory), query(small)
        return {
            "Tag query on 5,000 resources, beside `show -json`": (show, alone),
            "The same among 100,000 in 200 workspaces, beside that": (alone, query(large)),
        }

    return one_round
