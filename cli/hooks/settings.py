"""Finds and writes the file that holds a client's hooks."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path

from runcard.ledger.base import system
from runcard.ledger.base.files import rewrite
from runcard.ledger.clients import load_client
from runcard.ledger.workspace.locate import Workspace


def client_home(client: str) -> Path:
    home = load_client(client).home({**os.environ, "HOME": str(Path.home())})
    assert home is not None
    return home


def settings_file(client: str, workspace: Workspace, *, user: bool) -> Path:
    return load_client(client).settings().file(client_home(client), None if user else Path(workspace.root))


def our_command(client: str, ledger: str | None, *, record_only: bool = False) -> str:
    """By its full path, since a client's PATH is often not the shell's."""
    script = Path(sys.executable).with_name("runcard" + sysconfig.get_config_var("EXE"))
    words = [str(script)] if script.exists() else [sys.executable, "-m", "runcard.cli"]
    words += ["--ledger", os.path.abspath(ledger)] if ledger else []
    return system.command_line([*words, "hook", client, *(["--record-only"] if record_only else [])])


def write(path: Path, text: str | None, *, executable: bool = False) -> None:
    """All at once, through a link if the file is one, and with the mode that it had."""
    target = path.resolve()
    if text is None and not path.is_symlink():
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    rewrite(target, text or ("#!/bin/sh\n" if executable else "{}\n"), executable=executable)
