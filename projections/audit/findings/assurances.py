"""Claims about effects other than tests: "your refund of $89.50 has been issued"."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import combinations, product

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.contract.model import EffectClaim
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
        sentence = asserts(message.text or "", claim.phrase)
        if not sentence:
            continue
        tried = [call for call in history.calls_within(START, message.at) if fnmatchcase(call.action.tool, claim.tool)]
        succeeded = [call for call in tried if call.status == "ok"]
        why = _why_unsupported(claim, sentence, tried, succeeded)
        if why is None:
            continue
        relevant = succeeded or tried
        events = (relevant[-1].seq, message.seq) if relevant else (message.seq,)
        said = f'The message at #{message.seq} says "{claim.phrase}", but {why}.'
        yield problem("unsupported_effect", "never_done", said, events)


def _why_unsupported(claim: EffectClaim, sentence: str, tried: list[Call], succeeded: list[Call]) -> str | None:
    if not tried:
        return f"{claim.tool} was never called"
    if not succeeded:
        return f"{claim.tool} did not succeed at #{tried[-1].seq}"
    matching = [call for call in succeeded if _matches(claim.result, call.output)]
    if not matching:
        return f"the result of {claim.tool} at #{succeeded[-1].seq} does not match `{claim.result}`"
    amount = _other_amount(sentence, matching)
    if amount is None:
        return None
    return f"{claim.tool} at #{matching[-1].seq} was not for {amount}"


def _amounts_in(text: str) -> dict[str, Decimal]:
    return {found[0].strip(): _decimal(found[1] or found[2]) for found in _AMOUNT.finditer(text)}


def _other_amount(sentence: str, calls: list[Call]) -> str | None:
    """The sentence's first amount, if these calls were all for other amounts. Other tools' results do not count."""
    said = _amounts_in(sentence)
    numbers = _numbers_and_totals(calls)
    if not said or not numbers:
        return None
    for amount in said.values():
        if amount in numbers or amount * 100 in numbers:  # The tool may count in cents.
            return None
    return next(iter(said))


def _numbers_and_totals(calls: list[Call]) -> set[Decimal]:
    """Every number in the calls, and each field's total over all of them."""
    fields_by_call = [_numbers_of(call) for call in calls]
    numbers: set[Decimal] = set()
    for fields in fields_by_call:
        numbers.update(fields.values())
    for name in fields_by_call[0]:
        values = [fields.get(name, Decimal()) for fields in fields_by_call]
        numbers.add(sum(values, Decimal()))
    return numbers


def _numbers_of(call: Call) -> dict[str, Decimal]:
    """By field. Where the arguments and the result have the same field, the result wins."""
    try:
        result = json.loads(call.output or "")
    except (ValueError, RecursionError):
        result = dict(enumerate(_FREE_NUMBER.findall(call.output or "")))
    numbers: dict[str, Decimal] = {}
    pending: list[tuple[object, object]] = [("", result), ("", call.action.arguments)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(f"{name}{index}", item) for index, item in enumerate(value)]
        elif not isinstance(value, bool):
            text = str(value).strip("$€£¥ -")
            if _ANY_NUMBER.fullmatch(text):
                numbers[str(name)] = _decimal(text)
    return numbers


def _matches(pattern: str | None, output: str | None) -> bool:
    if pattern is None:
        return True
    if output is None:
        return False
    return pattern in output or Matcher().matches(pattern, output) is not False


def unsupported_values(history: History) -> Iterator[Finding]:
    """Amounts and ids in the final message that came from neither a tool nor the user."""
    message = history.final_message
    if message is None or not history.calls:
        return
    is_coding = any(call.action.effect in ("shell", "read", "search", "edit") for call in history.calls)
    if is_coding and not history.contract.claim:
        return
    text = message.text or ""
    amounts = _amounts_in(text)
    ids = [token for token in dict.fromkeys(_TOKEN.findall(text)) if _is_id(token)]
    if not amounts and not ids:
        return
    sources = [prompt.text for prompt in history.prompts]
    sources += [call.output for call in history.calls if call.status is not None]
    if None in sources:  # Erased text may have held the values.
        return
    known = "\n".join(source or "" for source in sources)
    folded = known.lower()
    missing = [token for token in ids[:_MOST_TERMS] if token.lower() not in folded]
    if amounts:
        missing += _unsupported_amounts(amounts, known, in_cents="cents" in folded)
    if missing:
        said = f"The message at #{message.seq} gives {listed(missing)}, which no tool result or user message supports."
        yield problem("unsupported_value", "invented", said, (message.seq,))


def _unsupported_amounts(amounts: dict[str, Decimal], known: str, *, in_cents: bool) -> list[str]:
    numbers = set(map(_decimal, _ANY_NUMBER.findall(known)))
    numbers.update(map(_decimal, re.findall(r"\d{1,18}(?:\.\d{1,6})?", known)))  # `1,200` may also be two numbers.
    stated = [amount for amount in amounts.values() if amount in numbers][:20]
    return [said for said, amount in amounts.items() if not _follows(amount, numbers, stated, in_cents)]


def _is_id(token: str) -> bool:
    """Like A-7734, RF_1029 or ZFA04Y, and unlike utf-8, sha256 or python3."""
    digits = sum(map(str.isdigit, token))
    if digits >= 4:
        return True
    return digits >= 2 and token.isupper() and token.isalnum() and not token.startswith("SHA")


def _decimal(text: str) -> Decimal:
    return Decimal(text.replace(",", ""))


def _follows(amount: Decimal, numbers: set[Decimal], stated: list[Decimal], in_cents: bool) -> bool:
    """Whether the amount is a known number, or a sum, a difference or a small multiple of known numbers."""
    if not amount or amount in numbers or (in_cents and amount * 100 in numbers):
        return True
    if any(amount - each in numbers or amount + each in numbers for each in numbers if each):
        return True
    if amount == sum(stated) or any(amount in (a + b, abs(a - b)) for a, b in combinations(stated, 2)):
        return True
    return any(amount == each * times for each, times in product(stated, range(2, 7)))
