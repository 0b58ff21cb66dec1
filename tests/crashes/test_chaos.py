"""Kills applies of real providers at seeded moments. FURROW_KILLS says how many kills to make."""

import collections
import itertools
import os
import random
import re
import time

import pytest

from harness import SHORT_LEASE, processes
from harness.estate import Estate, entries
from infra.paths import TERRAFORM, TOFU

KILLS = int(os.environ.get("FURROW_KILLS", "0"))
# Each life has a creation, a second generation and a destroy.
KILLS_PER_STAGE = 4 if KILLS else 1
# A stage ends early when a kill comes too late, so a life has one kill fewer on average.
LIVES = -(-KILLS // (3 * KILLS_PER_STAGE - 1)) or 2
VICTIMS = ["worker", "engine", "proxy", "provider"]
MARKED = {"random_password": "result", "aws_iam_access_key": "secret", "aws_ssm_parameter": "value"}


class Life:
    def __init__(self, home, estate, seed):
        self.home, self.estate, self.chance = home, estate, random.Random(seed)
        self.victims = itertools.islice(itertools.cycle(VICTIMS), 3 * seed, None)
        self.tally = collections.Counter()
        # The passwords and keys that have been in a state, by address.
        self.generated = {}

    def objects(self):
        has_state = self.home.workspace("w")["state"]
        return list(entries(self.home.state("w"))) if has_state else []

    def kill(self, run, share):
        """Kills a part of the worker within `share` of the run's work."""
        work = sum(run["changes"][verb] for verb in ("add", "change", "destroy"))
        count, victim = self.chance.randint(1, max(1, int(work * share))), next(self.victims)
        approver = self.home.spawn("run", "approve", run["id"])
        starts = (line for line in approver.stderr if re.search(r"(Creat|Modify|Destroy)ing", line))
        next(starts)
        lease = self.home.workspace("w")["lease"] if self.home.stack else None
        worker = int(lease["holder"].split()[-1]) if lease else approver.pid
        collections.deque(itertools.islice(starts, count - 1))
        time.sleep(self.chance.uniform(0, 0.1))
        processes.kill(processes.parts(worker)[victim])
        if self.home.stack:
            approver.kill()
        approver.communicate(timeout=120)
        run = processes.ended(self.home, run)
        self.tally[f"{victim} {run['status']}"] += 1
        self.tally["held"] += bool(run["unrecorded"])
        return run

    def check(self, run):
        """The objects that only the cloud has."""
        unrecorded = [each["address"] for each in run["unrecorded"]]
        assert bool(self.home.workspace("w")["hold"]) == bool(unrecorded), run["error"]
        assert len(unrecorded) <= 2 * run["parallelism"]
        objects = self.objects()
        current = {each["address"]: each for each in objects if "deposed" not in each}
        real = [each["name"] for each in objects if each["type"] != "random_password"]
        assert len(set(real)) == len(real)

        for entry in self.home.json("run", "logs", run["id"])["logs"]:
            said = entry.get("resource", {})
            is_made = entry["kind"] == "apply_complete" and said["action"] != "delete"
            if is_made and said["address"] not in unrecorded:
                assert said["id"] in (None, current[said["address"]]["attributes"]["id"])
        for address, each in current.items():
            assert each["provider"].endswith(".west") == bool(re.search("secret|overlapp", address))
            if each["type"] == "aws_ssm_parameter" and "[" in address:
                assert address.endswith(f"[{each['name'].split('/')[-1]}]"), (address, each["name"])
            if name := MARKED.get(each["type"]):
                assert [{"type": "get_attr", "value": name}] in each["sensitive_attributes"]
            if each["type"] in ("random_password", "aws_iam_access_key"):
                value = each["attributes"][name]
                assert value and self.generated.setdefault(address, value) == value
            # Nothing fails here, so only a provisioner that was cut off is a reason to taint.
            assert "status" not in each or re.search("provisioned|replaced", address), address
            if "provisioned" in address and "status" not in each:
                assert (self.estate.marks / each["name"]).exists()

        strays = {name: kind for name, kind in self.estate.objects().items() if name not in real}
        listed = collections.Counter(address.split(".")[0] for address in unrecorded)
        # The plan that is to import it may not have begun anything.
        strays.pop(f"/{self.estate.name}/found/0", None)
        assert collections.Counter(strays.values()) <= listed, (strays, unrecorded)
        return strays

    def recover(self, run, strays):
        """As an operator would: imports what has a name, and removes what has none."""
        flags = {each["address"]: f"--ignore={each['address']}" for each in run["unrecorded"]}
        for name, kind in strays.items():
            if kind != "aws_ssm_parameter":
                self.estate.remove(kind, name)
                continue
            stem, index = name.split("/")[-2:]
            address = f"{kind}.{stem.rstrip('12')}[{index}]"
            assert address in flags
            flags[address] = f"--import={address}={name}"
        if flags:
            self.home.run("recover", "-w", "w", *flags.values())
        print(run["status"], run["unrecorded"], *flags.values())
        known = {each["name"] for each in self.objects()} | {f"/{self.estate.name}/found/0"}
        assert self.estate.objects().keys() <= known

    def stage(self, *arguments):
        for left in range(KILLS_PER_STAGE, -1, -1):
            pace = self.chance.choice([2, 3, 5])
            run = self.home.json("plan", *arguments, "-w", "w", f"--parallelism={pace}")
            if "approve" not in run["actions"]:
                return None
            # Even a plan with no changes: its refresh finds the deletes that were in flight.
            if not left or run["status"] == "no_changes":
                return self.home.run("run", "approve", run["id"])
            run = self.kill(run, 1 / (left + 1))
            self.recover(run, self.check(run))

    def assert_one_of_each(self, count):
        objects, parameters = self.objects(), self.estate.parameters()
        assert len(objects) == count and not any({"status", "deposed"} & set(o) for o in objects)
        real = {o["name"]: o["type"] for o in objects if o["type"] != "random_password"}
        assert self.estate.objects() == real
        for index in range(3):
            stored = parameters[f"/{self.estate.name}/secret/{index}"][0]
            address = f"random_password.db[{index}]"
            assert self.generated.get(address, stored) == stored
        return {o["address"]: o["name"] for o in objects if "aws_internet_gateway" in o["type"]}


@pytest.mark.parametrize("seed", range(LIVES))
@pytest.mark.one_case(index=0)
@pytest.mark.long
def test_no_kill_loses_an_object(request, site, moto, tmp_path, seed, record_property):
    env = {
        **SHORT_LEASE,
        "FURROW_ENGINE": str([TOFU, TERRAFORM][seed % 2]),
    }
    if seed % 8 in (1, 6):
        home = site.home(site.stack(request.getfixturevalue("emulator"), env=env))
    else:
        home = site.home(env=env)
    estate = Estate(moto, tmp_path)
    life = Life(home, estate, seed)
    home.set("w", "retries=0", f"env.AWS_ENDPOINT_URL={moto.endpoint}")

    life.stage(estate.source(1))
    gateways = life.assert_one_of_each(42)
    life.stage(estate.source(2))
    assert life.assert_one_of_each(43) == gateways
    moved = [value for name, (value, _) in estate.parameters().items() if "moved" in name]
    assert moved == ["2"] * 6
    life.stage("--destroy")
    assert not estate.objects() and not life.objects()
    assert any(name.endswith("lost") for name in life.tally)
    record_property("kills", dict(life.tally))
    print(dict(life.tally))
