from runcard.ledger.base.ids import private_workspace
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Budget
from runcard.ledger.core.events import RUNTIME, WORKER
from runcard.ledger.core.rules.verdicts import decide_following, decide_verdict
from support.given import (
    ACCESS,
    CHECKER,
    CLOSED,
    COPIED,
    DONE,
    FAILED,
    FEE,
    HOUR,
    LAST_ROUND,
    LINT,
    NOT_A_RUN,
    NOT_THEIRS,
    OWNER,
    READY,
    RUN,
    SESSION,
    STOPPED,
    UNIT,
    UNREADABLE,
    WORDING,
    By,
    accepted,
    acted,
    bad_input,
    cases,
    closed_as,
    compared,
    deferred,
    due_at,
    edited,
    judged,
    project,
    quarantined,
    ran,
    refused,
    restored,
    task,
    terms,
    verdict,
    when,
)


def reviewed(by=CHECKER, **fields):
    return By(verdict("revise", reason="Unreadable", **fields), by)


ONE_ROUND = task(budget=Budget(rounds=1))
OUT_OF_ROUNDS = "After 1 revision round, which is all that the contract allows: "


@cases(
    "history, asked, then",
    {
        "all pass": ([task(UNIT, LINT), ran(), ran("lint")], ["unit"], [verdict(unit=2, lint=3)]),
        "some have not run": ([task(UNIT, LINT), ran()], ["unit"], [verdict(partial=True, unit=2)]),
        "one that was asked is unknown": ([task(UNIT, LINT), ran(), ran("lint", "unknown")], ["unit", "lint"], []),
        "a stale pass is none": ([task(), ran(), edited()], ["unit"], []),
        "a pass that is being repeated is none": ([task(), ran(), ev.CheckStarted(check="unit")], ["unit"], []),
        "a baseline is no result": ([task(), ran(baseline=True)], ["unit"], []),
        "the same bytes again": ([task(), ran(), edited(), restored()], ["unit"], [verdict(unit=2)]),
        "deferrals alone": ([task(), deferred("unit")], [], []),
        "a deferral covers a failure": (
            [task(UNIT, LINT), ran(), ran("lint", "fail"), deferred("lint")],
            ["unit"],
            [verdict(unit=2, lint=4)],
        ),
        "a pass is better evidence than a deferral": ([task(), deferred("unit"), ran()], ["unit"], [verdict(unit=3)]),
        "a blocking check cannot be deferred": (
            [task(UNIT, ACCESS), ran(), ran("access", "fail"), deferred("access")],
            ["unit"],
            [verdict("revise", discrepancy="access", unit=2, access=3)],
        ),
        "not yet due": ([task(UNIT, FEE), ran(), due_at(HOUR + 1)], ["fee"], [verdict(unit=2, fee=3)]),
        "due": ([task(UNIT, FEE), ran(), due_at(HOUR)], ["fee"], []),
        "a failure": ([task(), ran(result="fail")], ["unit"], [verdict("revise", discrepancy="unit", unit=2)]),
        "a stale result is no evidence for a revision": (
            [task(UNIT, LINT), ran("lint"), edited(), ran(result="fail")],
            ["unit"],
            [verdict("revise", "sha256:bb", discrepancy="unit", unit=4)],
        ),
        "a closed run": ([task(), ran(), STOPPED], ["unit"], []),
        "an obstacle": ([task(), ran(), quarantined()], ["unit"], []),
        "protected files changed": ([task(protect=("*.py",)), edited(), ran()], ["unit"], []),
        "a failed pre-flight check ends a task": (
            [task(UNIT, READY), ran("ready", "fail")],
            ["ready"],
            closed_as("fail", "halted", "The pre-flight check 'ready' failed.", discrepancy="ready", ready=2),
        ),
        "but not a project's run": (
            [project(READY), ran("ready", "fail")],
            ["ready"],
            [verdict("revise", discrepancy="ready", ready=2)],
        ),
        "failing again with no change is no round": (
            [ONE_ROUND, *FAILED],
            ["unit"],
            [verdict("revise", discrepancy="unit", unit=2)],
        ),
        "the last round fails": (
            [ONE_ROUND, *FAILED, edited(), restored()],
            ["unit"],
            closed_as("timebox", "budget", OUT_OF_ROUNDS + "'unit' still does not pass.", discrepancy="unit", unit=2),
        ),
        "a project has no rounds": (
            [project(budget=Budget(rounds=0)), ran(result="fail")],
            ["unit"],
            [verdict("revise", discrepancy="unit", unit=2)],
        ),
        "files that a comparison held": ([task(), ran(), compared("held")], ["unit"], []),
        "a pass that has run out": ([task(valid_for="1h"), ran()], ["unit"], []),
    },
)
def test_the_verdict_that_follows(history, asked, then):
    assert when(decide_following, history, RUNTIME, HOUR, asked) == then


