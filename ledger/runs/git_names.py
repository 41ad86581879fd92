"""Git's name for a run's files, by which a commit of them later finds their verdict."""

import os
from contextlib import suppress

from ..base.errors import BadInput
from ..core.contract.model import Contract
from ..core.contract.parse import parse_contract
from ..core.contract.project import read_project
from ..core.paths import matches, outputs_of, report_of
from ..store.key import is_keyed
from ..store.log import Log
from ..workspace import commits, git, git_trees
from ..workspace.locate import PROJECT_FILE, Workspace
from ..workspace.scan import Scan
from .journal import Journal


def name_of_files(journal: Journal) -> tuple[str | None, str | None]:
    """Their name, if they have one, and the tree that it names. It holds only if the next scan finds that tree."""
    workspace = journal.workspace
    if workspace is None or git.top_of(os.fsencode(workspace.root)) is None:
        return None, None
    before = journal.scan()
    if before is None or journal.blind_spots(before):
        return None, None
    try:
        left_out = _left_out(read_project(workspace.project_file))
    except BadInput:
        return None, None
    outputs = tuple(pattern for entry in journal.state().checks.values() for pattern in outputs_of(entry.check))
    artifacts = before.snapshot.artifacts()
    return git_trees.tree_of_files(workspace, artifacts, left_out, lambda path: matches(outputs, path)), before.tree


def as_recorded(log: Log, name: str | None, scan: Scan | None) -> str | None:
    """Git's name is a digest of every file's real bytes, so it is keyed if any of them holds a secret."""
    if name and scan and any(is_keyed(state) for state in scan.snapshot.states if state):
        return log.key.in_place_of(name)
    return name


def names_of_commits(workspace: Workspace, asked: list[str]) -> dict[str, str | None]:
    trees = commits.objects(workspace, [f"{commit}:./" for commit in asked])
    projects = commits.objects(workspace, [f"{commit}:./{PROJECT_FILE}" for commit in asked])
    left_out: dict[str | None, tuple[str, ...]] = {}
    for blob, data in commits.contents(workspace, filter(None, projects)).items():
        with suppress(BadInput):
            left_out[blob] = _left_out(parse_contract(data, PROJECT_FILE))
    names = {}
    for commit, tree, project in zip(asked, trees, projects, strict=True):
        patterns = left_out.get(project)
        names[commit] = git_trees.tree_of_commit(workspace, commit, patterns) if patterns else tree
    return names


def _left_out(project: Contract | None) -> tuple[str, ...]:
    """What may differ between the tested files and a commit of them."""
    if project is None:
        return ()
    return (*project.ignore, *(path for check in project.check for path in report_of(check)))
