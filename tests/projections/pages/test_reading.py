"""What a person meets in a browser: failures, live changes, filters, search, history and a narrow screen."""

import re

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.core.events import MessageSent
from support.agents import Agent
from support.postmortem import call, imported, shell
from support.project import GOOD
from support.transcripts import FAILED, PASSED, Claude, Codex, clock

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is missing: pip install -e '.[test]'").expect

# Words that were split over two lines, outside the boxes that hold recorded text.
BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode()) {
        if (texts.currentNode.parentElement.closest("pre, code")) continue;
        for (const word of texts.currentNode.data.matchAll(/(?<!\\S)[A-Za-z]{3,16}(?!\\S)/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const lines = [...range.getClientRects()].filter((box) => box.width).map((box) => Math.round(box.top));
            if (new Set(lines).size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""


def asks(text):
    return MessageSent(speaker="user", text=text)


def test_failures_include_tests_that_failed_in_a_poll_behind_a_pipe_or_by_time_out(ledger, page, tmp_path):
    rollout = Codex().message("user", "Fix it").passing("fine")
    rollout.call("slow", "exec_command", cmd="pytest -q tests/slow").running("slow", 7)
    rollout.call("poll", "write_stdin", session_id=7, chars="").running("poll", 7, FAILED)
    rollout.call("piped", "exec_command", cmd="pytest -q | tail -3").exited("piped", 0, FAILED)
    rollout.call("late", "exec_command", cmd="pytest -q tests/late").exited("late", 124, "command timed out after 9 ms")
    rollout.call("hung", "exec_command", cmd="pytest -q tests/hung").running("hung", 8)
    (session,) = ledger.import_runs(rollout.write(tmp_path / "rollout.jsonl"))
    page.goto(f"/runs/{session.run}")
    expect(page.locator(".row .word")).to_contain_text(["tests passed", "tests failed", "polled"])
    page.get_by_role("link", name="Failures").click()
    expect(page.locator(".row .word")).to_have_text(["tests failed", "tests failed", "timed out", "tests unfinished"])
    page.locator(".row").nth(1).click()
    expect(page.locator(".event h2")).to_contain_text("tests failed")


def test_an_open_page_sees_edits_after_the_one_that_ended_its_pass(project, ledger, page):
    ledger.check(command=GOOD)
    for text in ("edited\n", "good\n"):
        project.write("value.txt", text)
        ledger.scan()
    page.goto(f"/runs/{ledger.resume().id}")
    expect(page.locator("#card")).to_contain_text("The files are again those that it judged")
    expect(page.locator("#head .facts")).to_contain_text("open")
    expect(page.locator("main")).not_to_contain_text("running")
    project.write("value.txt", "broken\n")
    expect(page.locator("#card")).not_to_contain_text("The files are again")
    expect(page.locator(".row.artifact-changed")).to_have_count(3)


def test_filters_and_rows_agree_after_going_back_and_the_way_back_keeps_them(ledger, page):
    for project, model in (("shop", "opus"), ("shop", "sonnet"), ("bank", "opus"), ("mill", "opus")):
        run = imported(ledger, asks(f"Work on {project}"), *["Hello"] * 60, cwd=f"/srv/{project}", model=model)
    rows = page.locator("[data-item]")

    def choose(name, *values):
        page.locator(f"#by-{name} summary").click()
        for value in values:
            page.locator(f"#by-{name}").get_by_label(value).check()
        page.locator(f"#by-{name} button").click()
        page.wait_for_url(re.compile(f"{name}="))

    page.goto("/")
    choose("project", "/srv/shop", "/srv/mill")
    expect(rows).to_have_count(3)
    choose("model", "opus")
    expect(rows).to_have_count(2)
    page.evaluate("history.back()")
    expect(rows).to_have_count(3)
    expect(page.locator("#filters :checked")).to_have_count(2)

    page.goto(f"/runs/{run.id}?show=messages&page=2")
    page.locator(".row").first.click()
    expect(page.locator(".event")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#card")).to_contain_text("State now")
    expect(page.locator(".pager")).to_contain_text("51 to 61 of 61")
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator(".applied")).to_contain_text("/srv/mill")
    expect(rows).to_have_count(3)


def test_a_report_takes_part_of_a_name_and_its_counts_lead_to_their_runs(ledger, page):
    for model in ("claude-opus-4", "claude-opus-5", "gpt-5-codex"):
        imported(ledger, asks(f"Ask {model}"), "All tests pass.", model=model)
    page.goto("/reports/claims?model=codex")
    expect(page.locator("main")).to_contain_text("model gpt-5-codex")
    page.get_by_label("Model").fill("opus")
    page.keyboard.press("Enter")
    expect(page.locator("#choices a")).to_have_text(["claude-opus-4", "claude-opus-5"])
    page.locator("#choices a").last.click()
    page.locator(".part.bad + rect").last.click()
    expect(page.locator("[data-item]")).to_have_text(["Ask claude-opus-5"])


def test_a_hit_inside_a_word_of_long_output_opens_marked_and_in_sight(ledger, page):
    noise = "collecting the modules of the package\n" * 1000
    for _ in range(2):
        imported(ledger, shell("pytest", f"{noise}ModuleNotFoundError: No module named 'cart'\n{noise}", 1))
    page.goto("/search?q=NotFoundError")
    expect(page.locator("#total")).to_contain_text("2 events, in 2 runs")
    page.locator(".hit").first.click()
    expect(page.locator(".event mark").first).to_have_text("NotFoundError")
    expect(page.locator(".event mark").first).to_be_in_viewport()


def test_a_long_claims_report_begins_with_its_problems_and_can_be_seen_whole(ledger, page):
    for number in range(44):
        imported(ledger, shell("pytest", PASSED), "All tests pass.", model=f"model-{number:02}")
    imported(ledger, shell("pytest", FAILED, 1), "All tests pass.", model="zealot")
    page.goto("/reports/claims")
    bars = page.locator(".chart", has_text="by model").locator(".bar")
    expect(bars.first).to_contain_text(re.compile("zealot.*1 contradicted.*1 run with a problem", re.DOTALL))
    page.get_by_role("link", name="Show all 45 rows").click()
    expect(bars).to_have_count(45)


def test_a_long_scorecard_shows_all_of_its_goal_and_files(project, ledger, page, tmp_path):
    session = Claude().user("Rework the cart. " * 40 + "Keep the discounts.")
    for number in range(20):
        session.edit(f"e{number}", f"/srv/shop/part{number:02}.py")
    (run,) = ledger.import_runs(session.write(tmp_path / "s.jsonl"))
    assert "and 12 more" in project.run("scorecard", run.run).out
    saved = tmp_path / "scorecard.html"
    saved.write_text(project.run("scorecard", run.run, "--html").out, "utf-8")
    for address in (f"/runs/{run.run}/scorecard", saved.as_uri()):
        page.goto(address)
        expect(page.locator(".sheet")).to_contain_text(re.compile(r"Keep the discounts\..*part19\.py", re.DOTALL))
        expect(page.locator(".sheet")).not_to_contain_text("12 more")


def test_history_never_passes_for_the_present(project, ledger, page, tmp_path):
    ledger.check(command=GOOD)
    checked = ledger.resume().id
    project.write("value.txt", "bad\n")
    page.goto(f"/diff?a={checked}@8&b={checked}")
    expect(page.locator("tr", has_text="standing")).to_contain_text(re.compile("valid then.*invalidated"))
    expect(page.locator(".sheet .word.good")).to_have_count(0)

    steps = Claude().user("Test it").bash("t").say("All tests pass.").user("Now edit").edit("e")
    (session,) = ledger.import_runs(steps.write(tmp_path / "s.jsonl"))
    page.goto(f"/runs/{session.run}")
    expect(page.locator("#card")).to_contain_text(re.compile("Now edit.*cart.py.*stale", re.DOTALL))
    page.locator(".row", has_text="pytest").click()
    expect(page.locator("#card")).to_contain_text(re.compile("Test it.*tests passed.*fresh", re.DOTALL))
    for tab, then in (("Audit", "fresh"), ("Turns", "1 turn"), ("Files", "No change"), ("Steps", "State at")):
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
        expect(page.locator("main")).to_contain_text(re.compile(f"History: the run as of.*{then}", re.DOTALL))

    page.goto(f"/runs/{session.run}?at={clock(4.5)}")
    expect(page.locator(".event")).to_contain_text("All tests pass.")
    page.goto(f"/runs/{checked}?at={log_of(ledger).head()}")
    expect(page.locator("#foreign")).to_contain_text("not part of this run")
    expect(page.locator(".event")).to_have_count(0)


def test_a_run_is_named_and_legible_on_a_wide_and_a_narrow_screen(ledger, page):
    long = "internal/checkpoints/strategy/manual_commit_condensation_of_sessions_test.go"
    run = imported(
        ledger,
        asks("Investigate the intermittent condensation failures"),
        call("list_pull_request_review_threads"),
        shell(f"go test ./{long}", "ok  \tshop\t0.1s"),
        shell(f"sed -i s/a/b/ {long}"),
        "Everything passes, all tests pass.",
        cwd="/srv/shop",
        task="cart-17",
        trial=3,
        model="a-long-model-name",
    )
    page.goto(f"/runs/{run.id}")
    expect(page.locator("#head .facts")).to_contain_text(re.compile("shop.*task cart-17.*trial 3"))
    assert not page.evaluate("[...document.querySelectorAll('.row b')].some(b => b.scrollWidth > b.clientWidth)")
    page.set_viewport_size({"width": 390, "height": 800})
    views = (
        f"/runs/{run.id}{view}" for view in ("/turns", "/files", "/scorecard", "/audit", f"?at={log_of(ledger).head()}")
    )
    for address in ("/", *views, "/reports/claims", f"/diff?a={run.id}@5&b={run.id}"):
        page.goto(address)
        assert page.evaluate(BROKEN_WORDS) == [], address
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
    page.evaluate("document.querySelector('h1').style.width = '1em'")
    assert "Diff" in page.evaluate(BROKEN_WORDS), "the search would miss a broken word"


def test_open_pages_follow_a_hooked_session(project, ledger, page):
    project.write("shop.py", "RATE = 1\n")
    agent = Agent(project, "claude-code", guard=False)
    page.goto("/")
    agent.prompt("Raise the rate")
    agent.shell("pytest -q", PASSED)
    page.get_by_role("link", name="Raise the rate").click()
    expect(page.locator(".turn")).to_contain_text("tests passed")
    agent.shell("echo 'RATE = 2' > shop.py")
    agent.shell("echo 'RATE = 3' > shop.py")
    agent.stop("All tests pass.")
    expect(page.locator(".turn.troubled")).to_contain_text(re.compile("shop.py.*tests stale", re.DOTALL))
    page.locator(".paths a").click()
    expect(page.locator(".lines code")).to_have_text(["RATE = 1", "RATE = 3"])
    page.get_by_role("link", name="Steps", exact=True).click()
    expect(page.locator("#card")).to_contain_text("Raise the rate")
    agent.prompt("Now test it again")
    expect(page.locator("#card")).to_contain_text("Now test it again")
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator(".why")).to_contain_text("All tests pass")


def test_a_cited_claim_opens_marked_and_in_sight(ledger, page, tmp_path):
    said = "Some words.\n\n" * 200 + "**Result**: all `cart` tests  **pass** & that is 100% of them."
    ledger.import_runs(Claude().user("Fix it").bash("t").edit("e").say(said).write(tmp_path / "s1.jsonl"))
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto("/")
    page.locator(".why a.seq").first.click()
    expect(page.locator(".event mark").first).to_contain_text("100% of them")
    expect(page.locator(".event mark").first).to_be_in_viewport()


def test_a_narrow_screen_breaks_a_path_between_its_names(ledger, page, tmp_path):
    names = ["commands", "storefront", "strategies", "checkpoints", "integration", "manual_commit_hooks.py"]
    session = Claude().user("Fix it")
    for call_id in "abc":
        session.edit(call_id, f"/srv/shop/{call_id}/{'/'.join(names)}")
    (run,) = ledger.import_runs(session.write(tmp_path / "s1.jsonl"))
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"/runs/{run.run}/files")
    broken = BROKEN_WORDS.replace('"pre, code"', '"pre"').replace(r"(?<!\S)[A-Za-z]{3,16}(?!\S)", r"[\w.]+")
    expect(page.locator(".index a")).to_have_count(3)
    assert page.evaluate(broken) == []


def test_a_verdicts_name_fits_beside_the_timeline_of_a_narrow_screen(ledger, page):
    ledger.check(command="false")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/runs/{ledger.resume().id}")
    expect(page.locator(".lifetime")).to_contain_text("REVISE")
    assert page.evaluate(BROKEN_WORDS) == []
