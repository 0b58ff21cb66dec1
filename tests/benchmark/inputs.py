"""The sources and mirrors that the benchmark works on."""

import io
import random
import shutil
import tarfile
import zipfile

from infra.paths import LOCAL, MIRROR
from infra.releases import host_platform

VPC = """
provider "aws" {
  region = "us-east-1"
}

module "vpc" {
  source             = "./vpc"
  name               = "bench"
  azs                = ["us-east-1a", "us-east-1b", "us-east-1c"]
  public_subnets     = ["10.0.1.0/24", "10.0.2.0/24", "10.0.3.0/24"]
  private_subnets    = ["10.0.4.0/24", "10.0.5.0/24", "10.0.6.0/24"]
  enable_nat_gateway = true
  single_nat_gateway = true
}
"""


def around_vpc_module(checkout, directory):
    """23 resources, with version 6.6.0 of terraform-aws-modules/vpc."""
    shutil.copytree(checkout, directory / "vpc", ignore=shutil.ignore_patterns(".git"))
    (directory / "main.tf").write_text(VPC)
    return directory


def many_resources(count, directory):
    (directory / "main.tf").write_text(
        f'resource "terraform_data" "each" {{\n  count = {count}\n  input = count.index\n}}\n'
    )
    return directory


def large_archive(path, files=20_000, size=10_000):
    """Lines drawn from a fixed vocabulary, which compress about as well as source code."""
    chance = random.Random(0)
    words = [chance.randbytes(chance.randint(1, 6)).hex() for _ in range(2000)]
    lines = [f"  {' '.join(chance.choices(words, k=4))}\n" for _ in range(50_000)]
    with tarfile.open(path, "w:gz", compresslevel=6) as tar:
        contents = {"main.tf": 'resource "terraform_data" "a" {}\n'}
        for number in range(files):
            text = "".join(chance.choices(chance.sample(lines, 120), k=size // 12))[:size]
            contents[f"files/{number % 200}/{number}.txt"] = text
        for name, text in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return path


def zipped_mirror(names):
    """These providers of the pinned mirror, packed as a registry has them. The zips are kept."""
    mirror = LOCAL / "zipped-mirror"
    for name in names:
        for package in MIRROR.glob(f"{name}/*/{host_platform()}"):
            kind, version = package.parts[-3:-1]
            path = mirror / name / f"terraform-provider-{kind}_{version}_{package.name}.zip"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = path.with_suffix(".partial")
                with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
                    for file in package.iterdir():
                        archive.write(file, file.name)
                partial.replace(path)
    return mirror
