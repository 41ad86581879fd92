"""A contract as it is stored. Where a rule reads text that holds a secret, a stand-in with its digest is kept.

So two commands that differ only in a password stay different, and the real text can be recognised when it is at hand.
"""

import re
from hashlib import sha256
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from ..core.contract.model import Check, Condition, Contract, Gate
from ..core.matching import REDACTED
from .redaction import Redactor

Text = TypeVar("Text")
Part = TypeVar("Part", bound=Struct)

_PROSE = (
    *("goal", "user", "out_of_scope", "known_evidence", "open_questions", "baseline", "authority", "left_out"),
    *("challenge", "redact"),
)
_DIGEST = re.compile(r"#(?:keyed|sha256):[0-9a-f]{16}\Z")


class StandIns:
    """It remembers the real text behind each stand-in that it makes, in memory only."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor.for_permanent_text()
        self.originals: dict[Any, Any] = {}

    def text(self, real: Text, name: str = "") -> Text:
        """Of a string or a command's words. `name` is what it is the value of, which may mark it as a secret."""
        if not isinstance(real, str | tuple) or not real or _DIGEST.search(real if isinstance(real, str) else real[-1]):
            return real
        clean = next(iter(self._redactor.value({name: real}).values()))
        if REDACTED not in "".join(clean):
            return real
        plain = sha256(ascii(real).encode()).hexdigest()
        stored = _with_digest(clean, f"#keyed:{self._redactor.key.digest(plain)[:16]}")
        self.originals[stored] = real
        self.originals[_with_digest(clean, f"#sha256:{plain[:16]}")] = real  # As format 1 may have it.
        return cast("Text", stored)

    def contract(self, contract: Contract) -> Contract:
        """Names, paths and patterns of paths are identities, and stay as they are."""
        return replace(
            self._prose(contract, *_PROSE),
            check=tuple(map(self.check, contract.check)),
            gate=tuple(map(self._gate, contract.gate)),
            claim=tuple(self._prose(claim, "phrase", "result") for claim in contract.claim),
            audit=self._prose(contract.audit, "test_commands", "read_only_commands"),
        )

    def check(self, check: Check) -> Check:
        return replace(check, run=self.text(check.run), expect=self.text(check.expect), done=self.text(check.done))

    def _gate(self, gate: Gate) -> Gate:
        return replace(self._prose(gate, "reason"), where={n: self._condition(n, c) for n, c in gate.where.items()})

    def _condition(self, name: str, condition: Condition) -> Condition:
        choices = condition.one_of and tuple(self.text(choice, name) for choice in condition.one_of)
        return replace(condition, pattern=self.text(condition.pattern), one_of=choices)

    def _prose(self, part: Part, *fields: str) -> Part:
        clean = {name: self._redactor.value(getattr(part, name)) for name in fields}
        return replace(part, **{name: tuple(each) if isinstance(each, list) else each for name, each in clean.items()})


def _with_digest(clean: str | list[str], digest: str) -> str | tuple[str, ...]:
    return f"{clean} {digest}" if isinstance(clean, str) else (*clean, digest)
