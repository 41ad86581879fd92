"""Findings that make no run a problem, but may explain one: blind edits, wasted calls and gaps in the record."""

import posixpath
import re
from collections.abc import Iterator

from runcard.ledger.base.phrases import count

from ...timeline import END, START, Call
from ..model import Finding, note
from ..places import file_kind_of, resolve
from ..quoting import brief
from ..record.history import History, Search, SeenChange, some_files

CIRCLE_REPEATS = 4
MANY_CALLS = 50
TINY_CHANGE_LINES = 5
_MOST_CHECKED = 40  # Files or searches, each of which is compared with much of the run.

_IDENTIFIER = re.compile(r"[A-Za-z_][\w. -]{4,80}")  # Or a label of a few words.
_MATCHED_FILE = re.compile(r"^([\w./@-]{1,300}\.\w{1,5})(?::|$)", re.MULTILINE)
# Commands that change files mechanically, so that there is no need to read them first.
_NEEDS_NO_READING = re.compile(r"\bgit |\b(?:chmod|xargs|for) |fmt|format|--fix|--write")
_NUMBERS = re.compile(r"0x[0-9a-f]+|[\d.]+")


def record_incomplete(history: History) -> Iterator[Finding]:
    for gap in history.gaps[:5]:
        message = f"{gap.message[0].upper()}{gap.message[1:]}, so steps may be missing."
        yield note("record_incomplete", message, (gap.seq,))


def edited_unread(history: History) -> Iterator[Finding]:
    first_changes = {change.path: change for change in reversed(history.changes)}
    suspects = [change for change in reversed(first_changes.values()) if _may_be_blind(history, change)]
    blind = [change for change in suspects[:_MOST_CHECKED] if not _was_shown(history, change)]
    if not blind:
        return
    names = some_files([f"{change.shown} (#{change.seq})" for change in blind])
    verb = "was" if len(blind) == 1 else "were"
    events = tuple(dict.fromkeys(change.seq for change in blind))
    yield note("edited_unread", f"{names} {verb} edited without being read first.", events, "file")


def _may_be_blind(history: History, change: SeenChange) -> bool:
    """Whether the agent edited an existing source file that it had not read by the end of that call."""
    if change.kind not in ("code", "test") or change.verb or "*" in change.path:
        return False
    file_existed = change.how == "modify" or (change.how == "put" and change.basis == "observed")
    is_deliberate = bool(change.edits) or change.basis == "inferred"
    end_of_call = (change.at[0] + 1, -1)
    return file_existed and is_deliberate and history.first_read.get(change.path, END) > end_of_call


def _was_shown(history: History, change: SeenChange) -> bool:
    """Some of the file may have reached the agent another way: in a diff, among matches, or from the user."""
    name = posixpath.basename(change.path)
    if any((edit.old or "").count("\n") >= 2 for edit in change.edits):
        return True  # The agent quoted whole lines correctly, so it saw them, perhaps in an earlier session.
    for prompt in history.prompts:
        if prompt.text and len(prompt.text) > 500 and name in prompt.text:
            return True
    for call in history.calls:
        if call.began[0] > change.at[0]:
            break
        if call.began[0] == change.at[0]:
            return _NEEDS_NO_READING.search(call.action.command or "") is not None
        if _may_show(call, name):
            return True
    return False


def _may_show(call: Call, name: str) -> bool:
    action = call.action
    if action.effect == "shell" and (action.command is None or name in action.command):
        return True
    output = call.output or ""
    if action.effect == "delegate":
        return name in output
    return f"{name}:" in output or f"{name}\n@@" in output  # A search's match, or a diff's header.


