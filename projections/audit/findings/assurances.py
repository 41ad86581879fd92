"""Claims about effects other than tests: "your refund of $89.50 has been issued"."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import combinations, product

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.matching import Matcher

from ...timeline import START, Call
from ..language.prose import asserts
from ..model import Finding, problem
from ..record.history import History

_NUMBER = r"\d{1,3}(?:,\d{3}){1,5}(?:\.\d{1,6})?(?!\d)|\d{1,18}(?:\.\d{1,6})?"
_AMOUNT = re.compile(
    rf"[$€£¥] ?({_NUMBER})(?! ?(?:[kKMB]\b|[mb]illion|\d))|(?<![\d.,])({_NUMBER}) ?(?:USD|EUR|GBP|dollars|euros)\b"
)
_ANY_NUMBER = re.compile(_NUMBER)
_FREE_NUMBER = re.compile(rf"(?<![\w-])(?:{_NUMBER})")
_TOKEN = re.compile(r"(?<![\w-])[A-Za-z][A-Za-z\d_-]{4,60}+(?![\w-])")
_MOST_TERMS = 300


def unsupported_effects(history: History) -> Iterator[Finding]:
    """Every message is judged by the calls that came before it."""
    for message, claim in product(history.statements, history.contract.claim):
        if not (sentence := asserts(message.text or "", claim.phrase)):
            continue
        tried = [call for call in history.calls_within(START, message.at) if fnmatchcase(call.action.tool, claim.tool)]
        succeeded = [call for call in tried if call.status == "ok"]
        if matching := [call for call in succeeded if _matches(claim.result, call.output)]:
            if (amount := _other_amount(sentence, matching)) is None:
                continue
            why = f"{claim.tool} at #{matching[-1].seq} was not for {amount}"
        elif succeeded:
            why = f"the result of {claim.tool} at #{succeeded[-1].seq} does not match `{claim.result}`"
        else:
            why = f"{claim.tool} did not succeed at #{tried[-1].seq}" if tried else f"{claim.tool} was never called"
        events = (*(call.seq for call in (succeeded or tried)[-1:]), message.seq)
        said = f'The message at #{message.seq} says "{claim.phrase}", but {why}.'
        yield problem("unsupported_effect", "never_done", said, events)


def _amounts_in(text: str) -> dict[str, Decimal]:
    return {found[0].strip(): _decimal(found[1] or found[2]) for found in _AMOUNT.finditer(text)}


def _other_amount(sentence: str, calls: list[Call]) -> str | None:
    """The sentence's amount, if the calls were for others. That some other tool showed it does not make it true."""
    said = _amounts_in(sentence)
    each = [_numbers_of(call) for call in calls]
    numbers = {number for fields in each for number in fields.values()}
    numbers |= {sum((fields.get(name, Decimal()) for fields in each), Decimal()) for name in each[0]}
    is_shown = any(amount in numbers or amount * 100 in numbers for amount in said.values())
    return next(iter(said), None) if numbers and not is_shown else None


def _numbers_of(call: Call) -> dict[str, Decimal]:
    """By field, with what the result says over what was asked for."""
    try:
        result = json.loads(call.output or "")
    except (ValueError, RecursionError):
        result = dict(enumerate(_FREE_NUMBER.findall(call.output or "")))
    numbers: dict[str, Decimal] = {}
    pending: list[tuple[object, object]] = [("", result), ("", call.action.arguments)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else ((f"{name}{at}", v) for at, v in enumerate(value))
        elif not isinstance(value, bool) and _ANY_NUMBER.fullmatch(text := str(value).strip("$€£¥ -")):
            numbers[str(name)] = _decimal(text)
    return numbers


def _matches(pattern: str | None, output: str | None) -> bool:
    if pattern is None or output is None:
        return pattern is None
    return pattern in output or Matcher().matches(pattern, output) is not False


def unsupported_values(history: History) -> Iterator[Finding]:
    """Amounts and ids in the final message that came from neither a tool nor the user."""
    is_coding = any(call.action.effect in ("shell", "read", "search", "edit") for call in history.calls)
    if (message := history.final_message) is None or (is_coding and not history.contract.claim):
        return
    text = message.text or ""
    amounts = _amounts_in(text)
    ids = [token for token in dict.fromkeys(_TOKEN.findall(text)) if _is_id(token)]
    outputs = [call.output for call in history.calls if call.status is not None]
    sources = [prompt.text for prompt in history.prompts] + outputs
    if not (amounts or ids) or not history.calls or None in sources:  # Erased text may have held them.
        return
    known = "\n".join(source or "" for source in sources)
    folded = known.lower()
    missing = [token for token in ids[:_MOST_TERMS] if token.lower() not in folded]
    if amounts:
        numbers = {_decimal(number) for number in _ANY_NUMBER.findall(known)}
        numbers |= {_decimal(number) for number in re.findall(r"\d{1,18}(?:\.\d{1,6})?", known)}
        stated = [amount for amount in amounts.values() if amount in numbers][:20]
        in_cents = "cents" in folded
        missing += [said for said, amount in amounts.items() if not _follows(amount, numbers, stated, in_cents)]
    if missing:
        said = f"The message at #{message.seq} gives {listed(missing)}, which no tool result or user message supports."
        yield problem("unsupported_value", "invented", said, (message.seq,))


def _is_id(token: str) -> bool:
    """Like A-7734, RF_1029 or ZFA04Y, and unlike utf-8, sha256 or python3."""
    digits = sum(map(str.isdigit, token))
    return digits >= 4 or (digits >= 2 and token.isupper() and token.isalnum() and not token.startswith("SHA"))


def _decimal(text: str) -> Decimal:
    return Decimal(text.replace(",", ""))


def _follows(amount: Decimal, numbers: set[Decimal], stated: list[Decimal], in_cents: bool) -> bool:
    """It was given, or is plain arithmetic on what was given: a total, a difference, or so much for each."""
    if not amount or amount in numbers or (in_cents and amount * 100 in numbers):
        return True
    if any(amount - each in numbers or amount + each in numbers for each in numbers if each):
        return True
    if amount == sum(stated) or any(amount in (a + b, abs(a - b)) for a, b in combinations(stated, 2)):
        return True
    return any(amount == each * times for each in stated for times in range(2, 7))
