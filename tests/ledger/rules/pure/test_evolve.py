"""What history leaves in a run's state, where no decision shows it by itself."""

from msgspec.structs import replace

from runcard.ledger.base.ids import private_workspace
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Budget, Check
from runcard.ledger.core.events import RUNTIME, WORKER, Actor
from runcard.ledger.core.rules.evidence import protected_changes, recheck_us
from runcard.ledger.core.rules.roles import without_ownership
from runcard.ledger.core.rules.state import Acceptance, copied
from support.given import (
    ADDED,
    CHECKER,
    DONE,
    FAILED,
    FEE,
    HOUR,
    LAST_ROUND,
    LINT,
    OWNER,
    RUN,
    SESSION,
    STOPPED,
    UNIT,
    WORDING,
    By,
    accepted,
    acted,
    cases,
    compared,
    deferred,
    due_at,
    edited,
    given,
    judged,
    noted,
    project,
    ran,
    restored,
    task,
    terms,
    verdict,
)

NO_FILES = private_workspace(RUN)
BUILD = Check(id="build", run="make", outputs=("dist/",), junit="report.xml")
SOURCES = replace(UNIT, covers=("src/",))


def began(check="unit", **fields):
    return ev.CheckStarted(check=check, **fields)


def adopted(*checks, **others):
    return ev.ContractAdopted(contract=terms(*checks, **others))


@cases(
    "history, then",
    {
        "an edit": ([task(), ran(), edited()], None),
        "an edit that is undone": (
            [task(), ran(), edited(), edited(before="file:2", after="file:3"), edited(before="file:3", after="file:1")],
            "pass",
        ),
        "an edit whose bytes nobody saw": ([task(), ran(), edited(before="unseen", after="unseen")], None),
        "an edit of what is ignored": ([task(ignore=("*.py",)), ran(), edited()], "pass"),
        "of what it covers": ([task(SOURCES), ran(), edited("src/a")], None),
        "of what it does not": ([task(SOURCES), ran(), edited()], "pass"),
        "a new .gitignore": ([task(SOURCES), ran(), edited("docs/.gitignore")], None),
        "new rules outside the tree": ([task(SOURCES), ran(), edited(".git/info/exclude", None, "rules:1")], None),
        "rules that have gone": ([task(SOURCES), ran(), edited(".git/info/exclude", "rules:1", None)], None),
        "another check's output": ([task(UNIT, BUILD), ran(), began("build"), edited("dist/a")], None),
        "its report": ([task(UNIT, BUILD), ran(), began("build"), edited("report.xml")], "pass"),
        "its report, while it does not run": ([task(UNIT, BUILD), ran(), edited("report.xml")], None),
        "the output of a confirming run": (
            [task(UNIT, BUILD), ran(), began("build", confirming=True), edited("dist/a")],
            "pass",
        ),
        "an amendment of other checks": ([task(), ran(), adopted(LINT, UNIT)], "pass"),
        "of this check": ([task(), ran(), adopted(SOURCES)], None),
        "of what is ignored": ([task(ignore=("*.py",)), ran(), adopted()], None),
        "another execution": ([task(), ran(), began()], "unknown"),
        "that has ended": ([task(), began(), ran(started=2)], "pass"),
        "while an older one ends": ([task(), began(), began(), ran(started=2)], "unknown"),
        "a baseline": ([task(), ran(), began(baseline=True), ran(result="fail", baseline=True)], "pass"),
        "the execution of a check that has gone": (
            [task(), ran(), began("gone"), ran("gone", "fail"), deferred("gone")],
            "pass",
        ),
    },
)
def test_what_leaves_a_result_current(history, then):
    assert given(*history).checks["unit"].current == then


def test_each_check_remembers_where_it_came_from():
    def checks(*history):
        return [(name, each.command, each.ad_hoc, each.added_later) for name, each in given(*history).checks.items()]

    assert checks(task()) == [("unit", "pytest", False, False)]
    assert checks(task(), ADDED, adopted(LINT)) == [
        ("lint", "ruff", False, True),
        ("make-1", ADDED.command, True, True),
    ]
    assert checks(project(), ADDED, adopted(LINT, goal=None)) == [
        ("lint", "ruff", False, False),
        ("make-1", ADDED.command, True, False),
    ]
    assert checks(project(), ADDED, adopted(replace(LINT, id="make-1"), goal=None)) == [
        ("make-1", "ruff", False, False)
    ]
    assert checks(project(), ev.ContractAdopted()) == []


