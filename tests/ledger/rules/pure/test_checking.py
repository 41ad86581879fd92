from msgspec.structs import replace

from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Check
from runcard.ledger.core.events import WORKER
from runcard.ledger.core.rules.checking import (
    decide_acceptance,
    decide_addition,
    decide_deferral,
    decide_drop,
    decide_judgement,
    plan,
)
from support.given import (
    ACCESS,
    ADDED,
    CHECKER,
    CLOSED,
    COPIED,
    DONE,
    DONE_FOR_AN_HOUR,
    FEE,
    LINT,
    NOT_A_RUN,
    NOT_THEIRS,
    OWNER,
    PASSED,
    READY,
    SESSION,
    STOPPED,
    UNIT,
    WORDING,
    accepted_subjects,
    bad_input,
    cases,
    compared,
    concern,
    deferred,
    due_at,
    edited,
    judged,
    project,
    raised,
    ran,
    refused,
    task,
    verdict,
    when,
)

ALL = task(UNIT, WORDING, LINT, READY)


@cases(
    "history, only, then",
    {
        "pre-flight first, and nothing that is judged": ([ALL], [], ["ready", "unit", "lint"]),
        "an ad-hoc check too": ([task(), ADDED], [], ["unit", "make-1"]),
        "not one that is deferred": ([ALL, deferred("lint")], [], ["ready", "unit"]),
        "unless it is named": ([task(), deferred("unit")], ["unit"], ["unit"]),
        "a pre-flight check comes along": ([ALL], ["lint"], ["ready", "lint"]),
        "until it has passed": ([ALL, ran("ready")], ["lint"], ["lint"]),
        "a judged check": ([ALL], ["wording"], refused("PASS needs evidence", "judged by someone")),
        "a closed run": ([ALL, STOPPED], [], CLOSED),
        "a session": ([SESSION], [], NOT_A_RUN),
        "one that is done": ([task(), *PASSED, DONE], [], CLOSED),
        "unless its passes were good only for a time": (DONE_FOR_AN_HOUR, [], ["unit"]),
        "again, if the recheck could not tell": ([*DONE_FOR_AN_HOUR, ran(result="unknown")], [], ["unit"]),
        "or measured nothing": ([*DONE_FOR_AN_HOUR, ran(result="not_measured")], [], ["unit"]),
        "but not if it failed": ([*DONE_FOR_AN_HOUR, ran(result="fail")], [], CLOSED),
        "nor after a change": ([*DONE_FOR_AN_HOUR, edited()], [], CLOSED),
        "nor in a copy": ([*DONE_FOR_AN_HOUR, COPIED], [], CLOSED),
        "nor after another close": ([task(valid_for="1h"), *PASSED, STOPPED], [], CLOSED),
        "nor what was deferred": ([task(valid_for="1h"), deferred("unit"), *PASSED, DONE], [], CLOSED),
        "in an open run, every check": ([task(UNIT, LINT, valid_for="1h"), *PASSED], [], ["unit", "lint"]),
    },
)
def test_which_checks_are_executed(history, only, then):
    planned = when(plan, history, only, baseline=False)
    assert ([entry.check.id for entry in planned] if isinstance(planned, list) else planned) == then


def added(**fields):
    return ev.CheckAdded(check=Check(id="make-1", **fields), command="make")


LESS = refused("no self-sign-off", "change what 'make-1' expects")


