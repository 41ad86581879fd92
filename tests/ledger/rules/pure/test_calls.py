"""Gates, approvals and budgets."""

import pytest
from msgspec.structs import replace

from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Budget, Condition, Gate
from runcard.ledger.core.events import Actor
from runcard.ledger.core.matching import Matcher
from runcard.ledger.core.rules.approvals import decide_approval, decide_claim, decide_rejection, is_queued
from runcard.ledger.core.rules.budgets import Allowance, allowances, decide_limits
from runcard.ledger.core.rules.gates import Request, Ruling, decide_call, might_stop, would_decide
from runcard.ledger.core.rules.guidance import next_action
from support.given import (
    ADDED,
    CHECKER,
    CLOSED,
    COPIED,
    DONE,
    HOUR,
    LAST_ROUND,
    MINUTE,
    OWNER,
    PASSED,
    STOPPED,
    UNIT,
    WORDING,
    By,
    acted,
    bad_input,
    cases,
    closed_as,
    deferred,
    edited,
    given,
    judged,
    project,
    ran,
    refused,
    restored,
    task,
    terms,
    verdict,
    when,
)


def gate(decision, tool="refund", where=None, **fields):
    conditions = {path: Condition(**parts) for path, parts in (where or {}).items()}
    return Gate(tool=tool, decision=decision, where=conditions, **fields)


def gated(*gates, **others):
    return task(gate=gates, **others)


def request(arguments=None, **fields):
    return Request(
        **{"call": "c2", "tool": "refund", "arguments": arguments, "fingerprint": "f", "session": "s", **fields}
    )


def logged(decision, why, **fields):
    usual = {"call": "c2", "tool": "refund", "session": "s", "arguments": {} if decision == "hold" else None}
    return ev.CallGated(decision=decision, why=why, **usual | fields)


def ruled(decision, why, *after, **fields):
    return Ruling("c2", decision, why), [logged(decision, why, **fields), *after]


def approved(expires_us=None):
    return By(ev.CallApproved(call="c1", expires_us=expires_us), OWNER)


HOLD, DENY = gate("hold"), gate("deny")
HELD = logged("hold", "it is large", call="c1", fingerprint="f")
HELD_ANEW = ruled("hold", "gate 1 holds it", fingerprint="f")
REJECTED, CLAIMED = By(ev.CallRejected(call="c1"), OWNER), ev.CallClaimed(call="c1", session="s")
CARRIED_OUT = ev.ObservationMade(call="c1", status="ok")
ALLOWED_ONCE = Ruling("c1", "allow", "approved by dana"), [CLAIMED]
ONE_CALL = Budget(tool_calls=1)
SPENT = closed_as("timebox", "budget", "The tool_calls budget of 1 is spent.")
FATAL = closed_as("blocked", "halted", "A fatal gate stopped a call of refund.")
LAPSING = replace(HELD, lapses_us=HOUR)
ORDER_CHANGED = edited("order:A", "named:1", "named:2", None)


def amended(*gates, **others):
    return By(ev.ContractAdopted(contract=terms(gate=gates, **others)), OWNER)


