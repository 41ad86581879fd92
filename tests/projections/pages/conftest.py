import html
import re
from contextlib import ExitStack, closing

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.workspace.locate import Workspace
from runcard.projections.pages.source import ViewerLedger
from support import viewing

PATIENCE_MS = 20_000


@pytest.fixture
def client(project, ledger):
    with closing(ViewerLedger(log_of(ledger), Workspace(str(project.root)))) as source:
        yield viewing.client_of(source)


@pytest.fixture
def says(client):
    def words(address, status=200):
        response = client.get(address, follow_redirects=True)
        assert response.status_code == status
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())

    return words


@pytest.fixture(scope="module", params=["chromium", *["firefox"] * bool(viewing.firefox_path())])
def browser(request):
    from playwright.sync_api import Error, expect

    if request.param == "chromium" and not viewing.chromium_path():
        pytest.skip(viewing.NO_BROWSER)
    expect.set_options(timeout=PATIENCE_MS)
    with getattr(viewing, request.param)() as launched:
        try:
            launched.new_context().close()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip(f"this Playwright cannot drive this {request.param}: pip install -e '.[test]'")
        yield launched


@pytest.fixture
def page(browser, project, ledger):
    """A test fails on any script error, any breach of the page's policy, and any request to another place."""
    faults, size = [], {"width": 1280, "height": 800}
    with ExitStack() as stack:
        address = stack.enter_context(viewing.serving(ledger, Workspace(str(project.root))))
        url = address.partition("?")[0]
        context = stack.enter_context(browser.new_context(base_url=url, viewport=size))
        context.request.get(address, max_redirects=0)
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        opened.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        opened.on("request", lambda asked: asked.url.startswith((url, "file:")) or faults.append(asked.url))
        yield opened
    assert not faults
