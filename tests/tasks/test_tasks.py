"""Cloud tasks through the real providers: AWS on moto, and Google on a loopback server."""

import shutil
import subprocess
import uuid

import pytest

from harness import google, wait_until
from harness.tasks import TaskSource
from infra.paths import EXAMPLES, TERRAFORM, TOFU


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
def tasks(request, home_kind, site, workspace, tmp_path):
    """Each home with another engine, which covers both of each in two runs."""
    env = {"FURROW_ENGINE": str(TERRAFORM if home_kind == "stack" else TOFU)}
    stack = home_kind == "stack" and site.stack(request.getfixturevalue("emulator"), env=env)
    (tmp_path / "source").mkdir()
    home = site.home(stack) if stack else site.home(env=env)
    return TaskSource(home, workspace, tmp_path / "source")


def public_key(directory, kind):
    path = directory / uuid.uuid4().hex
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def new_vpc(ec2, name, **tags):
    pairs = [{"Key": key, "Value": value} for key, value in {"Name": name, **tags}.items()]
    specification = [{"ResourceType": "vpc", "Tags": pairs}]
    return ec2.create_vpc(CidrBlock="10.9.0.0/16", TagSpecifications=specification)["Vpc"]["VpcId"]


def tags_of(ec2, id):
    found = ec2.describe_tags(Filters=[{"Name": "resource-id", "Values": [id]}])["Tags"]
    return {tag["Key"]: tag["Value"] for tag in found}


def has_hostnames(ec2, vpc):
    answer = ec2.describe_vpc_attribute(VpcId=vpc, Attribute="enableDnsHostnames")
    return answer["EnableDnsHostnames"]["Value"]


def balancer(moto, name):
    found = moto.client("elb").describe_load_balancers(LoadBalancerNames=[name])
    (description,) = found["LoadBalancerDescriptions"]
    listeners = [each["Listener"] for each in description["ListenerDescriptions"]]
    ports = {each["LoadBalancerPort"]: each["InstancePort"] for each in listeners}
    return {
        **description,
        "Ports": ports,
        "Protocols": {each["Protocol"].upper() for each in listeners},
    }


def put_record(moto, zone, name, **fields):
    plain = {"TTL": 60, "ResourceRecords": [{"Value": "192.0.2.1"}]}
    # Route 53 stores a wildcard in this spelling, and moto stores what it is given.
    name = name.replace("*", r"\052")
    record = {"Name": name, "Type": "A", **(fields or plain)}
    batch = {"Changes": [{"Action": "UPSERT", "ResourceRecordSet": record}]}
    moto.client("route53").change_resource_record_sets(HostedZoneId=zone, ChangeBatch=batch)


def alias_target(moto, zone):
    records = moto.client("route53").list_resource_record_sets(HostedZoneId=zone)
    (record,) = (each for each in records["ResourceRecordSets"] if each["Type"] == "A")
    return record["AliasTarget"]


def alias(moto, zone):
    return alias_target(moto, zone)["DNSName"].rstrip(".")


def every_kind(name, key, subnets, groups):
    return [
        {"kind": "dns_name", "name": "*.App", "zone": f"{name}.example", "load_balancer": name},
        {"kind": "vpc", "name": name, "cidr": "10.9.0.0/16", "enable_dns_hostnames": True},
        {"kind": "internet_gateway", "name": name, "vpc": name},
        {"kind": "ssh_key", "name": name, "public_key": key},
        {"kind": "dns_zone", "name": f"{name}.example"},
        {
            "kind": "load_balancer",
            "name": name,
            "subnets": subnets,
            "security_groups": groups,
            "listeners": {"443": 8443},
        },
        {
            "kind": "load_balancer_health_check",
            "name": name,
            "load_balancer": name,
            "target": "TCP:8443",
            "interval": 10,
        },
        {"kind": "iam_instance_profile", "name": name},
    ]


