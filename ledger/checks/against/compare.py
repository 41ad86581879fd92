"""Asks every question about a change and one base, and decides whether the change is held."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...base.process import Command
from ...core.contract.model import Contract
from ...core.events import BaseCompared, Concern, OldTests, SourceFinding
from ...core.rules.evidence import failing
from ...core.rules.holds import Acceptance, acceptance_of
from ...runs.journal import Journal
from ...testsource import SourceSign
from ...workspace.scan import Scan
from ..trials.base import BaseFiles
from ..trials.change import ProjectChange
from ..trials.engine import Trials
from ..trials.steps import steps_of
from .base import Base
from .causes import Explainer, explained
from .concerns import Subject, concerns_for, subject_of_doubt, subject_of_finding, subject_of_unrun_lines
from .failed_before import failed_before
from .idle_tests import idle_tests
from .inquiry import Inquiry, OldFailure
from .lines import exercised
from .mutants import tried_mutants
from .mutation import Mutation
from .new_tests import new_tests
from .old_tests import MOST_NAMED, old_tests

_NOTHING_TO_COMPARE = (
    "that branch is the one checked out, it has no upstream, and no file differs from it; "
    "to compare what it has committed, name an earlier commit, such as HEAD~1"
)


class Comparer(Struct, frozen=True, kw_only=True):
    journal: Journal
    scan: Scan
    typed: Mapping[str, Command]  # Commands as they were given, where the log has a redacted copy.
    acceptances: Sequence[Acceptance]
    on_start: Callable[[str], object] | None
    mutation: Mutation | None = None

    def compare(self, base: Base, files: BaseFiles, *, in_full: bool) -> BaseCompared:
        """With `in_full`, it also asks the questions whose answers are only notes."""
        inquiry = self._inquiry(base, files)
        change, state = inquiry.change, inquiry.state
        old, failures = old_tests(inquiry)
        if base.is_own_branch and not change.before:
            old = OldTests(result="unknown", why=_NOTHING_TO_COMPARE)
        explainer = Explainer(inquiry)
        of_failures = {failure: explainer.subject_of(failure) for failure in failures}
        accepted = {subject for each in self.acceptances for subject in each.event.subjects or ()}
        undecided = [failure for failure in failures if self._keyed(of_failures[failure]).digest not in accepted]
        old = _with_causes(old, explainer, undecided or failures)
        signs = [sign for sign in change.comparison.signs[:MOST_NAMED] if not _is_refuted(sign, old)]
        findings = tuple(_finding(sign, old, is_failing=bool(failing(state))) for sign in signs)
        compared = BaseCompared(
            base=base.id,
            tree=state.candidate,
            result=_result_of(old, findings),
            name=base.name,
            old_tests=old,
            new_tests=new_tests(inquiry) if in_full else None,
            failed_before=failed_before(inquiry) if in_full else (),
            findings=findings,
            min_lines_run=_least_share(state.contract, files.contract),
        )
        if (in_full or compared.min_lines_run) and inquiry.steps and not failing(state):
            compared = self._with_what_ran(inquiry, compared, in_full)

        subjects = list(of_failures.values())
        subjects += [subject_of_finding(change, each) for each in findings if _needs_a_decision(each, old)]
        if old.result == "unknown":
            subjects.append(subject_of_doubt(change))
        if too_few := subject_of_unrun_lines(change, compared):
            subjects.append(too_few)
            if compared.result != "held":
                compared = replace(compared, result=too_few.result)
        if failing(state):  # Nothing can be settled yet, and these files get no PASS in any case.
            subjects = []
        concerns = concerns_for(change, base.id, list(map(self._keyed, subjects)))
        return replace(compared, concerns=tuple(self._with_acceptor(each, state.candidate) for each in concerns))

    def _keyed(self, subject: Subject) -> Subject:
        """Its digest is of source text, which may hold a secret."""
        return replace(subject, digest=self.journal.log.key.digest(subject.digest)[:16])

    def _with_what_ran(self, inquiry: Inquiry, compared: BaseCompared, in_full: bool) -> BaseCompared:
        found = exercised(inquiry)
        compared = replace(compared, lines=found.lines)
        if compared.new_tests and compared.new_tests.added:
            idle = idle_tests(inquiry, compared.new_tests, found)
            compared = replace(compared, new_tests=replace(compared.new_tests, prove_nothing=idle))
        if in_full and self.mutation:
            mutants, not_tried = tried_mutants(inquiry, found.reached, self.mutation)
            compared = replace(compared, mutants=mutants, mutants_not_tried=not_tried)
        return compared

    def _inquiry(self, base: Base, files: BaseFiles) -> Inquiry:
        state = self.journal.snapshot()
        steps = steps_of(self.journal, state, self.typed)
        corrections = [contract.test_files for contract in (state.contract, files.contract) if contract]
        change = ProjectChange(self.journal.root, self.scan, files, steps, corrections)
        executions = [entry.execution for entry in state.checks.values() if entry.execution]
        inputs = ascii([(execution.inputs, execution.steering) for execution in executions])
        return Inquiry(state, steps, files, change, Trials(self.journal, self.scan, inputs, self.on_start), base.name)

    def _with_acceptor(self, concern: Concern, tree: str | None) -> Concern:
        acceptance = acceptance_of(concern, self.acceptances, {tree})
        return replace(concern, accepted_by=acceptance.by) if acceptance else concern


def _least_share(today: Contract, base: Contract | None) -> float | None:
    """A change cannot lower what is asked of it."""
    shares = [contract.min_lines_run for contract in (today, base) if contract and contract.min_lines_run]
    return max(shares, default=None)


def _with_causes(old: OldTests, explainer: Explainer, failures: list[OldFailure]) -> OldTests:
    failed, causes = explained(explainer, failures[:MOST_NAMED])
    return replace(old, failed=failed, causes=causes)


def _needs_a_decision(finding: SourceFinding, old: OldTests) -> bool:
    """Where old tests fail, it is they that show what was weakened."""
    return finding.level == "problem" and not (finding.kind == "tests_weakened" and old.result == "fail")


def _is_refuted(sign: SourceSign, old: OldTests) -> bool:
    """A table of cases may be built in ways that reading cannot follow. Once its old cases pass, it hides nothing."""
    return sign.how == "case_removed" and old.result == "pass" and sign.test not in old.unchecked


def _finding(sign: SourceSign, old: OldTests, *, is_failing: bool) -> SourceFinding:
    """Reading can only suspect that a test was weakened. Where the old tests ran, it is they that say."""
    explains_a_failure = any(sign.detail in (each.change or "") for each in old.failed)
    is_unanswered = old.result == "unknown" and not is_failing
    is_problem = sign.kind == "code_fits_tests" or explains_a_failure or is_unanswered
    return SourceFinding(
        kind=sign.kind,
        level="problem" if is_problem else "note",
        how=sign.how,
        path=sign.path,
        test=sign.test,
        line=sign.line,
        message=sign.detail,
    )


def _result_of(old: OldTests, findings: tuple[SourceFinding, ...]) -> Literal["clear", "held", "unknown"]:
    if old.result == "fail" or any(finding.level == "problem" for finding in findings):
        return "held"
    return "unknown" if old.result == "unknown" else "clear"
