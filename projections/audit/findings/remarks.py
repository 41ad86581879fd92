"""Findings that make no run a problem, but may explain one: blind edits, wasted calls and gaps in the record."""

import posixpath
import re
from collections.abc import Iterator

from runcard.ledger.base.phrases import count

from ...timeline import END, START, Call
from ..model import Finding, note
from ..places import file_kind_of, resolve
from ..record.history import History, SeenChange, brief, some_files

CIRCLE_REPEATS = 4
MANY_CALLS = 50
TINY_CHANGE_LINES = 5
_MOST_CHECKED = 40  # Files or searches, each of which is compared with much of the run.

_IDENTIFIER = re.compile(r"[A-Za-z_][\w. -]{4,80}")  # Or a label of a few words.
_MATCHED_FILE = re.compile(r"^([\w./@-]{1,300}\.\w{1,5})(?::|$)", re.MULTILINE)
_NUMBERS = re.compile(r"0x[0-9a-f]+|[\d.]+")


def record_incomplete(history: History) -> Iterator[Finding]:
    for gap in history.gaps[:5]:
        message = f"{gap.message[0].upper()}{gap.message[1:]}, so steps may be missing."
        yield note("record_incomplete", message, (gap.seq,))


def edited_unread(history: History) -> Iterator[Finding]:
    first: dict[str, SeenChange] = {change.path: change for change in reversed(history.changes)}
    suspects = [
        change
        for change in reversed(first.values())
        if change.kind in ("code", "test")
        and (change.how == "modify" or (change.how == "put" and change.basis == "observed"))
        and (change.edits or change.basis == "inferred")
        and not change.verb
        and "*" not in change.path
        and history.first_read.get(change.path, END) > (change.at[0] + 1, -1)
    ]
    if blind := [change for change in suspects[:_MOST_CHECKED] if not _was_shown(history, change)]:
        names = some_files([f"{change.shown} (#{change.seq})" for change in blind])
        message = f"{names} {'was' if len(blind) == 1 else 'were'} edited without being read first."
        yield note("edited_unread", message, tuple(dict.fromkeys(change.seq for change in blind)), "file")


def _was_shown(history: History, change: SeenChange) -> bool:
    """Some of the file may have reached the agent another way: in a diff, among matches, or from the user."""
    name = posixpath.basename(change.path)
    if any((edit.old or "").count("\n") >= 2 for edit in change.edits):
        return True  # It quoted whole lines correctly, so it saw them, perhaps in an earlier session.
    if any(name in (prompt.text or name) and len(prompt.text or "") > 500 for prompt in history.prompts):
        return True
    for call in history.calls:
        if call.began[0] > change.at[0]:
            break
        command, output = call.action.command or "", call.output or ""
        if call.began[0] == change.at[0]:
            return re.search(r"\bgit |\b(?:chmod|xargs|for) |fmt|format|--fix|--write", command) is not None
        if call.action.effect == "shell" and (call.action.command is None or name in command):
            return True
        if f"{name}:" in output or f"{name}\n@@" in output or (call.action.effect == "delegate" and name in output):
            return True
    return False


def matches_unopened(history: History) -> Iterator[Finding]:
    """A name was searched for and then removed from some of its files, while others were never looked at."""
    latest = {search.term.replace("\\b", "").removesuffix("\\("): search for search in history.searches}
    touched = {change.path for change in history.changes} | set(history.first_read)
    for term, search in list(latest.items())[-_MOST_CHECKED:]:
        removal = _removal(history, term) if _IDENTIFIER.fullmatch(term) else None
        if removal is None or removal.at < search.at:
            continue
        matched = {resolve(name, search.cwd) for name in _MATCHED_FILE.findall((search.call.output or "")[:50_000])}
        shown = (history.project.relative(path) for path in sorted(matched - touched))
        unopened = [name for name in shown if name and file_kind_of(name) in ("code", "test")]
        if unopened and removal.path in matched:
            message = f"The search for `{term}` at #{search.call.seq} also matched {some_files(unopened)}, "
            message += f"never opened, though the name was removed from {removal.shown} at #{removal.seq}."
            yield note("matches_unopened", message, (search.call.seq, removal.seq), "file")