@cases(
    "history, actor, addition, then",
    {
        "a new check": ([task(), *PASSED], WORKER, added(), "added"),
        "the same again": ([task(), added(expect="5", min_tests=2)], WORKER, added(expect="5", min_tests=2), []),
        "one whose command was erased": ([task(), replace(added(), command=None)], WORKER, added(), "added"),
        "a higher standard": ([task(), added()], WORKER, added(expect="5", min_tests=1), "added"),
        "another setting": ([task(), added()], WORKER, added(timeout_s=5), "added"),
        "another expectation": ([task(), added(expect="5")], WORKER, added(expect="6"), LESS),
        "fewer tests": ([task(), added(min_tests=3)], WORKER, added(min_tests=2), LESS),
        "no count of tests": ([task(), added(min_tests=1)], WORKER, added(), LESS),
        "which a checker may ask": ([task(), added(expect="5")], CHECKER, added(), "added"),
        "and anyone outside a task": ([project(), added(expect="5")], WORKER, added(), "added"),
        "a closed run": ([task(), STOPPED], OWNER, added(), CLOSED),
        "even one that takes rechecks": (DONE_FOR_AN_HOUR, OWNER, added(), CLOSED),
    },
)
def test_adding_a_check(history, actor, addition, then):
    assert when(decide_addition, history, actor, addition, False) == ([addition] if then == "added" else then)


def test_a_baseline_comes_before_any_verdict():
    assert when(decide_addition, [task()], WORKER, ADDED, True) == [ADDED]
    assert when(decide_addition, [task(), *PASSED], WORKER, ADDED, True) == refused("a baseline comes first", "#3")
    assert when(plan, DONE_FOR_AN_HOUR, [], baseline=True) == CLOSED


DROPPED = [ev.CheckDropped(check="make-1", reason="Why")]


@cases(
    "history, actor, name, then",
    {
        "an ad-hoc check": ([project(), ADDED], WORKER, "make-1", DROPPED),
        "from a task, by a checker": ([task(), ADDED], CHECKER, "make-1", DROPPED),
        "from a task, by the worker": ([task(), ADDED], WORKER, "make-1", NOT_THEIRS),
        "a task's own": ([task()], OWNER, "unit", refused("cases come first", "runcard amend")),
        "a project's own": ([project()], OWNER, "unit", refused("cases come first", "runcard.toml")),
        "twice": ([project(), ADDED, *DROPPED, *DROPPED], WORKER, "make-1", bad_input("no check 'make-1'")),
        "a closed run": ([project(), ADDED, STOPPED], OWNER, "make-1", CLOSED),
    },
)
def test_dropping_a_check(history, actor, name, then):
    assert when(decide_drop, history, actor, name, "Why") == then


SUM, SPEED = Check(id="sum", evidence="calculation"), Check(id="speed", evidence="measurement")
GO = Check(id="go", evidence="person", preflight=True)
JUDGED = task(UNIT, WORDING, FEE, SUM, SPEED, Check(id="plain"), Check(id="roles", category="state_model"))
SOURCE = {"source": "the tariff", "accessed": "2020-01-02"}
RECHECK = {"result": "time_sensitive", "source": "the door", "recheck_owner": "lee", "recheck_us": 1}
NO_RECHECK = refused("PASS needs evidence", "a time-sensitive result")
OVERRULED = judged("fee", "unsupported")
DONE_UNTIL_DUE = (task(FEE, WORDING), due_at(1), judged(), verdict(fee=2, wording=3), DONE)


