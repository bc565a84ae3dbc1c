"""Chromium, and Firefox if it is installed. They fail a test on any request or error of a page."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


# One for each module: Playwright's event loop must not outlive these tests.
@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{request.param} is not on PATH.")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            launched = playwright.chromium.launch(executable_path=program, args=QUIET)
        else:  # this channel drives an ordinary Firefox, through WebDriver BiDi
            launched = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    context, faults = browser.new_context(offline=True), []

    def open_page(html, width=1100):
        path = tmp_path / f"page{len(context.pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []
