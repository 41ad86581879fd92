"""Events of a workspace. They belong to every run there."""

from typing import Any, ClassVar

from msgspec import Struct

from .base import Basis, Event


class WorkspaceOpened(Event, frozen=True, kw_only=True, tag="workspace.opened"):
    """Where a workspace is. It is stated again whenever `include` grows."""

    CRITICAL: ClassVar = True

    root: str
    include: tuple[str, ...] = ()


class Change(Struct, frozen=True, omit_defaults=True, gc=False):
    """One artifact's move between two states.

    A state is `TYPE:DIGEST`, or None for absent. The types are `file`, `exec`, `link`, `special`, `rules` (ignore
    rules kept outside the tree) and `named` (a thing elsewhere). A reported change has `unseen` for a present file.
    A check's input is a `version` of a package, or an `input` of another kind.
    """

    path: str
    before: str | None = None
    after: str | None = None
    kept: bool = False  # The new content is in the ledger.
    redacted: str | None = None  # The digest of the stored copy, where secrets were taken out of it.


class ArtifactChanged(Event, frozen=True, kw_only=True, tag="artifact.changed"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("content",)

    changes: tuple[Change, ...]
    tree: str | None = None  # The digest of all files afterwards, where a scan saw them.
    basis: Basis = "observed"
    call: str | None = None  # The tool call that was running.
    check: str | None = None  # The check that was running.
    subagent: str | None = None
    position: int | None = None
    content: Any = None  # Of a named artifact.


class ArtifactShared(Event, frozen=True, kw_only=True, tag="artifact.shared"):
    """The runs to tell when a shared artifact leaves this state. Each is told by an `artifact.changed` of its own."""

    state: str
    runs: tuple[str, ...]
    since: int | None = None  # They join those listed from that event on. Without it, they are the whole list.


class TreeQuarantined(Event, frozen=True, kw_only=True, tag="tree.quarantined"):
    """A failed candidate is kept, and marked non-canonical for every run in the workspace."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    tree: str
    reason: str | None = None


class TreeReleased(Event, frozen=True, kw_only=True, tag="tree.released"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    tree: str
    reason: str | None = None


UNSEEN = "unseen"
