"""Runs the built programs on private buses, and ends every process that it started."""

import json
import os
import queue
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SNAPBUS_BUILD", ROOT / "build")).resolve()
FLIGHT = ROOT.parent / "shared/data/px4-flight.jsonl"
SERVERS = ["/usr/sbin", str(ROOT / "build/servers/usr/sbin")]
PATIENCE = 60


def until(condition, what="the condition"):
    """Polls for what gives no event, and returns the first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def lines_of(*objects):
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in objects).encode()


def values(state):
    return {key: (slot["type"], slot["value"]) for key, slot in state.items()}


def apply(state, frame):
    for slot in frame["slots"]:
        if slot.get("deleted"):
            del state[slot["key"]]
        else:
            state[slot["key"]] = slot
    return state


class Lines:
    """The lines of a pipe, which a thread drains so that the process never blocks on it."""

    def __init__(self, pipe):
        self.seen = []
        self._queue = queue.Queue()
        threading.Thread(target=self._drain, args=[pipe], daemon=True).start()

    def _drain(self, pipe):
        with pipe:
            for line in pipe:
                self._queue.put(line.decode())
        self._queue.put("")

    def next(self):
        """The next line, or "" at the end."""
        self.seen.append(self._queue.get(timeout=PATIENCE))
        return self.seen[-1]

    def expect(self, text):
        while text not in (line := self.next()):
            assert line, f"no {text!r} in {self.seen}"
        return line

    def rest(self):
        return "".join(iter(self.next, ""))


class Process(subprocess.Popen):
    def __init__(self, command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        super().__init__([str(part) for part in command], **pipes, **options)
        self.out, self.err = Lines(self.stdout), Lines(self.stderr)

    def finish(self):
        return self.wait(PATIENCE)

    def stop(self):
        self.terminate()
        return self.finish()

    def crash(self):
        self.kill()
        self.finish()


class Bus:
    def __init__(self, folder, name, processes, build=BUILD):
        self.folder, self.name, self._processes = Path(folder), name, processes
        self.region = self.folder / f"snapbus.{name}"
        programs = [build / part for part in ("tools", "daemon", "bench", "tests", "docs/examples")]
        self.env = {
            **{name: value for name, value in os.environ.items() if name != "NO_COLOR"},
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"], *SERVERS]),
            "SNAPBUS_DIR": str(folder),
            "SNAPBUS_BUS": name,
            "LC_ALL": "C.UTF-8",
        }

    def sibling(self, name):
        return Bus(self.folder, name, self._processes)

    def with_programs(self, build):
        return Bus(self.folder, self.name, self._processes, build)

    def start(self, *command, env=None, **options):
        self._processes.append(Process(command, env={**self.env, **(env or {})}, **options))
        return self._processes[-1]

    def serve(self, *flags, **options):
        self.daemon = self.start("snapbusd", *flags, **options)
        self.daemon.err.expect("serving bus")
        return self

    def execute(self, *command, stdin=b"", status=0, env=None, **options):
        done = subprocess.run(
            [part if isinstance(part, bytes) else str(part) for part in command],
            input=stdin,
            env={**self.env, **(env or {})},
            capture_output=True,
            timeout=5 * PATIENCE,
            **options,
        )
        assert status in (None, done.returncode), (done.returncode, done.stderr)
        return done

    def run(self, *arguments, **options):
        return self.execute("snapbus", *arguments, **options).stdout.decode()

    def fails(self, status, *arguments, **options):
        """Returns the error message."""
        return self.execute("snapbus", *arguments, status=status, **options).stderr.decode()

    def load(self, *objects):
        self.run("load", stdin=lines_of(*objects))

    def get(self, key):
        return json.loads(self.run("get", key, "--json"))

    def raw(self, key):
        return self.execute("snapbus", "get", key, "--raw").stdout

    def state(self, *operands):
        return apply({}, json.loads(self.run("dump", "--json", *operands)))

    def status(self):
        return json.loads(self.run("status", "--json", status=None))
