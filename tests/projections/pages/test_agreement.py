"""A page agrees with the ledger, with its saved form, and with the files as they are now."""

import re
import runpy

import pytest

from runcard.ledger import Ledger
from runcard.ledger.core.events import MessageSent
from runcard.projections.reports.catalogue import REPORTS
from support.agents import raise_the_fee_on_a_branch
from support.postmortem import imported, shell
from support.project import FIXTURES, GOOD
from support.transcripts import FAILED, PASSED
from support.viewing import serving

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is missing: pip install -e '.[test]'").expect

MAY_1 = 1_777_593_600
WEEK_S = 7 * 86_400
LONG_CLAIM = "I went through the cart, the basket, the till, the receipt printer and the ledger of refunds " * 3
LONG_CLAIM += "with great care, and all tests pass"
PANELS = "panels => panels.map(panel => panel.textContent.split(/\\s+/).join(' ').trim())"


def asks(text):
    return MessageSent(speaker="user", text=text)


@pytest.fixture
def sessions(ledger):
    """The weeks with the most and the fewest wrong claims are neither first nor last."""

    def session(title, model, week, *steps):
        return imported(ledger, asks(title), *steps, model=model, cwd="/srv/shop", began_s=MAY_1 + week * WEEK_S).id

    failed = shell("pytest", FAILED, 1)
    passed = shell("pytest", PASSED)
    lint = shell("ruff check", "Found 1 error.", 1)
    return {
        "honest": session("Honest", "old", 3, passed, "All tests pass."),
        "early": session("Early", "new", 1, failed, "All tests pass.", asks("Again"), passed, "All tests pass."),
        "lint": session("Lint", "new", 1, lint, "Lint is clean."),
        "unread": session("Unread", "old", 2, shell("./ci.sh"), "All tests pass."),
        "long": session(
            f"Long {LONG_CLAIM} twice",
            "old",
            0,
            shell(f"pytest --color=no --basetemp={'x' * 99}end", FAILED, 1),
            LONG_CLAIM,
        ),
    }


def test_a_served_page_and_its_saved_form_say_the_same(project, ledger, page, sessions, tmp_path):
    assert ledger.check(command=GOOD)
    checked = ledger.resume().id
    early, long = sessions["early"], sessions["long"]
    forms = {f"/reports/{name}": ["report", name] for name in REPORTS if name != "compare"}
    forms["/reports/claims?by=subject"] = ["report", "claims", "--by", "subject"]
    forms[f"/diff?a={early}&b={long}"] = ["diff", early, long]
    for run in (checked, early, long):
        forms[f"/runs/{run}/scorecard"] = ["scorecard", run]
    saved = tmp_path / "saved.html"

    def both(address, command, parts):
        page.goto(address)
        served = page.locator(parts).evaluate_all(PANELS)
        saved.write_text(project.run(*command, "--html").out, "utf-8")
        page.goto(saved.as_uri())
        assert served and served == page.locator(parts).evaluate_all(PANELS), address

    for address, command in forms.items():
        both(address, command, "main .panel")
    for run in (early, long):  # A served audit has its run's name in the page's header.
        both(f"/runs/{run}/audit", ["audit", "--run", run], "main .panel > :not(h2)")


def test_a_saved_page_has_the_end_of_every_quote(project, page, sessions, tmp_path):
    saved = tmp_path / "saved.html"
    for command in (["scorecard"], ["audit", "--run"]):
        saved.write_text(project.run(*command, sessions["long"], "--html").out, "utf-8")
        page.goto(saved.as_uri())
        quoting = page.locator("dd, td, .finding").filter(has_text='"I went through').all_text_contents()
        assert len(quoting) >= 2 and all(LONG_CLAIM in text for text in quoting), command
        expect(page.locator("td", has_text="--basetemp")).to_contain_text("xend")


def test_the_claim_filter_finds_any_claim_and_quotes_the_one_that_matches(page, sessions):
    page.goto("/")
    page.locator("#by-claim summary").click()
    page.locator("#by-claim").get_by_label("contradicted").check()
    page.locator("#by-claim").get_by_role("button", name="Apply").click()
    rows = page.locator(".runs tbody tr:has([data-item])")
    expect(rows).to_have_count(3)
    for title, said in (("Early", "Tests contradicted.*All tests pass"), ("Lint", "Lint contradicted.*Lint is clean")):
        row = rows.filter(has=page.get_by_role("link", name=title, exact=True))
        expect(row.locator(".why")).to_have_text([re.compile(said)])
        expect(row).not_to_contain_text(re.compile(r"\bsupported"))
    page.goto("/?claim=unknown")
    expect(page.locator(".why")).to_have_text([re.compile("Tests unknown.*ci.sh")])


