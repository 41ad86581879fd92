"""A checker's packet: the frozen files and the conditions, without the worker's reasoning."""

import os
from pathlib import Path

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core.contract.model import Case, EvidenceKind
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.state import CheckState
from runcard.ledger.run import Run, journal_of

from ..render.document import Cell, Document, Section, View, labelled
from .checkout import write_files


class PacketCondition(Struct, frozen=True, kw_only=True):
    id: str
    label: str
    done: str | None
    case: Case | None
    expect: str | None
    evidence: EvidenceKind | None  # None for a check that runcard executes.


class Packet(View, frozen=True, kw_only=True):
    run: str
    tree: str | None
    goal: str | None
    user: str | None
    out_of_scope: tuple[str, ...]
    conditions: tuple[PacketCondition, ...]
    changed: tuple[str, ...]
    artifacts: dict[str, str]
    not_exact: tuple[str, ...]  # Files that were not written, or were written with secrets taken out.

    def _document(self) -> Document:
        tree = ""
        if self.tree:
            tree = f" --tree {self.tree.removeprefix('sha256:')[:12]}"
        top: list[list[Cell]] = [
            *labelled("Goal", [self.goal]),
            *labelled("For", [self.user]),
            *labelled("Out of scope", self.out_of_scope),
            ["Files", f"{count(len(self.artifacts), 'artifact')}, frozen as {self.tree or 'nothing'}"],
            *labelled("Changed", [listed(self.changed, 20)]),
            *labelled("Not exact", [listed(self.not_exact, 20)]),
            ["To answer", f"runcard check ID --result RESULT --run {self.run[:SHORT_ID]}{tree} --as NAME"],
        ]
        rows = []
        for check in self.conditions:
            rows.append([check.label, check.evidence or "executed", check.done or "", check.expect or ""])
        conditions = Section("Conditions", rows, ("check", "evidence", "done when", "expected"))
        return Document(f"Checker's packet for run {self.run[:SHORT_ID]}", None, [Section(None, top), conditions])


def checker_packet(run: Run, folder: str | os.PathLike[str] | None = None) -> Packet:
    """With a `folder` outside the workspace, it also writes PACKET.md there, and the frozen files under `files`."""
    journal = journal_of(run)
    if folder and journal.workspace and Path(folder).resolve().is_relative_to(journal.workspace.root):
        raise BadInput(f"Writing {folder} would change the workspace that is to be judged. Name a folder outside it.")
    scan = journal.scan_for_deciding()
    state = journal.state()
    artifacts = scan.snapshot.artifacts() if scan else {}
    not_exact = []
    if folder:
        seq = scan.seq if scan else 0
        files = write_files(journal.log, state.workspace or "", seq, Path(folder, "files"))
        for paths, _ in files.inexact():
            not_exact += paths
    packet = Packet(
        run=run.id,
        tree=state.candidate,
        goal=state.contract.goal,
        user=state.contract.user,
        out_of_scope=state.contract.out_of_scope,
        conditions=tuple(_condition(name, entry) for name, entry in state.checks.items()),
        changed=tuple(sorted(state.drift)),
        artifacts=artifacts | state.named,
        not_exact=tuple(not_exact),
    )
    if folder:
        Path(folder, "PACKET.md").write_text(packet.to_markdown(), "utf-8")
    return packet


def _condition(name: str, entry: CheckState) -> PacketCondition:
    check = entry.check
    return PacketCondition(
        id=name, label=label(entry), done=check.done, case=check.case, expect=check.expect, evidence=check.evidence
    )
