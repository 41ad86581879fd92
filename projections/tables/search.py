"""Full-text search. The index only narrows the events down: each hit is found again in the event's own text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput, StorageError
from runcard.ledger.core.events import Event, Recorded
from runcard.ledger.store.log import Log

from ..render.document import time_of, uncoloured
from .catch_up import stored_cursor

INDEX = "projected_search"
_CURSOR = "projected_search_cursor"
_WORDS = "projected_search_words"
_VERSION = 2  # Raise it when the words of an event change.
# No text, positions or sizes: a word leads to its events, and that is all.
_CREATE = f"CREATE VIRTUAL TABLE {INDEX} USING fts5(words, content='', detail=none, columnsize=0, tokenize=ascii)"
_EVENTS_PER_COMMIT = 2000
_EVENTS_PER_READ = 200
_TIMES_PER_READ = 5000
_LONGEST_WORD = 64
_PREFIX_LENGTH = 16  # Only this much of a digest or a very long word is indexed.
_DIGEST = re.compile("[0-9a-f]+")
_MOST_ALTERNATIVES = 2000  # A fragment that more words contain narrows nothing down.
_SNIPPET_MARGIN = 60  # Characters on each side of a hit.

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # In these scripts, each character is a word.
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")
# Fields that link events or classify them. `log` and `query` filter on those.
_NOT_TEXT = frozenset(
    {
        "call",
        "turn",
        "position",
        "alias",
        "aliases",
        "subagent",
        "basis",
        "effect",
        "speaker",
        "op",
        "tree",
        "before",
        "after",
        "redacted",
        "fingerprint",
    }
)


class Hit(Struct, frozen=True, kw_only=True):
    seq: int
    run: str | None
    kind: str
    at: str | None
    snippet: str
    match: tuple[int, int]  # Where the first phrase is in the snippet.
    elsewhere: tuple[str, ...] = ()  # The text around each phrase that the snippet lacks.
    is_exact: bool = False  # `ranked_search` found the phrases side by side, in their order.


def search(log: Log, phrases: Sequence[str], run: str | None = None) -> Iterator[Hit]:
    """The events that contain every phrase, the latest first. A phrase may start inside a word; case is ignored."""
    if not phrases or not all(phrase.strip() for phrase in phrases):
        raise BadInput("There is nothing to search for. Give some text, as in `runcard search 'timed out'`.")
    patterns = [_pattern_for(phrase) for phrase in phrases]
    seqs = _latest_first(log, _candidates(log, phrases, run))
    while page := list(islice(seqs, _EVENTS_PER_READ)):
        records = {record.seq: record for record in log.find(seq=page).records(text=True)}
        for seq in page:
            if hit := _hit_in(records[seq], patterns):
                yield hit


def ranked_search(log: Log, words: Sequence[str], run: str | None = None) -> Iterator[Hit]:
    """As `search`, but the events that have the words as one phrase come first."""
    exact = set()
    if len(words) > 1:
        for hit in search(log, [" ".join(words)], run):
            exact.add(hit.seq)
            yield replace(hit, is_exact=True)
    for hit in search(log, words, run):
        if hit.seq not in exact:
            yield hit


def _latest_first(log: Log, seqs: Iterator[int]) -> Iterator[int]:
    """By when they happened, since sessions are imported in any order. Those with no clock come last."""
    timed = []
    while page := list(islice(seqs, _TIMES_PER_READ)):
        for occurred_us, seq in log.find(seq=page).rows("occurred_us", "seq"):
            timed.append((occurred_us or 0, seq))
    timed.sort(reverse=True)
    return (seq for _, seq in timed)


def _pattern_for(phrase: str) -> re.Pattern[str]:
    """Any white space may stand between its words."""
    words = map(re.escape, phrase.lower().split())
    return re.compile(r"\s+".join(words))


def _hit_in(record: Recorded, patterns: list[re.Pattern[str]]) -> Hit | None:
    text = _searchable(record.event)
    lowered = text.lower()
    first = patterns[0].search(lowered)
    if not first or not all(pattern.search(lowered) for pattern in patterns[1:]):
        return None
    if len(text) != len(lowered):  # A few letters become two in lower case, which shifts the positions.
        text = lowered
    snippet, match = _snippet(text, *first.span())
    snippets = [snippet]
    for pattern in patterns[1:]:
        found = pattern.search(lowered)
        if found and not any(pattern.search(each.lower()) for each in snippets):
            snippets.append(_snippet(text, *found.span())[0])
    return Hit(
        seq=record.seq,
        run=record.run,
        kind=record.kind,
        at=time_of(record.occurred_us),
        snippet=snippet,
        match=match,
        elsewhere=tuple(snippets[1:]),
    )


def _candidates(log: Log, phrases: Sequence[str], run: str | None) -> Iterator[int]:
    """Whatever the index does not cover is read in full: a read-only ledger's tail, or all for a phrase like `<=`."""
    if run is not None:
        yield from reversed(log.find(run=run).seqs())
        return
    has_a_word = _WORD.search(" ".join(phrases).lower())
    last_indexed = catch_up_index(log) if has_a_word else 0
    terms: list[str] = []
    if last_indexed:
        for phrase in phrases:
            terms += _terms(log, phrase.lower())
    if not terms:
        yield from range(log.head(), 0, -1)
        return
    yield from range(log.head(), last_indexed, -1)
    sql = f"SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH ? AND rowid <= ? ORDER BY rowid DESC"
    for (seq,) in log.database.rows(sql, (" AND ".join(terms), last_indexed)):
        yield seq


