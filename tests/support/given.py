"""Given, when, then for the pure rules: events in, a decision out, with no clock, file or database."""

from dataclasses import dataclass

import pytest

from runcard.ledger.base.errors import BadInput, LedgerError, Refused
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Budget, Check, Contract
from runcard.ledger.core.events import RUNTIME, WORKER, Actor
from runcard.ledger.core.rules.evolve import fold
from runcard.ledger.core.rules.state import RunState

RUN = "0123456789abcdef"
MINUTE, HOUR = 60_000_000, 3_600_000_000
OWNER, CHECKER = Actor("dana", "owner"), Actor("lee", "checker")

UNIT, LINT = Check(id="unit", run="pytest", category="logic"), Check(id="lint", run="ruff", category="style")
READY = Check(id="ready", run="ping", preflight=True)
ACCESS = Check(id="access", run="probe", category="Permissions")
WORDING, FEE = Check(id="wording", evidence="person"), Check(id="fee", evidence="source")

SESSION = ev.SessionOpened(format="client", session="s1")
COPIED = ev.RunCopied(ledger="fedcba9876543210", original=RUN, as_of=1, head="h")
DONE = ev.RunClosed(verdict="pass", cause="finished")
STOPPED = ev.RunClosed(verdict="blocked", cause="halted")
ADDED = ev.CheckAdded(check=Check(id="make-1"), command=("make", "a test"))
UNREADABLE = ev.UnknownEvent(fields={})


@dataclass
class By:
    """An event with who recorded it, when and where. A bare event is runcard's own, at time 0."""

    event: ev.Event
    actor: Actor = RUNTIME
    at: int = 0
    run: str | None = RUN
    workspace: str | None = "shop"
    critical: bool = False


def given(*history):
    """The state after these events. The first is #1."""

    def recorded(seq, by):
        critical = int(by.critical or by.event.CRITICAL)
        return ev.Recorded(
            seq, by.run, by.workspace, "", by.actor.name, by.actor.role, by.at, by.at, critical, by.event
        )

    marked = (each if isinstance(each, By) else By(each) for each in history)
    return fold(RunState(run=RUN), (recorded(seq, each) for seq, each in enumerate(marked, 1)))


def when(decide, history, *arguments, **options):
    """What was decided after that history, or the refusal."""
    try:
        return decide(given(*history), *arguments, **options)
    except LedgerError as error:
        return error


@dataclass
class Refusal:
    """Equal to a refusal by this rule, or with no rule to bad input, that says these words and gives a remedy."""

    rule: str | None
    words: str = ""

    def __eq__(self, error):
        if not isinstance(error, Refused if self.rule else BadInput) or getattr(error, "rule", None) != self.rule:
            return False
        return self.words in str(error) and "None" not in str(error)


def refused(rule, words=""):
    return Refusal(rule, words)


def bad_input(words):
    return Refusal(None, words)


CLOSED = refused("closed is final")
NOT_A_RUN = refused("PASS needs evidence", "run 01234567 is an agent's session")
NOT_THEIRS = refused("no self-sign-off")


def cases(columns, rows):
    """A table of tests, each row under the sentence that it proves."""
    return pytest.mark.parametrize(columns, rows.values(), ids=rows)


def terms(*checks, **others):
    return Contract(**{"goal": "Refund", "owner": "dana", "check": checks or (UNIT,), **others})


def task(*checks, **others):
    return ev.RunStarted(contract=terms(*checks, **others), tree="sha256:aa")


def project(*checks, **others):
    """A run on a project's standing checks, with no goal."""
    return task(*checks, goal=None, owner=None, **others)


def ran(check="unit", result="pass", **fields):
    return ev.CheckFinished(**{"check": check, "result": result, "started": 0, "tree": "sha256:aa", **fields})


def judged(check="wording", result="pass", by=CHECKER, **fields):
    return By(ev.CheckJudged(check=check, result=result, **fields), by)


def due_at(at, check="fee"):
    return judged(check, "time_sensitive", recheck_us=at)


def deferred(check):
    return By(ev.CheckDeferred(check=check, to="https://example.com/1"), OWNER)


def edited(path="app.py", before="file:1", after="file:2", tree="sha256:bb"):
    return ev.ArtifactChanged(changes=(ev.Change(path, before, after),), tree=tree)


def restored(path="app.py"):
    return edited(path, "file:2", "file:1", "sha256:aa")


def verdict(value="pass", tree="sha256:aa", *, partial=False, discrepancy=None, reason=None, reused=(), **evidence):
    """Each other keyword is a check, with the event that the verdict rests on."""
    fields = {"partial": partial, "discrepancy": discrepancy, "reason": reason, "reused": reused}
    return ev.VerdictGiven(value=value, tree=tree, evidence=evidence, **fields)


def closed_as(value, cause, reason, *, handover=None, **fields):
    """The two events that end a run without a PASS."""
    closed = ev.RunClosed(verdict=value, cause=cause, reason=reason, handover=handover)
    return [verdict(value, reason=reason, **fields), closed]


def quarantined(tree="sha256:aa", run=RUN):
    return By(ev.TreeQuarantined(tree=tree), run=run)


def compared(result, tree="sha256:aa", base="c0ffee"):
    return ev.BaseCompared(base=base, tree=tree, result=result)


def concern(result="held", subjects=("s1",), now="file:bent", **fields):
    files = {"files": {"test_a.py": now}, "before": {"test_a.py": "file:old"} if result != "clear" else {}}
    return ev.Concern(result=result, base="c0ffee", subjects=subjects if result != "clear" else (), **files | fields)


def raised(*concerns, tree="sha256:aa"):
    return ev.BaseCompared(base="c0ffee", tree=tree, result=concerns[0].result, concerns=concerns)


def accepted_subjects(*subjects, tree="sha256:aa"):
    return By(ev.ChangeAccepted(tree=tree, subjects=subjects, reason="The fee did change"), CHECKER)


def accepted(tree="sha256:aa"):
    return By(ev.ChangeAccepted(tree=tree, reason="The fee did change"), CHECKER)


def noted(**fields):
    return ev.RunAnnotated(working=ev.WorkingNote(**fields))


def acted(**fields):
    return By(ev.ActionTaken(call="a1", tool="read", **fields), WORKER)


PASSED = (ran(), verdict(unit=2))
FAILED = (ran(result="fail"), verdict("revise", discrepancy="unit", unit=2))
# A task whose passes are good for an hour, and that closed on one.
DONE_FOR_AN_HOUR = (task(UNIT, WORDING, valid_for="1h"), ran(), judged(), verdict(unit=2, wording=3), DONE)
# A task that has begun its only revision round, after a result for each of its checks.
LAST_ROUND = (
    task(UNIT, WORDING, FEE, budget=Budget(rounds=1)),
    *(ran(), judged("fee"), judged(result="fail"), verdict("revise", discrepancy="wording"), edited()),
)