@cases(
    "history, then",
    {
        "no gate": ([task()], ruled("allow", "no gate applies")),
        "a hold": (
            [gated(gate("hold", expires_minutes=5))],
            ruled("hold", "gate 1 holds it", fingerprint="f", expires_minutes=5),
        ),
        "a denial": ([gated(DENY)], ruled("deny", "gate 1 denies it")),
        "a fatal denial": ([gated(gate("deny", fatal=True, reason="Never"))], ruled("deny", "Never", *FATAL)),
        "asking again while it waits": ([gated(HOLD), HELD], (Ruling("c1", "hold", "it is large"), [])),
        "an approval": ([gated(HOLD), HELD, approved(HOUR + 1)], ALLOWED_ONCE),
        "of other arguments": ([gated(HOLD), replace(HELD, fingerprint="g"), approved()], HELD_ANEW),
        "that has expired": ([gated(HOLD), HELD, approved(HOUR)], HELD_ANEW),
        "that was claimed": ([gated(HOLD), HELD, approved(), CLAIMED], HELD_ANEW),
        "that is recorded again after its claim": ([gated(HOLD), HELD, approved(), CLAIMED, approved()], HELD_ANEW),
        "an old approval does not beat a later deny": (
            [gated(HOLD), HELD, approved(), amended(DENY)],
            ruled("deny", "gate 1 denies it"),
        ),
        "nor a later list of tools": (
            [gated(HOLD), HELD, approved(), amended(allowed_tools=())],
            ruled("deny", "refund is not among the allowed tools"),
        ),
        "nor a later rejection": ([gated(HOLD), HELD, approved(), REJECTED], ruled("deny", "dana rejected this call")),
        "nor a close": ([gated(HOLD), HELD, approved(), STOPPED], ruled("deny", "the run was closed as blocked")),
        "a rejection is final": ([gated(HOLD), HELD, REJECTED, approved()], ruled("deny", "dana rejected this call")),
        "waiting ends with the run": ([gated(HOLD), HELD, STOPPED], ruled("deny", "the run was closed as blocked")),
        "a copy": ([task(), COPIED], (Ruling("c2", "deny", "the run is a copy from another ledger"), [])),
        "past the budget": ([task(budget=ONE_CALL), acted()], ruled("deny", "the run's budget is spent", *SPENT)),
        "which leaves a PASS standing": (
            [task(budget=ONE_CALL), *PASSED, acted()],
            ruled("deny", "the run's budget is spent"),
        ),
        "a held call was already counted": ([gated(HOLD, budget=ONE_CALL), HELD, approved()], ALLOWED_ONCE),
        "a hold that is good for a time": (
            [gated(HOLD, valid_for="2h")],
            ruled("hold", "gate 1 holds it", fingerprint="f", lapses_us=3 * HOUR),
        ),
        "only a hold lapses": ([task(valid_for="2h")], ruled("allow", "no gate applies")),
        "asking again before it lapses": (
            [gated(HOLD), replace(HELD, lapses_us=HOUR + 1)],
            (Ruling("c1", "hold", "it is large"), []),
        ),
        "and after": ([gated(HOLD), LAPSING], HELD_ANEW),
        "an approval outlasts the time to give it": ([gated(HOLD), LAPSING, approved()], ALLOWED_ONCE),
        "but not a change to a named artifact": ([gated(HOLD), HELD, approved(), ORDER_CHANGED], HELD_ANEW),
    },
)
def test_deciding_a_call(history, then):
    assert when(decide_call, history, HOUR, request()) == then


def test_a_call_is_logged_with_what_counts_towards_a_total():
    start = gated(
        gate("allow", "pay", {"items.*": {"max_total": 9}, "tip": {"max": 9}}),
        gate("allow", "other", {"tip": {"max_total": 9}}),
    )
    fields = {"arguments": {"items": [2, 3, "x"], "tip": 1}, "aliases": ("pay",), "once": ("items",)}
    then = ruled("hold", "gate 1 cannot evaluate items.*", amounts={"items.*": 5}, fingerprint="f", **fields)
    assert when(decide_call, [start], 0, request(**fields)) == then


def test_a_fatal_gate_that_cannot_be_evaluated_denies_but_does_not_close():
    start = gated(gate("deny", where={"amount": {"min": 5}}, fatal=True))
    assert when(decide_call, [start], 0, request()) == ruled("deny", "gate 1 cannot evaluate amount")


def test_of_equal_answers_a_fatal_one_stands_and_a_gates_terms_are_kept():
    assert when(decide_call, [gated(DENY, gate("deny", fatal=True, inherited=True))], 0, request())[1][1:] == FATAL
    unsure = gate("allow", where={"amount": {"max": 5}})
    assert (
        when(decide_call, [gated(unsure, gate("hold", expires_minutes=5, inherited=True))], 0, request())[1][
            0
        ].expires_minutes
        == 5
    )
    start = gated(gate("hold", where={"amount": {"min": 5}}, expires_minutes=5))
    assert when(decide_call, [start], 0, request())[1][0].expires_minutes == 5


SMALL = gate("allow", where={"amount": {"max": 100}})
IN_EUROS = gate("allow", where={"amount": {"max": 100}, "currency": {"one_of": ("EUR",)}})
TOTAL = gate("allow", where={"amount": {"max_total": 0.3}})
BEYOND = "amount is beyond the limits of gate 1"


def allowed(tool="refund", **amounts):
    return logged("allow", "", tool=tool, amounts=amounts)


