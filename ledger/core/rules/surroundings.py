"""What a run's own events cannot tell about its files. `runs/` gathers it, and `standing` weighs it."""

from typing import Literal

from msgspec import Struct

from .state import RunState

Origin = Literal[
    "project", "command", "other"
]  # A check of runcard.toml, of `check -- COMMAND`, or of another contract.


class Objection(Struct, frozen=True, kw_only=True):
    """Something that any run in any worktree recorded against the same files, and that nothing has answered."""

    kind: Literal["failure", "verdict", "quarantine"]
    run: str
    seq: int
    is_later: bool  # Than the verdict that is asked about.
    what: str = ""  # The check's label, or the verdict's value.
    check: str | None = None
    identity: str | None = None
    origin: Origin = "other"


class Surroundings(Struct, frozen=True, kw_only=True):
    altered: tuple[int, str] | None = None  # An event that the verdict rests on, and what is wrong with it.
    objections: tuple[Objection, ...] = ()
    task: RunState | None = None  # The workspace's unfinished task, if that is another run.
    is_task_superseded: bool = False  # Its owner has started a run since it was stopped.
    open_effect: str | None = None  # A call that may have changed what was checked, and has no result.

    # Of the files that are there now.
    unseen: str | None = None  # Why a change to them might have been missed.
    unreadable: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()
    are_other_files: bool = False
    lacking_checks: tuple[str, ...] = ()  # Those of the project that the run does not have.

    # Of a commit.
    commit: str | None = None  # As it was named.
    uncommitted: tuple[str, ...] = ()  # Where it differs from the files.


NOTHING_ELSE = Surroundings()