@pytest.mark.both_homes
@pytest.mark.long
def test_each_kind_is_created_converged_and_destroyed(tasks, moto, name, tmp_path):
    hcl = f"""
    variable "region" {{ default = "us-east-1" }}
    provider "aws" {{ region = var.region }}
    resource "aws_subnet" "a" {{
      vpc_id     = aws_vpc.{name}.id
      cidr_block = cidrsubnet(local.task_vpc_{name}.cidr, 8, 0)
    }}
    resource "aws_security_group" "a" {{ vpc_id = local.task_vpc_{name}.id }}
    """
    references = {"hcl": "aws_subnet.a[*].id"}, [{"hcl": "aws_security_group.a.id"}]
    tasks.on(moto).environment(AWS_REGION="eu-north-1")
    tasks.write(every_kind(name, public_key(tmp_path, "rsa"), *references), main_tf=hcl)
    assert tasks.apply() == {"add": 9}
    assert tasks.is_settled()

    ec2, elb, iam = map(moto.client, ["ec2", "elb", "iam"])
    ids = tasks.ids()
    vpc, gateway = ids[f"aws_vpc.{name}"], ids[f"aws_internet_gateway.{name}"]
    zone, made = ids[f"aws_route53_zone.{name}_example"], balancer(moto, name)
    assert tags_of(ec2, vpc) == {"Name": name, "furrow:workspace": tasks.workspace}
    assert (made["Ports"], made["Subnets"]) == ({443: 8443}, [ids["aws_subnet.a"]])
    assert alias(moto, zone) == made["DNSName"]

    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": False})
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Name", "Value": "x"}])
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": 'cost "${centre}"', "Value": "7"}])
    ec2.detach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    ec2.delete_key_pair(KeyName=name)
    iam.delete_instance_profile(InstanceProfileName=name)
    stray = {"Protocol": "TCP", "LoadBalancerPort": 22, "InstancePort": 22}
    elb.create_load_balancer_listeners(LoadBalancerName=name, Listeners=[stray])
    check = {**made["HealthCheck"], "Interval": 60, "Timeout": 7}
    elb.configure_health_check(LoadBalancerName=name, HealthCheck=check)
    put_record(moto, zone, f"*.app.{name}.example")

    assert tasks.apply() == {"add": 2, "change": 4}
    assert tasks.is_settled() and tasks.ids() == ids
    assert has_hostnames(ec2, vpc) and alias(moto, zone) == made["DNSName"]
    assert tags_of(ec2, vpc).items() >= {("Name", name), ('cost "${centre}"', "7")}
    attached = ec2.describe_internet_gateways(InternetGatewayIds=[gateway])["InternetGateways"]
    assert attached[0]["Attachments"][0]["VpcId"] == vpc
    now = balancer(moto, name)
    assert (now["Ports"], now["HealthCheck"]) == ({443: 8443}, {**check, "Interval": 10})

    assert tasks.destroy()["destroy"] == 9
    assert ec2.describe_vpcs(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["Vpcs"] == []


@pytest.mark.both_homes
def test_each_kind_is_adopted_as_it_is_and_forgotten_when_removed(tasks, moto, name, tmp_path):
    ec2, elb, iam, route53 = map(moto.client, ["ec2", "elb", "iam", "route53"])
    vpc, key = new_vpc(ec2, name, team="net"), public_key(tmp_path, "ed25519")
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsSupport={"Value": False})
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    ec2.import_key_pair(KeyName=name, PublicKeyMaterial=key)
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.9.0.0/24")["Subnet"]["SubnetId"]
    group = ec2.create_security_group(GroupName=name, Description="a", VpcId=vpc)["GroupId"]
    listener = {
        "Protocol": "HTTP",
        "InstanceProtocol": "HTTP",
        "LoadBalancerPort": 443,
        "InstancePort": 80,
    }
    elb.create_load_balancer(
        LoadBalancerName=name, Listeners=[listener], Subnets=[subnet], SecurityGroups=[group]
    )
    check = {"Interval": 20, "Timeout": 9, "HealthyThreshold": 3, "UnhealthyThreshold": 4}
    elb.configure_health_check(LoadBalancerName=name, HealthCheck={**check, "Target": "TCP:80"})
    for domain in (f"a.{name}.example", f"{name}.example"):
        zone = route53.create_hosted_zone(
            Name=domain, CallerReference=domain, HostedZoneConfig={"Comment": "by hand"}
        )["HostedZone"]["Id"].split("/")[-1]
    target = {"HostedZoneId": "Z1", "DNSName": "old.example", "EvaluateTargetHealth": True}
    put_record(moto, zone, f"*.app.{name}.example", AliasTarget=target)
    iam.create_role(RoleName=name, AssumeRolePolicyDocument="{}")
    iam.create_instance_profile(InstanceProfileName=name, Path="/web/")
    iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)

    described = every_kind(name, key, [subnet], [group])
    described[2]["id"] = gateway
    tasks.on(moto).write(described, furrow_yaml="import_existing: true")
    changes = tasks.apply()
    assert changes.keys() == {"import", "change"} and changes["import"] == 7
    assert tasks.is_settled() and {vpc, gateway, zone} < set(tasks.ids().values())

    assert tags_of(ec2, vpc) == {"Name": name, "team": "net", "furrow:workspace": tasks.workspace}
    support = ec2.describe_vpc_attribute(VpcId=vpc, Attribute="enableDnsSupport")
    assert not support["EnableDnsSupport"]["Value"] and has_hostnames(ec2, vpc)
    now = balancer(moto, name)
    assert (now["Ports"], now["Protocols"]) == ({443: 8443}, {"HTTP"})
    assert now["HealthCheck"] == {**check, "Target": "TCP:8443", "Interval": 10}
    assert alias_target(moto, zone)["EvaluateTargetHealth"]
    assert route53.get_hosted_zone(Id=zone)["HostedZone"]["Config"]["Comment"] == "by hand"
    profile = iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]
    assert (profile["Path"], len(profile["Roles"])) == ("/web/", 1)

    for index, field, value, cause in [
        (1, "cidr", "10.8.0.0/16", "Field cannot be changed: cidr"),
        (1, "cidr", {"hcl": 'cidrsubnet("10.0.0.0/8", 8, 1)'}, "Field cannot be changed: cidr"),
        (3, "public_key", public_key(tmp_path, "ed25519"), "Field cannot be changed: public_key"),
        (5, "subnets", ["subnet-1"], "Field cannot be changed: subnets"),
        (5, "subnets", {"hcl": 'lower("subnet-1")'}, "Field cannot be changed: subnets"),
        (0, "type", "AAAA", "Field cannot be changed: type"),
        (6, "interval", 9, "`timeout` (9) must be less than `interval` (9)"),
    ]:
        changed = [*described[:index], {**described[index], field: value}, *described[index + 1 :]]
        refusal = tasks.write(changed).refusal()
        assert cause in refusal and "main.tasks.yaml, line" in refusal
        assert f"{described[index]['kind']} `{described[index]['name']}`" in refusal

    assert tasks.write([]).apply() == {"forget": 7}
    assert tasks.ids() == {} and has_hostnames(ec2, vpc) and alias(moto, zone) == now["DNSName"]
    assert balancer(moto, name) == now