@cases(
    "history, arguments, decision, why",
    {
        "within a limit": ([gated(SMALL, DENY)], {"amount": 100}, "allow", "gate 1 allows it"),
        "with the gate's reason": ([gated(gate("allow", reason="Fine"))], {}, "allow", "Fine"),
        "beyond a limit": ([gated(SMALL)], {"amount": 101}, "hold", BEYOND),
        "beyond two": ([gated(SMALL, SMALL, DENY)], {"amount": 101}, "deny", BEYOND),
        "a later gate may allow more": ([gated(SMALL, gate("allow"))], {"amount": 101}, "allow", "gate 2 allows it"),
        "but not what could not be read": (
            [gated(SMALL, SMALL, gate("allow"))],
            {},
            "hold",
            "gate 1 cannot evaluate amount",
        ),
        "which a later gate may deny": ([gated(SMALL, DENY)], {}, "deny", "gate 1 cannot evaluate amount"),
        "a call of another kind": ([gated(IN_EUROS)], {"amount": 101, "currency": "USD"}, "allow", "no gate applies"),
        "a denial that does not match": (
            [gated(gate("deny", where={"amount": {"min": 5}}))],
            {"amount": 4},
            "allow",
            "no gate applies",
        ),
        "another tool's gate": ([gated(gate("deny", "send"), gate("hold", "ref*"))], {}, "hold", "gate 2 holds it"),
        "a task cannot lift a project's gate": (
            [gated(gate("allow"), gate("hold", inherited=True))],
            {},
            "hold",
            "gate 2 holds it",
        ),
        "nor a project a task's": ([gated(DENY, gate("hold", inherited=True))], {}, "deny", "gate 1 denies it"),
        "a project's allowance": ([gated(gate("allow", inherited=True))], {}, "allow", "gate 1 allows it"),
        "a listed tool": ([task(allowed_tools=("read", "ref*"))], {}, "allow", "no gate applies"),
        "that the project does not list": (
            [task(allowed_tools=("refund",), inherited_tools=("read",))],
            {},
            "deny",
            "refund is not among the allowed tools",
        ),
        "the last of its calls": (
            [gated(gate("allow", max_calls=2)), allowed(), allowed("send")],
            {},
            "allow",
            "gate 1 allows it",
        ),
        "one more": (
            [gated(gate("allow", max_calls=2)), allowed(), allowed()],
            {},
            "hold",
            "the 2 calls of gate 1 are used",
        ),
        "an approved call counts": (
            [gated(gate("allow", max_calls=1)), HELD, approved(), CLAIMED],
            {},
            "hold",
            "the 1 calls of gate 1 are used",
        ),
        "up to a total": (
            [gated(TOTAL), allowed(amount=0.2, tip=9), allowed("send", amount=9)],
            {"amount": 0.1},
            "allow",
            "gate 1 allows it",
        ),
        "past it": ([gated(TOTAL), allowed(amount=0.1), allowed(amount=0.1)], {"amount": 0.11}, "hold", BEYOND),
    },
)
def test_what_the_gates_say(history, arguments, decision, why):
    ruling = when(would_decide, history, request(arguments))
    assert (ruling, bool(ruling)) == (Ruling("c2", decision, why), decision == "allow")


def test_a_tool_is_known_by_its_aliases_and_by_a_name_that_looks_like_a_pattern():
    assert when(would_decide, [gated(gate("deny", "pay"))], request(aliases=("pay",))).decision == "deny"
    assert when(would_decide, [gated(gate("deny", "pay[0]"))], request(tool="pay[0]")).decision == "deny"


def test_an_exempt_call_passes_every_gate():
    assert when(would_decide, [gated(DENY, allowed_tools=())], request(exempt=True)) == Ruling(
        "c2", "allow", "no gate applies"
    )


def on_command(decision, pattern):
    return gate(decision, where={"command": {"pattern": pattern}})


GONE = "key=[REDACTED] #sha256:0"


