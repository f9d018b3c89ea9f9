"""A real Chromium, with the network off."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1200,900"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
IS_INSTALLED = bool(shutil.which("chromium") and shutil.which("chromedriver"))


@contextmanager
def offline_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # With both paths given, Selenium fetches nothing.
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        yield browser