def test_a_shared_vpc_is_verified_and_never_touched(tasks, moto, name):
    ec2 = moto.client("ec2")
    vpc = new_vpc(ec2, name)
    ec2.associate_vpc_cidr_block(VpcId=vpc, CidrBlock="10.10.0.0/16")
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)

    def cloud():
        vpcs = ec2.describe_vpcs(VpcIds=[vpc])["Vpcs"]
        return vpcs, tags_of(ec2, gateway), has_hostnames(ec2, vpc)

    before = cloud()
    shared = {"kind": "vpc", "name": name, "cidr": "10.9.0.0/16", "shared": True}
    tasks.on(moto).write([{**shared, "enable_dns_hostnames": True}])
    assert "`enable_dns_hostnames` differs: expected true, actual false" in tasks.refusal()
    assert "vpc-0 was not found" in tasks.write([{**shared, "id": "vpc-0"}]).refusal()

    assert tasks.write([shared]).is_settled()

    hcl = f"""
    resource "aws_subnet" "a" {{
      vpc_id     = local.task_vpc_{name}.id
      cidr_block = "10.9.1.0/24"
    }}
    output "gateway" {{ value = local.task_internet_gateway_out.id }}
    """
    attached = {"kind": "internet_gateway", "name": "out", "vpc": name, "shared": True}
    assert tasks.write([shared, attached], main_tf=hcl).apply() == {"add": 1}
    assert tasks.home.outputs(tasks.workspace) == {"gateway": gateway}
    assert tasks.destroy()["destroy"] == 1
    assert cloud() == before


