"""A real Chromium for the tests of pages. A test module imports both fixtures."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def tab():
    if not CHROMIUM:
        pytest.skip("no Chromium: install it, or set CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page()


@pytest.fixture
def page(tab):
    """It fails the test on an error of a script, a missing file, or a request that would leave the machine."""
    problems, local = [], ("file:", "data:", "blob:", "http://127.0.0.1:")
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: message.type == "error" and problems.append(message.text),
        "request": lambda request: request.url.startswith(local) or problems.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1200, "height": 800})
    tab.emulate_media(media="null", color_scheme="light")
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not problems


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def fits_paper(page):
    """Whether nothing reaches beyond the margins of an upright A4 sheet."""
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})
    return page.locator("html, .scroll").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth + 1)")


def shows_its_images(page):
    page.wait_for_load_state()
    return page.evaluate("document.images.length > 0 && [...document.images].every(image => image.naturalWidth > 0)")


def brightness(page, part):
    """Of the body's `color` or `backgroundColor`, from 0 to 255."""
    return page.evaluate(f"+getComputedStyle(document.body).{part}.match(/\\d+/g)[1]")


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_text(encoding="utf-8")
