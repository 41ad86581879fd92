"""Search finds what was meant, and a mistake, a filter or Back does not lose the reader's place."""

import re

import pytest

from runcard.ledger.core.events import MessageSent
from support.postmortem import imported, shell
from support.transcripts import FAILED

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is missing: pip install -e '.[test]'").expect

MAY_1 = 1_777_593_600
DAY_S = 86_400


def test_search_puts_the_exact_phrase_first_then_the_latest_and_marks_every_word(project, ledger, page):
    for day in (1, 2, 0):
        imported(ledger, "Error: user not found", began_s=MAY_1 + day * DAY_S)
    scattered = f"The user saw it. {'Filler. ' * 30} It was not there. {'Filler. ' * 30} I found an error: none."
    imported(ledger, *[scattered] * 45, began_s=MAY_1 + 9 * DAY_S)
    page.goto("/search?q=Error: user not found")
    hits = page.locator(".hit")
    for place, day in enumerate(("05-03", "05-02", "05-01")):
        expect(hits.nth(place)).to_contain_text(f"2026-{day} 00:00")
        expect(hits.nth(place).locator("mark")).to_have_text(["Error: user not found"])
    assert set(hits.nth(3).locator("mark").all_inner_texts()) == {"error:", "user", "not", "found"}
    expect(page.locator("#total")).to_contain_text("48 events")
    days = [hit["at"][:10] for hit in project.run("search", "user not found", "--json").json]
    assert days == ["2026-05-03", "2026-05-02", "2026-05-01"]


def test_a_mistyped_filter_gets_its_form_back_and_is_not_remembered(ledger, page):
    ledger.run(workspace=None, title="Refunds")
    page.goto("/?name=refunds")
    page.get_by_label("Since").fill("last week")
    page.keyboard.press("Enter")
    expect(page.locator(".mistake")).to_contain_text("'last week' is not a time. Write it as")
    expect(page.get_by_label("Since")).to_have_value("last week")
    page.get_by_role("link", name="Reports").click()
    page.wait_for_load_state()
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page).to_have_url(re.compile(r"/\?name=refunds$"))

    page.goto("/diff?a=zzzz&b=yyyy")
    expect(page.locator(".mistake")).to_contain_text("There is no run 'zzzz'")
    expect(page.get_by_label("B: a run")).to_have_value("yyyy")


@pytest.mark.parametrize("is_clicked", [False, True])
def test_the_chosen_step_lasts_through_a_filter_and_another_page(ledger, page, is_clicked):
    run = ledger.run(workspace=None)
    seqs = run.record(*({"kind": "message.sent", "speaker": "agent", "text": f"Word {n}"} for n in range(60)))
    if is_clicked:
        page.goto(f"/runs/{run.id}")
        page.locator(f'.row[data-seq="{seqs[5]}"]').click()
    else:
        page.goto(f"/runs/{run.id}?at={seqs[5]}")
    for link, last_row in (("Next", "Word 59"), ("Messages", "Word 49"), ("Last", "Word 59"), ("All", "Word 48")):
        page.locator("#steps").get_by_role("link", name=link, exact=True).click()
        expect(page.locator(".row").last).to_contain_text(last_row)
        expect(page.locator(".history")).to_contain_text(f"as of #{seqs[5]},")
        assert f"at={seqs[5]}" in page.url


def test_back_returns_to_the_keyboards_row(ledger, page):
    for title in ("Third", "Second", "First"):
        ledger.run(workspace=None, title=title)
    page.goto("/")
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Second")
    page.go_back()
    expect(page.get_by_role("link", name="Second")).to_be_focused()
    page.keyboard.press("j")
    expect(page.get_by_role("link", name="Third")).to_be_focused()


def test_a_claim_has_the_width_of_a_narrow_screen(ledger, page):
    asked = MessageSent(speaker="user", text="Go")
    claim = "I have been over the cart and the till, and all tests pass."
    run = imported(ledger, asked, shell("pytest", FAILED, 1), claim, began_s=MAY_1)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/runs/{run.id}/audit")
    box = page.locator("td", has_text="over the cart").bounding_box()
    assert box["width"] > 300 and box["x"] + box["width"] <= 390