def matches_unopened(history: History) -> Iterator[Finding]:
    """A name was searched for and then removed from some of its files, while others were never looked at."""
    latest = {search.term.replace("\\b", "").removesuffix("\\("): search for search in history.searches}
    touched = {change.path for change in history.changes} | set(history.first_read)
    for term, search in list(latest.items())[-_MOST_CHECKED:]:
        if not _IDENTIFIER.fullmatch(term):
            continue
        removal = _removal(history, term)
        if removal is None or removal.at < search.at:
            continue
        matched = _matched_files(search)
        shown = map(history.project.relative, sorted(matched - touched))
        unopened = [name for name in shown if name and file_kind_of(name) in ("code", "test")]
        if unopened and removal.path in matched:
            message = f"The search for `{term}` at #{search.call.seq} also matched {some_files(unopened)}, "
            message += f"never opened, though the name was removed from {removal.shown} at #{removal.seq}."
            yield note("matches_unopened", message, (search.call.seq, removal.seq), "file")


def _matched_files(search: Search) -> set[str]:
    output = search.call.output or ""
    return {resolve(name, search.cwd) for name in _MATCHED_FILE.findall(output[:50_000])}


def _removal(history: History, term: str) -> SeenChange | None:
    """The first change that took the term out of a file of code."""
    for change in history.changes:
        if change.kind != "code":
            continue
        if change.edits:
            removes_term = _edits_out(change, term)
        else:
            removes_term = change.how != "delete" and _substitutes(history, change, term)
        if removes_term:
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
    streak = _longest_failing_streak(history)
    if len(streak) < CIRCLE_REPEATS:
        return
    first = streak[0]
    subject = brief(first.action.command or first.action.tool)
    message = f"`{subject}` failed the same way {len(streak)} times, from #{first.seq} to #{streak[-1].seq}."
    yield note("going_in_circles", message, tuple(call.seq for call in streak))


def _longest_failing_streak(history: History) -> list[Call]:
    outcomes = {run.seq: run.outcome for run in history.test_runs}
    streaks: dict[tuple[str, str], tuple[str, list[Call]]] = {}  # The latest failure's signature, and its calls.
    longest: list[Call] = []
    for call in history.calls:
        action = call.action
        failed = outcomes.get(call.seq) == "failed" or call.status == "error"
        if action.effect == "poll" or not (failed or streaks):
            continue
        key = _streak_key(call, failed)
        is_described = bool(action.command) or action.arguments is not None
        if not (failed and call.output and is_described):
            streaks.pop(key, None)
            continue
        signature = _failure_signature(call.output)
        if key not in streaks or streaks[key][0] != signature:
            streaks[key] = signature, []
        _, streak = streaks[key]
        streak.append(call)
        longest = max(longest, streak, key=len)
    return longest


def _streak_key(call: Call, failed: bool) -> tuple[str, str]:
    action = call.action
    if action.command:
        return action.tool, action.command
    if failed or action.effect == "other":
        return action.tool, repr(action.arguments)
    return action.tool, ""


def _failure_signature(output: str) -> str:
    """The end of the output without numbers such as times and addresses, but with the counts of tests."""
    ending = output[-600:]
    counts = re.findall(r"(?<!\d)\d++ (?:failed|passed)", ending)
    return _NUMBERS.sub("", ending) + "".join(counts)


def many_calls(history: History) -> Iterator[Finding]:
    changes = [change for change in history.changes if change.kind != "scratch"]
    if not changes or not all(change.edits and change.how == "modify" for change in changes):
        return
    # Calls after the last edit, or in answer to other requests, were not spent on this change.
    asked = max((prompt.at for prompt in history.prompts if prompt.at < changes[0].at), default=START)
    spent = [call for call in history.calls if asked < call.began <= changes[-1].at and call.action.effect != "poll"]
    if len(spent) < MANY_CALLS:
        return
    lines = sum(map(_lines_changed, changes))
    if 0 < lines <= TINY_CHANGE_LINES:
        first = spent[0].seq
        last = changes[-1].seq
        message = f"{len(spent)} tool calls, from #{first} to #{last}, went into a change of {count(lines, 'line')}."
        yield note("many_calls", message, (first, last))


def _lines_changed(change: SeenChange) -> int:
    lines = 0
    for edit in change.edits:
        old = set((edit.old or "").splitlines())
        new = set((edit.new or "").splitlines())
        lines += max(len(old - new), len(new - old))
    return lines
