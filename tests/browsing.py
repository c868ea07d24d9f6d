"""Headless Chromium, for the tests and the benchmark of pages."""

import os
import shutil

from selenium import webdriver

NEEDED = "needs Chromium and chromedriver on the PATH"


def open_chromium():
    """A browser, or None if there is none. Both paths are given, so Selenium fetches nothing."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if browser is None or driver is None:
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = "headless disable-gpu disable-quic disable-dev-shm-usage disable-component-update"
    flags += " disable-background-networking disable-sync no-first-run window-size=1280,900"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def set_width(browser, width, height=800):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
