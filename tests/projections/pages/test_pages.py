"""What the viewer says, without a browser. Above all, it never shows a PASS as valid when it may not be."""

import re
import sys
from collections import defaultdict

import pytest

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.core.events import RUNTIME, CheckStarted
from runcard.ledger.run import journal_of
from runcard.projections.pages.charts import charts_of
from runcard.projections.pages.source import ViewerLedger
from runcard.projections.render.document import Document
from runcard.projections.reports.catalogue import REPORTS
from runcard.projections.reports.model import ReportTable
from support.agents import raise_the_fee_on_a_branch
from support.postmortem import make_read_only
from support.project import FIXTURES, GOOD, tamper
from support.transcripts import Claude
from support.viewing import client_of


@pytest.fixture
def passed(ledger):
    assert ledger.check(command=GOOD)
    return ledger.resume().id


def listed(client, address):
    return [int(seq) for seq in re.findall(r'data-seq="(\d+)"', client.get(address).text)]


def last(ledger, kind):
    return log_of(ledger).database.rows("SELECT max(seq) FROM events WHERE kind = ?", (kind,))[0][0]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    ("address", "before", "after"),
    [
        ("/", "PASS, valid", "PASS, invalidated"),
        ("/?verdict=pass, invalidated", "No run matches", "PASS, invalidated"),
        ("/runs/RUN", "Still valid", "Invalidated at #9: value.txt changed"),
        ("/runs/RUN/card", "PASS at #8, valid", "invalidated at #9: value.txt changed"),
        ("/runs/RUN/scorecard", "PASS at #8, valid", "invalidated at #9"),
        ("/runs/RUN/audit", "PASS, valid", "PASS, invalidated"),
        ("/reports", "0 of 1 (0%) were invalidated", "1 of 1 (100%) were invalidated"),
    ],
)
def test_a_page_about_the_present_scans_first(
    project, ledger, passed, says, monkeypatch, read_only, address, before, after
):
    if read_only:
        make_read_only(monkeypatch)
    address = address.replace("RUN", passed)
    assert before in says(address)
    project.write("value.txt", "bad\n")
    now = says(address)
    assert after in now and before not in now
    assert log_of(ledger).head() == (8 if read_only else 9)


def test_a_change_that_cannot_be_recorded_says_so_and_can_be_opened(project, passed, says, monkeypatch):
    make_read_only(monkeypatch)
    project.write("value.txt", "bad\n")
    assert "was not recorded" in says(f"/runs/{passed}")
    assert "value.txt changed" in says(f"/runs/{passed}/card?at=9")


def test_a_pass_whose_files_are_gone_is_not_shown_as_valid(project, tmp_path, monkeypatch):
    with Ledger.open(tmp_path / "kept.db", workspace=project.root) as ledger:
        assert ledger.check(command=GOOD)
        monkeypatch.chdir(tmp_path)
        project.root.rename(tmp_path / "moved")
        client = client_of(ViewerLedger(log_of(ledger)))
        for address in ("/", f"/runs/{ledger.resume().id}"):
            page = client.get(address).text
            assert "PASS, standing unknown" in page and "PASS, valid" not in page and "Still valid" not in page


def test_a_pass_on_an_altered_result_is_not_shown_as_valid(project, passed, says):
    assert "PASS, valid" in says("/")
    tamper(project.database, "UPDATE events SET actor = 'someone' WHERE kind = 'check.finished'")
    assert "PASS, standing unknown" in says("/")
    assert all("event #7 was altered" in says(f"/runs/{passed}{part}") for part in ("", "/card"))


def test_a_copied_pass_is_not_said_to_hold_here(project, passed, tmp_path):
    project.run("export", passed, "-o", tmp_path / "bundle")
    assert project.run("--ledger", tmp_path / "other.db", "import", tmp_path / "bundle").code == 0
    with Ledger.open(tmp_path / "other.db") as other:
        client = client_of(ViewerLedger(log_of(other)))
        listing = client.get("/").text
        assert "PASS, standing unknown" in listing
        address = re.search(r'data-item href="(.*?)"', listing)[1]
        assert "A copy from ledger" in client.get(f"{address}/card").text


