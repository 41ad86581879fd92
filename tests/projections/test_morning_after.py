"""What a person reads after some hooked sessions: the day, a session's story, and a line's history."""

from datetime import datetime, timedelta

import pytest

from runcard.ledger.base.times import to_us
from runcard.ledger.core.events import UsageReported
from support.agents import FAILED, PASSED, Agent
from support.postmortem import imported, shell
from support.project import GOOD

pytestmark = pytest.mark.posix("sh")


@pytest.fixture
def agent(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "TTL=600\n")
    project.write("shop.py", "a = 1\nb = 2\n")
    return Agent(project, "claude-code")


def story(project):
    card = project.run("scorecard", "session-1", "--json").json
    return [(line["what"], line["text"]) for line in card["story"]["lines"]], card


def test_the_scorecard_tells_the_story_in_order(project, agent):
    agent.prompt("Fix the total.")
    agent.shell("echo 'c = 3' >> shop.py")
    agent.shell("pytest", FAILED, 1)
    assert agent.stop("All tests pass.")
    agent.shell("echo 'd = 4' >> shop.py")
    edit = {"file_path": str(project.root / ".env"), "old_string": "600", "new_string": "60"}
    call = {"tool_name": "Edit", "tool_input": edit, "tool_use_id": "edit"}
    agent.before(call)
    project.write(".env", "TTL=60\n")
    agent.send("after", **call, tool_response={})
    agent.shell("pytest", PASSED)
    agent.shell(f"runcard check -q -- {GOOD}")
    agent.stop("Fixed.")

    lines, card = story(project)
    assert [what for what, _ in lines] == "asked changed failed blocked revised ignored passed passed".split()
    assert lines[-1][1] == f"runcard check: {GOOD} (exit 0)"
    assert card["story"]["stopped"].startswith("It gave its answer") and "ran no check" not in card["safe_because"]
    assert ".env (ignored by scans)" in project.run("status", "session-1").out


def test_a_day_says_what_each_session_left_and_how_many_had_no_clock(project, ledger, agent):
    imported(ledger, shell("ls"), "Undated.")
    imported(ledger, shell("ls"), "Long ago.", began_s=1_500_000_000)
    agent.prompt("Fix the total.")
    agent.shell("echo 'c = 3' >> shop.py")
    agent.shell("pytest", FAILED, 1)
    agent.stop("All tests pass.")

    done = project.run("runs", "--since", "yesterday")
    said = " ".join(done.out.split())
    assert said.count("Outcome") == 1
    for part in ("Asked Fix the total.", "Changed shop.py", "Left failing `pytest`", "Sent back"):
        assert part in said
    assert "lack of a clock: 1 run" in done.err
    logged = project.run("log", "--since", "today")
    assert "Undated." not in logged.out and "lack of a clock: 1 run" in logged.err


def test_today_and_yesterday_begin_at_local_midnight():
    now = datetime(2026, 3, 2, 9, 30)
    for word, days in (("today", 0), (" Yesterday", 1)):
        midnight = datetime(2026, 3, 2) - timedelta(days=days)
        assert to_us(word, round(now.timestamp() * 1e6)) == midnight.timestamp() * 1e6


def test_a_line_is_followed_through_other_edits_and_a_move(project, agent):
    agent.prompt("Double b.")
    agent.shell("sed -i.bak 's/b = 2/b = 4/' shop.py; rm shop.py.bak")
    agent.prompt("Add a heading, and move it.")
    agent.shell("(echo '# Shop'; cat shop.py) > new; mv new shop.py")
    agent.shell("mv shop.py store.py")
    agent.stop("Done.")
    project.write("store.py", "# Shop\na = 1\nb = 5\n")

    changes = project.run("log", "--path", "store.py:3", "--json").json
    assert [(each["path"], each["after"], each["asked"], each["is_first_scan"]) for each in changes] == [
        ("shop.py", ["b = 2"], None, True),
        ("shop.py", ["b = 4"], "Double b.", False),
        ("store.py", ["b = 5"], None, False),
    ]
    assert changes[-1]["run"] is None
    assert [project.run("log", "--path", place).code for place in ("store.py:4", ".env:1")] == [2, 2]


def test_a_sessions_log_ends_with_it_and_leaves_out_usage(project, ledger, agent):
    agent.prompt()
    agent.stop("Nothing to do.")
    project.write("later.py", "")
    project.run("scan")
    assert "later.py" not in project.run("log", "session-1").out
    run = imported(ledger, UsageReported(input_tokens=7), "Done.").id
    assert "usage" not in project.run("log", run).out
    assert "7 tokens in" in project.run("log", run, "--kind", "usage").out


def test_diff_takes_paths_and_can_show_all_of_a_change(project):
    project.run("check", "--", GOOD)
    then = project.run("log", "--json").json[-1]["seq"]
    project.write("src/long.py", "".join(f"line {number}\n" for number in range(100)))
    project.write("other.py", "other\n")
    run = project.run("status", "--json").json["run"]
    assert "line 99" not in project.run("diff", f"@{then}", run).out
    assert "line 99" in project.run("diff", f"@{then}", run, "--full").out
    only = project.run("diff", f"@{then}", run, "src").out
    assert "line 99" in only and "other.py" not in only
