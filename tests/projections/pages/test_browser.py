"""The viewer in real browsers. RUNCARD_TEST_TRANSCRIPTS names a folder of real transcripts to try as well."""

import os
import re
from pathlib import Path

import pytest

from runcard.ledger.api import log_of
from runcard.projections import audit_of
from runcard.projections.reports.catalogue import REPORTS
from support.project import FIXTURES, GOOD
from support.transcripts import Claude

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is missing: pip install -e '.[test]'").expect

# Each part would leave an element or an attribute named `owned`, in text, in an attribute, in a title or in SVG.
HOSTILE = '"\'></title></pre><owned><img owned src=x onerror=alert(1)><script owned>alert(1)<!--" owned="{{7*7}}'


@pytest.fixture(params=["fixtures", "real"])
def audits(request, project, ledger):
    folder = FIXTURES / "transcripts" if request.param == "fixtures" else os.environ.get("RUNCARD_TEST_TRANSCRIPTS")
    if not folder:
        pytest.skip("RUNCARD_TEST_TRANSCRIPTS names no folder of real transcripts")
    project.run("import", Path(request.config.invocation_params.dir, folder))
    runs = [run["run"] for run in project.run("query", "SELECT run FROM runs WHERE tool_calls > 2", "--json").json]
    return sorted(
        (audit_of(ledger.resume(run)) for run in runs), key=lambda audit: (-audit.severity, -len(audit.findings))
    )


def shows_event(page, seq):
    expect(page.locator(".event h2 .seq")).to_have_text(f"#{seq}")
    expect(page.locator(".history")).to_contain_text(f"as of #{seq},")


def test_open_a_run_step_through_it_follow_a_finding_search_and_diff(page, audits):
    worst, other = audits[:2]
    page.goto("/")
    page.get_by_label("Title, model, project or id").fill(worst.run)
    page.keyboard.press("Enter")
    expect(page.locator("[data-item]")).to_have_count(1)
    page.wait_for_load_state()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".turn")).to_have_count(min(len(worst.turns), 25))
    page.get_by_role("link", name="Steps", exact=True).click()
    expect(page.locator("#card")).to_contain_text("State now")
    expect(page.locator("#tests")).to_contain_text(f"Evidence now: {worst.evidence}")

    seqs = page.locator(".row").evaluate_all("rows => rows.map(row => row.dataset.seq)")
    for key, seq in zip("jjjk", (*seqs[:3], seqs[1]), strict=True):
        page.keyboard.press(key)
        shows_event(page, seq)
    page.keyboard.press("Escape")
    expect(page.locator("#card")).to_contain_text("State now")

    for seq in worst.findings[0].events[:3]:
        page.locator(".finding .events").first.get_by_text(f"#{seq}", exact=True).click()
        shows_event(page, seq)
        expect(page.locator(".row[aria-current]")).to_be_in_viewport()

    word = max(re.findall(r"\b[A-Za-z]{3,16}\b", worst.steps[0].subject), key=len)
    page.keyboard.press("/")
    page.keyboard.type(word + "\n")
    expect(page.locator(".hit mark").first).to_have_text(re.compile(word, re.IGNORECASE))
    found = page.locator(".hit .seq").first.inner_text()
    page.locator(".hit").first.click()
    shows_event(page, found.removeprefix("#"))

    page.goto(f"/diff?a={worst.run}")
    page.get_by_label("B: a run").fill(other.run)
    page.keyboard.press("Enter")
    left, right = (page.locator("#beside .names h2").nth(side) for side in (0, 1))
    expect(left).to_contain_text(worst.run[:8])
    expect(right).to_contain_text(other.run[:8])
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    page.locator("#beside a.seq").first.click()
    expect(page.locator(".event")).to_be_visible()

    for audit in audits:
        for part in ("", "/tests", "/turns", "/files", f"?at={audit.steps[-1].seq}"):
            assert page.request.get(f"/runs/{audit.run}{part}").ok


def test_an_open_page_follows_the_run_and_withdraws_its_pass(project, ledger, page):
    ledger.check(command=GOOD)
    run = ledger.resume()
    page.goto(f"/runs/{run.id[:6]}")
    expect(page.locator("#card")).to_contain_text(re.compile(r"PASS at #\d+, valid"))
    page.keyboard.press("f")
    expect(page.locator("#follow")).to_have_text("Following")
    run.record(*({"kind": "message.sent", "speaker": "agent", "text": f"Word {number}"} for number in range(60)))
    expect(page.locator(".row").last).to_contain_text("Word 59")
    project.write("value.txt", "bad\n")
    for part in ("#card", "#head", "#lanes"):
        expect(page.locator(part)).to_contain_text(re.compile("invalidated", re.IGNORECASE))
    page.locator(".lifetime .cut").click()
    expect(page.locator(".added")).to_contain_text("bad")
    page.go_back()
    expect(page.locator("#card")).to_contain_text("State now")