def test_the_viewer_does_not_scan_under_a_running_check(project, ledger, passed, says):
    journal = journal_of(ledger.resume())
    head = journal.record([CheckStarted(check=next(iter(journal.state().checks)))], RUNTIME)[0]
    project.write("temporary.txt", "A test made this, and will remove it.")
    assert "PASS, standing unknown" in says("/")
    assert "Not known to be valid: a check has begun" in says(f"/runs/{passed}")
    assert "the files were not looked at" in says(f"/runs/{passed}/card")
    assert log_of(ledger).head() == head


def test_an_earlier_event_is_called_history(project, passed, says):
    project.write("value.txt", "bad\n")
    page = says(f"/runs/{passed}?at=8")
    assert "History: the run as of #8" in page and "PASS at #8, valid then" in page and "PASS, invalidated" in page


def test_a_partial_pass_is_called_partial(ledger, says):
    run = ledger.run({"check": [{"id": "a", "run": "true"}, {"id": "b", "run": "false"}]})
    run.check("a")
    assert "PASS (partial), valid" in says("/")


def test_a_pass_that_a_failure_followed_is_not_still_valid(ledger, passed, says):
    ledger.check(command="false")
    page = says(f"/runs/{passed}")
    assert "Followed by another verdict" in page and page.count("Still valid") == 1 and "REVISE, valid" in page


def test_a_lifetime_runs_from_its_check_to_the_change_that_ended_it(project, client, passed):
    project.write("value.txt", "bad\n")
    page = client.get(f"/runs/{passed}").text
    x = dict(re.findall(r'data-seq="(\d+)" data-x="([\d.]+)"', page))
    assert f'class="earning" x1="{x["7"]}%" x2="{x["8"]}%"' in page
    assert f'class="living" x1="{x["8"]}%" x2="{x["9"]}%"' in page


def test_a_call_shows_its_output_and_the_lines_that_it_changed(project, ledger, says):
    project.write("long.txt", "".join(f"line {number}\n" for number in range(1, 31)))
    run = ledger.run()
    run.exec("sed -i.old 's/line 20/twenty/' long.txt; rm long.txt.old; printf '\\0' > blob; echo $((6 * 7))x")
    page = says(f"/runs/{run.id}/card?at={last(ledger, 'action.taken')}")
    assert "16 lines unchanged 17 line 17" in page and "20-line 20 20+twenty" in page and "7 lines unchanged" in page
    assert "binary, 0 -> 1 byte" in page and "Output 42x" in page


def test_an_edit_that_failed_is_not_shown_as_made(ledger, tmp_path, says):
    session = Claude().call("c", "Edit", file_path="/srv/shop/a.py", old_string="one", new_string="two")
    (imported,) = ledger.import_runs(session.result("c", "No match.", error=True).write(tmp_path / "s.jsonl"))
    page = says(f"/runs/{imported.run}?at={last(ledger, 'observation.made')}")
    assert "-one +two" in page and "may not have been made" in page


def test_long_output_is_cut_until_it_is_asked_for(ledger, says):
    run = ledger.run(workspace=None)
    run.say("a " * 20_000 + "needle" + " z" * 20_000)
    address = f"/runs/{run.id}?at={log_of(ledger).head()}"
    assert "needle" not in says(address) and "needle" in says(address + "&whole=1")


def test_pages_hold_every_step_once_and_open_at_the_chosen_one(ledger, client):
    run = ledger.run(workspace=None)
    seqs = run.record(*({"kind": "message.sent", "speaker": "agent", "text": f"m{n}"} for n in range(120)))
    pages = [listed(client, f"/runs/{run.id}?show=messages&page={page}") for page in (1, 2, "last")]
    assert [seq for page in pages for seq in page] == seqs
    assert listed(client, f"/runs/{run.id}?show=messages&at={seqs[70]}") == pages[1]


def test_a_subagents_steps_are_listed_where_they_happened(ledger, client, tmp_path):
    main = Claude().user("Go").call("t", "Task", prompt="Edit")
    main.now += 100
    path = main.result("t", "Done").say("Finished.").write(tmp_path / "s1.jsonl")
    ledger.import_runs(path)
    Claude(agent="helper", now=10).edit("e").write(tmp_path / "s1/subagents/agent-helper.jsonl")
    (imported,) = ledger.import_runs(path)
    order, edit = listed(client, f"/runs/{imported.run}"), last(ledger, "action.taken")
    assert order[-1] < edit and edit in order


