import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


# Playwright keeps an event loop running, which other tests of the worker must not meet.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.fail("chromium is not installed; `make test` installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a dashboard in a far zone. A script's error, or a request elsewhere, fails the test."""
    contexts, faults = [], []

    def open_page(board, path="/", width=1280, **options):
        size = {"width": width, "height": 800}
        contexts.append(
            browser.new_context(
                base_url=board.url, viewport=size, timezone_id="Pacific/Honolulu", **options
            )
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith((board.url, "data:")) or faults.append(r.url))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
