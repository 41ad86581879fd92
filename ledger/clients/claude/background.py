"""Follows background work, and records each later piece of its output under the call that started it."""

import re

from ...core.events import Lost, Status
from ...transcripts.calls import CallResult
from ...transcripts.conversation import Conversation, RecordedCall
from ...transcripts.values import by_name, integer, mapping, text
from .tools import lost_part

STOPPING_TOOLS = frozenset({"TaskStop", "KillShell", "KillBash"})

_STATUSES: dict[str, Status] = by_name(
    {"ok": "completed", "error": "failed", "interrupted": "killed stopped", "running": "running pending"}
)
_OUTPUT_FILE = re.compile(r"[/\\]tasks[/\\]([\w-]+)\.output$")
# Only a command that prints the file and nothing else, so that all of its output is the task's.
_PRINTS_OUTPUT_FILE = re.compile(
    r"(?:sleep \d+ ?(?:&&|;) ?)?(?:cat|tail)(?: -[nc]? ?\d+)? \"?\S+/tasks/([\w-]+)\.output\"?"
    r"(?: 2>(?:&1|/dev/null))?(?: ?\| ?tail(?: -[nc]? ?\d+)?)?"
)
_ANNOUNCED_CODE = re.compile(r"exit code:? (-?\d{1,10})\)?\s*$")
_EXIT_LINE = re.compile(r"\n*^\[exited with code (-?\d{1,10})\]\s*\Z", re.M)
_LINES_READ = 2000  # What Read shows when it is given no limit.
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|$)", re.M)


class BackgroundTasks:
    def __init__(self) -> None:
        self.calls: dict[str, RecordedCall] = {}  # By the id of the task that each launched.

    def writing_to(self, path: str) -> RecordedCall | None:
        """The command whose output goes to the file at `path`."""
        if not self.calls:
            return None
        return self._command_of(_OUTPUT_FILE.search(path))

    def _command_of(self, task_id: re.Match[str] | None) -> RecordedCall | None:
        if task_id is None:
            return None
        call = self.calls.get(task_id[1])
        if call and call.action.effect == "shell":
            return call
        return None

    def polled(self, thread: Conversation, poll: RecordedCall, result: str) -> bool:
        """Record a poll's answer under the call that it asked about. False if that call is not known."""
        if poll.action.paths:
            writer = self.writing_to(poll.action.paths[0])
            if writer:
                output, lost = _file_read_by(poll, result)
                self._saw_file(thread, writer, poll, output, lost)
                return True
        call = self._named_by(poll)
        if call is None:
            return False
        thread.observe(call, _outcome_of_poll(call, poll, result), via=poll.id)
        return True

    def printed(self, thread: Conversation, shell: RecordedCall, output: str) -> None:
        """Record the output of `cat` or `tail` on a task's output file under that task too."""
        command = shell.action.command or ""
        if not self.calls or ".output" not in command:
            return
        call = self._command_of(_PRINTS_OUTPUT_FILE.fullmatch(command.strip()))
        if call is None:
            return
        lost = lost_part(output)
        if lost is None and "tail" in command:
            lost = "start"
        self._saw_file(thread, call, shell, output, lost)

    def stopped(self, thread: Conversation, stop: RecordedCall) -> None:
        call = self._named_by(stop)
        if call and call.status == "running":
            thread.observe(call, CallResult("interrupted"), via=stop.id)

    def notified(self, thread: Conversation, message: str) -> None:
        for notice in message.split("<task-notification>")[1:]:
            header = notice.partition("<result>")[0]
            call = self.calls.get(_tag(header, "task-id")) or thread.calls.get(_tag(header, "tool-use-id"))
            announced = _ANNOUNCED_CODE.search(_tag(header, "summary"))
            exit_code = int(announced[1]) if announced else None
            status = _status(_tag(header, "status"), exit_code)
            if call and status and status != "running":
                thread.observe(call, CallResult(status, _body(notice, "result") or None, exit_code), via="notified")

    def _named_by(self, call: RecordedCall) -> RecordedCall | None:
        arguments = mapping(call.action.arguments)
        for key in ("task_id", "bash_id", "shell_id", "agentId"):
            if named := self.calls.get(text(arguments.get(key))):
                return named
        return None

    def _saw_file(self, thread: Conversation, call: RecordedCall, by: RecordedCall, output: str, lost: Lost) -> None:
        status = call.status or "running"
        exit_code = call.exit_code
        if exit_line := _EXIT_LINE.search(output, max(0, len(output) - 200)):
            output = output[: exit_line.start()]
            exit_code = int(exit_line[1])
            status = "error" if exit_code else "ok"
            if lost == "end":
                lost = None  # That line is the end.
        thread.observe(call, CallResult(status, call.unshown(output) or None, exit_code, lost), via=by.id)


def _outcome_of_poll(call: RecordedCall, poll: RecordedCall, result: str) -> CallResult:
    header = re.split("<(?:output|stdout|stderr)>", result, maxsplit=1)[0]
    exit_code = integer(_tag(header, "exit_code"))
    status = _status(_tag(header, "status"), exit_code) or call.status or "unknown"
    streams = [_body(result, name) for name in ("output", "stdout", "stderr")]
    output = "\n".join(filter(None, streams))
    lost = lost_part(output)
    if output.startswith("[Truncated"):
        lost = "start"
    if poll.action.tool != "BashOutput":  # Only that tool leaves out what it has shown before.
        output = call.unshown(output)
    return CallResult(status, output + "\n" if output else None, exit_code, lost)


def _file_read_by(read: RecordedCall, result: str) -> tuple[str, Lost]:
    """The text in a Read's numbered listing, and the part of the file that its window left out."""
    arguments = mapping(read.action.arguments)
    listing = result.partition("<system-reminder>")[0]
    lost: Lost = None
    if listing.count("\n") + 1 >= (integer(arguments.get("limit")) or _LINES_READ):
        lost = "end"
    elif (integer(arguments.get("offset")) or 0) > 1:
        lost = "start"
    return _LINE_NUMBER.sub("", listing), lost


def _status(word: str, exit_code: int | None) -> Status | None:
    status = _STATUSES.get(word)
    if status == "ok" and exit_code:
        return "error"
    return status


def _tag(source: str, name: str) -> str:
    return source.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()


def _body(source: str, name: str) -> str:
    """Like `_tag`, for free text that may itself hold the closing tag."""
    return source.partition(f"<{name}>")[2].rpartition(f"</{name}>")[0].strip("\n")