def timed_out(check, tree="sha256:bb", **evidence):
    reason = f"{OUT_OF_ROUNDS}'{check}' still does not pass."
    return closed_as("timebox", "budget", reason, tree=tree, discrepancy=check, **evidence)


WORSE = judged(result="fail")
STARTED = ev.CheckStarted(check="unit")
RERUN, FAILS_AGAIN = (STARTED, ran(started=9)), (STARTED, ran(result="fail", started=9))
WITHOUT_FILES = (By(LAST_ROUND[0], workspace=private_workspace(RUN)), *LAST_ROUND[1:-1], acted())


@cases(
    "history, asked, then",
    {
        "a judged failure waits for the other judge": ([*LAST_ROUND, *RERUN, WORSE], ["wording"], []),
        "and for what is executed": ([*LAST_ROUND, judged("fee"), WORSE], ["wording"], []),
        "and then closes the run": (
            [*LAST_ROUND, *RERUN, WORSE, judged("fee")],
            ["fee"],
            timed_out("wording", unit=8, wording=9, fee=10),
        ),
        "an executed failure waits for those who judged before": ([*LAST_ROUND, *FAILS_AGAIN], ["unit"], []),
        "but not for one who never did": (
            [task(UNIT, WORDING, budget=Budget(rounds=1)), *FAILED, edited(), *FAILS_AGAIN],
            ["unit"],
            timed_out("unit", unit=6),
        ),
        "nor for a command that was not asked for": (
            [task(UNIT, LINT, budget=Budget(rounds=1)), ran("lint"), *FAILED, edited(), *FAILS_AGAIN],
            ["unit"],
            timed_out("unit", unit=7),
        ),
        "nothing waits for a deferred check": (
            [*LAST_ROUND, *RERUN, WORSE, deferred("fee")],
            ["wording"],
            timed_out("wording", unit=8, wording=9, fee=10),
        ),
        "or a pre-flight one": (
            [task(READY, WORDING, budget=Budget(rounds=1)), ran("ready"), verdict("revise"), edited(), WORSE],
            ["wording"],
            timed_out("wording", wording=5),
        ),
        "a result from an earlier round is still to come": ([*WITHOUT_FILES, *RERUN, WORSE], ["wording"], []),
        "a second opinion does not save the round": ([*LAST_ROUND, *RERUN, WORSE, judged()], ["wording"], []),
        "which closes once the rest are in": (
            [*LAST_ROUND, *RERUN, WORSE, judged(), judged("fee")],
            ["fee"],
            timed_out("wording", unit=8, wording=10, fee=11),
        ),
        "an earlier round waits for nobody": (
            [LAST_ROUND[0], WORSE],
            ["wording"],
            [verdict("revise", discrepancy="wording", wording=2)],
        ),
    },
)
def test_the_last_round_takes_every_result_before_it_closes(history, asked, then):
    assert when(decide_following, history, RUNTIME, 0, asked) == then


@cases(
    "result, then",
    {
        "pass": ("pass", verdict(reused=("unit",), unit=2)),
        "fail": ("fail", verdict("revise", discrepancy="unit", reused=("unit",), unit=2)),
    },
)
def test_a_verdict_names_the_results_that_were_reused(result, then):
    assert when(decide_following, [task(), ran(result=result)], RUNTIME, 0, ["unit"], ("unit",)) == [then]


