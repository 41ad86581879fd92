"""The list of runs: what comes first, how it is narrowed, and that each count of a report leads to its runs."""

import html
import re
import sys

import pytest

from runcard.ledger.core.events import MessageSent
from runcard.projections.reports.catalogue import REPORTS
from support.postmortem import imported, shell
from support.project import GOOD
from support.transcripts import FAILED, PASSED

DAY_S = 86_400
MAY_1 = 1_777_593_600


def titles(client, address):
    response = client.get(address)
    assert response.status_code == 200, address
    return re.findall(r"<a data-item [^>]*>(.*?)</a>", response.text)


def session(ledger, title, *steps, **described):
    return imported(ledger, MessageSent(speaker="user", text=title), *steps, **described)


def test_the_list_opens_on_what_needs_attention_and_says_why(project, ledger, client, says):
    for title in ("Superseded", "Invalidated"):
        assert ledger.run(title=title).check(command="true")
        project.write("value.txt", title)
    ledger.run({"gate": [{"tool": "pay", "decision": "hold"}]}, workspace=None, title="Waiting").gate("pay", {})
    session(ledger, "Untrue", shell("pytest", FAILED, 1), "All tests pass.")
    ledger.run(workspace=None, title="Latest")
    assert titles(client, "/") == ["Waiting", "Invalidated", "Untrue", "Latest", "Superseded"]
    assert titles(client, "/?order=latest")[0] == "Latest"
    assert titles(client, "/?needs=problem&needs=invalidated") == ["Invalidated", "Untrue"]
    page = says("/")
    assert "1 with a waiting call 1 with a problem 1 with an invalidated PASS" in page
    assert re.search('pay at #\\d+ waits for a decision.*no longer holds: value.txt changed.*"All tests pass', page)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("project=/srv/shop", "A"),
        ("project=SHOP", "AB"),
        ("project=/srv/shop&project=bank", "AC"),
        ("project=%", ""),
        ("level=problem", "AB"),
        ("level=problem&subject=tests", "A"),
        ("subject=tests&subject=lint", "AB"),
        ("label=team=x&label=team=y", "AB"),
        ("label=team=x&label=team=y&label=prompt=new", "B"),
        ("since=2026-05-02", "BC"),
        ("since=2026-05-02&until=2026-05-02", "B"),
    ],
)
def test_values_of_one_filter_widen_and_other_filters_narrow(ledger, client, query, found):
    runs = (
        ("A", "/srv/shop", {"team": "x"}, shell("pytest", FAILED, 1), "All tests pass."),
        (
            "B",
            "/srv/shop-2",
            {"team": "y", "prompt": "new"},
            shell("ruff check", "Found 1 error.", 1),
            "Lint is clean.",
        ),
        ("C", "/srv/bank", {"prompt": "new"}, shell("pytest", PASSED), "All tests pass."),
    )
    for day, (title, cwd, labels, *steps) in enumerate(runs):
        session(ledger, title, *steps, cwd=cwd, labels=labels, began_s=MAY_1 + day * DAY_S + 3600)
    assert "".join(sorted(titles(client, f"/?{query}"))) == found


def test_a_title_is_the_first_real_request_without_its_markup(ledger, client):
    plan = "Implement the following plan:\n\n# Add a `reset` command\n\n## Overview\n\nIt resets."
    session(ledger, "<command-name>/clear</command-name>", MessageSent(speaker="user", text=plan), "Done.")
    imported(ledger, shell("ls"), format="codex")
    issue = (
        "We're currently solving the following issue within our repository. Here's the issue text:\nISSUE:\nIt leaks"
    )
    session(ledger, issue)
    assert titles(client, "/") == ["It leaks", "Untitled codex session", "Add a reset command"]


@pytest.fixture
def fleet(project, ledger):
    for number in range(48):
        fails = number % 3 == 0
        broken = shell("pytest", f"ImportError: no cart_{number}\n{FAILED}", 1) if fails else shell("pytest", PASSED)
        session(
            ledger,
            f"Run {number}",
            broken,
            *["All tests pass."] * (number % 4 > 0),
            task=f"t{number // 2}",
            model=("old", "new", None)[number % 2 if number > 3 else 2],
            reward=float(not fails and number != 1),
            cost_usd=0.1 if number % 5 else None,
            labels={"prompt": "ab"[number % 2]},
            began_s=MAY_1 + number * DAY_S if number else None,
            stop_reason="limit" if number % 7 else None,
        )
    gates = [{"tool": "pay", "decision": "hold"}, {"tool": "drop", "decision": "deny"}]
    gated = ledger.run({"gate": gates}, workspace=None)
    for tool in ("pay", "drop"):
        gated.gate(tool, {})
    flag = project.root.parent / "flag"
    body = f"time.sleep(0.02); assert not os.path.exists({str(flag)!r})"
    project.write("test_flag.py", f"import os, time\ndef test_flag(): {body}\n")
    for _ in range(2):
        ledger.run().check(command=[sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"])
        flag.touch()
    ledger.run()
    ledger.check(command=GOOD)
    project.write("value.txt", "bad\n")


def test_every_count_of_every_report_leads_to_its_runs(fleet, client, says):
    """Where a chart counts runs, the list has that many. Where it counts calls or verdicts, it has at least one."""
    of_runs = re.compile("Runs|Final claims|Stands out|Could be chance")
    addresses = [f"/reports/{name}" for name in REPORTS if name != "compare"]
    addresses += ["/reports/compare?by=prompt", "/reports/cost?by=prompt", "/reports/errors?model=old&since=2026-05-20"]
    totals = {}
    for address in addresses:
        charts = re.findall(
            r'<figure class="panel chart">\s*<h2>(.*?)</h2>(.*?)</figure>', client.get(address).text, re.S
        )
        assert charts, address
        for title, drawn in charts:
            counts = re.findall(r'<a class="count" href="(.*?)">(.*?)</a>', drawn)
            assert len(counts) >= drawn.count('class="part ') > 0, (address, title)
            for link, said in ((html.unescape(link), re.sub("<.*?>", "", said)) for link, said in counts):
                if link not in totals:
                    total = re.search(r"(\d+) runs? ?(?:NextLast)?$", says(link))
                    totals[link] = int(total[1]) if total else 0
                if not of_runs.match(title) or "call" in said:
                    assert totals[link], (address, said, link)
                else:
                    assert totals[link] == int(re.search(r"\d+(?= of )|\d+(?= \w)", said)[0]), (address, said, link)
