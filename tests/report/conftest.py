import shutil

import pytest


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Open a file or a text. No page may fail, complain, raise a dialog or use the network."""
    tab, events = browser.new_page(), []
    tab.set_default_timeout(15_000)
    for event in ("dialog", "pageerror", "console"):
        tab.on(event, lambda item: events.append(item))
    tab.on("request", lambda r: r.url.startswith(("file:", "blob:")) or events.append(r))

    def visit(page, width=1280):
        if isinstance(page, str):
            text, page = page, tmp_path / "page.html"
            page.write_text(text, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 1000})
        tab.goto(page.as_uri())
        tab.wait_for_selector("#waiting", state="detached")
        return tab

    yield visit
    tab.close()
    assert not events