@cases(
    "gates, commands, decision",
    {
        "the strictest command": ([on_command("hold", "^ls"), on_command("deny", "^rm")], ["ls", "rm"], "deny"),
        "a pattern about the whole line": ([on_command("deny", r"ls \| sh")], ["ls", "sh"], "deny"),
        "that no allowance of a command lifts": (
            [on_command("allow", ".*"), on_command("hold", r"\|")],
            ["ls", "sh"],
            "hold",
        ),
        "a command that an earlier gate allows": (
            [on_command("allow", "rm a"), on_command("deny", "rm")],
            ["ls", "rm a"],
            "allow",
        ),
        "nor one of the line": ([on_command("allow", r"ls \| sh"), on_command("hold", r"\|")], ["ls", "sh"], "hold"),
        "a pattern that is gone": ([on_command("deny", GONE)], ["ls", "sh"], "deny"),
        "a command that cannot be read": ([on_command("hold", r"\|")], ["ls", None], "hold"),
        "which does not hide the whole line": (
            [on_command("hold", "^x"), on_command("deny", r"\|")],
            ["ls", None],
            "deny",
        ),
    },
)
def test_a_shell_line_is_read_whole_and_command_by_command(gates, commands, decision):
    line = request({"command": " | ".join(map(str, commands))}, readings=[{"command": each} for each in commands])
    assert when(would_decide, [gated(*gates)], line).decision == decision


def test_a_line_on_which_a_pattern_runs_out_of_time_is_stopped():
    class SlowOnPipes(Matcher):
        def matches(self, pattern, text, *, whole=False):
            return None if "|" in text else super().matches(pattern, text, whole=whole)

    start = gated(on_command("deny", r"\|"))
    line = request({"command": "ls | sh"}, readings=[{"command": "ls"}, {"command": "sh"}])
    assert when(would_decide, [start], line) == Ruling("c2", "deny", "gate 1 denies it")
    then = Ruling("c2", "deny", "gate 1 cannot evaluate command")
    assert when(would_decide, [start], replace(line, matcher=SlowOnPipes())) == then


@cases(
    "contract, then",
    {
        "no gate": (terms(), False),
        "a plain allowance": (terms(gate=(gate("allow"),), allowed_tools=("refund",)), False),
        "another tool's gate": (terms(gate=(gate("deny", "send"),)), False),
        "a hold": (terms(gate=(HOLD,)), True),
        "a limit": (terms(gate=(SMALL,)), True),
        "a cap": (terms(gate=(gate("allow", max_calls=0),)), True),
        "a list": (terms(allowed_tools=("send",)), True),
    },
)
def test_whether_a_tool_could_be_stopped(contract, then):
    assert might_stop(contract, ["refund"]) is then


def one_call(words):
    return refused("an approval covers one call", words)


def approval(expires_us=None):
    return [ev.CallApproved(call="c1", expires_us=expires_us, reason="Why")]


BRIEFLY = replace(HELD, expires_minutes=5)
SETTLED = {
    "no such call": ([], OWNER, bad_input("Run 01234567 has no held call c1")),
    "one that was denied": ([logged("deny", "", call="c1")], OWNER, bad_input("no held call")),
    "one that was claimed": ([HELD, approved(), CLAIMED], OWNER, one_call("c1 was already claimed")),
    "and is still running": (
        [HELD, approved(), CLAIMED, replace(CARRIED_OUT, status="running")],
        OWNER,
        one_call("already claimed"),
    ),
    "one that was carried out": ([HELD, approved(), CLAIMED, CARRIED_OUT], OWNER, one_call("already carried out")),
    "or that ended in an error": (
        [HELD, approved(), CLAIMED, replace(CARRIED_OUT, status="error")],
        OWNER,
        one_call("already carried out"),
    ),
    "one that was asked for again": ([HELD, approved(1), replace(HELD, call="c3")], OWNER, one_call("asked for again")),
    "in a closed run": ([HELD, STOPPED], OWNER, CLOSED),
}