def test_a_check_keeps_its_baseline_and_who_deferred_it():
    entry = given(task(), ran(result="fail", baseline=True), deferred("unit")).checks["unit"]
    assert (entry.baseline.seq, entry.baseline.event.result, entry.baseline.actor) == (2, "fail", RUNTIME)
    assert (entry.deferral.seq, entry.deferral.event, entry.deferral.accepted_by) == (3, deferred("unit").event, "dana")


def test_a_change_ends_every_valid_verdict_and_the_first_cause_is_kept():
    state = given(task(), verdict(), edited(), verdict(), verdict(), edited("other"))
    assert [each.invalidated_by.seq for each in state.verdicts] == [3, 6, 6]
    assert [list(each.drift) for each in state.verdicts] == [["app.py"], [], ["other"]]


def test_only_the_ignored_part_of_a_change_is_kept_apart():
    both = ev.ArtifactChanged(changes=(ev.Change("a.py", "file:1"), ev.Change("b.md", "file:1")))
    state = given(task(ignore=("*.md",)), verdict(), verdict(), verdict(), both)
    assert (list(state.verdict.drift), list(state.verdict.ignored_drift), state.tree) == (
        ["a.py"],
        ["b.md"],
        "sha256:aa",
    )


def test_named_artifacts_are_part_of_what_a_verdict_is_about():
    def named(*pairs):
        return given(task(), edited(), *(edited(name, None, state, None) for name, state in pairs))

    assert (named(("a", None)).candidate, named(("a", "named:1"), ("b", "named:2")).named) == (
        "sha256:bb",
        {"a": "named:1", "b": "named:2"},
    )
    assert len({named().candidate, named(("a", "named:1")).candidate, named(("a", "named:2")).candidate}) == 3


FROM_COMMIT = replace(task(protect=("*.py",)), committed={"app.py": "file:2"})
PROTECTING = terms(protect=("*.py",))
IGNORING = replace(task(ignore=("app.*",)), protect=("*.py",))
BOTH = {"protect": ("*.py",), "ignore": ("app.*",)}


@cases(
    "history, then",
    {
        "it began unlike the commit": ([FROM_COMMIT], ["app.py"]),
        "and was put back": ([FROM_COMMIT, edited()], []),
        "and then changed again": ([FROM_COMMIT, edited(), restored()], ["app.py"]),
        "another file": ([FROM_COMMIT, edited(), edited("b.py")], ["b.py"]),
        "an amendment keeps the baseline": ([FROM_COMMIT, ev.ContractAdopted(contract=PROTECTING)], ["app.py"]),
        "another commit replaces it": (
            [FROM_COMMIT, ev.ContractAdopted(contract=PROTECTING, committed={"b.py": None})],
            ["b.py"],
        ),
        "and can be met": (
            [FROM_COMMIT, ev.ContractAdopted(contract=PROTECTING, committed={"b.py": "file:2"}), edited("b.py")],
            [],
        ),
        "a checker's PASS accepts nothing": ([FROM_COMMIT, By(verdict(), CHECKER)], ["app.py"]),
        "nor the owner's partial one": ([FROM_COMMIT, By(verdict(partial=True), OWNER)], ["app.py"]),
        "nor their other verdicts": ([FROM_COMMIT, By(verdict("fail"), OWNER)], ["app.py"]),
        "the owner's PASS is the new baseline": ([FROM_COMMIT, By(verdict(), OWNER), edited()], ["app.py"]),
        "patterns from an earlier attempt": ([replace(task(), protect=("*.py",)), edited()], ["app.py"]),
        "an ignore that the run began with": ([task(**BOTH), edited()], []),
        "or that the owner added": (
            [task(protect=("*.py",)), ev.ContractAdopted(contract=terms(**BOTH)), edited()],
            [],
        ),
        "but not one that the commit lacks": ([replace(IGNORING, committed_ignore=()), edited()], ["app.py"]),
        "unless the commit has it too": ([replace(IGNORING, committed_ignore=("a*",)), edited()], []),
        "or the commit does not protect the file": (
            [replace(task(**BOTH), protect=("*.md",), committed_ignore=()), edited()],
            [],
        ),
        "a project's ignore from the start": ([project(**BOTH), edited()], []),
        "and one that was added since": (
            [project(protect=("*.py",)), ev.ContractAdopted(contract=project(**BOTH).contract), edited()],
            ["app.py"],
        ),
        "a session has none": ([SESSION, edited()], []),
        "an added ignore hides what is not protected": (
            [
                project(protect=("*.md",)),
                ev.ContractAdopted(contract=project(ignore=("*.py",)).contract),
                edited(),
                ev.ContractAdopted(contract=project(protect=("*.py",)).contract),
            ],
            [],
        ),
        "a run that began with no contract": (
            [ev.RunStarted(), ev.ContractAdopted(contract=project(**BOTH).contract), edited()],
            ["app.py"],
        ),
    },
)
def test_which_protected_files_have_changed(history, then):
    assert protected_changes(given(*history)) == then