@cases(
    "history, actor, check, fields, then",
    {
        "a person's word": ([JUDGED], CHECKER, "wording", {}, "recorded"),
        "not the worker's": ([JUDGED], WORKER, "wording", {}, refused("no self-sign-off", "needs a person")),
        "a person is needed by default": ([JUDGED], WORKER, "plain", {}, refused("no self-sign-off", "needs a person")),
        "the worker may report a failure": ([JUDGED], WORKER, "wording", {"result": "fail"}, "recorded"),
        "a model's opinion": (
            [JUDGED],
            CHECKER,
            "fee",
            {"evidence": "model", **SOURCE},
            refused("no self-sign-off", "model"),
        ),
        "a source and its day": ([JUDGED], WORKER, "fee", SOURCE, "recorded"),
        "a source with no day": (
            [JUDGED],
            OWNER,
            "fee",
            {"source": "the tariff"},
            refused("no self-sign-off", "--accessed"),
        ),
        "a blank source": ([JUDGED], OWNER, "fee", SOURCE | {"source": " "}, NOT_THEIRS),
        "a calculation": ([JUDGED], WORKER, "sum", {"calculation": "2 + 2"}, "recorded"),
        "no calculation": ([JUDGED], OWNER, "sum", SOURCE, refused("no self-sign-off", "--calculation")),
        "a measurement": ([JUDGED], WORKER, "speed", {"measurement": "41 ms"}, "recorded"),
        "no measurement": ([JUDGED], OWNER, "speed", SOURCE, refused("no self-sign-off", "--measurement")),
        "time-sensitive": ([JUDGED], WORKER, "fee", RECHECK, "recorded"),
        "with no owner": ([JUDGED], WORKER, "fee", RECHECK | {"recheck_owner": None}, NO_RECHECK),
        "with no source": ([JUDGED], WORKER, "fee", RECHECK | {"source": None}, NO_RECHECK),
        "with no time": ([JUDGED], WORKER, "fee", RECHECK | {"recheck_us": None}, NO_RECHECK),
        "with a time that has come": ([JUDGED], WORKER, "fee", RECHECK | {"recheck_us": 0}, NO_RECHECK),
        "an executed check": ([JUDGED], OWNER, "unit", {}, refused("PASS needs evidence", "is executed")),
        "a blocking check": ([JUDGED], WORKER, "roles", {"result": "fail"}, refused("no self-sign-off", "blocking")),
        "a blocking check, by a checker": ([JUDGED], CHECKER, "roles", {}, "recorded"),
        "overruling a checker": (
            [JUDGED, OVERRULED],
            WORKER,
            "fee",
            SOURCE,
            refused("no self-sign-off", "overrule lee"),
        ),
        "as the owner may": ([JUDGED, OVERRULED], OWNER, "fee", SOURCE, "recorded"),
        "or after a change": ([JUDGED, OVERRULED, edited()], WORKER, "fee", SOURCE, "recorded"),
        "overruling oneself": ([JUDGED, judged("fee", "fail", WORKER)], WORKER, "fee", SOURCE, "recorded"),
        "before pre-flight": ([task(WORDING, READY)], OWNER, "wording", {}, refused("pre-flight comes first", "ready")),
        "after it": ([task(WORDING, READY), ran("ready")], OWNER, "wording", {}, "recorded"),
        "outside a task": ([project(WORDING, READY)], OWNER, "wording", {}, "recorded"),
        "another pre-flight check": ([task(GO, READY)], OWNER, "go", {}, "recorded"),
        "a closed run": ([JUDGED, STOPPED], OWNER, "wording", {}, CLOSED),
        "a session": ([SESSION], OWNER, "wording", {}, NOT_A_RUN),
        "a recheck after the close": (DONE_FOR_AN_HOUR, CHECKER, "wording", {}, "recorded"),
        "of a time-sensitive result": (DONE_UNTIL_DUE, CHECKER, "fee", SOURCE, "recorded"),
        "which needs its evidence too": (DONE_UNTIL_DUE, CHECKER, "fee", {}, NOT_THEIRS),
        "not of a result that is good for ever": (DONE_UNTIL_DUE, CHECKER, "wording", {}, CLOSED),
        "nor of a check that the run lacks": (DONE_UNTIL_DUE, CHECKER, "other", {}, CLOSED),
    },
)
def test_judging_a_check(history, actor, check, fields, then):
    judgement = judged(check, **fields).event
    assert when(decide_judgement, history, actor, 0, judgement, None) == ([judgement] if then == "recorded" else then)


@cases(
    "start, tree, is_taken",
    {
        "the whole digest": (JUDGED, "sha256:aa", True),
        "its beginning": (JUDGED, "a", True),
        "other files": (JUDGED, "sha256:bb", False),
        "no files": (replace(JUDGED, tree=None), "a", False),
    },
)
def test_a_judgement_of_a_packet_needs_the_same_files(start, tree, is_taken):
    then = [judged().event] if is_taken else refused("PASS needs evidence", "changed since that packet")
    assert when(decide_judgement, [start], OWNER, 0, judged().event, tree) == then


def not_explicit(words):
    return refused("a deferral is explicit", words)