@cases(
    "history, actor, then",
    SETTLED
    | {
        "one that waits": ([HELD], OWNER, approval()),
        "by a checker": ([HELD], CHECKER, refused("no self-sign-off", "only the owner can approve a call")),
        "whatever was observed meanwhile": ([HELD, CARRIED_OUT], OWNER, approval()),
        "one with no fingerprint": ([replace(HELD, fingerprint=None)], OWNER, approval()),
        "twice": ([HELD, approved(HOUR + 1)], OWNER, []),
        "again, once it has expired": ([HELD, approved(HOUR)], OWNER, approval()),
        "and then a third time": ([HELD, approved(1), approved()], OWNER, []),
        "one that was rejected": ([HELD, REJECTED], OWNER, one_call("dana has rejected call c1")),
        "just before it lapses": ([replace(HELD, lapses_us=HOUR + 1)], OWNER, approval()),
        "once it has lapsed": ([amended(valid_for="1h"), LAPSING], OWNER, one_call("c1 was held more than 1h ago")),
        "again, once it has lapsed": ([amended(valid_for="1h"), LAPSING, approved(1)], OWNER, one_call("has expired")),
        "again, once a named artifact has changed": ([HELD, approved(), ORDER_CHANGED], OWNER, approval()),
    },
)
def test_approving(history, actor, then):
    assert when(decide_approval, [task(), *history], actor, HOUR, "c1", None, "Why") == then


@pytest.mark.parametrize(
    ("held", "minutes", "lasts"), [(HELD, 9, 9), (BRIEFLY, None, 5), (BRIEFLY, 9, 5), (BRIEFLY, 2, 2)]
)
def test_an_approval_lasts_for_the_shorter_of_two_limits(held, minutes, lasts):
    assert when(decide_approval, [task(), held], OWNER, HOUR, "c1", minutes, "Why") == approval(HOUR + lasts * MINUTE)


@pytest.mark.parametrize(("held", "minutes", "lasts"), [(HELD, None, 60), (HELD, 61, 60), (BRIEFLY, None, 5)])
def test_no_approval_outlasts_the_contracts_valid_for(held, minutes, lasts):
    then = approval(HOUR + lasts * MINUTE)
    assert when(decide_approval, [task(valid_for="1h"), held], OWNER, HOUR, "c1", minutes, "Why") == then


def only(names):
    return refused("no self-sign-off", f"only {names} can approve a call")


MANY = tuple("abcdefghijkl")


@cases(
    "contract, actor, then",
    {
        "one who is listed": ({"approvers": ("kim", "lee")}, CHECKER, approval()),
        "however the name is cased": ({"approvers": ("LEE",)}, Actor("Lee", "checker"), approval()),
        "the owner too": ({"approvers": ("lee",)}, OWNER, approval()),
        "nobody else": ({"approvers": ("kim", "sam")}, CHECKER, only("dana, kim or sam")),
        "not the worker, though it is listed": ({"approvers": ("kim",)}, Actor("kim", "worker"), only("dana or kim")),
        "with no owner, one who is listed": ({"approvers": ("dana",), "owner": None}, OWNER, approval()),
        "and not whoever acts as the owner": ({"approvers": ("kim",), "owner": None}, OWNER, only("kim")),
        "a long list is cut short": (
            {"approvers": MANY, "owner": None},
            CHECKER,
            only("a, b, c, d, e, f, g, h, i, j or 2 more"),
        ),
    },
)
def test_who_may_approve(contract, actor, then):
    assert when(decide_approval, [task(**contract), HELD], actor, HOUR, "c1", None, "Why") == then


@cases(
    "history, actor, then",
    SETTLED
    | {
        "one that waits": ([HELD], OWNER, [ev.CallRejected(call="c1", reason="Why")]),
        "one that was approved": ([HELD, approved()], OWNER, [ev.CallRejected(call="c1", reason="Why")]),
        "twice": ([HELD, REJECTED], OWNER, []),
        "too late, twice": ([HELD, approved(), CLAIMED, REJECTED], OWNER, one_call("already claimed")),
        "by a checker": ([HELD], CHECKER, refused("no self-sign-off", "only the owner can reject a call")),
        "by an approver": ([amended(approvers=("lee",)), HELD], CHECKER, [ev.CallRejected(call="c1", reason="Why")]),
        "one that has lapsed": ([replace(HELD, lapses_us=0)], OWNER, [ev.CallRejected(call="c1", reason="Why")]),
    },
)
def test_rejecting(history, actor, then):
    assert when(decide_rejection, [task(), *history], actor, "c1", "Why") == then