@cases(
    "history, revision, rounds",
    {
        "a change before any verdict": ([task(), edited(), began()], "none", 0),
        "a revision that is asked": ([task(), *FAILED, began(), acted()], "asked", 0),
        "and made": ([task(), *FAILED, edited()], "made", 0),
        "and checked": ([task(), *FAILED, edited(), began(), began()], "none", 1),
        "twice": ([task(), *FAILED, edited(), *FAILED, edited(), began()], "none", 2),
        "or judged": ([task(WORDING), verdict("revise"), edited(), judged()], "none", 1),
        "or reviewed": ([task(), *FAILED, edited(), verdict("revise")], "asked", 1),
        "or passed on reused results": ([task(), *FAILED, edited(), verdict()], "none", 1),
        "or found wanting": ([task(), *FAILED, edited(), verdict("timebox", discrepancy="unit")], "none", 1),
        "but not if it is stopped": ([task(), *FAILED, edited(), verdict("blocked")], "made", 0),
        "a check's output is no revision": (
            [task(BUILD), verdict("revise"), began("build"), edited("dist/a")],
            "asked",
            0,
        ),
        "a PASS ends the request": ([task(), *FAILED, verdict()], "none", 0),
        "a partial one does not": ([task(), *FAILED, verdict(partial=True)], "asked", 0),
        "with no files, acting is revising": ([By(task(), workspace=NO_FILES), *FAILED, acted()], "made", 0),
        "once that is asked": ([By(task(), workspace=NO_FILES), acted()], "none", 0),
        "a project counts no rounds": ([project(), *FAILED, edited(), began()], "none", 0),
    },
)
def test_rounds(history, revision, rounds):
    state = given(*history)
    assert (state.revision, state.rounds_used) == (revision, rounds)


FAILED_LAST = (*LAST_ROUND, judged(result="fail"))
NO_ROUNDS = {"budget": Budget(rounds=0)}


@cases(
    "history, then",
    {
        "a failure before the last round": (LAST_ROUND, None),
        "a pass in it": ([*LAST_ROUND, judged()], None),
        "a failure in it": (FAILED_LAST, "wording"),
        "a lack of support": ([*LAST_ROUND, judged("fee", "unsupported")], "fee"),
        "the first of two": ([*FAILED_LAST, judged("fee", "fail")], "wording"),
        "a later pass does not undo it": ([*FAILED_LAST, judged()], "wording"),
        "an amendment does": ([*FAILED_LAST, adopted(WORDING)], None),
        "and its deferral": ([*FAILED_LAST, deferred("wording")], None),
        "but not another's": ([*FAILED_LAST, deferred("fee")], "wording"),
        "one that was deferred before": ([*LAST_ROUND, deferred("wording"), judged(result="fail")], None),
        "one that is dropped": (
            [task(**NO_ROUNDS), ADDED, ran("make-1", "fail"), ev.CheckDropped(check="make-1")],
            None,
        ),
        "while another is": ([task(**NO_ROUNDS), ADDED, ran(result="fail"), ev.CheckDropped(check="make-1")], "unit"),
        "a failure after the close": ([task(**NO_ROUNDS), DONE, ran(result="fail")], None),
        "a project has no last round": ([project(**NO_ROUNDS), ran(result="fail")], None),
    },
)
def test_which_check_failed_in_the_last_round(history, then):
    assert given(*history).out_of_rounds == then


FOR_AN_HOUR = task(UNIT, FEE, valid_for="1h")


