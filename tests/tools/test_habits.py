"""What every verb has in common, and the verbs that look at the machine."""

import json
import os
import re
import signal

import pytest

from harness import ROOT, until

VERBS = """put get del load dump watch log history type status claims clients top ls rm doctor
record replay info export cut save restore bridge serve"""


def test_each_verb_has_help_with_examples(idle):
    assert re.findall(r"^  (\w+) ", idle.run("--help"), re.M) == VERBS.split()
    for verb in VERBS.split():
        assert re.search(rf"Examples:\n.*snapbus .*{verb}", idle.run(verb, "--help"))
    for program in ("snapbus", "snapbusd", "snapbus-bench"):
        version = idle.execute(program, "--version").stdout.decode()
        assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", version)


def test_mistakes_get_advice(idle):
    assert "'dump'" in idle.fails(2, "dupm")
    assert "--jsno" in idle.fails(2, "dump", "--jsno")
    assert "soon" in idle.fails(2, "watch", "--timeout", "soon")
    assert "a/b" in idle.fails(None, "--bus", "a/b", "dump")
    for command in (["dump"], ["get", "k"], ["put", "k", "v"], ["status"]):
        assert "snapbusd" in idle.fails(1, *command)
    assert "forever" in idle.fails(2, "put", "k", "v", "--max-age", 0)
    for not_a_file in ("robot/*", "-"):
        assert "file to write" in idle.fails(2, "record", not_a_file)
    missing = {"SNAPBUS_DIR": f"{idle.folder}/missing"}
    assert b"missing, does not exist" in idle.execute("snapbusd", env=missing, status=1).stderr


def test_dump_says_when_its_patterns_match_nothing(bus):
    bus.run("put", "robot/mode", "idle")
    assert "nothing matches 'robot'" in bus.fails(0, "dump", "robot")
    assert bus.fails(0, "dump", "robot/*") == bus.fails(0, "dump", "robot", "--json") == ""


@pytest.mark.parametrize("words", [["--time", "0"], ["--time=0"], ["--js"]])
def test_an_abbreviated_option_is_refused(idle, words):
    assert f"no option {words[0]}" in idle.fails(2, "watch", *words)
    assert "timed out" in idle.fails(4, "watch", "--timeout=0", "--json")
    assert b"--si is not" in idle.execute("snapbusd", "--si", "8M", status=2).stderr
    assert b"--qui is not" in idle.execute("snapbus-bench", "--qui", status=2).stderr


def test_a_closed_pipe_ends_quietly_and_a_full_disk_does_not(bus):
    bus.load({"slots": [{"key": f"k{number}", "value": number} for number in range(9000)]})
    assert bus.execute("sh", "-c", "snapbus dump | head -1").stderr == b""
    assert b"space" in bus.execute("sh", "-c", "snapbus dump >/dev/full", status=1).stderr


@pytest.mark.parametrize("no_color", [False, True])
def test_colour_is_for_terminals_without_no_color(bus, no_color):
    bus.run("put", "k", "v")
    assert "\x1b" not in bus.run("dump")
    env = {"TERM": "xterm", **({"NO_COLOR": "1"} if no_color else {})}
    shown = bus.execute("script", "-qec", "snapbus dump", "/dev/null", env=env).stdout
    assert b"KEY" in shown
    assert (b"\x1b[" in shown) != no_color


def test_status_agrees_in_all_three_forms(bus):
    bus.load({"key": "a", "value": 1}, {"key": "b", "value": 2})
    bus.fails(5, "put", "a", "1", "--if-version", 9)
    status = bus.status()
    assert (status["alive"], status["generation"], status["refused_frames"]) == (True, 2, 1)
    assert str(bus.daemon.pid) in bus.run("status")
    metrics = bus.run("status", "--prometheus")
    assert 'snapbus_commits_total{bus="test"} 2\n' in metrics
    for line in metrics.splitlines():
        assert re.fullmatch(r'# (HELP|TYPE) snapbus_\w+ .+|snapbus_\w+\{bus="test"\} [\d.]+', line)


def test_status_shows_the_release_of_the_daemon_also_after_a_resize(idle, tmp_path):
    release = idle.run("--version").split()[-1]
    settings = tmp_path / "conf"
    settings.write_text("size = 2M\n")
    idle.serve("--config", settings)
    assert f"\nrelease    {release}\n" in idle.run("status")
    settings.write_text("size = 4M\n")
    os.kill(idle.daemon.pid, signal.SIGHUP)
    until(lambda: idle.status()["size"] == 4 << 20, "the resize")
    assert idle.status()["writer_release"] == release


def test_status_waits_for_a_writer(idle):
    idle.fails(4, "status", "--wait", "50ms")
    waiting = idle.start("snapbus", "status", "--wait", 60)
    idle.serve()
    assert waiting.finish() == 0


def test_ls_and_rm(bus):
    ended = bus.sibling("ended").serve()
    ended.daemon.stop()
    listed = map(json.loads, bus.run("ls", "--json").splitlines())
    assert {one["bus"]: one["alive"] for one in listed} == {"ended": False, "test": True}
    assert str(bus.daemon.pid) in bus.fails(1, "rm")
    ended.run("rm")
    assert "ended" not in bus.run("ls") + " ".join(os.listdir(bus.folder))


def test_doctor_finds_what_is_wrong_and_says_what_to_do(bus):
    bus.run("put", "k", "v")
    report = bus.run("doctor")
    for topic in ("io_uring", "RemoveIPC", "space left", "'test'"):
        assert topic in report

    (bus.folder / "snapbus.gone.lock").touch()
    assert "--bus gone rm" in bus.run("doctor")
    bus.region.chmod(0o666)
    assert "chmod" in bus.run("doctor", status=1)
    bus.region.chmod(0o600)

    bus.daemon.stop()
    with bus.region.open("r+b") as region:
        region.write(b"garbage!")
    assert "--bus test rm" in bus.run("doctor", status=1)


def test_bash_completes_verbs_options_and_live_keys(bus):
    bus.load(*({"key": key, "value": 1} for key in ("robot/pose", "robot/a b", "map")))

    def complete(*words):
        script = (
            'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMP_LINE="$*";'
            'COMP_POINT=${#COMP_LINE}; _snapbus "$1" "${@: -1}" "${@: -2:1}";'
            'printf "%s\\n" "${COMPREPLY[@]}"'
        )
        path = ROOT / "tools/packaging/completions/snapbus.bash"
        done = bus.execute("bash", "-c", script, path, "snapbus", *words)
        return sorted(done.stdout.decode().splitlines())

    assert complete("re") == ["record", "replay", "restore"]
    assert complete("dump", "--j") == ["--json"]
    assert complete("get", "robot/") == ["robot/a\\ b", "robot/pose"]
    assert complete("--bus", "t") == ["test"]
