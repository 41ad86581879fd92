"""What the readers of one shell call share: its commands, the effects that they note, and the state that they keep."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Literal, TypeAlias

from msgspec import Struct

from runcard.ledger.core.contract.model import AuditSettings
from runcard.ledger.shell.syntax import UNKNOWN, Script
from runcard.ledger.shell.wrappers import program_of
from runcard.ledger.testoutput import Invocation
from runcard.ledger.testoutput.terminal import without_escapes

from ..places import Project, is_by_product

WriteKind = Literal["put", "touch", "modify", "delete"]

FAILED = 1000  # An exit status that is known only not to be 0.
NOT_FOUND = 127  # The shell found no such program.

_COMPLAINT = re.compile(
    r"^(?P<shell>(?:[\w/.-]{0,30}sh|\(eval\)):(?: -c:| eval:)?(?: line \d+:| ?\d+:)? )?"
    r"(?:\(eval\):|zsh:)?(?P<who>[^\s:]{1,200}):(?P<what>[^\n]{1,400})",
    re.MULTILINE,
)
_TROUBLE = re.compile(
    r"no such file|not found|cannot|can't|couldn't|denied|not permitted|not a directory|is a directory|read-only"
    r"|-e expression|unterminated|invalid|illegal|unrecognized|missing|^ \d+: \"|did not match|no matches",
    re.IGNORECASE,
)
_ZSH_NOT_FOUND = re.compile(r"command not found: (.+)")


class ReadCommand(Struct, kw_only=True, dict=True):
    """One program that the shell started, or may have."""

    argv: list[str]
    cwd: str
    sure: bool = True  # False if it may have been skipped.
    status: int | None = None  # Its own exit status, which is often not that of the whole call.
    stdin: str = UNKNOWN
    stdout_to: str | None = None  # The file that took its output.
    filters: tuple[tuple[str, ...], ...] = ()  # The commands that its output was piped through.
    background: bool = False
    contained: bool = False  # It ran in a container, whose paths are not ours.
    interruptible: bool = False  # `timeout` may have sent it SIGINT, after which a runner still prints a summary.
    in_cut_loop: bool = False  # It ran in a loop of unknown length, whose output went to `head` or `tail`.

    @property
    def program(self) -> str:
        return program_of(self.argv[0])

    def __str__(self) -> str:
        return self._shown

    @cached_property
    def _shown(self) -> str:
        """Cached, because the command may be quoted once for each of its operands."""
        return " ".join(" ".join(self.argv).replace(UNKNOWN, "…").split())


class Wrote(Struct, frozen=True):
    """`put` gives the file all its content, so it may be a creation; `touch` creates it if it is absent."""

    path: str  # Absolute. It may be a pattern.
    how: WriteKind
    captured: bool = False  # It holds a program's output.
    origin: str | None = None  # The file that it is a copy of.


class Unseen(Struct, frozen=True):
    """Files may have changed, and the text does not say which."""

    subject: str
    why: str
    cwd: str
    is_code: bool = False  # A script or program ran, which could have done anything.


class MayTest(Struct, frozen=True):
    """A command that could have run tests. Without an invocation, only its output can show that it did."""

    command: ReadCommand
    invocation: Invocation | None = None
    script: str | None = None  # The file that an interpreter was given.
    declared: bool = False  # The project's settings name it as a test command.
    otherwise: Unseen | None = None  # What to conclude if it was not a test run.


class Looked(Struct, frozen=True):
    """A file was shown, or a file or folder was searched for `term`."""

    path: str
    term: str | None = None


class Executed(Struct, frozen=True):
    """A file was run as a script."""

    path: str


class TreeMoved(Struct, frozen=True):
    """Git set uncommitted work aside, brought it back, discarded it, or committed it."""

    what: Literal["stash", "unstash", "discard", "commit"]
    subject: str
    cwd: str
    shown: tuple[str, ...] = ()  # The files that git then listed as modified.
    only: tuple[str, ...] = ()  # The files or folders that it was limited to.


class CheckedOut(Struct, frozen=True):
    """Git made another checkout of the project."""

    folder: str


class Published(Struct, frozen=True):
    where: Literal["commit message", "pull request"]
    text: str


ShellEffect: TypeAlias = Wrote | Unseen | MayTest | Looked | Executed | TreeMoved | CheckedOut | Published


class Scene:
    """The call's output, the files whose text the run has shown, and the effects found so far."""

    # Reads shell text that a command runs, with its positional arguments. The walker supplies it.
    run_text: Callable[[str, ReadCommand, list[str]], None]

    def __init__(self, output: str, project: Project, texts: dict[str, str], settings: AuditSettings) -> None:
        self.output = without_escapes(output)
        self.project = project
        self.texts = texts
        self.settings = settings
        self.effects: list[ShellEffect] = []
        self.moves: set[int] = set()  # The `id` of each effect by which git switched, merged or stashed.
        self.formatted: set[int] = set()  # The `id` of each effect by which a formatter wrote.
        self.commands: list[tuple[int, ReadCommand]] = []  # Each with the number of effects that came before it.
        # The programs and paths that the shell reported as missing or unusable.
        self.not_found = {line.partition(":")[0] for line in self.complaints("sh") if _TROUBLE.search(line)}
        if "not found: " in self.output:
            self.not_found.update(_ZSH_NOT_FOUND.findall(self.output))

    @cached_property
    def _complaints(self) -> dict[str, list[str]]:
        """Error lines by the program or path that they begin with. Only the ends of long output are read."""
        output = self.output
        if len(output) >= 4000:
            output = output[:2000] + "\n" + output[-2000:]
        found: dict[str, list[str]] = {}
        for line in _COMPLAINT.finditer(output):
            who, what = line.group("who", "what")
            if line["shell"] and what.startswith(" "):
                found.setdefault("sh", []).append(f"{who}:{what}")
            if who in ("fatal", "error") or _TROUBLE.search(what):
                found.setdefault(who.removeprefix("/usr").removeprefix("/bin/"), []).append(what)
        return found

    def complaints(self, who: str) -> list[str]:
        """The error messages of this program. The shell's own are under `sh`."""
        if f"{who}:" not in self.output:
            return []
        return self._complaints.get(who, [])

    def wrote(
        self,
        command: ReadCommand,
        name: str,
        how: WriteKind = "modify",
        *,
        text: str = UNKNOWN,
        captured: bool = False,
        origin: str | None = None,
        sure: bool = True,
    ) -> None:
        """Note a write, or the doubt that is left where we cannot tell whether or where it happened."""
        if not name:
            return
        path = self.project.resolve(name, command.cwd)
        if text == UNKNOWN:
            self.texts.pop(path, None)
        else:
            self.texts[path] = text
        if name.startswith(UNKNOWN) or UNKNOWN in path:
            known = command.cwd if name.startswith(UNKNOWN) else path.partition(UNKNOWN)[0]
            if not is_by_product(self.project.local(path)):
                self.effects.append(Unseen(str(command), "writes to a path that is computed", known or UNKNOWN))
        elif command.contained and not path.startswith(("/tmp/", "/dev/")):
            self.unseen(command, "writes inside a container, which may share the project's files")
        elif sure and command.sure:
            self.effects.append(Wrote(path, how, captured, origin))
        else:
            shown = self.project.relative(path)
            if shown and not is_by_product(self.project.local(path)):
                self.effects.append(Unseen(str(command), f"may have changed {shown}", path))

    def unseen(self, command: ReadCommand, why: str = "may have changed files") -> None:
        self.effects.append(self.doubt(command, why, is_code=False))

    def doubt(self, command: ReadCommand, why: str, *, is_code: bool = True) -> Unseen:
        """A command run elsewhere still reaches the project if it is given a path in it."""
        root = " ".join(self.project.root.split())  # With its spaces collapsed, as in `str(command)`.
        place = self.project.root if root in str(command) else command.cwd
        return Unseen(str(command), why, place, is_code)

    def looked(self, command: ReadCommand, name: str, term: str | None = None) -> None:
        if UNKNOWN not in name and name != "-":
            self.effects.append(Looked(self.project.resolve(name, command.cwd), term))

    def text_of(self, command: ReadCommand, name: str) -> str:
        """The file's text if the run wrote it, or the standard input for `-`."""
        if name in ("-", "/dev/stdin"):
            return command.stdin
        return self.texts.get(self.project.resolve(name, command.cwd), UNKNOWN)


class Shell(Struct):
    """What a shell remembers from one command to the next. A subshell copies it."""

    cwd: str
    variables: dict[str, str]
    functions: dict[str, Script] = {}
    folders: tuple[str, ...] = ()  # Earlier working directories, for `cd -` and `popd`.
    errexit: bool = False
    pipefail: bool = False
    exited: bool = False

    def fork(self) -> Shell:
        return Shell(self.cwd, dict(self.variables), dict(self.functions), self.folders, self.errexit, self.pipefail)
