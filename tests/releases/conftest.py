"""Builds release 0.1 from this repository's history."""

import subprocess

import pytest

from harness import BUILD, ROOT

RELEASE = "2891ff5"


@pytest.fixture(scope="session")
def released():
    """The build folder of release 0.1."""
    source = BUILD / "release-0.1"
    if not (source / "build/build.ninja").exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        options = ["-Dpeers=disabled", "-Dman=disabled"]
        subprocess.run(["meson", "setup", "build", *options], cwd=source, check=True)
    examples = [f"docs/examples/{path.stem}" for path in source.glob("docs/examples/*.c")]
    targets = ["daemon/snapbusd", "tools/snapbus", "tests/ledger", *examples]
    subprocess.run(["ninja", "-C", "build", *targets], cwd=source, check=True)
    return source / "build"


@pytest.fixture
def old(idle, released):
    """The same bus as `idle`, with the programs of release 0.1."""
    return idle.with_programs(released)


@pytest.fixture(params=["0.1 clients of today's daemon", "today's clients of the 0.1 daemon"])
def mixed(request, idle, old):
    """The bus twice: with the clients' release, and with the daemon's."""
    return (old, idle) if request.param.startswith("0.1") else (idle, old)
