import contextlib
import os

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService

from browsing import Page
from dated import DatedWriter
from harness import ROOT
from web import Site

FLAGS = [
    "--headless=new",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1",
]


def pytest_generate_tests(metafunc):
    if "page" in metafunc.fixturenames:
        also = ["firefox"] if metafunc.definition.get_closest_marker("firefox") else []
        metafunc.parametrize("page", ["chromium", *also], indirect=True)


@pytest.fixture(scope="session")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(
        service=ChromeService("/usr/bin/chromedriver"), options=options
    ) as driver:
        yield driver


@pytest.fixture(scope="session")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = "/usr/bin/firefox-esr"
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    service = FirefoxService(str(ROOT / "build/gecko/bin/geckodriver"), log_path=os.devnull)
    with webdriver.Firefox(service=service, options=options) as driver:
        yield driver


@pytest.fixture
def page(request):
    driver = request.getfixturevalue(request.param)
    page = Page(driver)
    page.look(1280, 760)
    yield page
    driver.get("about:blank")
    if request.param == "chromium":
        assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def site(bus):
    return Site(bus)


@pytest.fixture
def writer(bus, monkeypatch):
    monkeypatch.setenv("SNAPBUS_DIR", str(bus.folder))
    with contextlib.closing(DatedWriter(bus.name)) as writer:
        yield writer
