"""What Copilot CLI sends to a hook that is listed under Claude Code's name for its event."""

import os
import time
from contextlib import suppress

from msgspec.structs import replace

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.values import mapping, text
from ..common_hooks import EVENTS, CommonHooks, tool_and_arguments
from ..common_tools import use_of
from ..protocol import HookReply, Payload
from . import CLIENT, tools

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
        home = CLIENT.home(os.environ) if sent.stage in ("start", "end") else None
        path = str(home / "session-state" / os.path.basename(session) / "events.jsonl") if home else sent.transcript
        return replace(sent, session=session, transcript=path)

    def wait_for_transcript(self, payload: Payload) -> None:
        """The last message is only there, and is written a moment later, with a record of this very hook."""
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
        return use_of(tools.KINDS, _OWN_NAMES.get(tool, tool), arguments, payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        if payload.event == "PostToolUseFailure":
            return tools.outcome_of(effect, text(payload.fields.get("error")), failed=True)
        result = mapping(payload.fields.get("tool_result"))
        if "result_type" not in result:
            return None
        failed = result["result_type"] != "success"
        return tools.outcome_of(effect, text(result.get("text_result_for_llm")), failed=failed)

    def tell_agent_at_start(self, message: str) -> HookReply:
        return {"additionalContext": message}


HOOKS = CopilotHooks()
