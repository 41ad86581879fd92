"""The viewer, served in this process, and a real browser to look at it with."""

import os
import shutil
import threading
from contextlib import contextmanager

from runcard.ledger.api import log_of
from runcard.projections.pages.app import create_app, listening

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
SECRET = "for-tests"
NO_BROWSER = "there is no Chromium: run .ci/install-browser, or name one in RUNCARD_TEST_CHROMIUM"


def chromium_path():
    return os.environ.get("RUNCARD_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


def firefox_path():
    return os.environ.get("RUNCARD_TEST_FIREFOX") or shutil.which("firefox") or shutil.which("firefox-esr")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)


@contextmanager
def firefox():
    """An ordinary Firefox, driven over WebDriver BiDi."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox_path())


def client_of(source):
    """It has opened the printed address, and so has the cookie."""
    client = create_app(source, SECRET).test_client()
    client.get(f"/?token={SECRET}")
    return client


@contextmanager
def serving(ledger, workspace=None):
    with listening(log_of(ledger), 0, workspace=workspace) as viewer:
        thread = threading.Thread(target=viewer.server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield viewer.address
        finally:
            viewer.server.shutdown()
            thread.join()
