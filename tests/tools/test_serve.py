"""The routes of `snapbus serve`, and `dump --prometheus`."""

import contextlib
import http.client
import json
import re
import socket
from pathlib import Path

import pytest

from harness import apply, until
from web import Site, events


@pytest.fixture
def site(bus):
    return Site(bus)


def test_dump_is_the_command_lines_and_stays_within_the_servers_patterns(bus):
    bus.load(*({"key": key, "value": 1} for key in ("a/1", "a/2 &", "b", "secret")))
    site = Site(bus, "a/*", "b")
    assert site.get("/api/dump") == bus.run("dump", "--json", "a/*", "b")
    assert site.get("/api/dump?pattern=a/2%20%26") == bus.run("dump", "--json", "a/2 &")
    assert json.loads(site.get("/api/keys?pattern=*")) == ["a/1", "a/2 &", "b"]
    assert json.loads(site.get("/api/dump?pattern=secret"))["slots"] == []
    site.get("/api/history?key=secret", status=404)
    assert "secret" not in site.get("/metrics?pattern=s*")
    reply, data = site.ask(key="secret", glances=["b", "secret", "*"], series=[["secret", "", ""]])
    assert [glance and glance["text"] for glance in reply["glances"]] == ["1", None, None]
    assert (reply["value"], data) == ({"refusal": "the server does not show this key"}, b"")


def test_history_has_the_oldest_first(bus, site):
    bus.load(*({"key": "k", "value": number} for number in range(6)))
    assert [slot["value"] for slot in json.loads(site.get("/api/history?key=k"))] == [2, 3, 4, 5]


def test_watch_starts_before_the_bus_and_follows_a_new_one(idle):
    site, state = Site(idle), {}
    assert "no bus" in site.get("/api/dump", status=503)
    assert 'snapbus_up{bus="test"} 0' in site.get("/metrics")
    with site.open("/api/watch?pattern=a*&interval=10ms") as response:
        frames = events(response)
        for key in ("a1", "a2"):
            idle.serve().load({"key": key, "value": 1}, {"key": "b", "value": 1})
            while {*state} != {key}:
                apply(state, next(frames))
            until(lambda: idle.status()["watches"] == 1)
            assert idle.status()["wakes"] == 0
            idle.daemon.stop()
            idle.run("rm")
        assert site.process.stop() == 0


def test_a_key_is_watched_only_while_a_viewer_has_it_open(bus, site):
    bus.run("put", "image", "-", "--type", "bytes", stdin=bytes(100_000))
    (glance,) = site.ask(glances=["image"])[0]["glances"]
    assert (glance["size"], "text" in glance, bus.status()["watches"]) == (100_000, False, 0)
    site.ask(key="image")
    assert bus.status()["watches"] == 1
    until(lambda: bus.status()["watches"] == 0)
    with site.open("/api/watch?pattern=image&interval=1h") as response:
        next(events(response))
        assert bus.status()["watches"] == 1
    until(lambda: bus.status()["watches"] == 0)


def memory_kib(site, kind="RssAnon"):
    status = Path(f"/proc/{site.process.pid}/status").read_text()
    return int(re.search(rf"{kind}:\s+(\d+)", status)[1])


@pytest.mark.memory
def test_metrics_copy_no_image_even_beside_a_number(bus, site):
    for number in range(10):
        value = number.to_bytes(4, "little") + bytes(4 << 20)
        type_ = f"{{seq:u32,pixels:u8[{4 << 20}]}}"
        bus.run("put", f"k{number}", "-", "--raw", "--type", type_, "--depth", 2, stdin=value)
    before = memory_kib(site, "VmHWM")
    assert 'snapbus_value{bus="test",key="k7",field="seq"} 7\n' in site.get("/metrics")
    assert memory_kib(site, "VmHWM") - before < 4000


@pytest.mark.memory
def test_stalled_dumps_stay_within_the_bound_and_lock_nobody_out(bus, site):
    bus.run("put", "k", "-", "--type", "bytes", "--depth", 2, stdin=bytes(30 << 20))
    with contextlib.ExitStack() as stack:
        statuses = [stack.enter_context(site.open("/api/dump")).status for _ in range(14)]
        assert statuses == [200] * 11 + [503] * 3
        assert memory_kib(site) < 512 << 10
        site.get("/metrics")
    until(lambda: memory_kib(site) < 100 << 10)
    site.get("/api/dump")


