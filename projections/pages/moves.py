"""Which of a run's deletions were moves. The audit sees a move as one file gone and another written."""

from msgspec import Struct

from ..audit.record.history import History, SeenChange


class Move(Struct, frozen=True):
    gone: SeenChange
    arrived: SeenChange


def moves_in(history: History) -> list[Move]:
    written: dict[int, list[SeenChange]] = {}  # By the event that shows them.
    for change in history.changes:
        if change.how in ("create", "put"):
            written.setdefault(change.seq, []).append(change)
    moves = []
    for gone in history.changes:
        if gone.how != "delete":
            continue
        targets = [each for each in written.get(gone.seq, ()) if _is_target(history, gone, each)]
        if targets:
            moves.append(Move(gone, targets[0]))
            written[gone.seq].remove(targets[0])
    return moves


def _is_target(history: History, gone: SeenChange, written: SeenChange) -> bool:
    if written.path == gone.path:
        return False
    for edit in gone.edits:
        if edit.to and history.project.resolve(edit.to, history.project.root) == written.path:
            return True
    if gone.states is None or written.states is None:
        return False
    return gone.states[0] == written.states[1]
