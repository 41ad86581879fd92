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
    taken, own_gates = {check.id for check in task.check}, tuple(gate for gate in task.gate if not gate.inherited)
    own_ignore = tuple(each for each in task.ignore if each not in project.ignore)
    if own_ignore and (project.check or project.protect):
        # A task cannot hide a change from the project's checks or `protect`. Its own checks may still write there.
        widened = (
            check
            if any(_does_the_work_of(check, each) for each in project.check)
            else replace(check, outputs=(*check.outputs, *own_ignore))
            for check in task.check
        )
        task = replace(task, ignore=(), check=tuple(widened))
    inherited = tuple(replace(check, id=_free_id(check.id, taken)) for check in checks_lacking(project, task.check))
    return replace(
        with_audit_terms(task, project),
        check=(*task.check, *inherited),
        gate=(*own_gates, *(replace(gate, inherited=True) for gate in project.gate if project.gate != own_gates)),
        allowed_tools=project.allowed_tools if task.allowed_tools is None else task.allowed_tools,
        inherited_tools=None if task.allowed_tools is None else project.allowed_tools,
        approvers=task.approvers or (() if task.owner_key else project.approvers),
        valid_for=min((task, project), key=lambda each: each.valid_us or float("inf")).valid_for,
        include=tuple(dict.fromkeys((*task.include, *project.include))),
        ignore=tuple(dict.fromkeys((*task.ignore, *project.ignore))),
        test_files=(*(each for each in task.test_files if not each.startswith("!")), *project.test_files),
        protect=tuple(dict.fromkeys((*task.protect, *project.protect))),
        against=task.against and project.against,
    )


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
