"""Builds the last release from this repository's history."""

import subprocess

import pytest

from harness import BUILD, ROOT

RELEASE = "1d15705"


@pytest.fixture(scope="session")
def released():
    """The build folder of release 0.2."""
    source = BUILD / "release-0.2"
    if not (source / "build/build.ninja").exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        options = ["-Dpeers=disabled", "-Dman=disabled", "-Dtests=disabled"]
        subprocess.run(["meson", "setup", "build", *options], cwd=source, check=True)
    examples = [f"docs/examples/{path.stem}" for path in source.glob("docs/examples/*.c")]
    targets = ["daemon/snapbusd", "tools/snapbus", *examples]
    subprocess.run(["ninja", "-C", "build", *targets], cwd=source, check=True)
    return source / "build"


@pytest.fixture
def old(idle, released):
    """The same bus as `idle`, with the programs of release 0.2."""
    return idle.with_programs(released)
