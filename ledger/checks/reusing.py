"""When `--reuse` may take an earlier result for running a check: the same files, inputs, products and shell."""

import os
from hashlib import sha256

from ..base.process import Command
from ..core.contract.model import Check
from ..core.events import CheckFinished, InputsRecorded
from ..core.rules.evidence import is_overdue
from ..core.rules.state import CheckState
from ..inputs.recorded import RecordedInputs
from ..inputs.steering import site_folders_of
from ..runs.journal import Journal
from ..runs.other_runs import Sighting
from ..runs.present_standing import repository_of
from ..store.key import Key
from ..store.verify import first_fault
from ..workspace.scan import Scan
from . import adhoc
from .using import Launch


def identity_of(key: Key, check: Check, command: Command) -> str:
    required = (adhoc.normal_form(command), check.cwd, check.expect, check.junit, check.min_tests)
    return key.in_place_of(sha256(ascii(required).encode()).hexdigest()[:32])


def own_result_holds(journal: Journal, scan: Scan | None, entry: CheckState, launch: Launch | None) -> bool:
    """Only where a change would have been seen, and the result is as it was recorded.

    Without a `launch`, it does not matter which shell asks.
    """
    if entry.outcome is None or entry.current not in ("pass", "fail") or is_overdue(entry, journal.log.clock()):
        return False
    if first_fault(journal.log, [entry.outcome.seq]):
        return False
    if scan is None:
        return bool(journal.state().named)
    if journal.blind_spots(scan) or scan.snapshot.behind_links(entry.check.covers, journal.root):
        return False
    execution = entry.execution
    if execution and launch and execution.steering != launch.steering:
        return False
    if execution and (made := _products(journal, execution, launch)) and journal.inputs(scan).changes_to(made):
        return False
    return not _has_failed_since(journal, entry)


def _products(journal: Journal, execution: CheckFinished, launch: Launch | None) -> str | None:
    """What it made, if anything may need that. A lone test run's scratch files are no reason to run it again."""
    is_needed = len(journal.state().checks) > 1 or bool(launch and launch.builds)
    return execution.made if is_needed else None


def _has_failed_since(journal: Journal, entry: CheckState) -> bool:
    """In any run of any worktree."""
    execution, state = entry.execution, journal.state()
    if not (execution and execution.identity and execution.result == "pass" and entry.outcome):
        return False
    with repository_of(journal) as repository:
        last = repository.last_execution(execution.identity, {execution.tree, state.candidate})
        record = journal.log.get(entry.outcome.seq)
        assert record is not None
        under_covers = repository.later_failures_under_covers(state, Sighting(repository.here, record))
        if any(objection.identity == execution.identity for objection in under_covers):
            return True
        return last is not None and isinstance(last.record.event, CheckFinished) and last.record.event.result == "fail"


def earlier_pass(journal: Journal, scan: Scan, identity: str, launch: Launch) -> tuple[str, CheckFinished] | None:
    """The last execution on these very files, in any worktree, if it passed with what is here now. With its RUN@SEQ."""
    here = journal.inputs(scan)
    with repository_of(journal) as repository:
        last = repository.last_execution(identity, {scan.tree})
        if last is None or not isinstance(event := last.record.event, CheckFinished):
            return None
        if event.result != "pass" or event.steering != launch.steering or not last.is_sound:
            return None
        there = RecordedInputs(last.member.log, last.member.workspace, scan.snapshot.listing)
        groups = [there.get(digest) for digest in (*event.inputs, _products(journal, event, launch)) if digest]
        is_elsewhere = last.member is not repository.here
    known = [group for group in groups if group and not here.changes_to(group.digest, group)]
    if len(known) < len(groups) or (is_elsewhere and any(_is_one_worktrees(group, launch) for group in known)):
        return None
    here.record(known)
    return f"{last.record.run}@{last.record.seq}", event


def _is_one_worktrees(group: InputsRecorded, launch: Launch) -> bool:
    """A launcher such as Poetry keeps a virtual environment for each checkout, somewhere outside it."""
    if group.folder is None or not os.path.isabs(group.folder):
        return False
    is_virtual = os.path.exists(os.path.join(group.folder, "../../../pyvenv.cfg"))
    return is_virtual and group.folder not in map(os.path.realpath, site_folders_of(launch.programs))
