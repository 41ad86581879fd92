"""Whether a PASS holds, and what to do next."""

from msgspec.structs import replace

from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Check
from runcard.ledger.core.rules.guidance import next_action
from runcard.ledger.core.rules.standing import Answer, standing
from support.given import (
    ADDED,
    COPIED,
    DONE,
    DONE_FOR_AN_HOUR,
    FAILED,
    FEE,
    HOUR,
    LAST_ROUND,
    LINT,
    OWNER,
    PASSED,
    RUN,
    SESSION,
    STOPPED,
    UNIT,
    UNREADABLE,
    WORDING,
    By,
    accepted,
    acted,
    cases,
    compared,
    deferred,
    due_at,
    edited,
    judged,
    noted,
    project,
    quarantined,
    ran,
    restored,
    task,
    terms,
    verdict,
    when,
)

BOTH = (task(UNIT, LINT), ran(), ran("lint"), verdict(unit=2, lint=3))
COVERING = (task(UNIT, replace(LINT, covers=("src/",))), *BOTH[1:])
STARTED = ev.CheckStarted(check="unit")
RENEW = "The files are again those that passed, so `runcard check --reuse` renews it without running."
HOLDS = "PASS at #3 holds: unit passed."
BARRED = "found that this change weakens the tests, or changes what they expect. Fix the code"


