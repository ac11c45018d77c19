"""A page in a headless browser. With $SNAPBUS_SCREENSHOTS, pictures go to that folder."""

import json
import os
from pathlib import Path
from urllib.parse import urlencode

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.action_chains import ActionChains

from harness import until

# For each column of pixels, the first and the last row that has the first line's blue, or null.
INK = """
const canvas = document.querySelector(arguments[0]);
const { width, height } = canvas;
const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
return Array.from({ length: width }, (_, x) => {
  const rows = [];
  for (let y = 0, at = 4 * x; y < height; y++, at += 4 * width)
    if (data[at + 3] > 90 && data[at + 2] - data[at] > 120) rows.push(y);
  return rows.length ? [rows[0], rows.at(-1)] : null;
});
"""


def chart_of(*keys, field=""):
    return json.dumps([[key, field] for key in keys])


def runs(flags):
    """The lengths of the runs of true flags."""
    return [len(run) for run in "".join("x" if flag else " " for flag in flags).split()]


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
        try:
            until(lambda: text in self.text(selector))
        except AssertionError:
            raise AssertionError(f"no {text!r} in {self.text(selector)[:2000]!r}") from None

    def find(self, selector):
        return until(lambda: self.driver.find_elements("css selector", selector), selector)[0]

    def click(self, selector):
        try:
            self.find(selector).click()
        except StaleElementReferenceException:
            self.find(selector).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def point(self, selector, x, y):
        """Moves the pointer to a place within an element."""
        script = "const box = arguments[0].getBoundingClientRect(); return [box.left, box.top]"
        left, top = self.run(script, self.find(selector))
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(left + x), round(top + y))
        actions.perform()

    def ink(self, selector=".chart canvas"):
        self.find(selector)
        self.rest(100)
        return self.run(INK, selector)

    def pixels(self, selector=".image"):
        """The rows of a canvas, as lists of colours."""
        script = """const {width, height} = arguments[0];
        return [width, [...arguments[0].getContext("2d").getImageData(0, 0, width, height).data]]"""
        width, data = self.run(script, self.find(selector))
        colours = [tuple(data[at : at + 3]) for at in range(0, len(data), 4)]
        return [colours[at : at + width] for at in range(0, len(colours), width)]

    def fields(self):
        script = """return [...document.querySelectorAll("#detail tr")]
            .map((row) => [row.children[0].textContent, row.children[1].textContent])"""
        return dict(self.run(script))

    def rest(self, ms):
        self.driver.execute_async_script("setTimeout(arguments[1], arguments[0])", ms)

    def look(self, width, height, scheme="light"):
        if self.driver.name == "firefox":
            self.driver.set_window_size(width, height + 100)
            return
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def photograph(self, name):
        if folder := os.environ.get("SNAPBUS_SCREENSHOTS"):
            self.rest(500)
            self.driver.save_screenshot(str(Path(folder, f"{name}.png")))
