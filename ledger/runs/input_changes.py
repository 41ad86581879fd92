"""Looks at the inputs of a run's current results, as a scan looks at its files."""

from ..core.events import Change, CheckFinished, InputsChanged
from ..core.rules.state import RunState
from ..inputs.recorded import RecordedInputs

_MOST_CHANGES = 50


def changed_inputs(inputs: RecordedInputs, state: RunState) -> InputsChanged | None:
    current = [entry.execution for entry in state.checks.values() if entry.execution and entry.current]
    changed: dict[str, list[Change]] = {}
    for digest in dict.fromkeys(digest for execution in current for digest in execution.inputs):
        changed[digest] = inputs.changes_to(digest)
    for digest in filter(None, (execution.made for execution in current)):
        changed[digest] = _changed_products_in_use(inputs, state, digest)
    groups = tuple(digest for digest, changes in changed.items() if changes)
    by_path = {change.path: change for changes in changed.values() for change in changes}
    return InputsChanged(groups=groups, changes=tuple(by_path.values())[:_MOST_CHANGES]) if groups else None


def _changed_products_in_use(inputs: RecordedInputs, state: RunState, made: str) -> list[Change]:
    """What a build made matters only where another check reads it. That check would then test some other build."""
    changes = inputs.changes_to(made)
    if not changes:
        return []
    read: set[str] = set()
    for entry in state.checks.values():
        if entry.execution and entry.execution.made != made:
            read |= files_read_by(inputs, entry.execution)
    return [change for change in changes if change.path in read]


def files_read_by(inputs: RecordedInputs, execution: CheckFinished) -> set[str]:
    own = inputs.get(execution.inputs[0]) if execution.inputs else None
    return set(own.files) if own else set()


def files_made_by(inputs: RecordedInputs, execution: CheckFinished | None) -> set[str]:
    made = inputs.get(execution.made) if execution and execution.made else None
    return set(made.files) if made else set()
