"""Takes known shapes of secret, and texts that have been erased, out of anything that is about to be stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..base.errors import BadInput
from ..base.words import finder
from ..core.events import TextErased, Tombstone
from ..core.matching import REDACTED, TIME_LIMIT_S
from .named_secrets import NAMES, compiled, is_secret_name, values_after

if TYPE_CHECKING:
    from .key import Key
    from .tombstones import ErasedText

_NOT_A_VALUE = r"(?![$<{%*\[(])"  # A variable, a placeholder, or an earlier redaction.
_WORD = rf"[\"']?{_NOT_A_VALUE}((?<=')[^'\n]{{1,128}}(?=')|[^\s\"']+)"
_OPTIONS = r"(?:[^\n|;&]{0,300}? )?"
_COOKIE = r"[\w.~+/=%:|-]"

# Each shape: lower-case clues, one of which the text must hold, and a pattern. Its group, or else all of it, goes.
# One pass finds every clue, so most text meets no pattern at all. Patterns start with a literal where they
# can, and look behind afterwards, because `re` then skips ahead instead of trying each position.
_SHAPES: tuple[tuple[tuple[str, ...], str], ...] = (
    (("private key",), r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[\w\s+/=:,.\\]|-(?!----)){16,})"),
    (("akia", "asia"), r"A(?<![A-Z0-9]A)[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{30,}"),
    (("github_pat_",), r"github_pat_\w{22,}"),
    (("glpat-",), r"glpat-[\w-]{20,}"),
    (("sk-",), r"sk-(?<![A-Za-z0-9]sk-)(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,})"),
    (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    (("whsec_",), r"whsec_[A-Za-z0-9+/=]{24,}"),
    (("xox",), r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})"),
    (("aiza",), r"AIza[\w-]{35}"),
    (("ya29.",), r"ya29\.[\w-]{20,}"),
    (("npm_",), r"npm_[A-Za-z0-9]{36}"),
    (("pypi-age",), r"pypi-AgE[\w-]{50,}"),
    (("hf_",), r"hf_[A-Za-z0-9]{34,}"),
    (("eyj",), r"eyJ(?<![\w-]eyJ)[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    (("sg.",), r"SG\.[\w-]{22}\.[\w-]{43}"),
    (
        ("gsk_", "xai-", "dop_v1_", "shpat_", "gocspx-"),
        r"(?:gsk_|xai-|dop_v1_|shpat_|GOCSPX-)(?=[\w-]{0,28}\d)[\w-]{28,}",
    ),
    (("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    (("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d{1,24}/([\w-]{20,})"),
    (
        ("://",),
        rf"://[^\s/:@]{{0,256}}:{_NOT_A_VALUE}(?!\d{{0,5}}/|port/)([^\s/\"']{{1,256}}|[^\s@\"']{{1,128}})@(?=[\w\[])",
    ),
    (("://",), r"://(?=[\w-]{0,64}\d)([\w-]{20,256}):?@(?=\w)"),
    (("key=", "sig=", "signature="), r"[?&](?i:key|sig|(?:x-\w{1,8}-)?signature)=(?=[\w%+/-]{0,64}\d)([\w%+/=-]{20,})"),
    (
        ("cookie",),
        rf"(?i:cookie)(?:\\?[\"'])?:? (?:\\?[\"'])?[\w.-]{{1,64}}=({_COOKIE}{{8,}}(?:; [\w.-]{{1,64}}={_COOKIE}+)*)",
    ),
    (('"auth',), r"\"auth\\?\": ?\\?\"([A-Za-z0-9+/]{16,}=*)"),
    (("identified ",), r"(?:IDENTIFIED|(?<=' )identified)(?i: (?:with \w{1,32} )?by) '([^'\n]{1,128})'"),
    (("bearer ",), r"(?i:bearer) +((?=[A-Za-z_.~+/-]{0,64}\d)[\w.~+/=-]{12,})"),
    (
        ("authorization",),
        r"(?i:authorization)[\\\"'\]]{0,3} ?[:=,] ?[\\\"']{0,2}(?i:basic|bearer|token|api-?key|bot) +([\w.~+/=-]{8,})",
    ),
    (("authorization",), r"(?i:authorization)[\\\"']{0,2}: ?[\\\"']{0,2}(?=[A-Za-z_+/-]{0,64}\d)([\w.~+/=-]{16,})"),
    (("mysql", "mariadb"), rf"(?:mysql|mariadb)\w{{0,8}} {_OPTIONS}-p{_WORD}"),
    (("sshpass",), rf"sshpass -p ?{_WORD}"),
    (("redis-cli",), rf"redis-cli {_OPTIONS}(?:-a|--pass) {_WORD}"),
    ((" login ",), rf"(?:docker|podman|registry|oras|az|oc|cf) login {_OPTIONS}-p {_WORD}"),
    (("mongo", "twine "), rf"(?<![^\s\"'/])(?:mongo(?:sh|dump|restore)|twine upload) {_OPTIONS}-p {_WORD}"),
    (("sqlcmd",), rf"sqlcmd {_OPTIONS}-P ?{_WORD}"),
    (("pass:",), rf"-pass(?:in|out)? pass:{_WORD}"),
    (
        ("curl",),
        rf"curl(?:[^\n]|(?<=\\)\n){{0,300}}? (?:-\w{{0,4}}u ?|--(?:proxy-)?user[ =])[^\s:]{{1,128}}:{_WORD}",
    ),
)
_MOST_WORDS = 64
_CLUES = tuple(dict.fromkeys((*NAMES, *(clue for clues, _ in _SHAPES for clue in clues))))
_find_clues = finder([clue.encode() for clue in _CLUES])


class Redactor:
    """The built-in shapes, and a project's own patterns."""

    def __init__(self, patterns: Iterable[str] = (), key_source: Callable[[], Key] | None = None) -> None:
        self._own = tuple(patterns)
        self._tombstones: dict[Tombstone, ErasedText] = {}
        self.erased_until_us: dict[str | None, int] = {}  # By run.
        self.key_source = key_source  # The first log that it serves sets this.

    @property
    def key(self) -> Key:
        assert self.key_source is not None
        return self.key_source()

    def learn(self, erased: TextErased) -> None:
        if erased.tombstone:
            self.learn_text(erased.tombstone)
        for run in erased.runs:
            self.erased_until_us[run] = max(erased.until_us or 0, self.erased_until_us.get(run, 0))

    def learn_text(self, tombstone: Tombstone) -> None:
        """One that another key made cannot be read."""
        from .tombstones import ErasedText

        if tombstone.key is None:
            self._tombstones[tombstone] = ErasedText(tombstone, None)
        elif tombstone.key == self.key.id:
            self._tombstones[tombstone] = ErasedText(tombstone, self.key)

    def for_permanent_text(self) -> Redactor:
        """Without the erased texts: taking a common word out of a contract could change what it means."""
        return Redactor(self._own, self.key_source)

    def suspects(self, data: bytes) -> bool:
        """False only if nothing in this text, or in the data that this JSON stands for, can be a secret."""
        return bool(self._own or self._tombstones or _find_clues(data.lower()))

    def text(self, text: str) -> str:
        """The same object comes back if nothing changed."""
        spans = self._spans(text)
        return _blank(text, spans) if spans else text

    def _spans(self, text: str) -> list[tuple[int, int]]:
        spans = [span for pattern in self._own for span in _own_spans(pattern, text)]
        for erased in self._tombstones.values():
            spans += erased.spans_in(text)
        plain = text.encode("ascii", "replace").lower()  # A byte for each character, so that positions agree.
        if found := _find_clues(plain, True):
            seen = {_CLUES[index] for index, _, _ in found}
            for clues, pattern in _SHAPES:
                if not seen.isdisjoint(clues):
                    spans += map(_span, compiled(pattern).finditer(text))
            spans += values_after(text, (end for index, _, end in found if index < len(NAMES)))
        return spans

    def _words(self, words: list[str]) -> list[str]:
        """A command line, in which it is the words around a secret that give it away."""
        spans, start, clean = self._spans(" ".join(words)), 0, []
        for word in words:
            inside = [(max(first - start, 0), min(last - start, len(word))) for first, last in spans]
            clean.append(_blank(word, inside))
            start += len(word) + 1
        return clean

    def value(self, value: Any) -> Any:
        """Plain data with its strings redacted. The same object comes back if nothing changed."""
        try:
            return self._value(value)
        except RecursionError:
            raise BadInput("The data is nested too deeply, or holds itself. Record plainer data.") from None

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            fields = {
                self._value(name): REDACTED if _is_secret(name, v) else self._value(v) for name, v in value.items()
            }
            return value if fields == value else fields
        if isinstance(value, list | tuple):
            items = [REDACTED if at and _is_flag(value[at - 1], v) else self._value(v) for at, v in enumerate(value)]
            if 1 < len(items) <= _MOST_WORDS and all(isinstance(item, str) and len(item) < 1000 for item in items):
                items = self._words(items)
            return value if items == list(value) else items
        if self._tombstones and isinstance(value, int | float) and REDACTED in self.text(str(value)):
            return REDACTED
        return value

    def content(self, data: bytes) -> bytes:
        try:
            return self.text(data.decode()).encode()
        except UnicodeDecodeError:
            encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") and len(data) % 2 == 0 else "latin-1"
        text = data.decode(encoding, "replace")
        redacted = self.text(text)
        return data if redacted is text else redacted.encode(encoding)


def _own_spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """If time runs out, a secret could be anywhere, so the whole text goes. A long text gets more time."""
    import regex

    try:
        return list(map(_span, regex.finditer(pattern, text, timeout=TIME_LIMIT_S * (1 + len(text) / 1e6))))
    except TimeoutError:
        return [(0, len(text))]


def _span(match: Any) -> tuple[int, int]:
    start, end = match.span(1 if match.lastindex else 0)
    return start, end


def _is_secret(name: object, value: object) -> bool:
    return isinstance(name, str) and isinstance(value, str) and len(value) >= 4 and is_secret_name(name)


def _is_flag(flag: object, value: object) -> bool:
    return isinstance(flag, str) and flag.startswith("--") and _is_secret(flag, value)


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    parts, at = [], 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start >= at:
            parts += [text[at:start], REDACTED]
        at = max(at, end)
    return "".join(parts) + text[at:]
