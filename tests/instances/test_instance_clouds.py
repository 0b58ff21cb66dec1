"""What instances become, judged by the real providers."""

import base64
import json

import pytest

from harness import wait_until
from harness.bare import Bare
from harness.instances import listed, provision, spec
from infra.paths import EXAMPLES, TOFU

INIT = "#!/bin/sh\necho \"${HOME}\" $${x} %{if} 'é' \\n $\n"
TAGS = {"infrakit.group": "Web ${x}", "infrakit.config_sha": "a/b+c=" * 20}

AZURE = {"name": "a", "location": "westeurope", "resource_group_name": "g"}
NIC = "/subscriptions/0/resourceGroups/g/providers/Microsoft.Network/networkInterfaces/n"
BODIES = {
    "aws_instance": {
        "ami": "ami-1",
        "instance_type": "t3.micro",
        "private_ip": "INSTANCE_LOGICAL_ID",
    },
    "azurerm_virtual_machine": {
        **AZURE,
        "vm_size": "s",
        "network_interface_ids": [NIC],
        "os_profile": [{"computer_name": "a", "admin_username": "me"}],
        "storage_os_disk": {"name": "d", "create_option": "FromImage"},
    },
    "azurerm_linux_virtual_machine": {
        **AZURE,
        "size": "s",
        "network_interface_ids": [NIC],
        "admin_username": "me",
        "source_image_reference": {"publisher": "p", "offer": "o", "sku": "s", "version": "1"},
        "os_disk": {"caching": "None", "storage_account_type": "Standard_LRS"},
    },
    "google_compute_instance": {
        "name": "a",
        "machine_type": "e2-micro",
        "tags": ["ssh"],
        "boot_disk": {"source": "d"},
        "network_interface": {"network": "default"},
    },
    "digitalocean_droplet": {
        "name": "a",
        "image": "i",
        "region": "ams3",
        "size": "s",
        "tags": ["web"],
    },
}


def test_each_clouds_provider_accepts_the_body(embedded, tmp_path):
    for type, body in BODIES.items():
        given = json.dumps(spec(type=type, body=body, Tags=TAGS, Init=INIT, LogicalID="10.0.0.1"))
        made = embedded.json("instance", "provision", "-", "--dry-run", "-w", "w", input=given)
        (tmp_path / f"{type}.tf.json").write_text(json.dumps(made["File"]))
    required = {"digitalocean": {"source": "digitalocean/digitalocean"}}
    (tmp_path / "main.tf.json").write_text(
        json.dumps({"terraform": {"required_providers": required}})
    )
    Bare(TOFU, tmp_path).init().run("validate")


@pytest.mark.both_homes
@pytest.mark.long
def test_a_machine_is_made_labelled_replaced_and_destroyed(home, workspace, source, moto):
    ec2 = moto.client("ec2")
    base = {f: (EXAMPLES / "aws-network" / f).read_text() for f in ("provider.tf", "variables.tf")}
    home.apply(
        source(base), workspace, f"--var=endpoint={moto.endpoint}", f"--var=name={workspace}"
    )
    home.set(workspace, "auto_approve_instances=true")

    def running():
        filters = {"tag:Network": workspace, "instance-state-name": "running"}
        found = ec2.describe_instances(
            Filters=[{"Name": k, "Values": [v]} for k, v in filters.items()]
        )
        machines = (machine for each in found["Reservations"] for machine in each["Instances"])
        return {m["InstanceId"]: {tag["Key"]: tag["Value"] for tag in m["Tags"]} for m in machines}

    body = {"ami": ec2.describe_images()["Images"][0]["ImageId"], "instance_type": "t3.micro"}
    id = provision(home, workspace, spec(type="aws_instance", body=body, Tags=TAGS, Init=INIT))
    first, tags = listed(home, workspace)[id]["CloudID"], {**TAGS, "Name": id, "Network": workspace}
    assert running() == {first: tags}
    user_data = ec2.describe_instance_attribute(InstanceId=first, Attribute="userData")["UserData"]
    assert base64.b64decode(user_data["Value"]) == INIT.encode()
    assert "HOME" not in home.run("run", "show", home.runs(workspace)[0]["id"]).stdout

    home.run("instance", "label", id, "team=data", "-w", workspace)
    assert running() == {first: {**tags, "team": "data"}}

    ec2.terminate_instances(InstanceIds=[first])
    home.set(workspace, "reconcile_every=1s")
    home.stack.invoke("sweep", {}) if home.stack else home.spawn("work")
    wait_until(running, 120, 0.5)
    home.set(workspace, "reconcile_every=")
    wait_until(lambda: listed(home, workspace)[id]["CloudID"] in running(), 120, 0.5)

    home.run("instance", "destroy", id, "-w", workspace)
    assert running() == {}
