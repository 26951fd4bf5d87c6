"""Opening pages in Chromium, offline."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def visit(browser, path, *, now=None, linked=(), ready="body[data-ready]", **options):
    """Opens a page, and fails on any error in the console or any request for a file that is not `linked`."""
    tab, faults = browser.new_page(offline=True, **options), []
    tab.set_default_timeout(120_000)
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    allowed = (path.as_uri(), "blob:", "data:", *(other.as_uri() for other in linked))
    tab.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
    if now:
        tab.clock.install(time=now)
    tab.goto(path.as_uri())
    tab.wait_for_selector(ready)
    yield tab
    tab.close()
    assert not faults