def test_the_list_is_filtered_and_paged(ledger, client, says):
    runs = [ledger.run(workspace=None, title=f"Ticket {'odd' if n % 2 else 'even'} 100%").id for n in range(35)]
    pages = (client.get(f"/?page={page}").text for page in (1, 2))
    assert [run for page in pages for run in re.findall(r'data-item href="/runs/(\w+)"', page)] == runs[::-1]
    assert "17 runs" in says("/?name=ODD ticket") and "No run matches" in says("/?name=_")
    assert "No run matches" in says("/?state=done") and "of 35 runs" in says("/?verdict=none")


def test_a_following_page_gets_nothing_until_something_changes(project, client, passed):
    mark = {"Runcard-Mark": re.search(r'data-mark="(\w+)"', client.get(f"/runs/{passed}").text)[1]}
    assert client.get(f"/runs/{passed}", headers=mark).status_code == 204
    project.write("value.txt", "bad\n")
    assert "PASS, invalidated" in client.get(f"/runs/{passed}", headers=mark).text


def test_an_empty_ledger_has_every_page_and_is_not_created(project, says):
    assert "There is no run yet" in says("/") and "No event contains" in says("/search?q=x")
    assert all(says(address) for address in ("/diff", *(f"/reports/{name}" for name in REPORTS)))
    assert not project.database.exists()


def test_an_event_leads_to_its_run_or_stands_alone(project, ledger, passed, says):
    project.write("value.txt", "bad\n")
    ledger.scan()
    assert "PASS, invalidated" in says("/events/9") and "1-good 1+bad" in says("/events/9")
    assert "outside any run" in says("/events/2")


def test_each_report_is_drawn(project, ledger, client):
    ledger.import_runs(FIXTURES / "transcripts/claude-code.jsonl")
    gated = ledger.run({"gate": [{"tool": "pay", "decision": "deny"}]}, workspace=None)
    gated.gate("pay", {})
    gated.spend(cost_usd=0.25)
    flag = project.root.parent / "flag"
    for model in ("old", "new"):
        flag.touch() if model == "new" else None
        ledger.run(task="t", model=model).check(command=["test", "-e", str(flag)])
    project.write("value.txt", "bad\n")
    for name in REPORTS.keys() - {
        "errors",
        "contrast",
        "failing",
        "slowest",
    }:  # test_counts.py has runs enough for those.
        assert 'class="part ' in client.get(f"/reports/{name}" + "?by=model" * (name == "compare")).text, name


def test_a_branch_is_reviewed_and_leads_to_its_sessions(project, client, says):
    assert "not in a git repository" in says("/review", 400)
    raise_the_fee_on_a_branch(project)
    page = says("/review")
    assert "Review of fees" in page and "All tests pass" in page
    (address,) = set(re.findall(r'href="(/runs/.*?)"', client.get("/review").text))
    assert "Raise the fee" in says(address)
    assert "git knows no commit '--all'" in says("/review?base=--all", 400)


def test_a_comparison_with_the_base_is_a_step_and_needs_attention_until_it_is_accepted(project, ledger, says):
    project.write("test_value.py", "def test_value():\n    assert open('value.txt').read() == 'good\\n'\n")
    project.commit()
    project.write("value.txt", "bad\n")
    project.write("test_value.py", "def test_value():\n    assert open('value.txt').read()\n")
    tests = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    assert project.run("check", "--against", "main", "--", *tests).code == 3
    run, held = ledger.resume().id, last(ledger, "base.compared")
    assert f"#{held}against basemainheld" in says(f"/runs/{run}?show=failures")
    assert re.search("fail on this code ?test_value.py::test_value", says(f"/runs/{run}?at={held}"))
    assert "1 test from main fails on this code" in says(f"/runs/{run}/card")
    assert f"The comparison at #{held} held a change to the tests" in says("/")
    project.run("check", "--accept", "Any value will do", "--as", "ana")
    assert "by ana: Any value will do" in says(f"/runs/{run}?show=checks") and "None needs attention" in says("/")