@cases(
    "history, then",
    {
        "an approval": ([HELD, approved(HOUR + 1)], ALLOWED_ONCE),
        "none yet": ([HELD], (Ruling("c1", "hold", "it is large"), [])),
        "one that has expired": ([HELD, approved(HOUR)], (Ruling("c1", "hold", "its approval has expired"), [])),
        "twice": ([HELD, approved(), CLAIMED], one_call("already claimed")),
        "after it was carried out": ([HELD, approved(), CLAIMED, CARRIED_OUT], one_call("already carried out")),
        "with other arguments": ([replace(HELD, fingerprint="g"), approved()], one_call("redacted or erased")),
        "that were swapped in later": (
            [replace(HELD, fingerprint="g"), HELD, approved()],
            one_call("redacted or erased"),
        ),
        "after a later deny": ([HELD, approved(), amended(DENY)], ruled("deny", "gate 1 denies it")),
        "after a named artifact changed": (
            [HELD, approved(), ORDER_CHANGED],
            (Ruling("c1", "hold", "its approval ended when order:A changed"), []),
        ),
        "and a new approval": ([HELD, approved(), ORDER_CHANGED, approved()], ALLOWED_ONCE),
        "one that changed before the approval": ([HELD, ORDER_CHANGED, approved()], ALLOWED_ONCE),
        "one that is first heard of": ([HELD, approved(), edited("order:A", None, "named:1", None)], ALLOWED_ONCE),
        "after a file changed": ([HELD, approved(), edited()], ALLOWED_ONCE),
    },
)
def test_claiming(history, then):
    assert when(decide_claim, [gated(HOLD), *history], HOUR, "c1", request()) == then


def test_a_claim_needs_the_arguments_that_were_stored():
    def claim(stored):
        history = [gated(HOLD), replace(HELD, arguments=stored), approved()]
        return when(decide_claim, history, HOUR, "c1", request({"amount": 5}))

    assert (claim({"amount": 5}), claim(None)) == (ALLOWED_ONCE, one_call("redacted or erased"))


@cases(
    "history, queued, waiting",
    {
        "a held call": ([HELD], ["c1"], {"c1"}),
        "with no fingerprint": ([replace(HELD, fingerprint=None)], ["c1"], {"c1"}),
        "two calls": ([HELD, replace(HELD, call="c3", fingerprint="g")], ["c1", "c3"], {"c1", "c3"}),
        "one that is approved": ([HELD, approved()], ["c1"], set()),
        "until it is claimed": ([HELD, approved(), CLAIMED], [], set()),
        "one that is rejected": ([HELD, REJECTED], [], set()),
        "one that lapsed and was asked for anew": ([LAPSING, replace(HELD, call="c3")], ["c3"], {"c3"}),
        "or whose approval expired": ([HELD, approved(1), replace(HELD, call="c3")], ["c3"], {"c3"}),
        "none in a closed run": ([HELD, approved(), STOPPED], [], set()),
    },
)
def test_which_calls_are_in_the_queue_and_which_wait_for_a_person(history, queued, waiting):
    state = given(task(), *history)
    assert ([call for call, hold in state.holds.items() if is_queued(state, hold)], state.waiting) == (queued, waiting)


def test_a_hold_remembers_when_it_began_and_only_an_approval_is_ended():
    hold = given(task(), By(HELD, at=5), ORDER_CHANGED).holds["c1"]
    assert (hold.seq, hold.at_us, hold.ended_by) == (2, 5, None)


def used(**fields):
    return ev.UsageReported(**fields)


def out_of(name, limit, **evidence):
    return closed_as("timebox", "budget", f"The {name} budget of {limit} is spent.", **evidence)


UNKNOWN = ran(result="unknown")
TOO_LONG = "'unit' has been unknown for longer than {} hours."


