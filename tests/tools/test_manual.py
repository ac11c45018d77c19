"""The manual's code runs, and its lists agree with the product."""

import re

import pytest

from harness import BUILD, ROOT, until

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    pattern = rf"^```{language}\n(.*?)^```"
    return [code for page in pages for code in re.findall(pattern, page.read_text(), re.M | re.S)]


def test_c_in_the_manual_is_an_example_that_gets_built():
    examples = [path.read_text() for path in (ROOT / "docs/examples").glob("*.c")]
    assert len(blocks("c")) == 6
    for code in blocks("c"):
        assert code in examples


def test_the_message_is_built_and_read(idle):
    assert idle.execute("message").stdout == b"base: 0.5\n"
    assert idle.get("joints")["value"] == {"stamp": 5, "frame": "base", "position": [0.5]}


def test_the_shell_session_runs(idle):
    (session,) = blocks("sh", [ROOT / "docs/guide.md"])
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + session
    assert idle.execute("bash", "-ec", script).stdout.endswith(b"parked\n")


def versions_in(path):
    return [int(number) for number in re.findall(r"has version (\d+)", path.read_text())]


@pytest.mark.skipif(BUILD != ROOT / "build", reason="its programs link with the plain library")
def test_the_tutorial_runs(idle, tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
    script += "".join(blocks("sh", [ROOT / "docs/tutorial.md"]))
    script = script.replace("snapbus serve", "snapbus serve --listen 127.0.0.1:0")
    shell = ["meson", "devenv", "-C", BUILD, "-w", tmp_path, "bash", "-ec", script]
    output = idle.execute(*shell).stdout.decode()

    assert re.findall(r"bus 'tutorial': writer (\w+)", output) == ["alive", "dead", "alive"]
    assert len(re.findall(r"^[\d.]+ m/s$", output, re.M)) == 2
    assert "/?token=" in output
    assert re.search(r"robot/speed +f64 .* stale ", output)
    assert len(re.findall(r"robot/speed .* sensor ", output)) == 3
    watched, fed = (
        versions_in(tmp_path / f"build/tutorial/{name}.txt") for name in ("follower", "changes")
    )
    assert len(watched) < watched[-1] - watched[0]
    assert fed == [*range(fed[0], fed[-1] + 1)]
    assert len(fed) > 10
    assert idle.run("ls", "--json") == ""


def test_the_writer_the_reader_and_the_follower(idle):
    follower = idle.start("follower")
    for is_second_bus in False, True:
        idle.execute("writer")
        assert idle.execute("reader").stdout == b"1.5 m/s\n"
        line = follower.out.next()
        if is_second_bus and line == "robot/speed was deleted\n":  # it came before the first put
            line = follower.out.next()
        assert line == "robot/speed has version 1\n"
        idle.run("rm")


def test_the_feed_gives_the_state_and_then_each_change(idle):
    idle.execute("writer")
    changes = idle.start("changes")
    assert changes.out.next() == "forget every key\n"
    assert changes.out.next() == "robot/speed has version 1\n"
    idle.execute("writer")
    assert changes.out.next() == "robot/speed has version 2\n"


@pytest.mark.parametrize(
    "example, words",
    [("robot", "picture was taken at x = 0."), ("dashboard", "viewer 19:")],
)
def test_a_long_example_passes_its_own_checks(idle, example, words):
    output = idle.execute(example).stdout.decode()
    assert words in output
    if example == "dashboard":
        assert 0 < int(re.search(r"rendered (\d+) images in 300", output)[1]) < 300


def trades_of_the_market(bus):
    """How many trades the strategy had in its first state, has followed, and has missed."""
    output = bus.execute("market").stdout.decode()
    joined = int(re.search(r"joined at generation (\d+)", output)[1])
    followed = int(re.search(r"followed (\d+) trades, and its book always balanced", output)[1])
    gaps = re.findall(r"missed generations (\d+) to (\d+)", output)
    return joined - 1, followed, sum(int(last) - int(first) + 1 for first, last in gaps)


def test_the_markets_strategy_starts_late_and_misses_nothing(idle):
    idle.serve("--log-size", "16M").daemon.stop()
    before, followed, missed = trades_of_the_market(idle)
    assert before >= 20000
    assert (before + followed, missed) == (100000, 0)


def test_the_markets_strategy_mends_its_book_after_a_gap(idle):
    idle.serve("--log-size", "4K").daemon.stop()
    before, followed, missed = trades_of_the_market(idle)
    assert missed
    assert before + followed + missed == 100000


def test_the_demos_producer_publishes_typed_frames(bus):
    bus.start("machine", 1)
    assert until(bus.state)["machine/memory"]["value"]["total_mib"] > 0


def test_the_man_pages_have_every_option(idle):
    verbs = re.findall(r"^  (\w+) ", idle.run("--help"), re.M)
    usages = {
        "snapbus.1": "".join(idle.run(verb, "--help") for verb in verbs),
        "snapbusd.8": idle.execute("snapbusd", "--help").stdout.decode(),
        "snapbus-bench.1": idle.execute("snapbus-bench", "--help").stdout.decode(),
    }
    for page, usage in usages.items():
        manual = (ROOT / f"docs/man/{page}.scd").read_text()
        documented = {*re.findall(r"\*(--[\w-]+)\*", manual)} - {"--help", "--version"}
        assert documented == {*re.findall(r"^  (--[\w-]+) ", usage, re.M)}


def test_the_api_page_has_every_call():
    header = (ROOT / "include/snapbus.h").read_text()
    calls = {*re.findall(r"^\w.*?\b(snapbus_\w+)\(", header, re.M)}
    assert {*re.findall(r"`(snapbus_\w+)`", (ROOT / "docs/api.md").read_text())} == calls
    assert {*re.findall(r"snapbus_\w+", (ROOT / "lib/snapbus.sym").read_text())} == calls


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_and_named_tests_exist():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors_of(target), (page, path, anchor)
    for path in re.findall(r"`(\w+/\w+\.\w+)`", (ROOT / "docs/promises.md").read_text()):
        assert (ROOT / "tests" / path).exists()


@pytest.fixture
def commands(idle):
    commands = idle.sibling("commands").serve("--size", "1M", "--max-slots", 64)
    commands.run("put", "axis/target", 1.5, "--type", "f64")
    return commands


def start_control(idle):
    """Returns a function that gives the loop's state, from a tick after the call."""
    idle.start("control", "commands", 600)
    until(lambda: idle.run("get", "axis/state", status=None))

    def state():
        version = idle.get("axis/state")["version"]
        until(lambda: idle.get("axis/state")["version"] > version + 1)
        return idle.get("axis/state")["value"]

    return state


def test_the_control_loop_ignores_a_target_from_before_its_start(idle, commands):
    assert idle.execute("control", "commands", 0.1).stdout == b"at 0.00, after command 0\n"
    assert idle.get("axis/state")["version"] == 101


def test_the_control_loop_follows_its_command(idle, commands):
    state = start_control(idle)
    until(lambda: commands.run("put", "axis/target", 1.5) or state()["command"])
    until(lambda: round(state()["position"], 2) == 1.5)
    assert state()["command"] == commands.get("axis/target")["version"]


@pytest.mark.parametrize("target", [[9, "--max-age", "1ns"], ['"NaN"']], ids=["stale", "NaN"])
def test_the_control_loop_stands_still_without_a_good_target(idle, commands, target):
    state = start_control(idle)
    until(lambda: commands.run("put", "axis/target", 1.5) or state()["command"])
    commands.run("put", "axis/target", *target)
    stopped = state()
    assert stopped["speed"] == 0
    assert state() == stopped


def test_no_command_runs_again_after_a_restart_or_a_restore(idle, tmp_path):
    idle.serve("--state", tmp_path / "state").run("put", "axis/command", 1, "--type", "f64")
    example = idle.start("commands")
    assert [example.out.next(), example.out.next()] == ["ready\n", "ignored command 1\n"]
    idle.load(*({"key": "axis/command", "value": step} for step in (2, 3)))
    assert [example.out.next(), example.out.next()] == ["moved by 2\n", "moved by 3\n"]
    idle.daemon.stop()
    idle.run("rm")
    idle.serve("--state", tmp_path / "state")
    assert example.out.next() == "ready\n"
    assert example.out.next().startswith("ignored")
    idle.run("put", "axis/command", 4)
    assert example.out.next() == "moved by 4\n"


def test_the_feed_handlers_touch_no_other_process_or_key(bus):
    bystander = bus.start("sleep", 600)
    price = {"type": "{cents:i64,handler:i64}", "value": {"cents": 1, "handler": bystander.pid}}
    bus.load({"key": "feed/ACME", **price}, {"key": "example/feed/ACME", **price})
    bus.execute("failover")
    assert bystander.poll() is None
    assert bus.get("feed/ACME")["value"] == price["value"]


def test_the_feed_handlers_take_turns(bus):
    lines = bus.execute("failover").stdout.decode().splitlines()
    assert [line.split(":")[0] for line in lines] == [
        "killed",
        "stopped",
        "handler 2 was fenced, and stops",
        "no handler is left, and so no price",
    ]