def test_workspaces_never_take_each_others_objects(home, moto, name, tmp_path):
    ec2, region = moto.client("ec2"), 'provider "aws" { region = "us-east-1" }'
    first, second = (TaskSource(home, f"{name}-{n}", tmp_path).on(moto) for n in (1, 2))
    vpc = {"kind": "vpc", "name": name, "cidr": "10.9.0.0/16"}
    zone = {"kind": "dns_zone", "name": f"{name}.example"}
    by_hand = new_vpc(ec2, name)
    assert first.write([vpc, zone], main_tf=region).apply() == {"add": 2}
    theirs = first.ids()[f"aws_vpc.{name}"]

    assert "belongs to another workspace" in second.write([{**vpc, "id": theirs}]).refusal()
    assert "belongs to another workspace" in second.write([zone]).refusal()
    twin = new_vpc(ec2, name)
    refusal = second.write([vpc], furrow_yaml="import_existing: true").refusal()
    assert (
        "ambiguous" in refusal and by_hand in refusal and twin in refusal and theirs not in refusal
    )
    for id in (by_hand, twin):
        ec2.delete_vpc(VpcId=id)
    assert second.apply() == {"add": 1}
    assert second.ids()[f"aws_vpc.{name}"] != theirs
    assert tags_of(ec2, theirs)["furrow:workspace"] == f"{name}-1"


def test_tasks_are_found_where_the_providers_profile_leads(embedded, moto, name, tmp_path):
    role = {"RoleArn": "arn:aws:iam::222222222222:role/other", "RoleSessionName": name}
    keys = moto.client("sts").assume_role(**role)["Credentials"]
    config = embedded.directory / "aws-config"
    config.write_text(
        f"[profile other]\nregion = us-east-1\nendpoint_url = {moto.endpoint}\n"
        f"aws_access_key_id = {keys['AccessKeyId']}\naws_secret_access_key = any\n"
    )
    # The environment's own keys are of moto's first account, which has such a VPC too.
    new_vpc(moto.client("ec2"), name)
    tasks = TaskSource(embedded, name, tmp_path).on(moto).environment(AWS_CONFIG_FILE=str(config))
    shared = {"kind": "vpc", "name": name, "shared": True}
    provider = 'provider "aws" {\n profile = "other"\n region = ""\n}'
    assert "not found" in tasks.write([shared], main_tf=provider).refusal()


def test_a_former_task_is_never_destroyed_by_the_way(embedded, moto, name, tmp_path):
    tasks, ec2 = TaskSource(embedded, name, tmp_path).on(moto), moto.client("ec2")
    hcl = """
    variable "stage" { default = "a" }
    provider "aws" {
      default_tags { tags = { stage = var.stage } }
    }
    resource "terraform_data" "other" {}"""
    first, second = ({"kind": "vpc", "name": name + end, "cidr": "10.9.0.0/16"} for end in "ab")
    tasks.write([first, second], main_tf=hcl).apply()
    a, b = (tasks.ids()[f"aws_vpc.{name}{end}"] for end in "ab")
    assert tasks.apply("--var", "stage=b") == {"change": 2}
    assert tags_of(ec2, a)["stage"] == "b"

    renamed = tasks.write([{**first, "name": "renamed"}, second]).plan()
    assert f"forgets aws_vpc.{name}a and makes a new aws_vpc.renamed" in renamed["warning"]
    assert tasks.write([second]).apply("--target", "terraform_data.other") == {"forget": 1}

    embedded.run("state", "mv", f"aws_vpc.{name}b", "aws_vpc.moved", "-w", name)
    refusal = embedded.run("destroy", "-w", name, "--auto-approve", ok=False).stderr
    assert "aws_vpc.moved was a task" in refusal
    assert tasks.write([]).apply() == {"forget": 1}
    assert len(ec2.describe_vpcs(VpcIds=[a, b])["Vpcs"]) == 2


