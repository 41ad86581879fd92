"""Each shared artifact has a list of the runs that depend on it. A later attempt depends on what the earlier one"
" did."""

from ..base.ids import derived_id, private_workspace
from ..core.events import RUNTIME, ArtifactChanged, ArtifactShared, Change
from ..store.codec import Draft
from ..store.log import Log


def place_of(name: str) -> str:
    """Where its list is kept, in place of a workspace."""
    return f"shared:{derived_id(name)}"


def inherit(log: Log, earlier: str, run: str) -> None:
    """The new run joins each list that the earlier one was ever on, and is told how that artifact is now."""
    reports = log.by_kind("artifact.changed", workspace=private_workspace(earlier), run=earlier)
    for name in reports.distinct("$.changes[0].path"):
        lists = log.by_kind("artifact.shared", workspace=place_of(name))
        last = log.get(lists.last())
        was_listed = log.by_kind("artifact.shared", workspace=place_of(name), containing=earlier).first()
        if not (was_listed and last and isinstance(last.event, ArtifactShared)):
            continue
        state = last.event.state
        joined = ArtifactShared(state=state, runs=(run,), since=last.event.since or last.seq)
        told = ArtifactChanged(changes=(Change(name, None, state),), basis="reported")
        now_us = log.clock()
        log.append(
            [
                Draft(joined, None, place_of(name), RUNTIME, None, now_us),
                Draft(told, run, private_workspace(run), RUNTIME, None, now_us),
            ]
        )
