"""Keeps outside the ledger which tools a task gates, so that a hook knows even when the ledger is unreadable."""

import os
from contextlib import suppress

from ..base.files import read_small
from ..core.contract.model import Contract
from ..workspace.locate import Workspace


def note(ledger_path: str, workspace: Workspace, contract: Contract | None) -> None:
    if contract is None or contract.goal is None:
        return
    patterns = [gate.tool for gate in contract.gate]
    if contract.allowed_tools is not None:
        patterns = ["*"]
    path = _file(ledger_path, workspace)
    if patterns or os.path.exists(path):
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write("\n".join(patterns))


def noted(ledger_path: str, workspace: Workspace) -> list[str]:
    return read_small(_file(ledger_path, workspace)).decode(errors="replace").splitlines()


def _file(ledger_path: str, workspace: Workspace) -> str:
    return os.path.join(f"{ledger_path}.spool", f"{workspace.id}.gated")
