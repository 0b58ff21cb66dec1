"""Runs a stack's functions in containers with `sam local invoke`, against its emulated storage."""

import json
import shutil
import subprocess

from infra import isolation, local_template
from infra.paths import SAM


class SamLocal:
    def __init__(self, stack, directory, network, runner_image, base_image):
        self.stack = stack
        self.directory = directory
        self.network = network
        self.runner_image = runner_image
        self.base_image = base_image

        template = local_template.load()
        # SAM passes on only the variables that a template declares.
        variables = template["Globals"]["Function"]["Environment"]["Variables"]
        variables["AWS_ENDPOINT_URL"] = stack.endpoint
        variables["AWS_EC2_METADATA_DISABLED"] = "true"
        variables["CHECKPOINT_DISABLE"] = "1"
        variables["HTTPS_PROXY"] = stack.endpoint

        self.zipped = set()
        for name, properties in local_template.functions(template).items():
            # Each invocation here has a container of its own.
            properties.pop("TenancyConfig", None)
            if "CodeUri" in properties:
                code = directory / properties["CodeUri"]
                code.mkdir(parents=True)
                shutil.copy(stack.binary(name), code / "bootstrap")
                self.zipped.add(name)
        (directory / "template.json").write_text(json.dumps(template))

    def invoke(self, function, event):
        """The function's answer. It runs with the rights of its own role."""
        logical_id = f"{function.title()}Function"
        variables = {logical_id: self.stack.declared_variables(function)}
        (self.directory / "variables.json").write_text(json.dumps(variables))
        (self.directory / "event.json").write_text(json.dumps(event))
        command = [
            *(SAM, "local", "invoke", logical_id, "--template", "template.json"),
            *("--event", "event.json", "--env-vars", "variables.json"),
            *("--parameter-overrides", f"RunnerImage={self.runner_image} PublicGateway=true"),
            *("--docker-network", self.network, "--skip-pull-image"),
            *(("--invoke-image", self.base_image) if function in self.zipped else ()),
        ]
        environment = {
            **isolation.environment(self.stack.endpoint),
            **self.stack.role_keys(function),
        }
        done = subprocess.run(
            command, cwd=self.directory, env=environment, capture_output=True, text=True
        )
        print(done.stderr)
        assert done.returncode == 0, f"sam local invoke {logical_id} failed"
        answer = json.loads(done.stdout.strip() or "null")
        # SAM exits 0 when the handler fails.
        assert not (isinstance(answer, dict) and "errorType" in answer), answer
        return answer
