"""A configuration with every kind of change in its life, and the cloud's own account of it."""

import uuid

import boto3

from harness import sources

REGIONS = {"aws": "us-east-1", "aws.west": "us-west-2"}

# An `endpoints` block would cost the provider seconds at each start, so the environment names moto.
PROVIDER = """
provider "aws" {{
  {alias}
  region                      = "{region}"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}}
"""

# A parameter's name ends in its index, and starts as its resource's name does.
COMMON = """
resource "random_password" "db" {
  count  = 3
  length = 20
}
resource "aws_ssm_parameter" "secret" {
  provider = aws.west
  count    = 3
  name     = "/${local.estate}/secret/${count.index}"
  type     = "SecureString"
  value    = random_password.db[count.index].result
}
resource "aws_iam_access_key" "key" {
  count = 2
  user  = local.estate
}
resource "aws_internet_gateway" "alike" {
  count = 6
  tags  = { Estate = local.estate }
}
resource "aws_internet_gateway" "provisioned" {
  count = 4
  tags  = { Estate = local.estate }
  provisioner "local-exec" { command = "sleep 0.3; touch ${local.marks}/${self.id}" }
}
resource "local_file" "note" {
  count    = 6
  filename = "${local.files}/${count.index}"
  content  = aws_internet_gateway.alike[count.index].id
}
resource "aws_ssm_parameter" "replaced" {
  count = 6
  name  = "/${local.estate}/replaced${local.generation}/${count.index}"
  type  = "String"
  value = "a"
  provisioner "local-exec" { command = "sleep 0.3" }
}
resource "aws_ssm_parameter" "overlapped" {
  provider = aws.west
  count    = 6
  name     = "/${local.estate}/overlapped${local.generation}/${count.index}"
  type     = "String"
  value    = "a"
  lifecycle { create_before_destroy = true }
}
"""

MOVED = """
resource "aws_ssm_parameter" "%s" {
  count = 6
  name  = "/${local.estate}/moved/${count.index}"
  type  = "String"
  value = local.generation
}
"""

SECOND = """
moved {
  from = aws_ssm_parameter.moved
  to   = aws_ssm_parameter.moved_here
}
import {
  to = aws_ssm_parameter.found
  id = "/%s/found/0"
}
resource "aws_ssm_parameter" "found" {
  name  = "/${local.estate}/found/0"
  type  = "String"
  value = "adopted"
}
"""


class Estate:
    def __init__(self, moto, directory):
        self.name, self.directory = uuid.uuid4().hex[:12], directory
        self.files, self.marks = directory / "files", directory / "marks"
        self.files.mkdir()
        self.marks.mkdir()
        self.ec2, self.iam = moto.client("ec2"), moto.client("iam")
        self.ssm = [
            boto3.client(
                "ssm",
                endpoint_url=moto.endpoint,
                region_name=region,
                aws_access_key_id="test",
                aws_secret_access_key="test",
            )
            for region in REGIONS.values()
        ]
        self.iam.create_user(UserName=self.name)

    def source(self, generation):
        text = "".join(
            PROVIDER.format(alias='alias = "west"' * ("." in name), region=region)
            for name, region in REGIONS.items()
        )
        values = {"estate": self.name, "generation": generation}
        values |= {"files": self.files, "marks": self.marks}
        text += "locals {\n" + "".join(f'{k} = "{v}"\n' for k, v in values.items()) + "}\n" + COMMON
        if generation == 1:
            text += MOVED % "moved"
        else:
            text += MOVED % "moved_here" + SECOND % self.name
            self.ssm[0].put_parameter(Name=f"/{self.name}/found/0", Value="found", Type="String")
        return sources.write(self.directory / "source", {"main.tf": text})

    def parameters(self):
        """Each one's value and client, by its name."""
        found = {}
        for client in self.ssm:
            pages = client.get_paginator("get_parameters_by_path").paginate(
                Path=f"/{self.name}", Recursive=True, WithDecryption=True
            )
            found |= {p["Name"]: (p["Value"], client) for page in pages for p in page["Parameters"]}
        return found

    def objects(self):
        """The type of each object that exists, by its id. A file goes by its path."""
        filters = [{"Name": "tag:Estate", "Values": [self.name]}]
        gateways = self.ec2.describe_internet_gateways(Filters=filters)["InternetGateways"]
        keys = self.iam.list_access_keys(UserName=self.name)["AccessKeyMetadata"]
        return {
            **dict.fromkeys(self.parameters(), "aws_ssm_parameter"),
            **{each["InternetGatewayId"]: "aws_internet_gateway" for each in gateways},
            **{each["AccessKeyId"]: "aws_iam_access_key" for each in keys},
            **{str(path): "local_file" for path in self.files.iterdir()},
        }

    def remove(self, kind, name):
        if kind == "aws_internet_gateway":
            self.ec2.delete_internet_gateway(InternetGatewayId=name)
        elif kind == "aws_iam_access_key":
            self.iam.delete_access_key(UserName=self.name, AccessKeyId=name)
        else:
            (self.files / name).unlink()


def entries(state):
    """Each object of a state, with its block's type and provider, and its address."""
    for block in state["resources"]:
        for each in block["instances"]:
            key = f"[{each['index_key']}]" if "index_key" in each else ""
            address = f"{block['type']}.{block['name']}{key}"
            name = each["attributes"].get("filename") or each["attributes"]["id"]
            found = {"address": address, "name": name, "type": block["type"]}
            yield {**each, **found, "provider": block["provider"]}