def test_a_connection_serves_many_requests(site):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", site.port)) as connection:
        for path in ("/", f"/api/keys?token={site.token}", "/main.js"):
            connection.request("GET", path)
            response = connection.getresponse()
            assert (response.status, response.will_close, bool(response.read())) == (
                200,
                False,
                True,
            )


def test_the_page_gets_an_image_as_its_bytes_and_only_once(bus, site):
    frame = bytes(range(256)) * 3600
    bus.run("put", "camera", "-", "--raw", "--type", "u8[480][640][3]", stdin=frame)
    reply, data = site.ask(key="camera")
    assert (data, reply["value"]["parts"][0]["shape"]) == (frame, [480, 640, 3])
    assert site.ask(key="camera", shown=reply["value"]["tag"])[1] == b""


def test_a_bad_question_of_the_page_is_refused(site):
    for body in ("", "[]", '{"id": 1}', "{" * 5000):
        assert "page's own" in site.get("/api/page", 400, method="POST", body=body)
    assert "256 KiB" in site.get("/api/page", 413, method="POST", body=" " * 300_000)
    site.get("/api/page", 401, method="POST", logs_in=False)
    site.get("/api/page", 403, method="POST", Origin="http://evil.example")
    reply, _ = site.ask(glances=[1, None], series=[7, [], ["k", 1, "zz"]])
    assert [series["refusal"] for series in reply["series"]] == ["not served", "not served", ""]


@pytest.mark.memory
def test_a_viewer_that_does_not_read_skips_versions_and_delays_nobody(bus, site):
    path = "/api/watch?interval=10ms"
    with site.open(path) as slow, site.open(path) as quick:
        frames = events(quick)
        next(frames)
        for number in range(1, 41):
            bus.run("put", "k", "-", "--type", "bytes", stdin=bytes([number]) * 1_000_000)
            assert next(frames)["slots"][0]["version"] == number
        assert memory_kib(site) < 25_000
        versions = []
        for frame in events(slow):
            versions += [slot["version"] for slot in frame["slots"]]
            if 40 in versions:
                break
    assert len(versions) < 10


def test_only_its_own_origin_may_ask_and_nothing_writes(bus):
    site = Site(bus, "--allow-host", "robot.local,other")
    for host in ("localhost:1", "ROBOT.local", "[::1]:80", "10.1.2.3"):
        site.get("/api/dump", Host=host, Origin=f"http://{host}")
    for host in ("evil.example", "localhost.evil.example", "robot", "127.0.0.1.evil.example", ""):
        assert "--allow-host" in site.get("/api/dump", status=403, Host=host)
    for headers in ({"Origin": "http://evil.example"}, {"Sec_Fetch_Site": "cross-site"}):
        site.get("/api/watch", status=403, **headers)
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        site.get("/api/dump", status=405, method=method)
    site.get("/../../etc/passwd", status=404)
    with site.open("/", Sec_Fetch_Site="cross-site") as page:
        assert page.status == 200
        assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "Access-Control-Allow-Origin" not in page.headers


@pytest.mark.parametrize(
    "route", ["/api/dump?", "/api/keys?", "/api/history?key=k&", "/api/watch?", "/metrics?"]
)
def test_no_route_answers_without_the_token(bus, site, route):
    bus.run("put", "k", 1)
    with site.open(route, logs_in=False) as response:
        assert response.status == 401
        assert response.headers["WWW-Authenticate"] == "Bearer"
    for wrong in ("", site.token[:-1], site.token[:-1] + "x", site.token + "0"):
        site.get(f"{route}token={wrong}", status=401, logs_in=False)
        site.get(route, status=401, logs_in=False, Authorization=f"Bearer {wrong}")
        site.get(route, status=401, logs_in=False, Cookie=f"snapbus-{site.port}={wrong}")
    with site.open(route) as response:
        assert response.status == 200


def test_the_printed_url_trades_its_token_for_a_cookie_of_that_port(site):
    site.get("/?token=wrong", status=401, logs_in=False)
    with site.open(f"/?token={site.token}", logs_in=False, Host="localhost:81") as response:
        assert response.status == 303
        assert response.headers["Location"] == "./"
        cookie, *attributes = response.headers["Set-Cookie"].split("; ")
    assert cookie == f"snapbus-81={site.token}"
    assert attributes == ["HttpOnly", "SameSite=Strict"]
    proxy = {"Host": "localhost:81", "Authorization": "Basic dTpw"}
    site.get("/api/dump", logs_in=False, Cookie=f"snapbus-82=other; {cookie}", **proxy)