def test_a_claim_in_doubt_is_not_drawn_as_supported():
    row = defaultdict(int, runs=4, claims=4, supported=3, supported_in_doubt=2, stale=1)
    _, chart = charts_of("overview", ReportTable((), [row], Document("", None, [])))
    spans = [(part.name, start, width) for part, start, width in chart.bars[0].spans(chart.full)]
    assert spans == [("supported", 0, 25), ("in doubt", 25, 50), ("stale", 75, 25)]


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [
        ("/nowhere", 404, "There is no page at this address"),
        ("/assets/base.html", 404, "There is no page"),
        ("/runs/zzzz", 404, "There is no run 'zzzz'"),
        ("/runs/RUN?at=999", 400, "There is no event #999"),
        ("/runs/RUN?at=1", 400, "had not begun"),
        ("/runs/RUN/card?at=soon", 400, "is not a time"),
        ("/runs/RUN?show=chanes", 400, "Did you mean 'changes'"),
        ("/?page=-1", 400, "Give a whole number"),
        ("/?claim=stail", 400, "Did you mean 'stale'"),
        ("/events/99999999999999999999999", 400, "Give a whole number"),
        ("/diff?run=RUN&run=RUN&run=RUN", 400, "choose two"),
        ("/diff?a=RUN&b=zzzz", 400, "There is no run"),
        ("/reports/clams", 404, "Did you mean 'claims'"),
        ("/reports?since=then", 400, "is not a time"),
    ],
)
def test_a_bad_address_gets_its_cause(passed, says, address, status, said):
    assert said in says(address.replace("RUN", passed), status)


@pytest.mark.parametrize(
    "host", ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "x@localhost", ""]
)
def test_a_foreign_host_header_is_refused(client, passed, host):
    for address in ("/", "/nowhere", "/assets/viewer.js"):
        response = client.get(address, headers={"Host": host})
        assert response.status_code == 403 and passed[:8] not in response.text


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_only_reading_is_allowed(client, method):
    assert client.open("/", method=method).status_code == 405


@pytest.mark.parametrize("address", ["/", "/nowhere"])
def test_every_page_has_a_strict_policy_and_is_never_stored(client, address):
    headers = client.get(address).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and headers["Cache-Control"] == "no-store"


def test_a_run_whose_checks_have_ended_is_called_open_everywhere_but_in_json(project, passed, says):
    assert "State now open" in says(f"/runs/{passed}/card")
    for command in ("status", "scorecard", "runs", "replay"):
        words = project.run(command).out.split()
        assert "open" in words and "running" not in words
    assert '"state": "running"' in project.run("status", "--json").out


@pytest.mark.parametrize("tab", ["", "/turns", "/audit"])
def test_a_runs_pages_show_the_projects_own_findings_about_it(project, ledger, says, tab):
    paid, other = ledger.run(workspace=None), ledger.run(workspace=None)
    paid.tool(lambda: "sent", name="pay")()
    other.tool(lambda: "seen", name="look")()
    sql = "SELECT run, seq, 'Money left' AS message FROM steps WHERE tool = 'pay'"
    project.write("runcard.toml", f'[[finding]]\nname = "paid"\nlevel = "problem"\nsql = "{sql}"')
    assert "Money left" in says(f"/runs/{paid.id}{tab}") and "Money left" not in says(f"/runs/{other.id}{tab}")
    if tab:
        assert "Money left" not in says(f"/runs/{paid.id}{tab}?at={log_of(ledger).head()}")

    project.write("runcard.toml", '[[finding]]\nname = "paid"\nsql = "SELECT nothing"')
    assert "The finding 'paid' in runcard.toml cannot be used" in says(f"/runs/{paid.id}{tab}")


def test_a_served_report_counts_the_projects_own_findings_as_a_saved_one_does(project, ledger, says):
    ledger.run(workspace=None).say("Done.")
    sql = "SELECT run, first_seq AS seq, 'Money left' AS message FROM runs"
    project.write("runcard.toml", f'[[finding]]\nname = "paid_out"\nlevel = "problem"\nsql = "{sql}"')
    assert "1 in 1 run" in project.run("report", "claims", "--html").out
    assert "1 in 1 run" in says("/reports/claims")
