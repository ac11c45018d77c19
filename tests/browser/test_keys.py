"""The tree of keys, and the fields of the chosen key."""

import re
import signal

import pytest
from selenium.webdriver.common.keys import Keys

from browsing import chart_of
from harness import until
from web import Site


def titles(page, selector="#rows .row"):
    return page.run(
        "return [...document.querySelectorAll(arguments[0])].map(r => r.title)", selector
    )


@pytest.mark.firefox
def test_a_value_has_the_digits_of_get(bus, site, page):
    values = [
        ("i64", b"9223372036854775807"),
        ("f64", b"-0.0"),
        ("f32", b"0.1"),
        ("bytes", b"\x00\xff"),
        ("text", b"caf\xe9"),
        ("json", b"1798800000123456789"),
        ("json", b'"1"'),
    ]
    for number, (type_, text) in enumerate(values):
        bus.run(
            "put", f"k{number}", "-", "--type", type_, *["--raw"] * (type_ == "text"), stdin=text
        )
        page.open(site, key=f"k{number}")
        until(lambda n=number: page.fields() == {"value": bus.run("get", f"k{n}").strip()})


def test_json_names_with_dots_stay_apart_and_can_be_plotted(bus, site, page):
    bus.load({"key": "k", "value": {"a.b": 1, "a": {"b": 2, "": "1"}}})
    page.open(site, key="k")
    until(lambda: page.fields() == {'["a.b"]': "1", "a.b": "2", 'a[""]': '"1"'})
    page.click("""[aria-label='Plot ["a.b"]']""")
    page.click('[aria-label="Add a.b to the last chart"]')
    page.shows(".legend", 'k ["a.b"]1')
    page.shows(".legend", "k a.b2")


def test_long_text_and_late_fields_can_be_read_while_paused(bus, site, page):
    value = {"text": "x" * 9000 + "end"} | {f"field{n}": n for n in range(700)}
    bus.load({"key": "k", "value": value})
    page.open(site, key="k")
    page.shows("#detail table", "x…")
    page.click("#pause")
    page.shows(".facts", "paused")
    bus.load(*[{"key": "k", "value": 0}] * 9)
    page.click('[aria-label="Show all of text"]')
    page.shows("#detail table", "xend")
    page.click('[aria-label="Show more fields"]')
    until(lambda: page.fields().get("field699") == "699")


@pytest.mark.firefox
def test_keys_come_and_go_under_a_cursor_and_folders_that_stay(bus, site, page):
    bus.load(*({"key": key, "value": 1} for key in ("a/1", "a/2", "b/1", "b/2", "c", "d")))
    page.open(site)
    page.click('[title="a/"]')
    page.click('[title="d"]')
    bus.load({"slots": [{"key": "c", "deleted": True}, {"key": "e", "value": 1}]})
    page.rest(2000)
    assert titles(page) == ["a/", "b/", "b/1", "b/2", "d", "e"]
    bus.load({"slots": [{"key": f"bulk/{n}", "value": 1} for n in range(100)]})
    until(lambda: titles(page) == ["a/", "b/", "b/1", "b/2", "bulk/", "d", "e"])
    assert titles(page, ".row.active") == ["d"]


def test_only_what_is_served_is_shown_and_a_suspended_server_is_cut_off(bus, page, tmp_path):
    bus.load({"key": "public", "value": 111}, {"key": "secret", "value": 4242})
    site = Site(bus, "--token-file", tmp_path / "token")
    page.open(site, key="secret", chart=chart_of("secret"))
    page.shows(".legend", "4242")
    site.process.stop()
    site = Site(bus, "public", "--token-file", tmp_path / "token", port=site.port)
    page.shows("#detail", "The server does not show this key.")
    page.shows(".legend", "not served")
    until(lambda: titles(page) == ["public"])
    assert "4242" not in page.text("body")
    assert not any(page.ink())
    site.process.send_signal(signal.SIGSTOP)
    for _ in range(20):
        page.click('[title="public"]')
        page.click("#pause")
        page.rest(200)
    assert page.text("#writer") == "cut off"
    assert page.text("#detail") == "publicLoading…"
    site.process.send_signal(signal.SIGCONT)
    page.shows("#detail table", "111")


def test_a_key_that_is_too_large_says_so_and_the_page_goes_on(bus, site, page):
    bus.run("put", "large", "-", "--type", "bytes", "--depth", 2, stdin=bytes(70_000_000))
    page.open(site, key="large", chart=chart_of("k", "large"))
    page.shows("#detail", "This value takes 66.8 MiB, and the page shows at most 64 MiB.")
    bus.run("put", "k", 7, "--type", "u8")
    page.shows(".legend", "k7")
    page.shows(".legend", "largeover the limit")
    assert page.text("#writer") == "writer alive"


def test_a_key_that_is_chosen_in_a_pause_has_its_value_of_then_and_its_true_age(bus, site, page):
    bus.load({"key": "a", "value": 1}, {"key": "b", "value": 111})
    page.open(site, key="a")
    page.shows("#detail table", "1")
    page.click("#pause")
    bus.run("put", "b", 222)
    page.click('[title="b"]')
    page.shows("#detail table", "111")
    bus.run("put", "b", 333)
    page.shows("#rows", "333")
    until(lambda: re.search(r"\d s old.*paused", page.text(".facts")))
    assert page.fields() == {"value": "111"}


@pytest.mark.firefox
def test_the_exact_name_comes_first_and_patterns_work(bus, site, page):
    keys = ("old/robot/speed", "robot/speed", "uorb/a", "uorb/b", "x/uorb/c")
    bus.load(*({"key": key, "value": 1} for key in keys))
    page.open(site)
    page.shows("#count", "5 keys")
    page.press("/", "robot/speed", Keys.ENTER)
    until(lambda: page.text("#detail h2") == "robot/speed")
    page.press(Keys.BACKSPACE * 11, "uorb/*")
    until(lambda: titles(page) == ["uorb/", "uorb/a", "uorb/b"])


@pytest.mark.parametrize("width", [800, 500])
def test_a_narrow_window_shows_names_first_and_keeps_the_status(bus, site, page, width):
    key = "vehicle_attitude_setpoint_0"
    bus.load({"key": key, "value": {f"field{n}": n for n in range(200)}})
    page.look(width, 600)
    page.open(site, key=key)
    page.click('[aria-label="Add field199 to the last chart"]')
    page.run("arguments[0].scrollIntoView()", page.find("tr:last-child"))
    name = page.find("#rows .row > span")
    assert page.run("return arguments[0].scrollWidth <= arguments[0].clientWidth", name)
    assert page.run("return arguments[0].getBoundingClientRect().top", page.find("#writer")) > 0
    page.photograph(f"width-{width}")