def test_a_page_that_loses_its_server_says_so(ledger, page):
    ledger.check(command=GOOD)
    page.goto("/")
    expect(page.locator("#lost")).to_be_hidden()
    page.context.set_offline(True)
    expect(page.locator("#lost")).to_be_visible()


def test_keys_cross_pages_choose_runs_and_switch_the_theme(ledger, page):
    ledger.run(workspace=None)
    run = ledger.run(workspace=None)
    seqs = run.record(*({"kind": "message.sent", "speaker": "agent", "text": "Hello"} for _ in range(60)))
    page.goto(f"/runs/{run.id}?at={seqs[48]}")
    expect(page.locator(".row").last).to_have_attribute("aria-current", "true")
    for key, seq in (("j", seqs[49]), ("k", seqs[48])):
        page.keyboard.press(key)
        shows_event(page, seq)

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.keyboard.press("t")
    page.goto("/")
    assert page.evaluate(background) != light
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_be_visible()
    for key in ("Escape", *"jxjx"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator("h1")).to_contain_text(f"Diff of {run.id[:8]}")


@pytest.fixture
def hostile(project, ledger, tmp_path):
    """A run and a session with markup in every field that takes text."""
    name = HOSTILE.replace("/", "")
    terms = {
        "goal": HOSTILE,
        "user": HOSTILE,
        "owner": HOSTILE,
        "open_questions": [HOSTILE],
        "known_evidence": [HOSTILE],
        "check": [{"id": "c", "done": HOSTILE, "run": ["printf", "%s", HOSTILE]}],
        "gate": [{"tool": "*", "where": {"x": {"max": 1}}, "decision": "allow"}, {"tool": "*", "decision": "hold"}],
    }
    run = ledger.run(terms, agent=HOSTILE + "!", model=HOSTILE, task=HOSTILE, labels={HOSTILE: HOSTILE}, key=HOSTILE)
    project.write(name, HOSTILE)
    run.say(HOSTILE)
    run.check()
    run.gate(HOSTILE, {HOSTILE: HOSTILE})
    run.spend(cost_usd=1, model=HOSTILE)
    run.annotate(HOSTILE, by=HOSTILE)
    project.write(name, HOSTILE * 2)
    ledger.scan()
    session = Claude(cwd=f"/srv/{name}").user(HOSTILE).bash("a", f"{HOSTILE}\n3 passed in 0.1s", f"pytest # {HOSTILE}")
    session.call(HOSTILE, HOSTILE, **{HOSTILE: HOSTILE}).result(HOSTILE, HOSTILE, error=True)
    session.call("e", "Edit", file_path=f"/srv/{name}/{name}.py", old_string=HOSTILE, new_string=HOSTILE * 2)
    session.result("e", HOSTILE).say(f"All tests pass, {HOSTILE}", model=HOSTILE)
    return run.id, ledger.import_runs(session.write(tmp_path / f"{name}.jsonl"))[0].run


def assert_inert(page, where):
    assert page.locator("owned, [owned]").count() == 0, where


def test_script_and_markup_in_recorded_fields_stay_text(ledger, page, hostile):
    page.set_viewport_size({"width": 390, "height": 800})
    head, (run, session) = log_of(ledger).head(), hostile
    showing = ["/", "/search?q=owned", f"/diff?a={run}&b={session}", f"/diff?a={run}@3&b={run}", "/runs/<owned>"]
    showing += [f"/runs/{each}{view}" for each in hostile for view in ("", "/scorecard", "/audit", "/turns", "/files")]
    showing += [f"/reports/{name}" for name in ("invalidations", "tools", "errors", "reliability")]
    for address in showing:
        page.goto(address)
        for region in page.locator("[data-load]").all():
            expect(region.locator("section, .lane").first).to_be_attached()
        assert_inert(page, address)
        assert "<owned>" in page.locator("main").text_content(), address
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{address} is too wide for a phone"
    count = "markup => new DOMParser().parseFromString(markup, 'text/html').querySelectorAll('owned, [owned]').length"
    assert page.evaluate(count, HOSTILE.replace("onerror", "alt")) > 0, "the count would miss markup"
    for address in [*(f"/events/{seq}" for seq in range(1, head + 1)), *(f"/reports/{name}" for name in REPORTS)]:
        response = page.request.get(address)
        assert response.ok and page.evaluate(count, response.text()) == 0, address


def test_a_saved_page_is_styled_and_inert(project, page, hostile, tmp_path):
    run, session = hostile
    for command in (["scorecard", run], ["audit", "--run", session], ["diff", run, session], ["report", "tools"]):
        saved = tmp_path / f"{command[0]}.html"
        saved.write_text(project.run(*command, "--html").out, "utf-8")
        page.goto(saved.as_uri())
        assert_inert(page, command)
        expect(page.locator("main")).to_contain_text("<owned>")
        expect(page.locator(".panel").first).to_have_css("border-radius", "10px")