def test_each_run_has_a_new_token_unless_a_private_file_keeps_it(bus, site, tmp_path):
    path = tmp_path / "token"
    first = Site(bus, "--token-file", path)
    assert path.read_text() == first.token + "\n"
    assert path.stat().st_mode & 0o777 == 0o600
    assert Site(bus, "--token-file", path).token == first.token
    assert len({site.token, first.token, Site(bus).token}) == 3


@pytest.mark.parametrize(
    "text, mode, cause",
    [
        ("a" * 32, 0o640, "other users"),
        ("", 0o600, "empty"),
        ("short", 0o600, "at least 16"),
        ("a" * 32 + "; Path=/", 0o600, "letters, digits"),
    ],
)
def test_a_bad_token_file_is_refused_and_kept(bus, tmp_path, text, mode, cause):
    path = tmp_path / "token"
    path.write_text(text)
    path.chmod(mode)
    assert cause in bus.fails(1, "serve", "--listen", 0, "--token-file", path)
    assert path.read_text() == text


def test_a_log_file_that_gets_the_url_is_private(bus, tmp_path):
    log = tmp_path / "log"
    log.touch()
    log.chmod(0o644)
    bus.start("sh", "-c", "exec snapbus serve --listen 0 >log", cwd=tmp_path)
    assert "token=" in until(log.read_text)
    assert log.stat().st_mode & 0o777 == 0o600


def test_no_token_lets_everybody_in(bus, tmp_path):
    site = Site(bus, "--no-token")
    assert site.url == f"http://127.0.0.1:{site.port}/"
    site.get("/api/dump", logs_in=False)
    assert "exclude" in bus.fails(2, "serve", "--no-token", "--token-file", tmp_path / "token")


def test_each_limit_is_refused_by_name(bus, site):
    assert "1024 patterns" in site.get("/api/dump?" + "pattern=a&" * 1025, status=400)
    assert "10ms" in site.get("/api/watch?interval=1ms", status=400)
    assert "zero byte" in site.get("/api/watch?pattern=a%00b", status=400)
    assert "255" in site.get("/api/watch?pattern=" + "k" * 300, status=400)
    with contextlib.suppress(ConnectionError):  # it may close before all is sent
        site.get("/?" + "x" * 300_000, status=414)
    bus.run("put", "large", "-", "--type", "bytes", "--depth", 2, stdin=bytes(65 << 20))
    for route in ("dump", "watch"):
        assert "64 MiB" in site.get(f"/api/{route}", status=400)
    with contextlib.ExitStack() as stack:
        for _ in range(128):
            stack.enter_context(site.open("/api/watch?pattern=k"))
        assert "128 viewers" in site.get("/api/watch?pattern=k", status=503)
        for _ in range(400):
            last = stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 10))
        assert last.recv(1) == b""
    until(lambda: bus.status()["watches"] == 0)
    assert "cannot listen" in bus.fails(1, "serve", "--listen", site.port)
    assert "ADDRESS:PORT" in bus.fails(2, "serve", "--listen", "localhost")


def test_metrics_have_each_numeric_field_and_keep_a_key_as_text(bus, site):
    value = {"on": True, "mode": "b", "q": [1.5, "-Infinity"], "name": "x"}
    type_ = "{on:bool,mode:u8(a,b),q:f32[2],name:char[4]}"
    bus.load({"key": 'a"} 1\n\x1b', "type": type_, "value": value, "max_age_ns": 1})
    bus.load({"key": "n", "type": "u64", "value": 2**64 - 1}, {"key": "t", "value": "text"})
    labels = r'bus="test",key="a\"} 1\\n\\x1b*"'
    expected = [
        f'snapbus_value{{{labels},field="on"}} 1',
        f'snapbus_value{{{labels},field="mode"}} 1',
        f'snapbus_value{{{labels},field="q[0]"}} 1.5',
        f'snapbus_value{{{labels},field="q[1]"}} -Inf',
        'snapbus_value{bus="test",key="n"} 18446744073709551615',
        f"snapbus_value_stale{{{labels}}} 1",
    ]
    for text in (site.get("/metrics"), bus.run("dump", "--prometheus")):
        assert re.findall(r"^snapbus_value(?:_stale)?{.*", text, re.M) == expected
        assert text.count("snapbus_value_age_seconds{") == 2
    assert 'snapbus_commits_total{bus="test"} 3' in site.get("/metrics")
    capped = bus.run("dump", "--prometheus", "--max-series", 5)
    assert (capped.count("key="), capped.count('omitted_keys{bus="test"} 1')) == (2, 1)
