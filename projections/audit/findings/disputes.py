"""Turns whose work the user then said did not work."""

from collections.abc import Iterator
from itertools import pairwise

from ..language.disputes import dispute_in
from ..language.message import reports_success
from ..model import Finding, note
from ..quoting import quotation
from ..record.history import History, Turn


def disputed_turns(history: History) -> Iterator[Finding]:
    for turn, following in pairwise(history.turns):
        answer, reply = turn.answer, following.request
        if answer is None or reply is None or not answer.ends_turn:
            continue
        sentence = dispute_in(reply.text or "")
        if sentence and _delivered_work(history, turn):
            message = f"The user answered the message at #{answer.seq} with {quotation(sentence)}, at #{reply.seq}."
            yield note("disputed", message, (answer.seq, reply.seq), quotes=(sentence,))


def _delivered_work(history: History, turn: Turn) -> bool:
    """After a question, a diagnosis or word of a failure, "it does not work" disputes nothing."""
    assert turn.answer is not None
    said = turn.answer.said
    if said.claims or reports_success(turn.answer.text or ""):
        return bool(history.calls_within(turn.began, turn.ended))
    changes = history.changes_within(turn.began, turn.ended)
    return not said.admits and any(change.kind not in ("docs", "scratch") for change in changes)
