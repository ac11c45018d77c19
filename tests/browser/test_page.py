"""The page in headless Chromium. With $SNAPBUS_SCREENSHOTS, pictures go to that folder."""

import json
import os
import struct
from pathlib import Path
from urllib.parse import urlencode

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

from harness import FLIGHT, ROOT, lines_of, until
from web import Site

FLAGS = """--headless=new --disable-gpu --disable-background-networking --disable-component-update
--no-first-run --no-proxy-server --host-resolver-rules=MAP\t*\t~NOTFOUND,EXCLUDE\t127.0.0.1"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, site, **view):
        self.driver.get(f"{site.url}#{urlencode(view, doseq=True)}")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def text(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)"
        return "\n".join(self.run(script, selector))

    def shows(self, selector, text):
        until(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def find(self, selector):
        return until(lambda: self.driver.find_elements("css selector", selector), selector)[0]

    def click(self, selector):
        try:
            self.find(selector).click()
        except StaleElementReferenceException:
            self.find(selector).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def drawing(self, selector):
        return self.run("return arguments[0].toDataURL()", self.find(selector))

    def look(self, width, height, scheme):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def photograph(self, name):
        if folder := os.environ.get("SNAPBUS_SCREENSHOTS"):
            self.driver.execute_async_script("setTimeout(arguments[0], 700)")
            self.driver.save_screenshot(str(Path(folder, f"{name}.png")))


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in FLAGS.replace("\n", " ").split(" ") + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag.replace("\t", " "))
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def page(driver):
    page = Page(driver)
    page.look(1280, 760, "light")
    yield page
    driver.get("about:blank")
    assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def site(bus):
    return Site(bus)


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
    page.shows(".legend", f"{attitudes[-1]['value']['q'][2]:.5g}")

    before = page.drawing(".chart canvas")
    bus.load(attitudes[0])
    page.shows(".legend", f"{attitudes[0]['value']['q'][2]:.5g}")
    assert page.drawing(".chart canvas") != before

    page.click("#pause")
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
    page.shows(".legend", f"q[2]{attitudes[1]['value']['q'][2]:.5g}")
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


def test_a_drag_zooms_and_pauses(bus, site, page):
    bus.load(*({"key": "k", "type": "u8", "depth": 64, "value": n} for n in range(3)))
    bus.run("put", "k", 9)
    page.open(site, chart=json.dumps(["k", ""]).join("[]"))
    page.shows(".legend", "k9")
    drag = ActionChains(page.driver).move_to_element(page.find(".chart canvas")).click_and_hold()
    drag.move_by_offset(60, 0).move_by_offset(60, 0).release().perform()
    page.shows("#pause", "Resume")
    assert "seconds=0.0" in page.driver.current_url


def test_arrays_are_lines_and_images_and_only_an_open_one_is_watched(bus, site, page):
    pixels = bytes(part for y in range(96) for x in range(128) for part in (2 * x, 2 * y, 200))
    bus.run("put", "camera", "-", "--raw", "--type", "u8[96][128][3]", stdin=pixels)
    ranges = struct.pack("500f", *((n % 100) / 10 for n in range(500)))
    bus.run("put", "scan", "-", "--raw", "--type", "f32[]", stdin=ranges)
    heat = {"t": 1, "cells": [[x * y for x in range(8)] for y in range(8)]}
    bus.load({"key": "heat", "type": "{t:u8,cells:i16[8][8]}", "value": heat})
    page.open(site)
    page.shows("#rows", "36.0 KiB")
    assert bus.status()["watches"] == 0

    def pixel(x, y):
        script = (
            "return [...arguments[0].getContext('2d').getImageData(...arguments[1], 1, 1).data]"
        )
        return page.run(script, page.find("figure canvas"), [x, y])

    page.click('[title="camera"]')
    page.shows("figcaption", "96 × 128 × 3")
    assert (pixel(10, 20), bus.status()["watches"]) == ([20, 40, 200, 255], 1)
    page.photograph("image")
    page.click('[title="heat"]')
    page.shows("figcaption", "cells 8 × 8, from 0 to 49")
    assert (pixel(0, 0), pixel(7, 7)) == ([0, 0, 0, 255], [255] * 4)
    page.click('[title="scan"]')
    page.shows("figcaption", "500, from 0 to 9.9")
    page.find("figure .dygraph-axis-label")
    page.photograph("line")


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
    page.press(Keys.TAB, Keys.ENTER)
    page.shows(".legend", "q/6553465534")
    assert page.run("return document.querySelectorAll('*').length") < 300
    assert page.run("return document.documentElement.scrollWidth") <= 380
    page.photograph("narrow")
    page.press("/", "04242")
    page.shows("#count", "1 of 65,536")


def test_promtool_accepts_the_metrics(bus, site, flight):
    bus.run("load", FLIGHT)
    bus.load({"key": 'a"\\\n{} é', "type": "f32[2]", "value": ["NaN", "Infinity"], "max_age_ns": 1})
    for text in (site.get("/metrics"), bus.run("dump", "--prometheus")):
        assert text.count("\nsnapbus_value{") > 2000
        bus.execute(
            ROOT / "build/servers/usr/bin/promtool", "check", "metrics", stdin=text.encode()
        )
