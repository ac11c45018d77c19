"""The package's threads and locks at an exit, at Ctrl-C and across a fork; and its memory."""

import signal
import sys
import textwrap

import snapbus
from snapbus import _writer


def run(bus, script, **options):
    return bus.execute(sys.executable, "-W", "ignore", "-c", textwrap.dedent(script), **options)


def test_an_asyncio_writer_outlives_the_main_thread(bus, reader):
    script = """
        import asyncio, snapbus, threading
        async def publish():
            async with await snapbus.connect_async() as writer:
                connected.set()
                threading.main_thread().join()
                writer.put("k", 1, time_ns=5)
        connected = threading.Event()
        threading.Thread(target=asyncio.run, args=[publish()]).start()
        connected.wait()
    """
    assert run(bus, script).stderr == b""
    assert reader["k"] == 1


def test_an_asyncio_writer_without_a_daemon_lets_python_exit_and_says_what_it_lost(idle):
    script = """
        import asyncio, snapbus
        async def main():
            writer = await snapbus.connect_async(lazy=True, timeout=None)
            writer["a"] = writer["b"] = 1
            raise SystemExit(3)
        asyncio.run(main())
    """
    assert b"queued commits that were dropped: 2" in run(idle, script, status=3).stderr


def test_an_asyncio_writer_commits_its_queue_in_a_child_of_multiprocessing(bus, reader):
    script = """
        import asyncio, multiprocessing, snapbus
        async def publish():
            writer = await snapbus.connect_async()
            for count in range(5000):
                writer["count"] = count
        multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(publish())).start()
    """
    run(bus, script)
    assert reader["count"] == 4999


def test_ctrl_c_ends_the_close_of_a_dropped_writer(bus):
    script = f"""
        import os, signal, snapbus
        writer = snapbus.connect(timeout=None)
        writer["k"] = 1
        os.kill({bus.daemon.pid}, {signal.SIGSTOP})
        writer["k"] = 2
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        del writer
    """
    run(bus, script)


def test_a_forked_child_waits_for_no_thread_of_its_parent(bus):
    script = """
        import asyncio, numpy, os, snapbus, threading, time
        writer, queued = snapbus.connect(), asyncio.run(snapbus.connect_async())
        keys, rows = [f"q/{n}" for n in range(10_000)], numpy.ones(10_000)
        writer.update(keys, rows), writer.flush()
        table = snapbus.Reader().table("q/*")
        def work():
            while True:
                writer.update(keys, rows), table.refresh()
        threading.Thread(target=work, daemon=True).start()
        def is_refused(each):
            try:
                each["k"] = 1
            except ChildProcessError:
                return True
        for _ in range(30):
            time.sleep(0.003)
            if not (child := os.fork()):
                table.refresh()
                is_right = table.values.sum() == 10_000 and all(map(is_refused, (writer, queued)))
                os._exit(0 if is_right else 1)
            assert os.waitpid(child, 0)[1] == 0
    """
    run(bus, script)


def test_a_writer_forgets_only_the_declared_keys_that_have_come_and_gone(monkeypatch, reader):
    monkeypatch.setattr(_writer, "KEYS_KEPT", 20)
    monkeypatch.setattr(_writer, "_SLOTS_MOST", 30)
    with snapbus.own() as writer:
        for key in ("stays", "unwritten"):
            writer.declare(key, "u8")
        writer["stays"] = 1
        for number in range(1000):
            writer.declare(f"track/{number}", "f64")
            writer[f"track/{number}"] = 1
            del writer[f"track/{number}"]
        assert len(writer._declared) + len(writer._declared_types) < 100
        del writer["stays"]
        writer.update({"stays": 2, "unwritten": 2})
    assert (reader.sample("stays").type, reader.sample("unwritten").type) == ("u8", "u8")
