"""Where a secret must never be."""

import io
import json
import zipfile


def readable_places(home):
    """Everything stored, but for the states, the saved plans, the sealed parts and the secrets."""
    if not home.stack:
        store = home.directory / "h/store"
        private = [
            store / name for name in ("secrets", "state/states", "state/plans", "state/sealed")
        ]
        for path in (home.directory / "h").rglob("*"):
            if path.is_file() and not any(path.is_relative_to(each) for each in private):
                yield str(path), path.read_bytes()
        return
    stack, s3 = home.stack, home.stack.client("s3")
    for bucket, prefix in [("Uploads", ""), ("Artifacts", ""), ("State", "views/")]:
        bucket = stack.resources[f"{bucket}Bucket"]
        for each in s3.list_object_versions(Bucket=bucket, Prefix=prefix).get("Versions", []):
            found = s3.get_object(Bucket=bucket, Key=each["Key"], VersionId=each["VersionId"])
            yield each["Key"], found["Body"].read()
    items = stack.client("dynamodb").scan(TableName=stack.resources["Table"])["Items"]
    yield "table", json.dumps(items).encode()
    for log in stack.directory.glob("*.log"):
        yield log.name, log.read_bytes()


def unzipped(body):
    if not body.startswith(b"PK"):
        return body
    with zipfile.ZipFile(io.BytesIO(body)) as zipped:
        return b"".join(zipped.read(name) for name in zipped.namelist())
