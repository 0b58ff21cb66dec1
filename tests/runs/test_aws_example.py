"""examples/aws-network against moto, with each engine in each home."""

import shutil
import uuid

import pytest

from harness.bare import Bare
from infra.paths import EXAMPLES

NETWORK = EXAMPLES / "aws-network"


@pytest.mark.long
def test_a_network_is_made_known_to_the_bare_engine_and_destroyed(new_home, engine, moto, tmp_path):
    home, name = new_home({"FURROW_ENGINE": engine}), uuid.uuid4().hex[:8]
    variables = [f"-var=endpoint={moto.endpoint}", f"-var=name={name}"]
    ec2, ours = moto.client("ec2"), [{"Name": "tag:Network", "Values": [name]}]

    run = home.plan(NETWORK, "net", *variables)
    assert run["changes"]["add"] == 18
    assert ec2.describe_vpcs(Filters=ours)["Vpcs"] == []
    home.run("run", "approve", run["id"])

    subnets = ec2.describe_subnets(Filters=ours)["Subnets"]
    assert len({subnet["AvailabilityZone"] for subnet in subnets}) == 3
    found = home.json("describe", "--type", "aws_subnet", "--tag", f"Network={name}")["resources"]
    assert {each["id"] for each in found} == {subnet["SubnetId"] for subnet in subnets}
    in_vpc = [{"Name": "vpc-id", "Values": [home.outputs("net")["vpc_id"]]}]
    (gateway,) = ec2.describe_nat_gateways(Filter=in_vpc)["NatGateways"]
    assert home.resources("net")["aws_nat_gateway.main"] == gateway["NatGatewayId"]

    copy = shutil.copytree(NETWORK, tmp_path / "bare")
    (copy / "terraform.tfstate").write_text(home.run("state", "pull", "-w", "net").stdout)
    assert Bare(engine, copy).init().planned_changes(*variables) == {}

    assert home.json("destroy", "-w", "net", "--auto-approve")["changes"]["destroy"] == 18
    assert ec2.describe_vpcs(Filters=ours)["Vpcs"] == []