def test_an_amendment_that_allows_more_rounds_lets_the_work_go_on():
    more = ev.ContractAdopted(contract=terms(UNIT, WORDING, FEE, budget=Budget(rounds=2)))
    then = verdict("revise", "sha256:bb", discrepancy="wording", wording=7)
    assert when(decide_following, [*LAST_ROUND, WORSE, more], RUNTIME, 0, ["wording"]) == [then]


def failed(check, tests=None):
    return ran(check, "fail", tally=ev.Tally(runner="pytest", failed=tests))


@cases(
    "failures, largest",
    {
        "pre-flight before blocking": ([failed("access"), failed("ready")], "ready"),
        "blocking before many tests": ([failed("unit", 9), failed("access")], "access"),
        "more tests": ([failed("unit", 1), failed("lint", 2)], "lint"),
        "one test before no count": ([failed("unit"), failed("lint", 1)], "lint"),
        "a failure before a lack of support": ([judged("fee", "unsupported"), failed("lint")], "lint"),
        "a lack of support": ([judged("fee", "unsupported")], "fee"),
    },
)
def test_a_revision_names_the_largest_discrepancy(failures, largest):
    (given_verdict,) = when(decide_following, [project(FEE, UNIT, LINT, ACCESS, READY), *failures], RUNTIME, 0, [])
    assert given_verdict.discrepancy == largest


def lacks(words):
    return refused("PASS needs evidence", words)


STANDS = refused("no self-sign-off", "lee asked for a revision at #3")


@cases(
    "history, actor, then",
    {
        "every check passed": ([task(), ran()], WORKER, [verdict(reason="Why", unit=2)]),
        "one has not run": ([task(UNIT, LINT), ran()], OWNER, lacks("lint is not measured")),
        "one failed": ([task(), ran(result="fail")], OWNER, lacks("unit is fail")),
        "one is stale": ([task(), ran(), edited()], OWNER, lacks("unit is stale")),
        "one is running": ([task(), ran(), ev.CheckStarted(check="unit")], OWNER, lacks("unit is unfinished")),
        "one is due": ([task(UNIT, FEE), ran(), due_at(HOUR)], OWNER, lacks("fee is overdue")),
        "none passed": ([task(), deferred("unit")], OWNER, lacks("no check has passed")),
        "an event cannot be read": ([task(), ran(), By(UNREADABLE, critical=True)], OWNER, lacks("event #3")),
        "but that one is not critical": ([task(), ran(), UNREADABLE], OWNER, [verdict(reason="Why", unit=2)]),
        "quarantine": ([task(), ran(), quarantined()], OWNER, refused("quarantine", "--release --as dana")),
        "protected files": ([task(protect=("*.py",)), edited(), ran()], CHECKER, refused("protected files", "app.py")),
        "which the owner may accept": (
            [task(protect=("*.py",)), edited(), ran()],
            OWNER,
            [verdict("pass", "sha256:bb", reason="Why", unit=3)],
        ),
        "other files": (
            [task(protect=("tests/",)), edited(), ran()],
            WORKER,
            [verdict("pass", "sha256:bb", reason="Why", unit=3)],
        ),
        "a reviewer's revise binds the worker": ([task(), ran(), reviewed()], WORKER, STANDS),
        "and runcard": ([task(), ran(), reviewed()], RUNTIME, STANDS),
        "so does the owner's": ([task(), ran(), reviewed(OWNER)], WORKER, NOT_THEIRS),
        "even after a change that is undone": ([task(), ran(), reviewed(), edited(), restored()], WORKER, STANDS),
        "but not after a real change": (
            [task(), ran(), reviewed(), edited(), ran()],
            WORKER,
            [verdict("pass", "sha256:bb", reason="Why", unit=5)],
        ),
        "nor a reviewer": ([task(), ran(), reviewed()], CHECKER, [verdict(reason="Why", unit=2)]),
        "nor outside a task": ([project(), ran(), reviewed()], WORKER, [verdict(reason="Why", unit=2)]),
        "nor if it was the worker's own": ([task(), ran(), reviewed(WORKER)], WORKER, [verdict(reason="Why", unit=2)]),
        "nor if it only named a failing check": (
            [task(), reviewed(discrepancy="unit"), ran()],
            WORKER,
            [verdict(reason="Why", unit=3)],
        ),
        "a closed run": ([task(), ran(), STOPPED], OWNER, CLOSED),
        "a copy": (
            [task(), ran(), COPIED],
            OWNER,
            refused("closed is final", "run 01234567 is a copy from ledger fedcba98"),
        ),
        "a session": ([SESSION], OWNER, NOT_A_RUN),
        "after a failure in the last round": (
            [*LAST_ROUND, *RERUN, WORSE, judged(), judged("fee")],
            OWNER,
            refused("rounds", "'wording' failed"),
        ),
        "files that a comparison held": (
            [task(), ran(), compared("held")],
            OWNER,
            refused("tests were changed", "the comparison at #3 found"),
        ),
        "until a person accepts them": (
            [task(), ran(), compared("held")],
            WORKER,
            refused("tests were changed", "check --accept REASON --as dana"),
        ),
        "as one has": ([task(), ran(), compared("held"), accepted()], WORKER, [verdict(reason="Why", unit=2)]),
    },
)
def test_asking_for_a_pass(history, actor, then):
    assert when(decide_verdict, history, actor, HOUR, "pass", "Why") == then