@cases(
    "history, holds, reason",
    {
        "a PASS": ([task(), *PASSED], "yes", HOLDS),
        "a later failing check": (
            [task(), *PASSED, ran(result="fail")],
            "no",
            "After PASS at #3, unit failed. Fix it, then run `runcard check`.",
        ),
        "even one that began earlier": (
            [task(), ran(started=9), verdict(unit=2), ran(result="fail")],
            "no",
            "After PASS at #3, unit failed.",
        ),
        "an older execution that passes late": (
            [task(), *PASSED, ran(result="fail", started=9), ran(started=8)],
            "no",
            "After PASS at #3, unit failed.",
        ),
        "a newer one that passes": (
            [task(), *PASSED, ran(result="fail"), ran()],
            "yes",
            HOLDS + " unit is flaky: it also failed 1 time on these same files, at #4.",
        ),
        "a failure on other files is not flakiness": (
            [task(), ran(result="fail", tree="other"), ran(), verdict(unit=3)],
            "yes",
            "PASS at #4 holds: unit passed.",
        ),
        "a later check with no result": (
            [task(), *PASSED, ran(result="unknown")],
            "unknown",
            "A check was inconclusive after the PASS at #3: unit is unknown. Run `runcard check`.",
        ),
        "a later check that has not ended": (
            [*BOTH, STARTED],
            "unknown",
            "unit is unfinished. Run `runcard check --reuse`.",
        ),
        "a later check that passed": (
            [task(), *PASSED, ADDED, ran("make-1")],
            "unknown",
            "PASS at #3 is older than some of the checks.",
        ),
        "a change": (
            [task(), *PASSED, edited()],
            "no",
            "PASS at #3 was invalidated at #4: app.py changed. Run `runcard check` again.",
        ),
        "that spares a check": ([*COVERING, edited()], "no", "Run `runcard check --reuse` again."),
        "a change that is undone": ([task(), *PASSED, edited(), restored()], "no", f"at #4: app.py changed. {RENEW}"),
        "an amendment": (
            [task(), *PASSED, ev.ContractAdopted(contract=terms())],
            "no",
            "at #4: the contract changed. Run",
        ),
        "a change that the contract ignores": (
            [task(ignore=("*.py",)), *PASSED, edited()],
            "yes",
            HOLDS + " The contract ignores app.py, which changed since.",
        ),
        "quarantine": ([task(), *PASSED, quarantined()], "no", "PASS at #3 is on files that are now in quarantine."),
        "a copy": ([replace(task(), copied_from="there"), *PASSED], "unknown", "PASS at #3 held in another ledger"),
        "protected files": (
            [replace(task(protect=("*.py",)), protected={"app.py": "file:0"}), *PASSED],
            "unknown",
            "protected files changed: app.py.",
        ),
        "that the owner accepted": (
            [
                replace(task(protect=("*.py",)), protected={"a.py": None}, committed={"b.py": None}),
                ran(),
                By(verdict(unit=2), OWNER),
            ],
            "yes",
            HOLDS,
        ),
        "an event that cannot be read": (
            [task(), *PASSED, By(UNREADABLE, critical=True)],
            "unknown",
            "Event #4 is critical",
        ),
        "a recheck that is due": (
            [task(UNIT, FEE), ran(), due_at(HOUR), verdict(unit=2, fee=3)],
            "unknown",
            "PASS at #4 rests on fee, which was due for a recheck at 1970-01-01T01:00:00Z.",
        ),
        "one that is not": (
            [task(UNIT, FEE), ran(), due_at(HOUR + 1), verdict(unit=2, fee=3)],
            "yes",
            "PASS at #4 holds: unit passed. fee is time-sensitive.",
        ),
        "one that was deferred": (
            [task(UNIT, FEE), ran(), due_at(1), deferred("fee"), verdict(unit=2, fee=4)],
            "yes",
            "PASS at #5 holds: unit passed. fee is deferred.",
        ),
        "a pass that was good only for a time": (
            [task(FEE), judged("fee", recheck_us=1), verdict(fee=2)],
            "unknown",
            "due for a recheck",
        ),
        "a partial PASS": (
            [task(UNIT, LINT), ran(), verdict(partial=True, unit=2)],
            "unknown",
            "PASS at #3 is partial: lint is not measured. Run `runcard check --reuse`.",
        ),
        "no verdict": (
            [task(UNIT, FEE), due_at(HOUR)],
            "unknown",
            "There is no verdict: unit is not measured and fee is overdue. Run `runcard check`.",
        ),
        "no verdict on a passing check": (
            [task(), ran()],
            "unknown",
            "There is no verdict. Run `runcard check --reuse`.",
        ),
        "no verdict on protected files": ([task(protect=("*.py",)), edited(), ran()], "unknown", "the owner: app.py."),
        "no verdict on a judged one": (
            [task(WORDING), judged()],
            "unknown",
            "There is no verdict. Run `runcard check`.",
        ),
        "no verdict on a failing one": (
            [task(), ADDED, ran("make-1", "fail")],
            "no",
            "There is no verdict, and make 'a test' fails.",
        ),
        "shell text": ([task(), replace(ADDED, command="a | b"), ran("make-1", "fail")], "no", "and a | b fails."),
        "an erased command": ([task(), replace(ADDED, command=None), ran("make-1", "fail")], "no", "and make-1 fails."),
        "a revision": ([task(), *FAILED], "no", "The latest verdict is REVISE at #3: unit does not pass.$"),
        "with changes since": (
            [task(), *FAILED, edited()],
            "no",
            "does not pass. Files have changed since; run `runcard check`.",
        ),
        "a closed run": ([task(), verdict("blocked", reason="Why."), STOPPED, edited()], "no", "BLOCKED at #2: Why.$"),
        "too little evidence": ([task(), verdict("insufficient_evidence")], "unknown", "INSUFFICIENT_EVIDENCE at #2.$"),
        "a person's decision": ([task(), verdict("human_decision")], "unknown", "HUMAN_DECISION at #2.$"),
        "a working note ends nothing": ([task(), *PASSED, noted(question="Who?", next_action="Ask")], "yes", HOLDS),
        "two failures before a pass": (
            [task(), ran(result="fail"), ran(result="fail"), ran(), verdict(unit=4)],
            "yes",
            "PASS at #5 holds: unit passed. unit is flaky: it also failed 2 times on these same files, at #2 and #3.",
        ),
        "a pass that has run out": ([task(valid_for="1h"), *PASSED], "unknown", "a recheck at 1970-01-01T01:00:00Z."),
        "and was rechecked": ([task(valid_for="1h"), *PASSED, DONE, By(ran(), at=1)], "yes", HOLDS),
        "files that were held since": (
            [task(), *PASSED, compared("held")],
            "unknown",
            f"PASS at #3 is not enough: the comparison at #4 {BARRED}",
        ),
        "and accepted": (
            [task(), *PASSED, compared("held"), accepted()],
            "yes",
            HOLDS + " lee accepted its changes to the tests.",
        ),
        "other files that were accepted": ([task(), *PASSED, accepted("sha256:bb")], "yes", HOLDS),
        "no verdict on held files": (
            [task(), ran(), compared("held")],
            "unknown",
            f"There is no verdict: the comparison at #3 {BARRED}",
        ),
        "an old verdict does not speak for them": (
            [task(), *FAILED, edited(), ran(), compared("held", "sha256:bb")],
            "unknown",
            f"There is no verdict: the comparison at #6 {BARRED}",
        ),
        "unless a check fails too": (
            [task(), *FAILED, edited(), ran(result="fail"), compared("held", "sha256:bb")],
            "no",
            "is REVISE at #3",
        ),
    },
)
def test_whether_a_pass_holds(history, holds, reason):
    said = when(standing, history, HOUR)
    assert (said.holds, bool(said)) == (holds, holds == "yes")
    assert (
        reason == said.reason.replace(" It was not compared with a base.", "") if said else reason in said.reason + "$"
    )


@cases(
    "history, then",
    {
        "the checks that passed": (
            [task(UNIT, LINT), ran(), deferred("lint"), verdict(unit=2, lint=3)],
            {"verdict_seq": 4, "checks": ("unit",), "standing": "passed", "events": (2, 3, 4)},
        ),
        "the paths that ended it": (
            [*COVERING, edited(), edited("later")],
            {"verdict_seq": 4, "paths": ("app.py",), "standing": "stale", "events": (4, 5)},
        ),
        "nothing without a verdict": ([task(), ran()], {}),
    },
)
def test_an_answer_names(history, then):
    said = when(standing, history, 0)
    assert said == Answer(holds=said.holds, reason=said.reason, run=RUN, **then)


def held(call):
    return ev.CallGated(call=call, tool="refund", decision="hold", why="")


