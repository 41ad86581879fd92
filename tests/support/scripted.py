"""Builds a run's events from a few lines."""

from __future__ import annotations

from typing import Any, Literal, Self

from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import (
    UNSEEN,
    ActionTaken,
    ArtifactChanged,
    Change,
    ContractAdopted,
    Edit,
    Event,
    MessageSent,
    ObservationMade,
    Recorded,
    SessionOpened,
    Status,
)
from runcard.projections.audit import Audit, audit_run

PASSED = "...                                          [100%]\n3 passed in 0.02s\n"
FAILED = "FAILED tests/test_cart.py::test_bulk - assert 9 == 8\n1 failed, 2 passed in 0.03s\n"


class Run:
    """Each method adds events and returns the run. `call` is the id of the latest call."""

    def __init__(self, cwd: str | None = "/srv/shop") -> None:
        self.records: list[Recorded] = []
        self.call = ""
        self.add(SessionOpened(format="claude-code", session="s", source="/logs/s.jsonl", cwd=cwd))

    def add(self, event: Event) -> Self:
        self.records.append(Recorded(len(self.records) + 1, "r", None, "kind", "agent", "worker", None, 0, 0, event))
        return self

    def start(self, tool: str, **fields: Any) -> Self:
        self.call = f"c{len(self.records) + 1}"
        return self.add(ActionTaken(call=self.call, tool=tool, **fields))

    def end(self, output: str | None = "", status: Status = "ok", call: str | None = None, **fields: Any) -> Self:
        return self.add(ObservationMade(call=call or self.call, status=status, output=output, **fields))

    def shell(self, command: str | None, output: str | None = "", code: int = 0, **fields: Any) -> Self:
        self.start("Bash", effect="shell", command=command, **fields)
        return self.end(output, "error" if code else "ok", exit_code=code)

    def passes(self, command: str = "pytest -q", **fields: Any) -> Self:
        return self.shell(command, PASSED, **fields)

    def fails(self, command: str = "pytest -q") -> Self:
        return self.shell(command, FAILED, 1)

    def read(self, path: str) -> Self:
        return self.start("Read", effect="read", paths=(path,)).end("text")

    def edit(self, path: str, old: str = "a", new: str = "b") -> Self:
        return self._file_tool(Edit(path=path, op="replace", old=old, new=new), UNSEEN)

    def create(self, path: str, text: str = "x = 1\n") -> Self:
        return self._file_tool(Edit(path=path, op="write", new=text), None)

    def _file_tool(self, edit: Edit, before: str | None) -> Self:
        self.start("Edit", effect="edit", edits=(edit,)).end()
        return self.add(ArtifactChanged(changes=(Change(edit.path, before, UNSEEN),), basis="reported", call=self.call))

    def scanned(self, path: str, before: str | None, after: str | None, *, during_call: bool = True) -> Self:
        return self.add(
            ArtifactChanged(changes=(Change(path, before, after),), call=self.call if during_call else None)
        )

    def says(self, text: str | None, speaker: Literal["user", "agent"] = "agent") -> Self:
        return self.add(MessageSent(speaker=speaker, text=text))

    def audit(self, contract: Contract | None = None) -> Audit:
        adopted = Recorded(0, "r", None, "kind", "agent", "worker", None, 0, 0, ContractAdopted(contract=contract))
        return audit_run([*self.records, adopted])

    def findings(self, contract: Contract | None = None) -> list[str]:
        return [finding.kind for finding in self.audit(contract).findings]

    def problems(self) -> list[str]:
        return [finding.kind for finding in self.audit().problems]

    def standings(self) -> dict[str, str]:
        return {claim.subject: claim.standing for claim in self.audit().claims}
