"""Git's pre-push hook, which holds each pushed commit to `passed --commit`."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from runcard.ledger.base.errors import BadInput
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import Workspace

_BEGIN, _END = "# >>> runcard >>>", "# <<< runcard <<<"
# It reads what git sends, and then puts that back on stdin for the rest of the script.
_BLOCK = """{begin}
runcard_updates=$(cat)
printf '%s\\n' "$runcard_updates" | (cd {folder} && {command}) || exit 1
exec <<RUNCARD_UPDATES
$runcard_updates
RUNCARD_UPDATES
{end}
"""
_SHEBANG = "#!/bin/sh\n"


def hook_file(workspace: Workspace) -> Path:
    answer = git.ask(workspace.root, "rev-parse", "--git-path", "hooks/pre-push")
    if answer is None:
        raise BadInput(f"{workspace.root} is not in a git repository. Run `git init` there first.")
    return Path(os.path.normpath(os.path.join(workspace.root, os.fsdecode(answer.rstrip(b"\n")))))


def is_installed(text: str | None) -> bool:
    return _without_ours(text or "") != (text or "")


def _without_ours(text: str) -> str:
    first, *blocks = text.split(f"{_BEGIN}\n")
    parts = (block.partition(f"{_END}\n") for block in blocks)
    return first + "".join(after if end else f"{_BEGIN}\n{unclosed}" for unclosed, end, after in parts)


def edited(text: str | None, path: Path, workspace: Workspace, command: str | None) -> str | None:
    rest = _without_ours(text or "")
    if command is None:
        return text if rest == (text or "") else None if rest == _SHEBANG else rest
    shebang = rest[: rest.find("\n") + 1] or rest if rest.startswith("#!") else ""
    if shebang and not re.search(r"\b(?:ba|da|z|k)?sh\b", shebang):
        raise BadInput(f"{path} is not a shell script, so it was left alone. Have it pass its stdin to: {command}")
    folder = os.fsdecode((git.ask(workspace.root, "rev-parse", "--show-prefix") or b"").rstrip(b"\n"))
    block = _BLOCK.format(begin=_BEGIN, end=_END, folder=shlex.quote(f"./{folder}"), command=command)
    return (shebang.rstrip("\n") + "\n" if shebang else _SHEBANG) + block + rest[len(shebang) :]


def pushed_commits(updates: str) -> dict[str, str]:
    """The tip that each ref is pushed to. A deletion pushes none."""
    fields = (line.split() for line in updates.splitlines())
    return {each[1]: each[2] for each in fields if len(each) == 4 and each[1].strip("0")}