@cases(
    "history, actor, check, is_durable, then",
    {
        "accepted by name": ([task()], CHECKER, "unit", True, "recorded"),
        "not by the worker": ([task()], WORKER, "unit", True, NOT_THEIRS),
        "with a key, by the owner": ([task(owner_key="ssh")], OWNER, "unit", True, "recorded"),
        "and nobody else": (
            [task(owner_key="ssh")],
            CHECKER,
            "unit",
            True,
            refused("no self-sign-off", "only the owner"),
        ),
        "a promise": ([task()], OWNER, "unit", False, not_explicit("not a durable artifact")),
        "a blocking check": ([task(ACCESS)], OWNER, "access", True, not_explicit("blocking category 'Permissions'")),
        "another category": ([task(ACCESS, blocking_categories=("money",))], OWNER, "access", True, "recorded"),
        "a pre-flight check": ([task(READY)], OWNER, "ready", True, not_explicit("is a pre-flight check")),
        "outside a task": ([project()], OWNER, "unit", True, not_explicit("only a task")),
        "a closed run": ([task(), STOPPED], OWNER, "unit", True, CLOSED),
        "a session": ([SESSION], OWNER, "unit", True, NOT_A_RUN),
    },
)
def test_deferring_a_check(history, actor, check, is_durable, then):
    deferral = deferred(check).event
    assert when(decide_deferral, history, actor, deferral, is_durable) == ([deferral] if then == "recorded" else then)


ACCEPTED = accepted_subjects("s1").event
HELD = raised(concern())
KEYED = task(owner_key="ssh")


@cases(
    "history, actor, reason, then",
    {
        "a held change": ([task(), HELD], CHECKER, ACCEPTED.reason, [ACCEPTED]),
        "one that could not be compared": ([task(), raised(concern("unknown"))], CHECKER, ACCEPTED.reason, [ACCEPTED]),
        "a clear one needs nobody": ([task(), compared("clear")], CHECKER, "Fine", []),
        "only once": ([task(), HELD, ACCEPTED], CHECKER, "Fine", []),
        "never by the worker": ([task(), HELD], WORKER, "Fine", NOT_THEIRS),
        "not without a reason": ([task(), HELD], CHECKER, " ", refused("tests were changed", "reason")),
        "nothing unseen": ([task()], CHECKER, "Fine", []),
        "after another edit": (
            [task(), HELD, edited()],
            CHECKER,
            ACCEPTED.reason,
            [accepted_subjects("s1", tree="sha256:bb").event],
        ),
        "a closed run": ([task(), HELD, STOPPED], CHECKER, "Fine", CLOSED),
        "a session": ([SESSION], CHECKER, "Fine", NOT_A_RUN),
        "with a key, by the owner": ([KEYED, HELD], OWNER, ACCEPTED.reason, [ACCEPTED]),
        "and nobody else": (
            [KEYED, HELD],
            CHECKER,
            "Fine",
            refused("no self-sign-off", "only the owner can accept a change"),
        ),
        "one that is clear of another base": (
            [task(), HELD, compared("clear", base="@1")],
            CHECKER,
            ACCEPTED.reason,
            [ACCEPTED],
        ),
        "after other tests were accepted": (
            [task(), accepted_subjects("s2"), HELD],
            CHECKER,
            ACCEPTED.reason,
            [ACCEPTED],
        ),
        "only the comparison that is shown": (
            [task(), HELD, raised(concern(subjects=("s2",), files={"b": None}))],
            CHECKER,
            ACCEPTED.reason,
            [ACCEPTED],
        ),
        "a hold on one tree": (
            [task(), compared("held")],
            CHECKER,
            ACCEPTED.reason,
            [accepted_subjects("tree:sha256:aa").event],
        ),
        "no files": ([ev.RunStarted(), compared("held", None)], CHECKER, "Fine", []),
    },
)
def test_accepting_a_change_to_the_tests(history, actor, reason, then):
    assert when(decide_acceptance, history, actor, reason) == then
