"""The changes to one line of a file, followed back through edits around it and through moves."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import asdict

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import count
from runcard.ledger.core.events import ArtifactChanged, Change, Recorded
from runcard.ledger.store.log import Log

from ..versions import Versions, stored_versions, stretches
from .origins import Origin, Origins


class LineChange(Origin, frozen=True, kw_only=True):
    path: str
    line: int  # Just after this change.
    before: tuple[str, ...]
    after: tuple[str, ...]
    is_first_scan: bool = False  # The line was already there, so nobody is known to have written it.


class LineHistory(Struct, frozen=True):
    changes: list[LineChange]  # The oldest first.
    lost: str | None = None  # Why it cannot be followed further back.


def line_history(log: Log, workspace: str, path: str, line: int, until: int) -> LineHistory:
    origins = Origins(log)
    first_scan = log.by_kind("artifact.changed", workspace=workspace).first()
    lines = range(line - 1, line)
    found: list[LineChange] = []
    is_known = False
    for record, change in _changes_backwards(log, workspace, path, until):
        versions = stored_versions(log, change.before, log, change.after)
        if versions.obstacle:
            return LineHistory(found[::-1], f"At #{record.seq}, {change.path} cannot be read: {versions.obstacle}.")
        if not is_known and not 0 < line <= len(versions.after):
            raise BadInput(f"{path} has {count(len(versions.after), 'line')}, so there is no line {line}.")
        is_known = True
        earlier = _lines_before(versions, lines)
        before, after = _text_of(versions.before, earlier), _text_of(versions.after, lines)
        if before != after:
            origin = asdict(origins.of(record))
            place = {"path": change.path, "line": lines.start + 1, "is_first_scan": record.seq == first_scan}
            found.append(LineChange(**origin | place, before=before, after=after))
        lines = earlier
        if not lines:
            break
    if not is_known:
        raise BadInput(f"No scan has seen {path}. Ignored files are never kept. Check the path.")
    return LineHistory(found[::-1])


def _changes_backwards(log: Log, workspace: str, path: str, until: int) -> Iterator[tuple[Recorded, Change]]:
    """A file that came as another with the same bytes went was moved, and goes on under that name."""
    for record in reversed(list(log.of_kind("artifact.changed", workspace, until=until))):
        event = record.event
        if not isinstance(event, ArtifactChanged) or not event.tree:
            continue
        change = next((each for each in event.changes if each.path == path), None)
        if change is None:
            continue
        moved = [each.path for each in event.changes if each.after is None and each.before == change.after]
        if change.before is None and moved:
            path = moved[0]
        else:
            yield record, change


def _lines_before(versions: Versions, lines: range) -> range:
    """Where those lines were before the change. It is empty if they were added."""
    indexes: list[int] = []
    for old, new, is_equal in stretches(versions.before, versions.after):
        shared = range(max(new.start, lines.start), min(new.stop, lines.stop))
        if not shared:
            continue
        if is_equal or len(old) == len(new):
            indexes += [old.start + index - new.start for index in shared]
        else:
            indexes += old
    return range(indexes[0], indexes[-1] + 1) if indexes else range(0)


def _text_of(text: list[str], lines: range) -> tuple[str, ...]:
    return tuple(line.rstrip("\r\n") for line in text[lines.start : lines.stop])