@cases(
    "history, check, then",
    {
        "a pass is good for ever": ([task(), ran()], "unit", None),
        "or for as long as the contract says": ([FOR_AN_HOUR, By(ran(), at=5)], "unit", HOUR + 5),
        "an ad-hoc one too": ([FOR_AN_HOUR, ADDED, ran("make-1")], "make-1", HOUR),
        "as amended since": ([task(), ran(), adopted(valid_for="2h")], "unit", 2 * HOUR),
        "a judge may say sooner": ([FOR_AN_HOUR, due_at(5)], "fee", 5),
        "but not later": ([FOR_AN_HOUR, due_at(2 * HOUR)], "fee", HOUR),
        "a failure does not run out": ([FOR_AN_HOUR, ran(result="fail")], "unit", None),
        "no result": ([FOR_AN_HOUR], "unit", None),
    },
)
def test_when_a_result_stops_counting(history, check, then):
    assert recheck_us(given(*history).checks[check]) == then


@cases(
    "history, then",
    {
        "failures on the same files": ([ran(result="fail"), ran(), ran(result="fail"), ran()], [2, 4]),
        "with other files between": ([ran(result="fail"), ran(result="fail", tree="other"), ran()], [2]),
        "no result is no failure": ([ran(result="unknown"), ran()], []),
        "nor is a baseline": ([ran(result="fail", baseline=True), ran()], []),
        "a check that still fails": ([ran(), ran(result="fail")], []),
        "files that nobody knows": ([ran(result="fail", tree=None), ran(tree=None)], []),
    },
)
def test_which_failures_make_a_pass_flaky(history, then):
    assert given(task(), *history).checks["unit"].flaky == then


COUNTED = ran(tally=ev.Tally(runner="pytest", passed=3))


@cases(
    "history, then",
    {
        "on other files": ([COUNTED, ran(tree="other"), ran(tree="other")], COUNTED),
        "not on the same": ([COUNTED, ran()], None),
        "nor one that counted nothing": ([ran(), ran(tree="other")], None),
    },
)
def test_a_check_keeps_its_earlier_count_of_tests(history, then):
    assert given(task(), *history).checks["unit"].earlier == then


def test_the_last_change_is_the_last_that_is_not_ignored():
    assert given(task(ignore=("*.md",)), edited(), edited("b.py"), edited("a.md")).last_change == 3


@cases(
    "history, kept, barring",
    {
        "a held change": ([compared("held")], [2], 2),
        "a clear one": ([compared("clear")], [2], None),
        "only the latest of those that hold nothing": ([compared("unknown"), compared("clear", base="@1")], [3], None),
        "the same question, answered anew": ([compared("held"), compared("clear")], [3], None),
        "or not answered": ([compared("held"), compared("unknown")], [2, 3], 2),
        "an easier base lifts nothing": ([compared("held"), compared("clear", base="@1")], [2, 3], 2),
        "other files are free": ([compared("held"), edited()], [2], None),
        "until the held ones are back": (
            [compared("held"), edited(), compared("clear", "sha256:bb"), restored()],
            [2, 4],
            2,
        ),
        "an acceptance": ([compared("held"), accepted()], [2], None),
        "of other files": ([compared("held"), accepted("sha256:bb")], [2], 2),
    },
)
def test_which_comparison_bars_the_files(history, kept, barring):
    state = given(task(), *history)
    assert ([each.seq for each in state.comparisons], state.barring and state.barring.seq) == (kept, barring)


def test_an_acceptance_keeps_who_gave_it_and_why():
    assert given(task(), accepted()).acceptances == [Acceptance("lee", accepted().event, 2)]


@cases(
    "history, planned, questions",
    {
        "a plain note": ([ev.RunAnnotated(note="Seen")], None, ("Who?",)),
        "the latest next action": ([noted(next_action="Read"), noted(next_action="Ask")], "Ask", ("Who?",)),
        "outlasts other notes": ([noted(next_action="Read"), noted(question="When?")], "Read", ("Who?", "When?")),
        "but not a verdict": ([noted(next_action="Read"), verdict()], None, ("Who?",)),
        "an answer": ([noted(question="Who?", answer="Kim")], None, ()),
        "one that is asked again": ([noted(question="Who?", answer="Kim"), noted(question="Who?")], None, ("Who?",)),
    },
)
def test_working_notes(history, planned, questions):
    state = given(task(open_questions=("Who?",)), *history)
    assert (state.planned, state.open_questions) == (planned, questions)


