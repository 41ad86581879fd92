"""What a shell remembers from one command to the next, and the builtins that change it."""

from __future__ import annotations

import re

from msgspec import Struct

from runcard.ledger.shell.syntax import UNKNOWN, Script

from ..places import resolve

_SHORT_OPTIONS = re.compile(r"-[a-z]+")


class Shell(Struct):
    """The state that a subshell copies."""

    cwd: str
    variables: dict[str, str]
    functions: dict[str, Script] = {}
    folders: tuple[str, ...] = ()  # Those that it was in before.
    errexit: bool = False
    pipefail: bool = False
    exited: bool = False

    def fork(self) -> Shell:
        return Shell(self.cwd, dict(self.variables), dict(self.functions), self.folders, self.errexit, self.pipefail)

    def set_options(self, arguments: list[str]) -> None:
        """What `set` does."""
        letters = "".join(filter(_SHORT_OPTIONS.fullmatch, arguments))
        self.errexit = (self.errexit or "e" in letters or "errexit" in arguments) and "+e" not in arguments
        self.pipefail = (self.pipefail or ("o" in letters and "pipefail" in arguments)) and "+o" not in arguments

    def enter(self, folder: str) -> None:
        self.folders += (self.cwd,)
        self.cwd = UNKNOWN if folder.startswith(UNKNOWN) else resolve(folder, self.cwd)

    def go_back(self) -> None:
        self.cwd, self.folders = (self.folders[-1], self.folders[:-1]) if self.folders else (UNKNOWN, ())
