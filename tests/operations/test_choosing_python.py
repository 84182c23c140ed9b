"""`make setup` says in one line why it cannot install."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]


def test_only_pythons_with_a_wheel_of_onnxruntime_are_allowed():
    allowed = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    with_wheel = set(re.findall(r"/onnxruntime-[\d.]+-cp3(\d+)-", (ROOT / "uv.lock").read_text()))
    assert {str(minor) for minor in range(8, 30) if f"3.{minor}" in allowed} == with_wheel


@pytest.mark.parametrize(
    ("system", "release", "has_python", "told"),
    [
        ("Darwin x86_64", "15.1", True, "Intel"),
        ("Darwin arm64", "13.6", True, "macOS 14"),
        ("Linux x86_64", "", False, "Python 3.11 to 3.14"),
        ("Darwin arm64", "14.0", True, None),
    ],
)
def test_a_machine_without_wheels_is_told_so(tmp_path, system, release, has_python, told):
    programs = {
        "uname": f"echo {system}",
        "sw_vers": f"echo {release}",
        "uv": "true" if has_python else "false",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(["make", "-s", "setup"], cwd=ROOT, env=env, capture_output=True, text=True)
    said = [line for line in done.stderr.splitlines() if not line.startswith("make")]
    assert [told in line for line in said] == ([True] if told else [])
    assert (done.returncode == 0) == (told is None)