def test_a_killed_apply_is_recovered_with_its_objects_and_its_secret(embedded, moto, name, source):
    tasks, reached = TaskSource(embedded, name, source({})).on(moto), embedded.directory / "reached"
    hcl = f"""resource "terraform_data" "slow" {{
      input = [aws_vpc.{name}.id, local.task_secret_db.value]
      provisioner "local-exec" {{ command = "touch {reached}; sleep 600" }}
    }}"""
    described = [
        {"kind": "vpc", "name": name, "cidr": "10.9.0.0/16"},
        {"kind": "secret", "name": "db"},
    ]
    tasks.write(described, main_tf=hcl)
    command = ("apply", tasks.directory, "-w", name, "--auto-approve")
    worker = embedded.spawn(*command, env={"FURROW_LEASE_SECONDS": "10"})
    wait_until(reached.exists, 300)
    wait_until(
        lambda: "slow: Creating" in embedded.run("run", "logs", embedded.runs(name)[0]["id"]).stdout
    )
    worker.kill()
    wait_until(lambda: embedded.runs(name)[0]["status"] == "lost")

    secret = tasks.show("secret.db")
    embedded.run("recover", "-w", name, "--import-finished", "--ignore", "terraform_data.slow")
    assert "add" not in tasks.write(described, main_tf="").apply()
    assert tasks.is_settled() and tasks.show("secret.db") == secret
    named = moto.client("ec2").describe_vpcs(Filters=[{"Name": "tag:Name", "Values": [name]}])
    assert [vpc["VpcId"] for vpc in named["Vpcs"]] == [tasks.ids()[f"aws_vpc.{name}"]]


@pytest.mark.long
def test_the_example_applies_and_a_cycle_through_hcl_names_its_task(embedded, moto, tmp_path):
    tasks = TaskSource(embedded, "web", shutil.copytree(EXAMPLES / "tasks", tmp_path / "t"))
    assert tasks.on(moto).apply() == {"add": 10}
    assert embedded.outputs("web")["url"] == "https://www.web.example"
    assert tasks.destroy()["destroy"] == 10

    file = tasks.directory / "web.tasks.yaml"
    file.write_text(file.read_text().replace("10.20.0.0/16", "{hcl: aws_subnet.public.cidr_block}"))
    refusal = tasks.refusal()
    assert "Cycle" in refusal and "web.tasks.yaml, line 3: vpc `web`" in refusal


def test_a_google_address_is_created_adopted_and_made_again(tasks):
    place = "projects/acme/regions/europe-west1"
    with google.serving() as compute:
        provider = f"""provider "google" {{
          project                 = "acme"
          region                  = "europe-west1"
          access_token            = "loopback"
          compute_custom_endpoint = "{compute.endpoint}/compute/v1/"
        }}
        output "new" {{ value = local.task_google_ip_address_new.address }}"""
        old = dict(compute.reserve(place, "old", description="by hand", networkTier="STANDARD"))
        new, kept = ({"kind": "google_ip_address", "name": name} for name in ("new", "old"))
        tasks.write([new, {**kept, "address": "192.0.2.9"}], main_tf=provider)
        assert "Field cannot be changed: address" in tasks.refusal()

        assert tasks.write([new, kept]).apply() == {"add": 1, "import": 1}
        reserved = compute.addresses[place, "new"]["address"]
        assert tasks.home.outputs(tasks.workspace) == {"new": reserved}
        assert tasks.is_settled() and compute.addresses[place, "old"] == old
        refusal = tasks.write([{**new, "address": "192.0.2.9"}, kept]).refusal()
        assert f"The task says 192.0.2.9, and the object has {reserved}" in refusal

        del compute.addresses[place, "new"]
        assert tasks.write([new, kept]).apply() == {"add": 1}
        keypair = {"kind": "keypair", "name": "a", "subject": "cn=a", "type": "server"}
        tasks.write([new, kept, {**keypair, "addresses_of": ["google_ip_address.old"]}]).apply()
        certificate = tasks.show("keypair.a.certificate")
        text = subprocess.check_output(["openssl", "x509", "-text"], input=certificate, text=True)
        assert f"IP Address:{old['address']}" in text
        assert tasks.destroy()["destroy"] == 3 and compute.addresses == {}
