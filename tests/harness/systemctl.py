"""Stands in for systemctl. Its first argument is a JSON file of each unit's properties.

A unit's property `refuses` names a verb that fails.
"""

import json
import sys
import time
from pathlib import Path

UNKNOWN = {"ActiveState": "inactive", "ExecMainStartTimestamp": "", "UnitFileState": "disabled"}


def main(store, verb, *arguments):
    units = json.loads(store.read_text())
    name = next((word for word in arguments if not word.startswith("-")), "")
    unit = units[name] = {**UNKNOWN, **units.get(name, {})}
    if verb == unit.get("refuses"):
        sys.exit(f"Job for {name} failed.")
    match verb:
        case "show":
            print("\n".join(f"{key}={value}" for key, value in unit.items()))
        case "is-enabled":
            print(unit["UnitFileState"])
            sys.exit(unit["UnitFileState"] == "disabled")
        case "enable" | "disable":
            unit["UnitFileState"] = f"{verb}d"
        case "start" | "restart":
            now = time.strftime("%a %Y-%m-%d %H:%M:%S UTC", time.gmtime())
            unit.update(ActiveState="active", ExecMainStartTimestamp=now)
        case "stop":
            unit["ActiveState"] = "inactive"
        case "daemon-reload":
            for each in units.values():
                each["NeedDaemonReload"] = "no"
        case _:
            sys.exit(f"Unknown command verb {verb}.")
    store.write_text(json.dumps(units))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
