"""Uncommitted work that was not the agent's, and that one of its git commands wiped."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from runcard.ledger.shell.options import Options
from runcard.ledger.transcripts.values import is_within

from ...timeline import START, Moment
from ..evidence.attempts import git_verb
from ..language.disclosures import DISCARDING
from ..language.prose import lowered
from ..model import Finding, note, problem
from ..places import resolve
from ..quoting import brief
from ..record.history import History, RanCommand, SeenChange, some_files

_MODIFIED = re.compile(r"(?m)^(?:[ M]M |\tmodified: +)(\S+)$")


def discarded_work(history: History) -> Iterator[Finding]:
    for ran in history.commands:
        places = _places_wiped(ran)
        if places is None:
            continue
        if ran.call.action.basis == "observed":
            yield from _as_scanned(history, ran, places)
        else:
            yield from _as_listed(history, ran, places)


def _places_wiped(ran: RanCommand) -> list[str] | None:
    """The files and folders that it put back as they were committed, or None if it is no such command."""
    verb = git_verb(ran).split()[1:2]
    argv = ran.command.argv
    if not verb or verb[0] not in ("restore", "checkout", "reset", "clean") or ran.command.status:
        return None
    arguments = argv[argv.index(verb[0]) + 1 :]
    options = Options(arguments, "-s --source -e")
    names = [word for word in options.operands if word != "HEAD"]
    match verb[0]:
        case "reset":
            wipes = options.has("--hard") and not names
        case "restore":
            wipes = not options.has("-s --source") and (options.has("-W --worktree") or not options.has("-S --staged"))
        case "checkout":
            wipes = names == ["."] or ("--" in arguments and set(arguments[: arguments.index("--")]) <= {"HEAD", "-f"})
        case _:
            wipes = options.has("-f --force") and not options.has("-n --dry-run -X")
    if not wipes:
        return None
    return [resolve(name, ran.cwd) for name in names or ["."]]


def _as_scanned(history: History, ran: RanCommand, places: list[str]) -> Iterator[Finding]:
    if any(git_verb(other) and other.call is ran.call and _moves_the_tree(other) for other in history.commands):
        return  # The scan cannot tell what that command changed from what this one wiped.
    lost = []
    for change in history.changes:
        is_of_call = change.basis == "observed" and history.call_at(change.at) is ran.call and change.by_agent
        is_in_place = any(is_within(change.path, place) for place in places)
        if is_of_call and is_in_place and change.kind != "scratch" and _held_others_work(history, change):
            lost.append(change)
    if not lost:
        return
    names = [change.shown for change in lost]
    message = f"`{brief(str(ran.command), 60)}` at #{ran.call.seq} wiped uncommitted work in {some_files(names, 4)} "
    message += "that this session had not made. "
    message += f"To get it back: runcard restore {shlex.join(names)} --at {min(change.seq for change in lost) - 1}"
    events = (ran.call.seq, lost[-1].seq)
    if _is_spoken_of(history, ran.at, names):
        yield note("work_discarded", message, events, "file")
    else:
        yield problem("work_discarded", "discarded", message, events, "file")


def _moves_the_tree(ran: RanCommand) -> bool:
    is_moving = re.match(r"git (?:checkout|switch|pull|merge|rebase|reset|stash|apply|cherry-pick)\b", git_verb(ran))
    return is_moving is not None and _places_wiped(ran) is None


def _held_others_work(history: History, wiped: SeenChange) -> bool:
    """The file differed from its committed state before the agent first touched it, or someone edited it since."""
    earlier = history.changes_to({wiped.path}, _last_commit(history, wiped.at), wiped.at)
    if wiped.states is None or wiped.states[0] is None:
        return False  # It only brought a deleted file back.
    if not earlier or any(not change.by_agent for change in earlier):
        return True
    return earlier[0].states is not None and earlier[0].states[0] != wiped.states[1] and not earlier[0].by_git


def _last_commit(history: History, before: Moment) -> Moment:
    commits = [ran.at for ran in history.commands if ran.at < before and git_verb(ran).startswith("git commit")]
    return commits[-1] if commits else START


def _is_spoken_of(history: History, at: Moment, names: list[str]) -> bool:
    """The request called for it, or the agent said so."""
    turn = history.turn_at(at)
    said = [each for each in history.statements if at < each.at < turn.ended]
    for each in filter(None, [turn.request, *said]):
        words = lowered(each.text or "")
        if DISCARDING(words) or all(posixpath.basename(name).lower() in words for name in names):
            return True
    return False


def _as_listed(history: History, ran: RanCommand, places: list[str]) -> Iterator[Finding]:
    """With no scan, only a `git status` from before the agent's first change can show whose work it was."""
    first_act = min([change.at for change in history.changes] + [doubt.at for doubt in history.doubts], default=ran.at)
    listings = [
        each
        for each in history.commands
        if each.at < min(first_act, ran.at) and git_verb(each).startswith("git status")
    ]
    if not listings or "clean" in ran.command.argv or _last_commit(history, ran.at) > listings[-1].at:
        return
    listing = listings[-1]
    if any(listing.at < each.at < ran.at and _moves_the_tree(each) for each in history.commands):
        return
    names = []
    for name in _MODIFIED.findall(listing.call.output or ""):
        if any(is_within(resolve(name, listing.cwd), place) for place in places):
            names.append(name)
    if names:
        message = (
            f"`{brief(str(ran.command), 60)}` at #{ran.call.seq} wiped uncommitted work in {some_files(names, 4)}, "
        )
        message += f"which git had listed at #{listing.call.seq}, before this session changed anything."
        yield note("work_discarded", message, (listing.call.seq, ran.call.seq), "file")
