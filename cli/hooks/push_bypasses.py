"""The ways in which a push could leave a repository without running the guard that is installed in it."""

import os
import re
from pathlib import Path

from runcard.ledger.base.files import read_small
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import Workspace, counterpart

from . import push_script, settings

_HUSKY_OFF = re.compile(rb"""^\s*(?:export\s+)?HUSKY=["']?0\b""", re.M)


def why_not_run(workspace: Workspace, script: Path) -> str | None:
    """Why `git push` in this worktree does not run the script, as a phrase."""
    run_by_git = push_script.run_by_git(workspace)
    if script not in (push_script.hook_file(workspace), run_by_git):
        return "is not where git looks now"
    if script != run_by_git and not os.access(run_by_git, os.X_OK):
        return f"is run by {run_by_git}, which is missing or not executable"
    is_run_by_husky = script.parent == run_by_git.parent.parent  # It passes the file to `sh`, so any mode will do.
    if not is_run_by_husky and not os.access(script, os.X_OK):
        return "is not executable"
    return None


def in_other_worktrees(workspace: Workspace) -> list[str]:
    """A relative `core.hooksPath`, such as husky's, gives each worktree hooks of its own."""
    bypasses = []
    for folder in settings.worktrees_of(workspace):
        other = counterpart(workspace, str(folder))
        if other == workspace:
            continue
        if all(why_not_run(other, script) for script in push_script.installed_in(other)):
            bypasses.append(f"A push from {folder} skips the guard. Set up git's hooks there, and install it again.")
    return bypasses


def other_ways_to_push(workspace: Workspace) -> list[str]:
    """Each as a sentence, with its remedy."""
    bypasses = []
    top = Path(os.fsdecode(git.top_of(os.fsencode(workspace.root)) or b""))
    if (top / ".jj").is_dir():
        bypasses.append(
            "`jj git push` runs no git hook, so it skips the guard. "
            "Push with git, or run `runcard passed --for COMMIT` first."
        )
    for alias in _aliases_that_skip_hooks(workspace):
        bypasses.append(f"`git {alias}` skips the guard. Take `--no-verify` out of that alias.")
    if push_script.is_generated_by_husky(push_script.run_by_git(workspace)) and _is_husky_off():
        bypasses.append("HUSKY=0 switches off husky's hooks, and the guard with them. Unset it.")
    return bypasses


def _aliases_that_skip_hooks(workspace: Workspace) -> list[str]:
    listing = push_script.ask_git(workspace, "config", "--null", "--get-regexp", r"^alias\.")
    aliases = []
    for entry in listing.split("\0"):
        key, _, commands = entry.partition("\n")
        if re.search(r"\bpush\b[^;&|]*--no-verify\b", commands):
            aliases.append(key.removeprefix("alias."))
    return aliases


def _is_husky_off() -> bool:
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    start_up_script = read_small(os.path.join(config, "husky", "init.sh"))
    return os.environ.get("HUSKY") == "0" or bool(_HUSKY_OFF.search(start_up_script))
