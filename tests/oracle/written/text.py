"""Shorthands for writing histories."""

import textwrap

from oracle.history import Edit


def main(*blocks: str) -> Edit:
    """Replaces main.tf."""
    return Edit({"main.tf": "".join(f"{textwrap.dedent(each).strip()}\n" for each in blocks)})


def block(header: str, *lines: str) -> str:
    body = textwrap.indent("".join(f"{line}\n" for line in lines), "  ")
    return f"{header} {{\n{body}}}"


def data(name: str, *lines: str) -> str:
    return block(f'resource "terraform_data" "{name}"', *lines)


def variable(name: str, type: str, default: str, *lines: str) -> str:
    return block(f'variable "{name}"', f"type = {type}", f"default = {default}", *lines)


def output(name: str, value: str, *lines: str) -> str:
    return block(f'output "{name}"', f"value = {value}", *lines)


def shell(command: str, *lines: str) -> str:
    return block('provisioner "local-exec"', f'command = "{command}"', *lines)


def moved(old: str, new: str) -> str:
    return block("moved", f"from = {old}", f"to = {new}")
