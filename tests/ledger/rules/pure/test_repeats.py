from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.repeats import EarlierCall, decide_repeat, is_unfinished
from support.given import cases


def earlier(status=None, *, is_running_here=False):
    action = ev.ActionTaken(call="c1", tool="refund", idempotency_key="c1")
    return EarlierCall(action, status and ev.ObservationMade(call="c1", status=status), is_running_here)


@cases(
    "call, plain, under_once",
    {
        "the first": (None, "new", "new"),
        "after a result": (earlier("ok"), "new", "recorded"),
        "after an error": (earlier("error"), "new", "same_key"),
        "after a crash": (earlier(), "same_key", "held"),
        "after an interruption": (earlier("interrupted"), "same_key", "held"),
        "beside one that is running": (earlier(is_running_here=True), "new", "held"),
    },
)
def test_what_a_repeat_gets(call, plain, under_once):
    assert (decide_repeat(call, once=False), decide_repeat(call, once=True)) == (plain, under_once)


@cases(
    "key, status, then",
    {
        "any call with no end": (None, None, True),
        "an interrupted call with no effect": (None, "interrupted", False),
        "one with an effect": ("c1", "interrupted", True),
        "one that was denied": ("c1", "denied", False),
    },
)
def test_which_calls_are_unfinished(key, status, then):
    assert is_unfinished(key, status) is then
