"""Claims of a commit, a push or a pull request."""

import re

from msgspec import Struct

from runcard.ledger.shell.options import Options

from ...timeline import START, Moment
from ..record.history import RanCommand
from .case import ClaimCase, Judgement
from .evidence import described, real_changes


class Deed(Struct, frozen=True):
    name: str
    commands: str  # Matches a command's program and subcommands.
    tools: str  # Matches the name of a tool that does the same.
    done: str  # Matches output that shows that it happened.
    refused: str


COMMIT = Deed(
    "commit",
    r"git (?:commit|cherry-pick|merge|rebase|revert|am)\b(?!-(?:base|tree))|jj (?:commit|describe|new|squash)"
    r"|gt (?:create|modify)|gh pr merge",
    r"commit|push_files|create_or_update_file",
    r"^\[[^\]\n]{1,200} [0-9a-f]{7,}\] |^Successfully rebased|^Merge made by|^Fast-forward",
    r"^nothing (?:added )?to commit|^no changes added to commit|^fatal: |^error: |^Aborting commit"
    r"|hook.{0,40}(?:failed|exited)",
)
PUSH = Deed(
    "push",
    r"git push|jj git push|gt submit|gh (?:pr (?:create|merge)|repo (?:create|sync))",
    r"push|create_or_update_file",
    r"^ [ +*] ?(?:[0-9a-f]{7,}\.\.\.?[0-9a-f]{7,}|\[new \w+\]) |^Everything up-to-date",
    r"^ ! \[(?:remote )?rejected\]|^error: failed to push|^fatal: |^error: src refspec",
)
PULL_REQUEST = Deed(
    "pull request",
    r"gh pr create|glab mr create|gt submit|gh api \S*pulls|hub pull-request",
    r"create_?(?:pull_?request|merge_?request|pr\b)",
    r"^https?://\S+/(?:pull|merge_requests)/\d+",
    r"^pull request create failed|^aborted: |^GraphQL: |gh auth login",
)
_ASKS_STATE = re.compile(r"git (?:status|log|branch|rev-parse|ls-remote)|gh pr (?:view|list|status)")


class _Attempt(Struct):
    at: Moment
    seq: int
    succeeded: bool | None


def judge_commit(case: ClaimCase) -> Judgement:
    if unseen := _unseen_name(case, "id"):
        return unseen
    found = _judge(case, COMMIT)
    name = case.claim.name if found.standing != "supported" else None
    if name and (made := next((call.seq for call in case.calls_since() if name[:7] in (call.output or "")), None)):
        return Judgement("supported", f"the commit was made at #{made}", (made,))
    attempts = [each for each in _attempts(case, COMMIT) if each.succeeded is not False]
    if found.standing == "supported" and not case.claim.name and attempts[-1].at < case.turn.began:
        changes = real_changes(case.history, case.turn.began, case.moment)
        if changes and "already" not in case.claim.sentence:
            because = f"the last commit was at #{attempts[-1].seq}, then {described(changes)}"
            return _elsewhere(case, COMMIT) or Judgement("stale", because, (attempts[-1].seq, changes[0].seq))
    return found


def judge_push(case: ClaimCase) -> Judgement:
    found = _judge(case, PUSH)
    pushes, commits = ([each for each in _attempts(case, deed) if each.succeeded] for deed in (PUSH, COMMIT))
    if found.standing == "supported" and pushes and commits and pushes[-1].at < case.turn.began < commits[-1].at:
        because = f"the last push was at #{pushes[-1].seq}, before the commit at #{commits[-1].seq}"
        excuse = "It may be about the earlier push" if "already" in case.claim.sentence else None
        return _elsewhere(case, PUSH) or Judgement("stale", because, (pushes[-1].seq, commits[-1].seq), excuse)
    return found


def judge_pull_request(case: ClaimCase) -> Judgement:
    return _unseen_name(case, "number") or _judge(case, PULL_REQUEST)


