"""Copilot CLI's tools, and what it sends to a hook that is listed under Claude Code's name for its event."""

import os
import re
import time
from contextlib import suppress

from msgspec.structs import replace

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import by_name, mapping, text
from ..common_hooks import EVENTS, CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import HookReply, Payload
from . import CLIENT

# Hooks are given Claude Code's names, which have a capital, and sessions hold Copilot's own.
KINDS: dict[str, ToolKind] = by_name(
    {
        "shell": "Bash bash powershell",
        "read": "Read view",
        "search": "Grep grep rg Glob glob",
        "edit": "Edit edit Write create apply_patch str_replace",
        "poll": "read_bash write_bash read_powershell write_powershell",
        "delegate": "Agent Task task",
    }
)

_ENDED = r"<(?:shellId: \S+ completed|exited|command with id: \S+ exited) with exit code (-?\d{1,10})>"
_RUNNING = r"<command (?:started in .*?background with|with) (?:shellId|sessionId|id): ([\w.-]+)(?:>| is still running)"
_TOO_LARGE = "Output too large to read at once"
_OWN_NAMES = {
    "AskUserQuestion": "ask_user",
    "TodoWrite": "update_todo",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
}
_LONGEST_WAIT_S = 1.5


class CopilotHooks(CommonHooks):
    events = EVENTS
    project_variable = "COPILOT_PROJECT_DIR"
    runs_writers_together = True
    own_prompts = ("<system_notification>",)

    def payload(self, client: str, fields: object) -> Payload:
        """A subagent is a session of its own to the hooks, and has its own stops."""
        sent = super().payload(client, fields)
        session = text(sent.fields.get("parent_agent_id")) or sent.session
        if sent.subagent and sent.stage in ("start", "stop", "end"):
            return replace(sent, stage="other")
        transcript = sent.transcript
        if sent.stage in ("start", "end"):
            transcript = _transcript_of(session) or transcript
        return replace(sent, session=session, transcript=transcript)

    def wait_for_transcript(self, payload: Payload) -> None:
        """Only the transcript has the last message. It is written a moment later, before the record of this hook."""
        deadline = time.monotonic() + _LONGEST_WAIT_S
        with suppress(OSError):
            while time.monotonic() < deadline and os.path.isfile(payload.transcript):
                with open(payload.transcript, "rb") as file:
                    file.seek(max(0, os.path.getsize(payload.transcript) - 4096))
                    last = file.read().rstrip().rpartition(b"\n")[2]
                if b'"hook.start"' in last and b'"agentStop"' in last:
                    return
                time.sleep(0.02)

    def tool_use(self, payload: Payload) -> ToolUse:
        tool, arguments = tool_and_arguments(payload)
        return use_of(KINDS, _OWN_NAMES.get(tool, tool), arguments, payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        if payload.event == "PostToolUseFailure":
            return outcome_of(effect, text(payload.fields.get("error")), failed=True)
        result = mapping(payload.fields.get("tool_result"))
        if "result_type" not in result:
            return None
        failed = result["result_type"] != "success"
        return outcome_of(effect, text(result.get("text_result_for_llm")), failed=failed)

    def tell_agent_at_start(self, message: str) -> HookReply:
        return {"additionalContext": message}


def _transcript_of(session: str) -> str | None:
    home = CLIENT.home(os.environ)
    if home is None:
        return None
    return str(home / "session-state" / os.path.basename(session) / "events.jsonl")


def outcome_of(effect: Effect, said: str, *, failed: bool) -> CallResult:
    """Copilot calls a command that fails a success, so the exit code is read from the result's last line."""
    if failed:
        is_refused = said.startswith(("Denied by ", "Permission denied and", "The user rejected"))
        return CallResult("denied" if is_refused else "error", said)
    if effect not in ("shell", "poll"):
        return CallResult("ok", said)
    output, _, last = said.rstrip().rpartition("\n")
    lost: Lost = None
    if said.startswith(_TOO_LARGE):
        lost = "end"
        output = output.partition(" chars):\n")[2]
    if ended := re.fullmatch(_ENDED, last):
        return exited(int(ended[1]), output, lost)
    if running := re.match(_RUNNING, last):
        return CallResult("running", output + "\n" if output else None, lost=lost, process=running[1])
    return CallResult("unknown", said, lost=lost)


HOOKS = CopilotHooks()