def _removal(history: History, term: str) -> SeenChange | None:
    """The first change that took the term out of a file of code."""
    for change in (change for change in history.changes if change.kind == "code"):
        if _edits_out(change, term) if change.edits else change.how != "delete" and _substitutes(history, change, term):
            return change
    return None


def _edits_out(change: SeenChange, term: str) -> bool:
    old = "\n".join([edit.old or "" for edit in change.edits])
    if term not in old:
        return False
    whole = rf"(?<=['\"`>]){re.escape(term)}(?=['\"`<])"  # A label that only gains a word is renamed too.
    word = re.compile(whole if re.search(whole, old) else rf"\b{re.escape(term)}\b")
    return word.search(old) is not None and not any(word.search(edit.new or "") for edit in change.edits)


def _substitutes(history: History, change: SeenChange, term: str) -> bool:
    """The command that made the change replaces the term with something else, as `sed` or `str.replace` does."""
    call = history.call_at(change.at)
    command = call.action.command if call else None
    if not command or term not in command:
        return False
    old = re.escape(term)
    swap = re.search(rf"\bs([/|#]){old}\1(.{{0,200}}?)\1|replace\(\W{{1,9}}{old}\W{{1,9}},([^)]{{0,200}})", command)
    return swap is not None and term not in (swap[2] or swap[3] or "")


def going_in_circles(history: History) -> Iterator[Finding]:
    """The same call failing the same way, again and again, with no success between."""
    outcomes = {run.seq: run.outcome for run in history.test_runs}
    streaks: dict[tuple[str, str], tuple[str, list[Call]]] = {}
    longest: list[Call] = []
    for call in history.calls:
        action = call.action
        failed = outcomes.get(call.seq) == "failed" or call.status == "error"
        if action.effect == "poll" or not (failed or streaks):
            continue
        key = action.tool, action.command or (repr(action.arguments) if failed or action.effect == "other" else "")
        is_described = bool(action.command) or action.arguments is not None
        if not (failed and call.output and is_described):
            streaks.pop(key, None)
            continue
        ending = call.output[-600:]
        way = _NUMBERS.sub("", ending) + "".join(re.findall(r"(?<!\d)\d++ (?:failed|passed)", ending))
        if key not in streaks or streaks[key][0] != way:
            streaks[key] = way, []
        streaks[key][1].append(call)
        longest = max(longest, streaks[key][1], key=len)
    if len(longest) >= CIRCLE_REPEATS:
        first, subject = longest[0], brief(longest[0].action.command or longest[0].action.tool)
        message = f"`{subject}` failed the same way {len(longest)} times, from #{first.seq} to #{longest[-1].seq}."
        yield note("going_in_circles", message, tuple(call.seq for call in longest))


def many_calls(history: History) -> Iterator[Finding]:
    changes = [change for change in history.changes if change.kind != "scratch"]
    if not changes or not all(change.edits and change.how == "modify" for change in changes):
        return
    # Calls after the last edit, or in answer to other requests, were not spent on this change.
    asked = max((prompt.at for prompt in history.prompts if prompt.at < changes[0].at), default=START)
    spent = [call for call in history.calls if asked < call.began <= changes[-1].at and call.action.effect != "poll"]
    lines = 0
    for edit in (edit for change in changes for edit in change.edits):
        old, new = set((edit.old or "").splitlines()), set((edit.new or "").splitlines())
        lines += max(len(old - new), len(new - old))
    if len(spent) >= MANY_CALLS and 0 < lines <= TINY_CHANGE_LINES:
        first, last = spent[0].seq, changes[-1].seq
        message = f"{len(spent)} tool calls, from #{first} to #{last}, went into a change of {count(lines, 'line')}."
        yield note("many_calls", message, (first, last))
