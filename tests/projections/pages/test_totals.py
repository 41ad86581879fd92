"""A session as its turns, and each of its files as one diff."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.api import log_of
from runcard.ledger.core.events import Edit
from runcard.projections import state_card
from runcard.projections.pages.totals import combined
from support.agents import Agent
from support.project import GOOD
from support.transcripts import FAILED, Claude
from support.transcripts import clock as at_second

SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 4), st.integers(1, 4), st.booleans()), max_size=8)


@given(spans=SPANS)
def test_combined_edits_have_the_effect_of_the_edits(spans):
    lines = [f"original line number {number:02}\n" for number in range(12)]
    original, edits = "".join(lines), []
    for number, (start, length, made, keeps_context) in enumerate(spans):
        span = slice(start % len(lines), start % len(lines) + length)
        new = lines[span][:1] * keeps_context + [f"written line number {number} {each}\n" for each in range(made)]
        edits.append(Edit(path="a", op="replace", old="".join(lines[span]), new="".join(new)))
        lines[span] = new
    parts = combined(edits)
    assert all(part.old in original for part in parts)  # None speaks of text that only lived in between.
    for part in parts:
        original = original.replace(part.old, part.new, 1)
    assert original == "".join(lines)


def test_a_file_has_one_diff_and_says_what_the_record_lacks(ledger, says, tmp_path):
    session = Claude().user("Go")
    for number, (old, new) in enumerate((("rate = 1", "rate = 2"), ("rate = 2", "rate = 3"))):
        session.call(f"e{number}", "Edit", file_path="/srv/shop/cart.py", old_string=old, new_string=new)
        session.result(f"e{number}", "Updated.")
    (run,) = ledger.import_runs(session.bash("s", "", "sed -i s/a/b/ cart.py").write(tmp_path / "s.jsonl"))
    page = says(f"/runs/{run.run}/files")
    assert "-rate = 1 +rate = 3" in page and "rate = 2" not in page and "lacks the lines of 1 change" in page


def test_a_sessions_card_is_of_the_chosen_step_and_in_the_order_that_things_happened(project, ledger, tmp_path):
    main = Claude().user("Delegate").call("t", "Task", prompt="Edit")
    main.now += 100
    main.result("t", "Done").user("Test it").bash("b", FAILED, error=True).say("All tests pass.")
    path = main.write(tmp_path / "s1.jsonl")
    ledger.import_runs(path)
    Claude(agent="helper", now=10).edit("e").write(tmp_path / "s1/subagents/agent-helper.jsonl")
    run = ledger.resume(ledger.import_runs(path)[0].run)
    early, late, now = (state_card(run, at).session for at in (at_second(50), at_second(104), None))
    assert (early.turn.asked, early.turn.changed, early.turn.checked) == ("Delegate", ("cart.py",), ())
    assert (late.turn.asked, late.changed, late.turn.claimed) == ("Test it", ("cart.py",), ())
    assert [(each.outcome, each.detail) for each in now.turn.checked] == [("failed", "1 failed, 2 passed")]
    assert [claim.standing for claim in now.turn.claimed] == ["contradicted"] and now.turn.problems == now.problems
    assert "tests contradicted" in project.run("status", run.id).out
    assert "had not begun" in project.run("status", run.id, "--at", "2001-01-01").err


@pytest.mark.parametrize("minutes", [0, 11])
def test_the_viewer_leaves_a_change_to_the_call_that_is_making_it(project, ledger, clock, says, minutes):
    assert ledger.check(command=GOOD)
    agent = Agent(project, "claude-code")
    agent.prompt()
    agent.before(agent.call("sh slow.sh"))
    project.write("value.txt", "bad\n")
    head = log_of(ledger).head()
    clock.advance(minutes=minutes)
    assert ("PASS, invalidated" if minutes else "PASS, standing unknown") in says("/")
    assert log_of(ledger).head() == head + bool(minutes)
