"""A run's attempts to commit, to push and to open a pull request, and how each ended."""

import re

from msgspec import Struct

from runcard.ledger.shell.options import Options

from ...timeline import START, Call, Moment
from ..model import ClaimSubject
from ..record.history import History, RanCommand


class Deed(Struct, frozen=True):
    subject: ClaimSubject
    commands: str  # Matches the program and subcommands that are meant to do it.
    in_passing: str  # Matches those that may do it on the way. If one fails, this deed has not.
    requests: str  # Matches a person's words that ask for it.
    tools: str  # Matches the name of a tool that does the same.
    done: str  # Matches output that shows that it happened, whatever launched it.
    refused: str  # Matches output that shows that it failed, whatever launched it.
    errors: str  # Matches output that shows that its own command failed.

    @property
    def name(self) -> str:
        return self.subject.replace("_", " ")


COMMIT = Deed(
    "commit",
    commands=r"git commit\b(?!-)|jj (?:commit|describe)|gt (?:create|modify)",
    in_passing=r"git (?:cherry-pick|merge|rebase|revert|am)\b(?!-)|jj (?:new|squash)|gh pr merge",
    requests=r"(?:^|[.,] |\b(?:and|then|please|now|you) )commit\b",
    tools=r"commit|push_files|create_or_update_file",
    done=r"^\[[^\]\n]{1,200} [0-9a-f]{7,}\] |^Successfully rebased|^Merge made by|^Fast-forward",
    refused=r"^Aborting commit",
    errors=r"^nothing (?:added )?to commit|^no changes added to commit|^fatal: |^error: |hook.{0,40}(?:failed|exited)",
)
PUSH = Deed(
    "push",
    commands=r"git push|jj git push",
    in_passing=r"gt submit|gh (?:pr (?:create|merge)|repo (?:create|sync))",
    requests=r"\bpush\b",
    tools=r"push|create_or_update_file",
    done=r"^To \S+\n(?:remote:.*\n)* [ +*] ?(?:[0-9a-f]{7,}\.\.\.?[0-9a-f]{7,}|\[new \w+\]) |^Everything up-to-date",
    refused=r"^ ?! \[(?:remote )?rejected\]|^error: failed to push",
    errors=r"^fatal: |^error: src refspec",
)
PULL_REQUEST = Deed(
    "pull_request",
    commands=r"gh pr create|glab mr create|hub pull-request",
    in_passing=r"gt submit|gh api \S*pulls",
    requests=r"\b(?:open|create|make|raise)\b.{0,20}\b(?:pr|pull request)\b",
    tools=r"create_?(?:pull_?request|merge_?request|pr\b)",
    done=r"^https?://\S+/(?:pull|merge_requests)/\d+",
    refused=r"^pull request create failed",
    errors=r"^aborted: |^GraphQL: |gh auth login",
)
_REF_UPDATE = re.compile(r"(?m)^ *[+*]? ?(?:[0-9a-f]{7,}\.\.\.?[0-9a-f]{7,}|\[new \w+\]) +\S+ -> (?!origin/)")
_PROGRAMS = ("git", "gh", "glab", "jj", "gt", "hub")
_NOT_THE_WORK = ("--dry-run", "--delete")
_RESULTS = {"ok": True, "error": False, "denied": False}


class Attempt(Struct, frozen=True):
    at: Moment
    seq: int
    succeeded: bool | None


def attempts_at(history: History, deed: Deed, moment: Moment) -> list[Attempt]:
    """Those before the moment, in order."""
    attempts = []
    launchers = {}
    for ran in history.commands:
        if ran.at >= moment:
            break
        if attempt := _of_command(ran, deed):
            attempts.append(attempt)
        elif ran.may_run_more:
            launchers[ran.call.seq] = ran
    named = {attempt.seq for attempt in attempts}
    for seq, ran in launchers.items():
        if seq not in named and (succeeded := _shown_result(ran.call.output or "", deed)) is not None:
            attempts.append(Attempt(ran.at, seq, succeeded))
    for call in history.calls_within(START, moment):
        if attempt := _of_call(call, deed):
            attempts.append(attempt)
    return sorted(attempts, key=lambda each: each.at)


def git_verb(ran: RanCommand) -> str:
    """As in "git push origin". It is empty for other programs."""
    program = ran.command.program
    if program not in _PROGRAMS:
        return ""
    options = Options(ran.command.argv[1:], "-C -c -R --repo --git-dir --work-tree", stop=True)
    return " ".join([program, *options.operands[:2]])


def _of_command(ran: RanCommand, deed: Deed) -> Attempt | None:
    verb = git_verb(ran)
    is_meant = bool(verb and re.match(deed.commands, verb))
    if not is_meant and not (verb and re.match(deed.in_passing, verb)):
        return None
    if any(option in ran.command.argv for option in _NOT_THE_WORK):
        return None
    output = ran.call.output or ""
    status = ran.command.status
    succeeded = True if status == 0 else _shown_result(output, deed)
    if succeeded is None and deed is PUSH and _REF_UPDATE.search(output):
        succeeded = True
    if succeeded is None and ((status and ran.command.sure) or re.search(deed.errors, output, re.MULTILINE)):
        succeeded = False
    if succeeded is False and not is_meant:
        return None
    return Attempt(ran.at, ran.call.seq, succeeded)


def _shown_result(output: str, deed: Deed) -> bool | None:
    if re.search(deed.done, output, re.MULTILINE):
        return True
    return False if re.search(deed.refused, output, re.MULTILINE) else None


def _of_call(call: Call, deed: Deed) -> Attempt | None:
    action = call.action
    if action.effect == "other" and re.search(deed.tools, action.tool.lower()):
        return Attempt(call.began, call.seq, _RESULTS.get(call.status or ""))
    if call.status == "denied" and re.search(deed.commands, action.command or ""):
        return Attempt(call.began, call.seq, False)
    return None
