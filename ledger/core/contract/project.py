"""A project's standing checks, and how a task takes them on."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from .model import AuditSettings, Check, Contract, OwnFinding


def read_project(path: str) -> Contract | None:
    if not os.path.lexists(path):
        return None
    from .parse import read_contract

    return read_contract(path)


def read_own_findings(path: str) -> tuple[OwnFinding, ...]:
    if not os.path.lexists(path):
        return ()
    from .parse import read_findings

    return read_findings(path)


def with_project(task: Contract, project: Contract | None) -> Contract:
    """A task adds to the project's checks, gates and settings. It never replaces them."""
    if project is None or project.goal is not None:
        return task
    task = _without_own_ignore(task, project)
    taken = {check.id for check in task.check}
    inherited_checks = [replace(check, id=_free_id(check.id, taken)) for check in checks_lacking(project, task.check)]
    gates = tuple(gate for gate in task.gate if not gate.inherited)
    if gates != project.gate:
        gates += tuple(replace(gate, inherited=True) for gate in project.gate)
    allowed_tools, inherited_tools = task.allowed_tools, project.allowed_tools
    if allowed_tools is None:
        allowed_tools, inherited_tools = project.allowed_tools, None
    approvers = task.approvers
    if not approvers and not task.owner_key:
        approvers = project.approvers
    more_tests = [pattern for pattern in task.test_files if not pattern.startswith("!")]
    return replace(
        with_audit_terms(task, project),
        check=(*task.check, *inherited_checks),
        gate=gates,
        allowed_tools=allowed_tools,
        inherited_tools=inherited_tools,
        approvers=approvers,
        valid_for=min((task, project), key=lambda each: each.valid_us or float("inf")).valid_for,
        include=tuple(dict.fromkeys((*task.include, *project.include))),
        ignore=tuple(dict.fromkeys((*task.ignore, *project.ignore))),
        test_files=(*more_tests, *project.test_files),
        protect=tuple(dict.fromkeys((*task.protect, *project.protect))),
        against=task.against and project.against,
        min_lines_run=max(task.min_lines_run or 0, project.min_lines_run or 0) or None,
    )


def _without_own_ignore(task: Contract, project: Contract) -> Contract:
    """A task cannot hide a change from the project's checks or `protect`. Its own checks may still write there."""
    own_ignore = [pattern for pattern in task.ignore if pattern not in project.ignore]
    if not own_ignore or not (project.check or project.protect):
        return task
    checks = []
    for check in task.check:
        if any(_does_the_work_of(check, required) for required in project.check):
            checks.append(check)
        else:
            checks.append(replace(check, outputs=(*check.outputs, *own_ignore)))
    return replace(task, ignore=(), check=tuple(checks))


def with_audit_terms(contract: Contract, project: Contract) -> Contract:
    """A contract's own settings come before the project's, and its claims add to them."""
    return replace(
        contract,
        audit=project.audit if contract.audit == AuditSettings() else contract.audit,
        claim=tuple(dict.fromkeys((*contract.claim, *project.claim))),
    )


def _free_id(name: str, taken: set[str]) -> str:
    return _free_id(f"project:{name}", taken) if name in taken else name


def checks_lacking(project: Contract, present: Sequence[Check]) -> list[Check]:
    """The project's checks whose work none of those that are `present` does."""
    return [required for required in project.check if not any(_does_the_work_of(check, required) for check in present)]


def _does_the_work_of(check: Check, required: Check) -> bool:
    """The same command in the same place, to no lower a standard."""
    return (
        (check.run, check.cwd, check.evidence) == (required.run, required.cwd, required.evidence)
        and (check.run is not None or check.done == required.done)
        and required.expect in (None, check.expect)
        and required.junit in (None, check.junit)
        and check.covers in ((), required.covers)
        and set(check.outputs) <= set(required.outputs)
        and (check.min_tests or 0) >= (required.min_tests or 0)
    )
