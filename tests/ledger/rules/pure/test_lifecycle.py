from msgspec.structs import replace

from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Budget, Check
from runcard.ledger.core.events import WORKER
from runcard.ledger.core.rules.lifecycle import (
    decide_amendment,
    decide_annotation,
    decide_close,
    decide_halt,
    decide_quarantine,
    decide_release,
    decide_start,
    decide_timebox,
    misspelt_categories,
    require_budget_kept,
)
from support.given import (
    ADDED,
    CHECKER,
    CLOSED,
    COPIED,
    DONE,
    FAILED,
    FEE,
    HOUR,
    LINT,
    NOT_A_RUN,
    NOT_THEIRS,
    OWNER,
    PASSED,
    RUN,
    SESSION,
    STOPPED,
    UNIT,
    By,
    acted,
    bad_input,
    cases,
    closed_as,
    compared,
    deferred,
    due_at,
    edited,
    noted,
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

OTHER, BARE = task(goal="Other"), ev.RunStarted()
AGAIN = replace(task(), after=RUN, reason="Why")
UNDER_WAY = refused("rounds", "run 01234567 is under way")
A_ROUND = (*FAILED, edited(), ran(), verdict(unit=5))


def starting(earlier, start, actor):
    return decide_start(start, actor, earlier)


def case(name, expect="ok"):
    return Check(id=name, run="true", case=name, expect=expect)


@cases(
    "start, then",
    {
        "all three cases": (task(case("ordinary"), case("edge"), case("missing")), "started"),
        "a case that expects nothing": (
            task(case("ordinary"), case("edge", None)),
            refused("cases come first", "no edge or missing"),
        ),
        "no goal": (project(), refused("cases come first", "no task contract")),
        "no contract": (BARE, refused("cases come first", "no task contract")),
    },
)
def test_a_strict_start(start, then):
    assert when(lambda _: decide_start(start, WORKER, None, strict=True), []) == (start if then == "started" else then)
    assert decide_start(start, WORKER, None) == start


def misspelt(category, meant):
    return [f"The category '{category}' of check 'unit' blocks nothing. Did you mean '{meant}'?"]


@cases(
    "category, contract, then",
    {
        "a near miss": ("permission", {}, misspelt("permission", "permissions")),
        "in capitals": ("PERMISSION", {}, misspelt("PERMISSION", "permissions")),
        "of the contract's own": ("monei", {"blocking_categories": ("MONEY",)}, misspelt("monei", "MONEY")),
        "another spelling that does block": ("State_Model", {}, []),
        "the contract's own": ("money", {"blocking_categories": ("money",)}, []),
        "another word": ("emission rates", {}, []),
        "one that only sounds alike": ("persons", {}, []),
        "none": (None, {}, []),
    },
)
def test_a_category_that_nearly_blocks_is_pointed_out(category, contract, then):
    assert misspelt_categories(terms(replace(UNIT, category=category), **contract)) == then


@cases(
    "earlier, start, actor, then",
    {
        "after a session": ([SESSION], task(), WORKER, "started"),
        "beside a project's run that fails": ([project(), *FAILED], task(), WORKER, "started"),
        "beside a task that has not begun": ([task()], task(), WORKER, "started"),
        "beside one that passes": ([task(), *PASSED], task(), WORKER, "started"),
        "beside one that awaits a revision": ([task(), *FAILED], OTHER, WORKER, UNDER_WAY),
        "with no contract": ([task(), *FAILED], BARE, CHECKER, UNDER_WAY),
        "which the owner may set aside": ([task(), *FAILED], OTHER, OWNER, "started"),
        "but not begin anew": ([task(), *FAILED], task(), OWNER, UNDER_WAY),
        "unless it has a key": ([replace(task(), keyed=True), *FAILED], task(), WORKER, "started"),
        "the same task, to get its rounds back": ([task(), *A_ROUND], task(), WORKER, UNDER_WAY),
        "another, once it passes": ([task(), *A_ROUND], OTHER, WORKER, "started"),
        "after a task that was stopped": ([task(), STOPPED], OTHER, WORKER, CLOSED),
        "after one that is done": ([task(), DONE], task(), WORKER, "started"),
        "the next attempt": ([task(), STOPPED], AGAIN, OWNER, "started"),
        "is the owner's": ([task(), STOPPED], AGAIN, CHECKER, refused("no self-sign-off", "lee is a checker")),
        "and not the worker's": (
            [task(), STOPPED],
            AGAIN,
            WORKER,
            refused("no self-sign-off", "an unnamed actor is a worker"),
        ),
        "needs a reason": (
            [task(), STOPPED],
            replace(AGAIN, reason=None),
            OWNER,
            refused("closed is final", "its reason"),
        ),
        "that is not blank": ([task(), STOPPED], replace(AGAIN, reason=" "), OWNER, CLOSED),
        "and a close": ([task()], AGAIN, OWNER, refused("closed is final", "run 01234567 is still open")),
        "anyone follows a task that is done": ([task(), DONE], AGAIN, WORKER, "started"),
        "or a project's run": ([project(), STOPPED], AGAIN, WORKER, "started"),
    },
)
def test_starting_a_run(earlier, start, actor, then):
    assert when(starting, earlier, start, actor) == (start if then == "started" else then)


GUARDED = task(protect=("*.py",))


@cases(
    "earlier, start, actor, inherits",
    {
        "the worker's new task": ([GUARDED], OTHER, WORKER, True),
        "the worker's run with no contract": ([project(protect=("*.py",))], BARE, WORKER, True),
        "what the earlier run itself inherited": ([replace(task(), protect=("*.py",))], OTHER, WORKER, True),
        "the owner's next task": ([GUARDED, STOPPED], OTHER, OWNER, True),
        "the owner's run with no goal": ([GUARDED, STOPPED], BARE, OWNER, False),
        "the owner's task after a project's run": ([project(protect=("*.py",))], OTHER, OWNER, False),
        "a project's run that is done": ([project(protect=("*.py",)), DONE], OTHER, WORKER, True),
        "the follow-up of a task that is done": ([GUARDED, DONE], AGAIN, WORKER, True),
        "another goal after it": ([GUARDED, DONE], replace(OTHER, after=RUN), WORKER, False),
        "the same goal, begun afresh": ([GUARDED, DONE], task(), WORKER, False),
    },
)
def test_starting_again_launders_no_protected_change(earlier, start, actor, inherits):
    then = replace(start, protect=("*.py",), protected={"app.py": "file:1"}) if inherits else start
    assert when(starting, [*earlier, edited(), edited("README")], start, actor) == then


def test_a_new_contracts_protection_reaches_back_to_the_earlier_run():
    start = replace(GUARDED, protect=("docs/",))
    assert when(starting, [task(), edited()], start, WORKER) == replace(start, protected={"app.py": "file:1"})


CAPPED = task(budget=Budget(tool_calls=5))


@cases(
    "earlier, contract, then",
    {
        "calls were spent": ([CAPPED, acted()], terms(), UNDER_WAY),
        "none were": ([CAPPED], terms(), None),
        "nothing limits them": ([task(), acted()], terms(), None),
        "it is closed": ([CAPPED, acted(), DONE], terms(), None),
        "another goal": ([CAPPED, acted()], terms(goal="Other"), None),
        "no goal": ([project(budget=Budget(tool_calls=5)), acted()], terms(goal=None), None),
        "no contract": ([CAPPED, acted()], None, None),
    },
)
def test_starting_again_resets_no_budget(earlier, contract, then):
    assert when(lambda state: require_budget_kept(contract, state), earlier) == then


@cases(
    "history, actor, contract, then",
    {
        "by the owner": ([task()], OWNER, terms(LINT), "adopted"),
        "with no change": ([task()], OWNER, terms(), []),
        "by a checker": ([task()], CHECKER, terms(LINT), refused("no self-sign-off", "--as dana")),
        "to no goal": ([task()], OWNER, terms(goal=None), bad_input("no `goal`")),
        "to nothing": ([task()], OWNER, None, bad_input("no `goal`")),
        "to the rounds that are used": ([task(), *A_ROUND], OWNER, terms(budget=Budget(rounds=1)), "adopted"),
        "to fewer": ([task(), *A_ROUND], OWNER, terms(budget=Budget(rounds=0)), refused("rounds", "1 rounds")),
        "a project's checks": ([project()], OWNER, terms(), bad_input("no task contract")),
        "a closed run": ([task(), STOPPED], OWNER, terms(LINT), CLOSED),
        "a session": ([SESSION], OWNER, terms(), NOT_A_RUN),
    },
)
def test_amending_a_contract(history, actor, contract, then):
    amendment = ev.ContractAdopted(contract=contract)
    assert when(decide_amendment, history, actor, amendment) == ([amendment] if then == "adopted" else then)


HANDOVER = ev.Handover(next_owner="support")
FULLY = replace(DONE, reason="Why", handover=HANDOVER)
PARTLY = (task(UNIT, LINT), ran(), verdict(partial=True, unit=2))
NO_PASS = refused("PASS needs evidence", "no valid PASS")


@cases(
    "history, actor, value, then",
    {
        "on a PASS": ([task(), *PASSED], OWNER, None, [FULLY]),
        "on a PASS that is asked for": ([task(), *PASSED], OWNER, "pass", [FULLY]),
        "by a checker": ([task(), *PASSED], CHECKER, None, NOT_THEIRS),
        "a project's run, by anyone": ([project(), *PASSED], WORKER, None, [FULLY]),
        "with no verdict": ([task(), ran()], OWNER, None, NO_PASS),
        "on an invalidated PASS": ([task(), *PASSED, edited(), restored()], OWNER, None, NO_PASS),
        "giving the PASS as it closes": ([task(), ran()], OWNER, "pass", [verdict(reason="Why", unit=2), FULLY]),
        "after a later failure": (
            [task(), *PASSED, ran(result="fail")],
            OWNER,
            None,
            refused("PASS needs evidence", "unit is fail"),
        ),
        "after a later check": ([task(), *PASSED, ADDED], OWNER, None, refused("PASS needs evidence", "make-1")),
        "after a recheck came due": (
            [task(UNIT, FEE), ran(), due_at(HOUR), verdict(unit=2, fee=3)],
            OWNER,
            None,
            refused("PASS needs evidence", "overdue"),
        ),
        "giving it after a recheck came due": (
            [task(UNIT, FEE), ran(), due_at(HOUR)],
            OWNER,
            "pass",
            refused("PASS needs evidence", "overdue"),
        ),
        "on a partial PASS": (PARTLY, OWNER, None, [replace(FULLY, partial=True)]),
        "whose check has failed since": (
            [*PARTLY, ran(result="fail")],
            OWNER,
            None,
            refused("PASS needs evidence", "unit"),
        ),
        "which is not a full one": (PARTLY, OWNER, "pass", refused("PASS needs evidence", "lint")),
        "until the rest have passed": (
            [*PARTLY, ran("lint")],
            OWNER,
            "pass",
            [verdict(reason="Why", unit=2, lint=4), FULLY],
        ),
        "as failed": ([task()], OWNER, "fail", closed_as("fail", "finished", "Why", handover=HANDOVER)),
        "as out of time": ([task()], OWNER, "timebox", closed_as("timebox", "budget", "Why", handover=HANDOVER)),
        "as revise": ([task()], OWNER, "revise", bad_input("keeps a run open")),
        "twice": ([task(), *PASSED, DONE], OWNER, None, CLOSED),
        "a session": ([SESSION], OWNER, "fail", NOT_A_RUN),
        "on a PASS whose files were held since": (
            [task(), *PASSED, compared("held")],
            OWNER,
            None,
            refused("tests were changed", "#4"),
        ),
        "on a PASS that has run out": (
            [task(valid_for="1h"), *PASSED],
            OWNER,
            None,
            refused("PASS needs evidence", "unit is overdue"),
        ),
    },
)
def test_closing_a_run(history, actor, value, then):
    assert when(decide_close, history, actor, HOUR, value, "Why", HANDOVER) == then


@cases(
    "start, actor, value, reason, then",
    {
        "blocked": (task(), WORKER, "blocked", "Why", "closed"),
        "in need of a person": (task(), WORKER, "human_decision", "Why", "closed"),
        "short of evidence": (task(), WORKER, "insufficient_evidence", "Why", "closed"),
        "with no reason": (task(), WORKER, "blocked", None, refused("no self-sign-off", "as blocked says why")),
        "with a blank one": (
            task(),
            WORKER,
            "human_decision",
            " ",
            refused("no self-sign-off", "as human_decision says"),
        ),
        "not as failed": (task(), WORKER, "fail", "Why", refused("no self-sign-off", "only the owner can close")),
        "nor as passed": (task(), WORKER, "pass", "Why", NOT_THEIRS),
        "a checker does not close": (task(), CHECKER, "blocked", "Why", NOT_THEIRS),
        "the owner needs no reason": (task(), OWNER, "blocked", None, "closed"),
        "nor does a project's run": (project(), WORKER, "blocked", None, "closed"),
    },
)
def test_a_worker_may_close_its_attempt_by_saying_why_it_cannot_go_on(start, actor, value, reason, then):
    then = closed_as(value, "finished", reason, handover=HANDOVER) if then == "closed" else then
    assert when(decide_close, [start], actor, 0, value, reason, HANDOVER) == then


def test_anyone_can_halt_a_run_that_can_still_act():
    assert when(decide_halt, [task(), *PASSED], "blocked", "Why") == closed_as("blocked", "halted", "Why", unit=2)
    assert [when(decide_halt, [task(), end], "blocked", "Why") for end in (DONE, COPIED)] == [[], []]


def test_a_loops_own_limit_closes_an_open_run():
    assert when(decide_timebox, [task()], "Why") == closed_as("timebox", "budget", "Why")
    assert when(decide_timebox, [task(), deferred("unit")], "Why") == closed_as("timebox", "budget", "Why", unit=2)
    assert when(decide_timebox, [task(), DONE], "Why") == []


@cases(
    "history, then",
    {
        "the files as they are": ([task(), *FAILED, edited()], [ev.TreeQuarantined(tree="sha256:bb", reason="Why")]),
        "those that a closed run ended on": (
            [task(), *FAILED, STOPPED, edited()],
            [ev.TreeQuarantined(tree="sha256:aa", reason="Why")],
        ),
        "twice": ([task(), quarantined()], []),
        "no files": ([BARE], bad_input("no files")),
        "a session": ([SESSION], NOT_A_RUN),
    },
)
def test_quarantining(history, then):
    assert when(decide_quarantine, history, "Why") == then


def released(*trees):
    return [ev.TreeReleased(tree=tree, reason="Why") for tree in trees]


@cases(
    "history, actor, then",
    {
        "the files as they are": ([quarantined("sha256:bb"), quarantined()], OWNER, released("sha256:aa")),
        "or else all of this run's": (
            [quarantined("b"), quarantined(run="other"), quarantined("c")],
            OWNER,
            released("b", "c"),
        ),
        "another run's": ([quarantined(run="other"), quarantined()], OWNER, bad_input("Run 01234567 has nothing")),
        "twice": ([quarantined(), *released("sha256:aa")], OWNER, bad_input("nothing in quarantine")),
        "after another run tried": (
            [quarantined(), By(*released("sha256:aa"), run="other")],
            OWNER,
            released("sha256:aa"),
        ),
        "by a checker": ([quarantined()], CHECKER, NOT_THEIRS),
    },
)
def test_releasing(history, actor, then):
    assert when(decide_release, [task(), *history], actor, "Why") == then


@cases(
    "history, actor, handover, is_taken",
    {
        "a note, even on a closed run": ([task(), DONE], WORKER, None, True),
        "a task's handover, by the owner": ([task()], OWNER, HANDOVER, True),
        "by a checker": ([task()], CHECKER, HANDOVER, False),
        "a project's": ([project()], WORKER, HANDOVER, True),
    },
)
def test_annotating(history, actor, handover, is_taken):
    note = ev.RunAnnotated(note="Seen", handover=handover)
    assert when(decide_annotation, history, actor, note) == ([note] if is_taken else NOT_THEIRS)


FEE_DUE, FEE_DUE_NOW = "Is the fee due", "Is the fee due now"


def answering(question=None):
    return noted(question=question, answer="Yes")


@cases(
    "questions, note, then",
    {
        "a question": ((), noted(question="Who?"), [noted(question="Who?")]),
        "a revision": ((), noted(revised="The fee"), [noted(revised="The fee")]),
        "and why": ((), noted(revised="The fee", why="Too low"), [noted(revised="The fee", why="Too low")]),
        "why, alone": ((), noted(why="Too low"), bad_input("goes with `revised`")),
        "an answer, by some of its question's words": (("Who?", FEE_DUE), answering("IS THE"), [answering(FEE_DUE)]),
        "to the only question": ((FEE_DUE,), answering(), [answering(FEE_DUE)]),
        "to one that is part of another": ((FEE_DUE_NOW, FEE_DUE), answering(FEE_DUE), [answering(FEE_DUE)]),
        "to either of two": ((FEE_DUE, FEE_DUE_NOW), answering("fee"), bad_input(f"'{FEE_DUE}' and '{FEE_DUE_NOW}'.")),
        "to one that was not asked": ((FEE_DUE,), answering("Who"), bad_input(f"are: '{FEE_DUE}'.")),
        "when none is open": ((), answering(), bad_input("are: none.")),
    },
)
def test_a_working_note(questions, note, then):
    assert when(decide_annotation, [task(open_questions=questions)], WORKER, note) == then
