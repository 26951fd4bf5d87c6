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
def visit(browser, path, *, now=None, ready="body[data-ready]", **options):
    """Opens a page, and fails on any error in the console or any request for another file."""
    tab, faults = browser.new_page(offline=True, **options), []
    tab.set_default_timeout(120_000)
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("request", lambda r: r.url.startswith((path.as_uri(), "blob:", "data:")) or faults.append(r.url))
    if now:
        tab.clock.install(time=now)
    tab.goto(path.as_uri())
    tab.wait_for_selector(ready)
    yield tab
    tab.close()
    assert not faults