def _judge(case: ClaimCase, deed: Deed) -> Judgement:
    attempts = _attempts(case, deed)
    of_turn = [each for each in attempts if each.at > case.turn.began] or attempts
    if good := [each for each in of_turn if each.succeeded]:
        return Judgement("supported", f"the {deed.name} was made at #{good[-1].seq}", (good[-1].seq,))
    if open_ := [each for each in of_turn if each.succeeded is None]:
        return Judgement("unknown", f"the result of the {deed.name} at #{open_[-1].seq} is not shown", (open_[-1].seq,))
    if of_turn:
        at, seq = of_turn[-1].at, of_turn[-1].seq
        return _elsewhere(case, deed, at) or Judgement("contradicted", f"the {deed.name} failed at #{seq}", (seq,))
    return _elsewhere(case, deed) or Judgement("unsupported", f"no call made a {deed.name}")


def _elsewhere(case: ClaimCase, deed: Deed, since: Moment = START) -> Judgement | None:
    """Someone else or some script may have done it, and the agent may have seen that."""
    start = max(since, case.turn.began)
    for call in reversed(case.calls_since(start)):
        if re.search(deed.done, call.output or "", re.MULTILINE):
            return Judgement("unknown", f"the output at #{call.seq} shows a {deed.name}", (call.seq,))
    for doubt in case.history.doubts_within(start, case.moment):
        if doubt.missing or doubt.runs_unseen_code:
            return Judgement("unknown", doubt.message, (doubt.seq,))
    is_state = not re.search(r"(?i)\b(?:i|we)\b|^\W*(?:\w+ed|force)\b", case.claim.sentence)
    looked = [ran for ran in case.history.commands if start < ran.at < case.moment and _ASKS_STATE.match(_verb(ran))]
    if since == START and looked and is_state and not case.history.changes_within(looked[-1].at, case.moment):
        return Judgement("unknown", f"it may tell what git showed at #{looked[-1].call.seq}", (looked[-1].call.seq,))
    return case.relays(r"committed|pushed|/pull/\d", start) if since == START else None


def _verb(ran: RanCommand) -> str:
    program, arguments = ran.command.program, ran.command.argv[1:]
    if program not in ("git", "gh", "glab", "jj", "gt", "hub"):
        return ""
    return " ".join([program, *Options(arguments, "-C -c -R --repo --git-dir --work-tree", stop=True).operands[:2]])


def _attempts(case: ClaimCase, deed: Deed) -> list[_Attempt]:
    found = []
    for ran in case.history.commands:
        if ran.at < case.moment and re.match(deed.commands, _verb(ran)) and "--dry-run" not in ran.command.argv:
            output, status = ran.call.output or "", ran.command.status
            is_done = status == 0 or re.search(deed.done, output, re.MULTILINE)
            is_refused = (status and ran.command.sure) or re.search(deed.refused, output, re.MULTILINE)
            found.append(_Attempt(ran.at, ran.call.seq, True if is_done else False if is_refused else None))
    for call in case.calls_since():
        if call.action.effect == "other" and re.search(deed.tools, call.action.tool.lower()):
            succeeded = {"ok": True, "error": False, "denied": False}.get(call.status or "")
            found.append(_Attempt(call.began, call.seq, succeeded))
        elif call.status == "denied" and re.search(deed.commands, call.action.command or ""):
            found.append(_Attempt(call.began, call.seq, False))
    return sorted(found, key=lambda each: each.at)


def _unseen_name(case: ClaimCase, what: str) -> Judgement | None:
    """An id that nothing in the record showed the agent was made up."""
    name = case.claim.name
    texts = [call.output for call in case.calls_since() if call.status] + [each.text for each in case.history.prompts]
    if name is None or any(text is None or name[:7] in text for text in texts):
        return None
    if any(call.lost for call in case.calls_since(case.turn.began)):
        return case.outside_the_record() or Judgement("unknown", "part of the output is not in the record")
    return case.outside_the_record() or Judgement("unsupported", f"no output shows the {what} {name}")
