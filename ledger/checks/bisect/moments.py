"""The states that a workspace's files have been in, from some start until now."""

from bisect import bisect_right

from msgspec import Struct

from ...base.errors import BadInput
from ...core.events import ArtifactChanged
from ...store.log import Log
from ...workspace import commits, git
from ...workspace.locate import Workspace
from ..trials.base import BaseFiles, files_of_commit, files_of_moment


class Moment(Struct, frozen=True):
    """The files after a scan found a change. With `commit`, that commit's files instead."""

    seq: int | None
    paths: tuple[str, ...] = ()  # Those that changed.
    recorded_us: int = 0
    commit: str | None = None

    @property
    def name(self) -> str:
        return self.commit[:8] if self.commit else f"#{self.seq}"


def recorded_moments(log: Log, workspace: Workspace, until: int) -> list[Moment]:
    moments = []
    for record in log.of_kind("artifact.changed", workspace.id, until=until):
        if isinstance(record.event, ArtifactChanged) and record.event.tree:
            paths = tuple(change.path for change in record.event.changes)
            moments.append(Moment(record.seq, paths, record.recorded_us))
    return moments


def place_of(moments: list[Moment], seq: int) -> int:
    """Of the moment whose files an event saw, or -1 if there had been no scan."""
    return bisect_right(moments, seq, key=lambda moment: moment.seq or 0) - 1


def starting_at(moments: list[Moment], workspace: Workspace, good: str) -> list[Moment]:
    """`good` is an event, as in @120, or a git revision."""
    number = good.lstrip("@#")
    is_event = number.isdecimal() and (number != good or commits.objects(workspace, [good]) == [None])
    if is_event:
        place = place_of(moments, int(number[:30]))
        if place < 0:
            raise BadInput(f"No file had been seen by #{number}. Give @{moments[0].seq} or later, or a git revision.")
        return moments[place:]
    commit = commits.resolve(workspace, good)
    committed_s = int(git.ask(workspace.root, "show", "--no-patch", "--format=%ct", commit) or 0)
    later = [moment for moment in moments[:-1] if moment.recorded_us >= committed_s * 10**6]
    return [Moment(None, commit=commit), *later, moments[-1]]


def files_of(log: Log, workspace: Workspace, moment: Moment, today: dict[str, str]) -> BaseFiles:
    if moment.commit:
        return files_of_commit(log, workspace, moment.commit, today)
    return files_of_moment(log, workspace, moment.seq or 0, today)
