"""What the charts draw."""

import math
import re
import signal

import pytest
from selenium.webdriver.common.action_chains import ActionChains

from browsing import chart_of, runs
from harness import until
from web import Site

Y_LABELS = ".chart .dygraph-axis-label-y"


def is_tall(column):
    return column is not None and column[1] - column[0] > 60


def levels(ink):
    """The heights at which the line runs level, from left to right, and None for each hole."""
    found = []
    for column in ink:
        level = column and (column[0] + column[1]) // 2
        if column and column[1] - column[0] > 3:
            continue
        if (
            not found
            or (level is None) != (found[-1] is None)
            or level
            and abs(level - found[-1]) > 2
        ):
            found.append(level)
    return found[1:-1]


@pytest.mark.firefox
def test_every_spike_of_a_fast_key_is_drawn_and_can_be_read(writer, site, page):
    samples = [(n / 1000 - 22, 100 + n // 1000 if n % 1000 == 500 else 0) for n in range(21_000)]
    writer.write("k", "f64", "d", samples)
    page.open(site, chart=chart_of("k"), seconds=60)
    until(lambda: len(runs(map(is_tall, page.ink()))) == 21)
    page.click("#pause")
    ink = page.ink()
    x = next(x for x, column in enumerate(ink) if is_tall(column))
    page.point(".chart canvas", x, ink[x][0])
    page.shows(".readout", "100.0 at ")
    assert re.fullmatch(r"100\.0 at \d\d:\d\d:\d\d\.\d{6}", page.text(".chart .readout"))
    page.photograph("spikes")


def test_a_vibration_fills_its_band_and_old_points_stay(writer, site, page):
    wave = [(n / 1000 - 60, math.sin(2 * math.pi * 25.3 * n / 1000)) for n in range(59_000)]
    writer.write("k", "f32", "f", wave)
    page.open(site, chart=chart_of("k"), seconds=120)
    until(lambda: any(page.ink()))
    ink = page.ink()
    (band,) = runs(column and column[1] - column[0] > 150 for column in ink)
    assert 0.4 * len(ink) < band < 0.5 * len(ink)


@pytest.mark.firefox
def test_a_value_holds_as_a_step_and_what_is_no_number_is_a_hole(writer, site, page):
    texts = [b"1", b"3", b"null", b"2", b'"on"', b"1"]
    for number, text in enumerate(texts):
        writer.write("k", "json", f"{len(text)}s", [(4 * number - 24, text)])
    page.open(site, chart=chart_of("k"), seconds=60)
    page.shows(".legend", "some values are no finite number")
    one, three, hole, two, other_hole, one_again = levels(page.ink())
    assert (hole, other_hole, one_again) == (None, None, one)
    assert three < two < one
    page.photograph("steps")


def test_a_hidden_tab_and_a_restarted_server_lose_no_version(bus, page, tmp_path):
    site = Site(bus, "--token-file", tmp_path / "token")
    spike = [{"key": "k", "type": "u8", "value": value} for value in (100, 0, 0, 0, 0, 0, 1)]
    bus.load(spike[-1])
    page.open(site, chart=chart_of("k"), seconds=20)
    page.shows(".legend", "k1")
    shown = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    until(lambda: bus.status()["watches"] == 0)
    bus.load(*spike)
    page.driver.close()
    page.driver.switch_to.window(shown)
    until(lambda: len(runs(map(is_tall, page.ink()))) == 1)
    site.process.crash()
    page.shows("#writer", "cut off")
    page.rest(300)
    bus.load(*spike)
    Site(bus, "--token-file", tmp_path / "token", port=site.port)
    until(lambda: len(runs(map(is_tall, page.ink()))) == 2)
    assert "gap" not in page.text(".legend")


def test_versions_that_have_left_the_log_are_a_hole(idle, page):
    bus = idle.serve("--log-size", "4K")
    bus.run("put", "k", 1, "--type", "u8")
    site = Site(bus)
    page.open(site, chart=chart_of("k"), seconds=10)
    page.shows(".legend", "k1")
    page.rest(300)
    site.process.send_signal(signal.SIGSTOP)
    bus.load(*({"key": "k", "value": 9} for _ in range(300)))
    page.rest(300)
    bus.load(*({"key": "k", "value": 2} for _ in range(300)))
    site.process.send_signal(signal.SIGCONT)
    page.shows(".legend", "has a gap")
    page.rest(300)
    one, hole, two = levels(page.ink())
    assert hole is None
    assert two < one


def test_a_resize_and_a_restart_of_the_daemon_leave_one_line(idle, page):
    bus = idle.serve("--size", "8M")
    bus.run("put", "k", 1, "--type", "u8")
    page.open(Site(bus), chart=chart_of("k"), seconds=10)
    page.shows(".legend", "k1")
    page.rest(200)
    bus.daemon.stop()
    page.shows(".legend", "stale, no writer")
    bus.serve("--size", "16M").run("put", "k", 2)
    page.shows(".legend", "k2")
    page.rest(200)
    one, two = levels(page.ink())
    assert two < one


@pytest.mark.firefox
def test_time_moves_on_and_the_legend_says_stale_and_then_deleted(bus, site, page):
    page.open(site, chart=chart_of("k"), seconds=5)
    page.shows(".legend", "no value known")
    bus.run("put", "k", 5, "--type", "u8", "--max-age", "300ms", "--ttl", "2s")
    page.shows(".legend", "k5stale")
    before = page.ink()
    page.shows(".legend", "kdeleted")
    after = page.ink()
    (length,) = runs(after)
    assert 0.04 * len(after) < length < 0.07 * len(after)
    start_before, start_after = ([*map(bool, ink)].index(True) for ink in (before, after))
    assert start_after < start_before


def test_an_old_setpoint_a_bool_and_an_enum_are_steps(writer, site, page):
    histories = {
        "setpoint": ("f64", "d", [(-60, 2.5)]),
        "armed": ("bool", "?", [(-10, False), (-5, True)]),
        "mode": ("u8(idle,driving,fault=9)", "B", [(-12, 0), (-8, 1), (-4, 9)]),
    }
    for key, text, labels, steps in [
        ("setpoint", "2.5", None, 1),
        ("armed", "true", "false\ntrue", 2),
        ("mode", "fault", "idle\ndriving\nfault", 3),
    ]:
        writer.write(key, *histories[key])
        page.open(site, key=key)
        page.shows("#detail table", text)
        page.click('[aria-label="Plot value"]')
        page.shows(".legend", key + text)
        assert len(levels(page.ink())) == steps
        assert labels in (None, page.text(Y_LABELS))
    page.photograph("enum")


@pytest.mark.firefox
def test_labels_and_the_legend_have_enough_digits(writer, site, page):
    writer.write("north", "f64", "d", [(-20, 47.397642), (-10, 47.397842), (-5, 47.397742)])
    writer.write("stamp", "i64", "q", [(-5, 2**63 - 1), (-4, 1 - 2**63)])
    page.open(site, chart=[chart_of("north"), chart_of("stamp")])
    page.shows(".legend", "north47.397742")
    page.shows(".legend", "stamp-9223372036854775807")
    assert {"47.39770", "47.39775", "47.39780"} <= {*page.text(Y_LABELS).split()}


@pytest.mark.firefox
def test_a_zoom_is_in_the_url_and_back_undoes_it(writer, site, page):
    writer.write("k", "u8", "B", [(n / 2 - 29, n % 7) for n in range(56)])
    page.open(site, chart=chart_of("k"))
    page.shows(".legend", "k6")
    drag = ActionChains(page.driver, duration=20).move_to_element(page.find(".chart canvas"))
    drag.click_and_hold().move_by_offset(60, 0).move_by_offset(60, 0).release().perform()
    page.shows("#pause", "Resume")
    page.rest(100)
    zoomed = levels(page.ink()), page.text("#span"), page.text("#paused")
    assert 8 < len(zoomed[0]) < 16
    page.driver.refresh()
    until(lambda: (levels(page.ink()), page.text("#span"), page.text("#paused")) == zoomed)
    page.driver.back()
    page.shows("#pause", "Pause")
    assert page.text("#span") == "30 s"


def test_a_new_chart_scrolls_into_sight(bus, site, page):
    bus.load({"key": "k", "value": {f"field{n}": n for n in range(200)}})
    page.open(site, key="k")
    page.click('[aria-label="Plot field199"]')
    top = page.run("return arguments[0].getBoundingClientRect().top", page.find(".chart"))
    assert 0 < top < 500


def test_a_restore_erases_nothing_that_was_drawn(idle, page, tmp_path):
    bus = idle.serve("--state", tmp_path / "state", "--save-interval", "1h")
    bus.run("put", "k", 6, "--type", "u8", "--sync")
    page.open(Site(bus), chart=chart_of("k"), seconds=10)
    page.shows(".legend", "k6")
    page.rest(300)
    bus.run("put", "k", 20)
    page.shows(".legend", "k20")
    page.rest(300)
    bus.daemon.crash()
    bus.run("rm")
    page.rest(500)
    bus.serve("--state", tmp_path / "state")
    page.shows(".legend", "an older value is drawn where it came")
    page.rest(300)
    six, twenty, hole, six_again = levels(page.ink())
    assert (hole, six_again) == (None, six)
    assert twenty < six


def test_a_zoom_shows_the_keys_value_of_its_end_and_no_enum_renames_the_past(writer, site, page):
    writer.write("k", "u8(a,b,c)", "B", [(-25, 1)])
    writer.write("k", "u8(off,on)", "B", [(-20, 0), (-3, 1)])
    page.open(site, key="k", chart=chart_of("k"))
    page.shows(".legend", "its enum has changed")
    assert "on" not in page.text(Y_LABELS)
    drag = ActionChains(page.driver, duration=20).move_to_element(page.find(".chart canvas"))
    drag.click_and_hold().move_by_offset(30, 0).move_by_offset(30, 0).release().perform()
    page.shows("#detail table", "off")
