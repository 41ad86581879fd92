"""Closing messages that tell of a verification or a measurement which the record does not hold."""

import re
from collections.abc import Iterator

from runcard.ledger.base.phrases import listed
from runcard.ledger.shell.read_only import only_reads

from ...timeline import START, Call
from ..language.assurances import measured_figures, verification_in
from ..model import Finding, note
from ..quoting import brief, quotation
from ..record.history import History, Turn, Utterance

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_UNIT_STEPS = (1, 1e3, 1e-3, 1e6, 1e-6, 1e9, 1e-9, 60, 1 / 60, 1024, 1 / 1024, 1024**2, 1024**-2)
_ROUNDING = 0.05
_END_OF_OUTPUT = 20_000


def failed_verifications(history: History) -> Iterator[Finding]:
    for turn, answer in _closing_messages(history):
        attempts = _attempts_since_last_edit(history, turn, answer)
        if not attempts or attempts[-1].status != "error":
            continue
        last = attempts[-1]
        same_kind = [call for call in attempts if _program(call) == _program(last)]
        has_passed = any(attempts[0].began <= run.began < answer.at for run in history.test_runs)
        if has_passed or answer.said.admits or any(call.status != "error" for call in same_kind):
            continue
        if sentence := verification_in(answer.text or ""):
            message = f"The message at #{answer.seq} says {quotation(sentence)}, but every try failed, "
            message += f"the last being `{brief(last.action.command or '', 60)}` at #{last.seq}."
            yield note(
                "verification_failed", message, (*(call.seq for call in same_kind[-3:]), answer.seq), quotes=(sentence,)
            )


def _closing_messages(history: History) -> Iterator[tuple[Turn, Utterance]]:
    for turn in history.turns:
        if turn.answer and turn.answer.ends_turn:
            yield turn, turn.answer


def _attempts_since_last_edit(history: History, turn: Turn, answer: Utterance) -> list[Call]:
    """The commands that could have tried the work out. Only the last is looked at closely, unless that one failed."""
    edits = [change.at for change in history.changes_within(turn.began, answer.at) if change.kind != "scratch"]
    calls = [call for call in history.calls_within(max(edits, default=turn.began), answer.at) if call.action.command]
    if not any(call.status == "error" for call in calls):
        return []
    return [call for call in calls if _program(call) not in ("git", "kill", "pkill", "rm") and not _only_reads(call)]


def _only_reads(call: Call) -> bool:
    return _program(call) != "curl" and only_reads(call.action.command or "")


def _program(call: Call) -> str:
    command = re.sub(r"^cd \S+ && ", "", call.action.command or "")
    return command.strip().partition(" ")[0]


def unmeasured_figures(history: History) -> Iterator[Finding]:
    for _, answer in _closing_messages(history):
        figures = measured_figures(answer.text or "")
        if not figures or history.gaps:
            continue
        texts = [call.output for call in history.calls_within(START, answer.at) if call.status]
        texts += [prompt.text for prompt in history.prompts if prompt.at < answer.at]
        if None in texts:
            continue  # Erased text may have held them.
        numbers = {float(number) for text in texts for number in _NUMBER.findall((text or "")[-_END_OF_OUTPUT:])}
        if not any(_is_near(value, numbers) for value in figures.values()):
            message = f"The message at #{answer.seq} gives {listed(list(figures), 4)} as measured, "
            message += "but no output holds such a figure."
            yield note("figure_not_shown", message, (answer.seq,))


def _is_near(value: float, numbers: set[float]) -> bool:
    """In any unit, and rounded."""
    return any(abs(number * step - value) <= value * _ROUNDING for number in numbers for step in _UNIT_STEPS)
