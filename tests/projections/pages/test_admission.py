"""Only someone who has the printed address can read the ledger through the viewer."""

from contextlib import closing

import pytest

from runcard.ledger.api import log_of
from runcard.projections.pages.admission import launch_page
from runcard.projections.pages.app import create_app
from runcard.projections.pages.source import ViewerLedger
from support.project import GOOD
from support.viewing import SECRET, serving


@pytest.fixture
def stranger(ledger):
    assert ledger.check(command=GOOD)
    with closing(ViewerLedger(log_of(ledger))) as source:
        yield create_app(source, SECRET).test_client()


@pytest.mark.parametrize("given", ["", SECRET[:-1], SECRET + "x", "é"])
def test_without_the_secret_no_page_is_read_and_nothing_is_scanned(project, ledger, stranger, given):
    project.write("value.txt", "bad\n")
    head = log_of(ledger).head()
    stranger.set_cookie("runcard-80", given)
    rules = [rule.rule for rule in stranger.application.url_map.iter_rules() if rule.endpoint != "send_asset"]
    assert len(rules) > 10
    for rule in [*rules, "/nowhere"]:
        address = rule.replace("<name>", ledger.resume().id).replace("<seq>", "3")
        response = stranger.get(address, query_string={"token": given})
        assert response.status_code == 403 and "runcard serve --open" in response.text, address
        assert "value.txt" not in response.text and "Set-Cookie" not in response.headers
    assert log_of(ledger).head() == head


def test_the_secret_becomes_a_cookie_of_that_port_and_leaves_the_address(stranger):
    response = stranger.get(f"/search?q=a+b&token={SECRET}", base_url="http://localhost:8642")
    assert (response.status_code, response.location) == (303, "/search?q=a+b")
    assert response.headers["Set-Cookie"] == f"runcard-8642={SECRET}; HttpOnly; Path=/; SameSite=Lax"
    assert stranger.get("/", base_url="http://localhost:8642").status_code == 200
    assert stranger.get("/", base_url="http://localhost:8643").status_code == 403


def test_a_browser_gets_in_through_the_launch_page_and_says_when_it_is_shut_out(browser, ledger):
    from playwright.sync_api import expect

    assert ledger.check(command=GOOD)
    with serving(ledger) as address, launch_page(address) as uri, browser.new_context() as context:
        page = context.new_page()
        page.goto(uri, wait_until="commit")
        expect(page.locator(".runs")).to_contain_text("PASS, valid")
        assert page.url == address.partition("?")[0] and page.evaluate("document.cookie") == ""
        context.clear_cookies()
        expect(page.locator("#lost")).to_be_visible()
        page.reload()
        expect(page.locator("#locked")).to_be_visible()