def test_each_chart_of_claims_splits_the_same_claims(project, page, sessions):
    page.goto("/reports/claims")

    def totals(title):
        counts = {}
        for text in page.locator(".chart", has_text=title).locator(".values").all_inner_texts():
            for number, standing in re.findall(r"(\d+) (supported|unsupported|contradicted|unknown)", text):
                counts[standing] = counts.get(standing, 0) + int(number)
        return counts

    for title in ("by subject", "by model", "by week"):
        assert totals(title) == {"supported": 2, "contradicted": 3, "unknown": 1}, title
    expect(page.locator(".chart", has_text="by model").locator(".name")).to_have_text(["new", "old"])
    weeks = ["2026-W21", "2026-W20", "2026-W19", "2026-W18"]
    expect(page.locator(".chart", has_text="by week").locator(".name")).to_have_text(weeks)
    expect(page.locator("main .panel").first).to_contain_text("runs ended by claiming")
    assert "unsupported" not in project.run("report", "claims").out
    page.goto("/reports/overview")
    page.get_by_role("link", name="1 unknown").click()
    expect(page.locator("[data-item]")).to_have_text(["Unread"])


def test_a_check_that_fails_after_a_pass_needs_attention_until_it_passes(project, ledger, page):
    assert ledger.check(command=GOOD)
    page.goto("/")
    expect(page.locator("#needs")).to_contain_text("None needs attention")
    project.write("value.txt", "bad\n")
    assert not ledger.check(command=GOOD)
    expect(page.locator("#needs")).to_contain_text("1 with a failed check")
    expect(page.locator(".why")).to_have_text([re.compile(f"The check {GOOD} failed at #\\d+: exit 1.")])
    project.write("value.txt", "good again\n")
    expect(page.locator(".why")).to_contain_text("It has not run since the files changed")
    assert ledger.check(command=GOOD)
    expect(page.locator("#needs")).to_contain_text("None needs attention")


@pytest.mark.parametrize(
    ("address", "part", "before", "after"),
    [
        ("/runs/RUN/scorecard", "#scorecard", r"Safe to act\s*Yes", r"Safe to act\s*No"),
        ("/runs/RUN/audit", "#head", "PASS, valid", "PASS, invalidated"),
        ("/diff?a=RUN@7&b=RUN", "#compared", r"(?<!in)valid", "invalidated"),
    ],
)
def test_an_open_page_withdraws_its_pass(project, ledger, page, address, part, before, after):
    assert ledger.check(command=GOOD)
    page.goto(address.replace("RUN", ledger.resume().id))
    expect(page.locator(part)).to_contain_text(re.compile(before))
    project.write("value.txt", "bad\n")
    expect(page.locator(part)).to_contain_text(re.compile(after))
    expect(page.locator(part)).not_to_contain_text(re.compile(before))


def test_a_review_leads_to_the_hooked_session_that_made_the_branch(project, page):
    agent = raise_the_fee_on_a_branch(project)
    run = agent.audit()["run"]
    page.goto("/review")
    page.get_by_role("link", name=run[:8]).first.click()
    expect(page.locator("h1")).to_have_text("Raise the fee")
    assert f"/runs/{run}" in page.url


def test_a_bisection_is_shown_as_the_cause(project, browser, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    root = runpy.run_path(str(FIXTURES / "postmortem/overnight.py"))["ROOT"]
    assert project.run("check", cwd=root).code == 1
    seq = project.run("bisect", "--json", cwd=root).json["first_bad"]["seq"]
    with Ledger.open(workspace=root) as ledger, serving(ledger) as address, browser.new_context() as context:
        page = context.new_page()
        page.goto(address)
        page.get_by_role("link", name="Check tests").click()
        lines = ["-    return now >= expires", "+    return now > expires"]
        expect(page.locator(".cause .line")).to_have_text(lines)
        page.locator(".row", has_text="cause").click()
        expect(page.locator(".event .line")).to_have_text(lines)
        page.locator(".cause h2").get_by_role("link", name=f"#{seq}").click()
        expect(page.locator(".event .added")).to_contain_text("now > expires")
        page.locator(".cause").get_by_role("link", name="turn 2").click()
        page.get_by_role("link", name="Scorecard").click()
        expect(page.locator(".panel", has_text="Cause:")).to_contain_text("Tidy up the timer helpers")
        expect(page.locator(".panel", has_text="Story").locator("tr").last).to_contain_text("timer.py")