@cases(
    "history, then",
    {
        "a session": ([SESSION], "runcard audit --run 01234567"),
        "a copy": ([task(), COPIED], "It is a copy"),
        "done": ([task(), *PASSED, DONE], "Nothing. The run is closed."),
        "changed since": ([task(), *PASSED, DONE, edited()], "Since the close, app.py changed."),
        "a project's run that was stopped": ([project(), *PASSED, STOPPED, edited()], "Nothing. The run is closed."),
        "a task that was stopped": ([task(), STOPPED], "runcard start --after 01234567 --reason TEXT --as dana"),
        "the call that has waited longest": (
            [task(), held("c2"), held("c1"), held("c3")],
            "on refund: runcard approve c2 --as dana",
        ),
        "no checks": ([ev.RunStarted()], "runcard check -- COMMAND"),
        "a failure": ([task(), ran(result="fail", actual="exit 1.")], "Fix unit (exit 1), then"),
        "whose text was erased": ([task(), ran(result="fail")], "Fix unit, then"),
        "a check that has not ended": ([task(), STARTED], "unit began at #2"),
        "no result": (
            [task(), ran(result="not_measured", actual="no test ran")],
            "Get a result for unit (no test ran).$",
        ),
        "for an ad-hoc check": ([project(), ADDED, ran("make-1", "unknown")], "runcard check --drop make-1$"),
        "in a task": ([task(), ADDED, ran("make-1", "unknown")], "runcard check --drop make-1 --as NAME$"),
        "a recheck": ([task(FEE), due_at(HOUR)], "fee is due for a recheck"),
        "a new task": ([task()], "Do the work"),
        "a new run": ([project()], "Run unit: runcard check$"),
        "a task that has begun": ([task(UNIT, LINT), ran()], "Run lint: runcard check --reuse"),
        "a change": ([task(), *PASSED, edited()], "Run `runcard check`, since app.py changed."),
        "a person's judgement": (
            [task(WORDING, FEE)],
            "Have wording and fee judged: runcard check wording --result RESULT --as NAME$",
        ),
        "a source": ([task(FEE)], "--result RESULT --source TEXT"),
        "a task that passes": (
            [task(UNIT, FEE), ran(), due_at(HOUR + 1), verdict(unit=2, fee=3)],
            "runcard close --as dana",
        ),
        "a project that passes": ([project(), *PASSED], "Nothing. The PASS holds"),
        "an obstacle": ([task(), ran(), quarantined()], "No PASS can be given: these exact files"),
        "protected files": ([task(protect=("*.py",)), edited(), ran()], "runcard verdict pass --as dana"),
        "deferrals alone": ([task(), deferred("unit")], "at least one check that passed"),
        "the same bytes again": ([task(), *PASSED, edited(), restored()], "Renew the verdict"),
        "no verdict yet": ([task(), ran()], "Give the verdict"),
        "an old verdict": ([task(), *PASSED, edited(), ran()], "Give the verdict"),
        "a failure in the last round": ([*LAST_ROUND, judged(result="fail")], "wording failed in the last round."),
        "held files": ([task(), ran(), compared("held")], "No PASS can be given: the comparison at #3"),
        "a clean end with no checks": ([ev.RunStarted(), ev.RunStopped()], "It ended cleanly."),
        "an error with no checks": ([ev.RunStarted(), ev.RunStopped(by_error=True)], "It stopped on an error"),
        "work after a clean end": ([ev.RunStarted(), ev.RunStopped(), acted()], "Name a check"),
        "a clean end with checks": ([task(), ev.RunStopped()], "Do the work"),
        "a recheck after the close": (
            DONE_FOR_AN_HOUR,
            "unit is due for a recheck: runcard check unit --run 01234567$",
        ),
        "by a person": (
            [*DONE_FOR_AN_HOUR, By(ran(), at=1)],
            "runcard check wording --run 01234567 --result RESULT --as NAME$",
        ),
        "of a source": ([task(FEE), due_at(HOUR)], "--result RESULT --source TEXT --accessed today --as NAME$"),
        "of a measurement": (
            [task(Check(id="speed", evidence="measurement")), due_at(HOUR, "speed")],
            "RESULT --measurement TEXT --as",
        ),
        "one that is not yet due": ([task(valid_for="2h"), *PASSED, DONE], "Nothing. The run is closed."),
        "one that failed": (
            [task(valid_for="2h"), *PASSED, DONE, ran(result="fail")],
            "Since the close, unit failed its recheck.",
        ),
        "a failure in a run that was stopped": ([task(), *FAILED, STOPPED], "The owner decides"),
        "changed since, with files": (
            [task(), *PASSED, DONE, edited()],
            "changed. `runcard check` opens a linked run.$",
        ),
        "and with none": (
            [By(task(), workspace=None), *PASSED, DONE, edited("order:A", "named:1", "named:2")],
            "Begin another: runcard start --after 01234567 --no-workspace$",
        ),
    },
)
def test_the_next_action(history, then):
    assert then in when(next_action, history, HOUR) + "$"
