"""top and the zsh completion, in a real terminal."""

import re

import pytest

from harness import ROOT, lines_of, until


class Terminal:
    def __init__(self, bus, shell):
        self.bus = bus
        self.tmux("new-session", "-d", "-x", 120, "-y", 30, shell)

    def tmux(self, *arguments):
        socket = self.bus.folder / "tmux"
        done = self.bus.execute("tmux", "-u", "-f", "/dev/null", "-S", socket, *arguments)
        return done.stdout.decode()

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        def look():
            self.screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, self.screen, re.S)

        try:
            return until(look, repr(pattern))
        except AssertionError:
            print(self.screen)
            raise


@pytest.fixture
def terminal(idle):
    terminal = Terminal(idle, "zsh -f")
    yield terminal
    terminal.tmux("kill-server")


def test_top_sorts_filters_resizes_survives_a_restart_and_restores_the_terminal(bus, terminal):
    bus.load(
        {"key": "alpha", "type": "text", "value": "calm\x1b[31m"},
        {"key": "beta", "type": "{speed:f32,mode:u8}", "value": {"speed": 0, "mode": 7}},
    )
    terminal.type("stty -g >$SNAPBUS_DIR/before; snapbus top --interval 20ms", "Enter")
    terminal.shows(r"writer alive.*RATE.*alpha[^\n]*calm.*beta[^\n]*\"mode\":7")
    terminal.type("r")
    terminal.shows(r"beta.*alpha")
    terminal.type("/", "bet", "Enter")
    terminal.shows(r"^(?!.*alpha).*beta")

    terminal.type("Enter")
    for speed in (1, 9, 4):
        bus.load({"key": "beta", "value": {"speed": speed, "mode": 7}})
        terminal.shows(rf"speed +{speed}\.0.*mode +7")
    terminal.shows("▁.*█")

    for columns, rows in ((12, 3), (70, 20)):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
    bus.daemon.crash()
    terminal.shows("writer dead")
    bus.serve().load({"key": "beta", "value": {"speed": 42, "mode": 7}})
    terminal.shows(r"writer alive.*speed +42")

    terminal.type("q")
    terminal.shows(r"^(?!.*RATE)")
    terminal.type("stty -g | cmp - $SNAPBUS_DIR/before && echo same-$((6 * 7))", "Enter")
    terminal.shows("same-42")


def test_top_follows_a_change_among_100000_keys(idle, terminal):
    idle.serve("--max-slots", 200000)
    slots = [{"key": f"k{n:06}", "type": "u32", "value": n} for n in range(100000)]
    idle.run("load", stdin=lines_of(*slots))
    terminal.type("snapbus top", "Enter")
    terminal.shows("k000000")
    terminal.type("End")
    idle.run("put", "k099999", 123456789)
    terminal.shows(r"k099999[^\n]*123456789")


def test_zsh_completes_verbs_and_live_keys(bus, terminal):
    bus.run("put", "robot/pose", "here")
    (bus.folder / "_snapbus").write_text(
        (ROOT / "tools/packaging/completions/snapbus.zsh").read_text()
    )
    terminal.type("fpath+=$SNAPBUS_DIR; autoload compinit; compinit -u -D; PS1=$[6*7]:", "Enter")
    terminal.shows("\n42:")
    terminal.type("snapbus hist", "Tab")
    terminal.shows("snapbus history")
    terminal.type("rob", "Tab")
    terminal.shows("snapbus history robot/pose")