@cases(
    "budget, history, then",
    {
        "no limits": ({}, [acted(), UNKNOWN], []),
        "at a limit": ({"tool_calls": 1, "minutes": 120, "tokens": 0, "cost_usd": 0}, [acted()], []),
        "calls": ({"tool_calls": 1}, [acted(), acted()], SPENT),
        "minutes": ({"minutes": 119}, [], out_of("minutes", 119)),
        "tokens": ({"tokens": 5}, [used(input_tokens=3, output_tokens=3)], out_of("tokens", 5)),
        "money": ({"cost_usd": 0.3}, [used(cost_usd=0.31)], out_of("cost_usd", 0.3)),
        "but not by a rounding error": ({"cost_usd": 0.3}, [used(cost_usd=0.1), used(cost_usd=0.2)], []),
        "a PASS stands": ({"minutes": 1}, [*PASSED, acted()], []),
        "a partial one does not": ({"minutes": 1}, [ran(), verdict(partial=True)], out_of("minutes", 1, unit=2)),
        "a closed run": ({"minutes": 1}, [By(STOPPED, at=HOUR)], []),
        "a copy": ({"minutes": 1}, [COPIED], []),
        "unknown, for as long as is allowed": ({"unknown_hours": 1}, [By(UNKNOWN, at=HOUR)], []),
        "for longer, however often it runs": (
            {"unknown_hours": 1},
            [By(UNKNOWN, at=HOUR - 1), By(UNKNOWN, at=2 * HOUR)],
            closed_as("insufficient_evidence", "budget", TOO_LONG.format(1), unit=3),
        ),
        "where none is allowed": (
            {"unknown_hours": 0},
            [By(UNKNOWN, at=2 * HOUR - 1)],
            closed_as("insufficient_evidence", "budget", TOO_LONG.format(0), unit=2),
        ),
        "but known since": ({"unknown_hours": 1}, [UNKNOWN, ran(result="fail")], []),
        "or deferred": ({"unknown_hours": 1}, [UNKNOWN, deferred("unit")], []),
    },
)
def test_limits_after_two_hours(budget, history, then):
    assert when(decide_limits, [task(budget=Budget(**budget)), *history], 2 * HOUR) == then


CHANGED_AGAIN = "'wording' failed in the last round that the contract allows, and the work changed again."


@cases(
    "history, then",
    {
        "its other results may still come": ([], []),
        "but no further change": (
            [restored()],
            closed_as("timebox", "budget", CHANGED_AGAIN, discrepancy="wording", unit=2, fee=3),
        ),
        "unless the failure is deferred": ([deferred("wording"), restored()], []),
    },
)
def test_after_a_failure_in_the_last_round(history, then):
    assert when(decide_limits, [*LAST_ROUND, judged(result="fail"), *history], 0) == then


def test_a_projects_check_may_stay_unknown():
    assert when(decide_limits, [project(budget=Budget(unknown_hours=1)), UNKNOWN], 2 * HOUR) == []


def at(minute, event):
    by = event if isinstance(event, By) else By(event)
    return By(by.event, by.actor, minute * MINUTE)


@cases(
    "history, minutes",
    {
        "from the start": ([], 50),
        "until the close": ([at(30, STOPPED), at(40, DONE)], 20),
        "a clock that was set back": ([at(5, STOPPED)], 0),
        "not while a call waits": ([at(20, HELD), at(30, ran())], 10),
        "again once it is decided": (
            [at(20, HELD), at(25, approved()), at(30, replace(HELD, call="c3")), at(40, ev.CallRejected(call="c3"))],
            35,
        ),
        "a wait that seems to end before it began": ([at(20, HELD), at(15, REJECTED)], 50),
        "not once the work is handed over": ([ran(), at(20, verdict(unit=2))], 10),
        "even if a judge has yet to speak": (
            [
                at(20, ev.ContractAdopted(contract=terms(UNIT, WORDING, budget=Budget(minutes=99)))),
                at(20, verdict(partial=True, unit=2)),
            ],
            10,
        ),
        "but while a check has yet to run": ([ADDED, at(20, verdict(partial=True, unit=2))], 50),
        "or fails": ([at(20, verdict("revise", unit=2))], 50),
        "again once the agent acts": ([at(20, verdict(unit=2)), at(30, acted())], 40),
        "or asks to": ([at(20, verdict(unit=2)), at(30, allowed())], 40),
        "or a file changes": ([at(20, verdict(unit=2)), at(30, edited())], 40),
    },
)
def test_the_minutes_spent_from_minute_10_to_minute_60(history, minutes):
    assert when(allowances, [at(10, task(budget=Budget(minutes=99))), *history], HOUR) == [
        Allowance("minutes", 99, minutes)
    ]


@pytest.mark.parametrize("now, is_offered", [(HOUR - 1, True), (HOUR, False)])
def test_approving_is_offered_only_until_the_hold_lapses(now, is_offered):
    assert ("runcard approve c1" in when(next_action, [gated(HOLD), LAPSING], now)) is is_offered
