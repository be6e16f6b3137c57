"""Debian's Chromium, headless, able to reach nothing but loopback."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException

from tests.console.site import PASSWORD
from tests.helpers import wait_for

FLAGS = [
    "--headless",
    "--no-sandbox",  # CI runs as root
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1440,1040",
]


class Browser(webdriver.Chrome):
    def one(self, selector):
        return wait_for(lambda: self.find_elements("css selector", selector))[0]

    def text(self, selector):
        """In one step, as a live part may be replaced at any moment."""
        return self.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait_for_text(self, selector, text):
        wait_for(lambda: text in self.text(selector))

    def follow(self, selector, confirm=False):
        """Clicks what leads to another page."""
        self.execute_script("window.old = true")
        while True:
            try:
                self.one(selector).click()
                break
            except StaleElementReferenceException:  # a refresh came between finding and clicking
                continue
        if confirm:
            self.switch_to.alert.accept()
        wait_for(lambda: self.execute_script("return !window.old && document.readyState == 'complete'"))

    def log_in(self, url, name):
        self.get(url)
        self.one("#name").send_keys(name)
        self.one("#password").send_keys(PASSWORD)
        self.follow("button.primary")


@contextmanager
def chromium():
    """With both paths given, Selenium looks for nothing and downloads nothing."""
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS:
        options.add_argument(flag)
    with Browser(options, webdriver.ChromeService(driver)) as browser:
        yield browser