def said(speaker, **fields):
    return ev.MessageSent(speaker=speaker, **fields)


def call(decision):
    return ev.CallGated(call="c1", tool="refund", decision=decision, why="")


@cases(
    "history, phase",
    {
        "a new run": ([task()], "idle"),
        "a check": ([task(), began()], "running"),
        "an action": ([task(), acted()], "running"),
        "one that is imported late": ([task(), acted(position=1)], "idle"),
        "a call": ([task(), call("deny")], "running"),
        "a held call": ([task(), call("hold")], "waiting"),
        "a claim": (
            [task(), call("hold"), ev.CallApproved(call="c1"), ev.RunStopped(), ev.CallClaimed(call="c1")],
            "running",
        ),
        "a message": ([task(), said("agent")], "running"),
        "silence": ([task(), ev.RunStopped(), said("user")], "stopped"),
        "a session's last word": ([SESSION, said("agent")], "stopped"),
        "its next prompt": ([SESSION, said("agent"), said("user")], "running"),
        "a helper's last word": ([SESSION, said("agent", subagent="s")], "running"),
        "an imported word": ([SESSION, said("agent", position=1)], "running"),
        "its end": ([SESSION, acted(), ev.SessionNoted(what="ended")], "stopped"),
        "another note": ([SESSION, acted(), ev.SessionNoted(what="compacted")], "running"),
        "a transcript": ([By(SESSION, workspace=NO_FILES), acted()], "stopped"),
        "that hooks take up": ([By(SESSION, workspace=NO_FILES), SESSION, acted()], "running"),
        "or the reverse": ([SESSION, By(SESSION, workspace=NO_FILES), acted()], "running"),
        "done, for good": ([task(), DONE, STOPPED], "done"),
        "done in part": ([task(), replace(DONE, partial=True)], "partial"),
        "failed": ([task(), replace(DONE, verdict="fail")], "failed"),
        "stopped": ([task(), STOPPED], "partial"),
    },
)
def test_a_runs_phase(history, phase):
    assert given(*history).phase == phase


def test_a_run_remembers_its_beginning():
    start = replace(task(), agent="robin", contract_path="task.toml")
    state = given(
        By(start, Actor("kim", "worker")),
        adopted(),
        By(acted().event, Actor("sam", "worker")),
        By(acted().event, OWNER),
    )
    assert (state.seq, state.contract_path, state.workers) == (4, "task.toml", {"robin", "kim", "sam"})
    state = given(By(task(), OWNER), ev.ContractAdopted(contract_path="new.toml"))
    assert (state.contract_path, state.workers) == ("new.toml", set())
    state = given(By(SESSION, at=5), By(replace(SESSION, session="s2"), at=9))
    assert (state.session, state.started_us) == (SESSION, 5)


def usage(amount, turn=None, subagent=None):
    return ev.UsageReported(input_tokens=amount, output_tokens=amount, cost_usd=amount, turn=turn, subagent=subagent)


@cases(
    "reports, total",
    {
        "none": ([ev.UsageReported()], None),
        "turns add up": ([usage(2, "t1"), usage(3, "t2")], 5),
        "so do reports with no turn": ([usage(2), usage(3)], 5),
        "a turn's later report replaces its earlier one": ([usage(4, "t1"), usage(2, "t2"), usage(3, "t2")], 7),
        "in each conversation": ([usage(2, "t1", "a"), usage(4, "t1"), usage(3, "t1", "a")], 7),
    },
)
def test_usage(reports, total):
    spent = given(task(), *reports).spent
    assert (spent.input_tokens, spent.output_tokens, spent.cost_usd, spent.tokens) == (
        total,
        total,
        total,
        total and 2 * total,
    )


def test_a_call_is_counted_once():
    assert given(task(), call("allow"), acted(gated=True), acted(), call("deny")).spent.tool_calls == 3


def test_a_copy_of_the_state_shares_nothing_that_changes():
    history = [task(), *FAILED, call("hold")]
    state = given(*history)
    copy = copied(state)
    assert copy == state and copy.contract is state.contract
    copy.checks["unit"].outcome.drift["a"] = copy.verdicts[0].drift["a"] = None
    copy.waiting.clear()
    assert state == given(*history)


def test_an_act_that_anyone_may_do_is_not_done_as_the_owner():
    assert [without_ownership(each) for each in (OWNER, WORKER)] == [Actor("dana", "checker"), WORKER]