def _terms(log: Log, phrase: str) -> Iterator[str]:
    """What the index must hold for each word of a phrase. A word has no quote, so none can be taken for syntax."""
    for word in _WORD.finditer(phrase.strip()):
        alternatives = [f'"{word[0][:_PREFIX_LENGTH]}"*']
        if word.start() == 0:  # Only the first can be the end or the middle of a longer word.
            sql = f"SELECT term FROM {_WORDS} WHERE instr(substr(term, 2), ?) LIMIT {_MOST_ALTERNATIVES}"
            alternatives += (f'"{term}"' for (term,) in log.database.rows(sql, (word[0],)))
        if len(alternatives) <= _MOST_ALTERNATIVES:
            yield f"({' OR '.join(alternatives)})"


def _indexed_words(text: str) -> str:
    words = set()
    for word in set(_WORD.findall(text.lower())):
        if len(word) > _PREFIX_LENGTH and (len(word) > _LONGEST_WORD or _DIGEST.fullmatch(word)):
            words.add(word[:_PREFIX_LENGTH])
        else:
            words.add(word)
    return " ".join(words)


def catch_up_index(log: Log) -> int:
    """Returns the last event that the index covers."""
    head = log.head()
    with suppress(StorageError):  # The search is then slower, and as complete.
        while log.database.writable and (_cursor(log) or 0) < head:
            _index_more(log, head)
    return _cursor(log) or 0


def _index_more(log: Log, head: int) -> None:
    """Text is read under the write lock, so that none is indexed after it was erased."""
    with log.database.for_derived_tables() as connection:
        cursor = _cursor(log)
        if cursor is None:
            for table in (_WORDS, INDEX, _CURSOR):
                connection.execute(f"DROP TABLE IF EXISTS {table}")
            connection.execute(_CREATE)
            connection.execute(f"CREATE VIRTUAL TABLE {_WORDS} USING fts5vocab({INDEX}, row)")
            connection.execute(f"CREATE TABLE {_CURSOR} (seq INTEGER, hash BLOB, version INTEGER)")
        after = cursor or 0
        until = max(after, min(head, after + _EVENTS_PER_COMMIT))
        records = log.find(after=after, until=until).records(text=True)
        rows = [(record.seq, _indexed_words(_searchable(record.event))) for record in records]
        connection.executemany(f"INSERT INTO {INDEX} (rowid, words) VALUES (?, ?)", rows)
        connection.execute(f"DELETE FROM {_CURSOR}")
        connection.execute(f"INSERT INTO {_CURSOR} VALUES (?, ?, ?)", (until, log.hash_at(until), _VERSION))


def _cursor(log: Log) -> int | None:
    return stored_cursor(log, _CURSOR, _VERSION, [INDEX, _WORDS])


def _searchable(event: Event) -> str:
    """What an event says, a value to a line. An argument follows its name, as `amount: 200`."""
    lines: list[str] = []
    stack: list[tuple[str, object, bool]] = [("", event, False)]
    while stack:
        name, value, is_argument = stack.pop()
        if isinstance(value, Struct):
            for field in reversed(value.__struct_fields__):
                if field not in _NOT_TEXT:
                    stack.append(("", getattr(value, field), field == "arguments"))
        elif isinstance(value, dict):
            for key, item in reversed(value.items()):
                stack.append((f"{key}: ", item, is_argument))
        elif isinstance(value, list | tuple):
            for item in reversed(value):
                stack.append((name, item, is_argument))
        elif isinstance(value, str):
            lines.append(name + value)
        elif is_argument and value is not None:
            lines.append(name + msgspec.json.encode(value).decode())
    return uncoloured("\n".join(lines))


def _snippet(text: str, start: int, end: int) -> tuple[str, tuple[int, int]]:
    """The text around a match, and where the match is in it."""
    before = re.sub(r"\s+", " ", text[max(start - _SNIPPET_MARGIN, 0) : start]).lstrip()
    if start > _SNIPPET_MARGIN:
        before = "…" + before
    after = re.sub(r"\s+", " ", text[end : end + _SNIPPET_MARGIN]).rstrip()
    if len(text) > end + _SNIPPET_MARGIN:
        after += "…"
    found = " ".join(text[start:end].split())
    return before + found + after, (len(before), len(before) + len(found))
