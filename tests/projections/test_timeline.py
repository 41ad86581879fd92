from runcard.ledger.core.events import (
    ActionTaken,
    Event,
    MessageSent,
    ObservationMade,
    Recorded,
    SessionOpened,
    SubagentStarted,
)
from runcard.projections.timeline import calls, timeline


def recorded(*events: tuple[Event, int | None]) -> list[Recorded]:
    return [
        Recorded(seq, "r", None, "kind", "agent", "worker", clock, 1000 + seq, 0, event)
        for seq, (event, clock) in enumerate(events, 1)
    ]


def order(*events: tuple[Event, int | None]) -> list[int]:
    return [record.seq for record in timeline(recorded(*events))]


def said(position: int | None, subagent: str | None = None) -> Event:
    return MessageSent(speaker="agent", position=position, subagent=subagent)


def acted(call: str, position: int | None, subagent: str | None = None) -> Event:
    return ActionTaken(call=call, tool="tool", position=position, subagent=subagent)


def started(subagent: str, call: str | None) -> Event:
    return SubagentStarted(subagent=subagent, call=call, position=0)


def test_a_conversation_follows_its_positions_whatever_the_clock_says() -> None:
    opened = SessionOpened(format="f", session="s")
    assert order((opened, None), (said(9), 10), (said(2), 30), (said(2), 20)) == [1, 3, 4, 2]


def test_a_background_subagents_late_step_lands_late() -> None:
    parent = (acted("task", 1), 10), (said(2), 20), (said(3), 40)
    assert order(*parent, (started("a", "task"), 11), (said(1, "a"), 30), (said(2, "a"), 50)) == [1, 4, 2, 5, 3, 6]


def test_a_subagent_never_precedes_the_call_that_started_it() -> None:
    assert order((said(1), 10), (acted("task", 2), 20), (started("a", "task"), 5), (said(3), 30)) == [1, 2, 3, 4]


def test_without_clocks_subagents_follow_their_calls_at_any_depth() -> None:
    inner = started("inner", "deeper"), said(1, "inner")
    outer = started("outer", "task"), acted("deeper", 1, "outer"), said(2, "outer")
    events = acted("task", 1), said(2), *inner, *outer
    assert order(*((event, None) for event in events)) == [1, 5, 6, 3, 4, 7, 2]


def test_imported_events_merge_into_a_hooked_run_but_never_before_their_action() -> None:
    live = (acted("a", None), 20), (acted("b", None), 40)
    result = ObservationMade(call="b", status="ok", position=2)
    assert order(*live, (said(1), 10), (result, 30), (said(3), 50)) == [3, 1, 2, 4, 5]


def test_a_call_gathers_its_polls() -> None:
    long, unanswered = calls(
        recorded(
            (acted("a", 1), None),
            (ObservationMade(call="a", status="running", output="one\n"), None),
            (acted("b", 2), None),
            (ObservationMade(call="a", status="error", exit_code=1, output="two\n"), None),
        )
    )
    assert (long.began, long.ended, long.status, long.exit_code, long.output) == (
        (0, 0),
        (3, 0),
        "error",
        1,
        "one\ntwo\n",
    )
    assert (unanswered.status, unanswered.output) == (None, None)


def test_a_result_reported_twice_is_one_result_with_the_better_facts() -> None:
    (call,) = calls(
        recorded(
            (acted("a", None), None),
            (ObservationMade(call="a", status="ok", output="text"), None),
            (ObservationMade(call="a", status="error", exit_code=3, output="text"), None),
        )
    )
    assert (call.status, call.exit_code, call.output) == ("error", 3, "text")