@cases(
    "only, then",
    {
        "part of the checks": (["unit", "unit"], [verdict(partial=True, unit=2)]),
        "one without a result": (["lint"], lacks("lint is not measured")),
        "a misspelt one": (["unti"], bad_input("Did you mean 'unit'?")),
    },
)
def test_a_pass_for_some_checks_is_partial(only, then):
    assert when(decide_verdict, [task(UNIT, LINT), ran()], WORKER, 0, "pass", None, only) == then


@cases(
    "history, actor, value, reason, then",
    {
        "revise with no cause": ([task()], CHECKER, "revise", None, refused("a revision names its discrepancy")),
        "revise with a reason": ([task()], CHECKER, "revise", "Why", [verdict("revise", reason="Why")]),
        "revise with a failure": (
            [task(), ran(result="fail")],
            CHECKER,
            "revise",
            None,
            [verdict("revise", discrepancy="unit", unit=2)],
        ),
        "revise in the last round": (
            [ONE_ROUND, reviewed(), edited(), restored()],
            CHECKER,
            "revise",
            "Why.",
            closed_as("timebox", "budget", OUT_OF_ROUNDS + "Why."),
        ),
        "the worker cannot end a task": (
            [task()],
            WORKER,
            "fail",
            "Why",
            refused("no self-sign-off", "the verdict fail"),
        ),
        "a checker can": ([task(), ran()], CHECKER, "fail", "Why", closed_as("fail", "finished", "Why", unit=2)),
        "anyone can end a project's run": (
            [project()],
            WORKER,
            "timebox",
            "Why",
            closed_as("timebox", "budget", "Why"),
        ),
        "the worker may give up": ([task()], WORKER, "blocked", "Why", closed_as("blocked", "finished", "Why")),
        "if it says why": ([task()], WORKER, "blocked", None, refused("no self-sign-off", "as blocked says why")),
        "which a checker need not": ([task()], CHECKER, "blocked", None, closed_as("blocked", "finished", None)),
    },
)
def test_asking_for_another_verdict(history, actor, value, reason, then):
    assert when(decide_verdict, history, actor, 0, value, reason) == then


@cases(
    "history, remedy",
    {
        "a task that is done": ([task(), DONE], "closed as pass. `runcard check` opens a linked run."),
        "a project's run": ([project(), STOPPED], "closed as blocked. `runcard check` opens a linked run."),
        "a task that was stopped": ([task(), STOPPED], "start --after 01234567 --reason TEXT --as dana"),
        "one with no owner": ([task(owner=None), STOPPED], "--reason TEXT --as NAME"),
        "one with no files": ([By(task(), workspace=None), DONE], "runcard start --after 01234567 --no-workspace"),
    },
)
def test_a_closed_run_says_how_to_go_on(history, remedy):
    assert when(decide_verdict, history, OWNER, 0, "fail", None) == refused("closed is final", remedy)
