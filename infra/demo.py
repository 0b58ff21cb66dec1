"""Takes examples/hello from plan to outputs, embedded, in a home of its own."""

import json
import shlex
import shutil
import subprocess

from infra import install, isolation
from infra.paths import DEBUG, LOCAL, ROOT

HOME = LOCAL / "demo"


def main() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    settings = {"FURROW_HOME": str(HOME), "FURROW_ENGINE": str(install.any_engine())}
    environment = {**isolation.environment(), **settings}

    def furrow(*arguments: str) -> None:
        print(f"\n$ furrow {shlex.join(arguments)}", flush=True)
        done = subprocess.run([DEBUG / "furrow", *arguments], cwd=ROOT, env=environment)
        if done.returncode != 0:
            raise SystemExit(done.returncode)

    furrow("plan", "examples/hello", "-w", "hello", "--var", "name=furrow")
    listing = [str(DEBUG / "furrow"), "--json", "run", "list", "-w", "hello"]
    run = json.loads(subprocess.check_output(listing, env=environment))["runs"][0]
    furrow("run", "approve", run["id"])
    furrow("describe", "-w", "hello")
    furrow("output", "-w", "hello")

    print("\nTo carry on from here:\n")
    print("  export", *(f"{name}={shlex.quote(value)}" for name, value in settings.items()))
    print(f"  {shlex.quote(str(DEBUG / 'furrow'))} --help")


if __name__ == "__main__":
    main()
