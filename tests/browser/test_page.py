"""The page as a whole: finding a key, logging in, restarts and proxies."""

import json
import re
import socket
from urllib.parse import urlencode

from selenium.webdriver.common.keys import Keys

from browsing import chart_of
from harness import FLIGHT, ROOT, lines_of, until
from web import Site


def load_flight(bus):
    slots = [json.loads(line) for line in FLIGHT.read_text().splitlines()]
    bus.run("load", stdin=lines_of(*({"depth": 256} | slot for slot in slots)))
    return slots


def test_find_a_key_of_the_flight_log_and_see_its_plot_move(bus, site, page, flight):
    slots = load_flight(bus)
    page.open(site)
    page.shows("#writer", "writer alive")
    page.shows("#count", "1,050 keys")
    page.press("/", "uorb/vehicle_attitude/", Keys.ENTER)
    page.shows("#detail h2", "uorb/vehicle_attitude/0")
    page.click('[aria-label="Plot q[1]"]')
    page.click('[aria-label="Add q[2] to the last chart"]')
    attitudes = [slot for slot in slots if slot["key"] == "uorb/vehicle_attitude/0"]
    page.shows(".legend", f"{attitudes[-1]['value']['q'][2]}")

    bus.load(attitudes[0])
    page.shows(".legend", f"{attitudes[0]['value']['q'][2]}")
    assert any(page.ink())

    page.click("#pause")
    page.shows(".facts", "paused")
    version = page.text(".facts").split()[1]
    bus.load(attitudes[1] | {"value": attitudes[1]["value"] | {"timestamp": 4242}})
    page.shows("#rows", "4242")
    assert page.text(".facts").split()[1] == version
    page.click("#pause")
    page.shows("#detail", "4242")

    page.click("#zoom-in")
    shared = page.driver.current_url
    page.driver.get("about:blank")
    page.driver.get(shared)
    page.shows(".legend", f"q[2]{attitudes[1]['value']['q'][2]}")
    assert page.text("#span") == "15 s"


def test_the_token_leaves_the_address_bar_and_each_server_keeps_its_login(bus, site, page):
    bus.run("put", "k", "secret")
    bare = f"http://127.0.0.1:{site.port}/#key=k"
    page.driver.get(bare)
    page.shows("body", "needs the server's token")
    assert "secret" not in page.text("body")

    for each in (site, Site(bus)):
        page.open(each, key="k")
        page.shows("#detail table", "secret")
        assert page.driver.current_url == f"http://127.0.0.1:{each.port}/#key=k"
    assert page.run("return document.cookie") == ""
    page.driver.get(bare)
    page.shows("#detail table", "secret")


def test_keys_and_values_stay_text(bus, site, page):
    key = "<script>document.title='run'</script><img src=x>\u202e"
    bus.load({"key": key, "value": {"<b>": 1, "text": "<i>x</i>"}, "max_age_ns": 1})
    page.open(site, key=key, chart=json.dumps([[key, "<b>"]]))
    page.shows("#detail", "<i>x</i>")
    page.shows("#rows .stale", "script><img src=x>\\u202e")
    page.shows(".legend", "<script>document.title='run'</script><img src=x>\\u202e <b>1")
    assert (
        page.run("return document.querySelectorAll('body script, main img, nav img, i').length")
        == 0
    )
    assert page.driver.title == "test · snapbus"


def test_it_survives_restarts_of_the_daemon_the_bus_and_the_server(bus, page, tmp_path):
    site = Site(bus, "--token-file", tmp_path / "token")

    def shows_a_new_value(value):
        bus.run("put", "k", value)
        page.shows("#writer", "writer alive")
        page.shows("#detail table", value)

    page.open(site, key="k")
    shows_a_new_value("first")
    bus.daemon.crash()
    page.shows("#writer", "writer dead")
    bus.serve()
    shows_a_new_value("second")
    bus.daemon.stop()
    bus.run("rm")
    page.shows("#writer", "no bus")
    bus.serve()
    shows_a_new_value("third")
    site.process.crash()
    page.shows("#writer", "cut off")
    page.photograph("cut-off")
    Site(bus, "--token-file", tmp_path / "token", port=site.port)
    shows_a_new_value("fourth")


def test_a_full_bus_works_by_keyboard_on_a_narrow_screen(bus, site, page):
    bus.load({"slots": [{"key": f"q/{n:05}", "type": "u32", "value": n} for n in range(65536)]})
    page.look(380, 740, "dark")
    page.open(site)
    page.shows("#count", "65,536 keys")
    page.press("/", Keys.ARROW_DOWN, Keys.ARROW_RIGHT, Keys.END, Keys.ARROW_UP, Keys.ENTER)
    page.shows("#detail table", "65534")
    page.shows("#rows", "6553565535")
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.shows(".legend", "q/6553465534")
    assert page.run("return document.querySelectorAll('*').length") < 300
    assert page.run("return document.documentElement.scrollWidth") <= 380
    page.photograph("narrow")
    page.press("/", "04242")
    page.shows("#count", "1 of 65,536")


def test_it_works_behind_the_manuals_nginx_with_the_longest_keys(bus, site, page, tmp_path):
    keys = [f"{number:02}" + "é" * 126 for number in range(40)]
    bus.load({"slots": [{"key": key, "type": "u16", "value": 7000} for key in keys]})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    example = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/serve.md").read_text(), re.S)[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{ listen 127.0.0.1:{port}; {example.replace("7627", str(site.port))} }}
        }}""")
    bus.start("nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    until((tmp_path / "pid").exists)
    view = urlencode({"key": keys[0], "chart": chart_of(*keys[:12])})
    page.driver.get(f"http://127.0.0.1:{port}/bus/?token={site.token}#{view}")
    page.shows("#detail table", "7000")
    bus.run("put", keys[11], 7001)
    page.shows(".legend", "7001")
    page.shows("#rows", "7001")


def test_promtool_accepts_the_metrics(bus, site, flight):
    bus.run("load", FLIGHT)
    bus.load({"key": 'a"\\\n{} é', "type": "f32[2]", "value": ["NaN", "Infinity"], "max_age_ns": 1})
    for text in (site.get("/metrics"), bus.run("dump", "--prometheus")):
        assert text.count("\nsnapbus_value{") > 2000
        bus.execute(
            ROOT / "build/servers/usr/bin/promtool", "check", "metrics", stdin=text.encode()
        )
