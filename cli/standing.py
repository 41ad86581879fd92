"""What a command says about a run after changing it: the next action, and the exit code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runcard import projections
from runcard.ledger.core.rules.standing import EXIT_CODES, HOLDS

from .output import NO, UNDETERMINED, YES, answer

if TYPE_CHECKING:
    from runcard.ledger.checks.outcome import Checked
    from runcard.ledger.run import Run
    from runcard.projections.cards.state import StateCard


def answer_with_next_action(run: Run, message: str, as_json: bool) -> None:
    card = projections.state_card(run)
    answer(as_json, card, message, f"Next: {card.next_action}")


def exit_code_of(checked: Checked | None, card: StateCard) -> int:
    if checked is None or card.altered_seq is not None:
        return NO
    is_full_pass = bool(checked)
    if is_full_pass and card.standing == "passed":
        return YES
    if checked.verdict == "pass":  # It is partial, or it no longer applies.
        code = EXIT_CODES[HOLDS[card.standing]]
        if code == YES:  # The files stand on another PASS, but this command's own was not a full one.
            return UNDETERMINED
        return code
    if checked.interrupted:
        return UNDETERMINED
    if checked.verdict is not None or has_failed_check(checked):
        return NO
    return UNDETERMINED


def has_failed_check(checked: Checked) -> bool:
    return any(result.result == "fail" for result in checked.results)
