import shutil
from contextlib import ExitStack

import pytest
from prometheus_client import CollectorRegistry

from deadpan.settings.web import Web
from deadpan.store import Store
from deadpan.web.server import serve

PATIENCE = 120_000


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "verdicts.db", keep_forever=True) as store:
        yield store


@pytest.fixture
def start(store):
    """Starts a server on `store`, and returns its address."""
    with ExitStack() as servers:

        def start(token=None, **arguments):
            defaults = {"registry": CollectorRegistry(), "health": list, "database": store.path}
            return servers.enter_context(serve(Web(port=0, token=token), **defaults | arguments))

        yield start


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    return expect


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the content policy or an outside request."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(r.url),
        )
        yield page
    assert faults == []
