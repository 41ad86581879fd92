"""Qwen Code's tools, and what it sends to a hook."""

import re

from msgspec.structs import replace

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import as_text, by_name, dig, text
from ..common_hooks import EVENTS, CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import Payload

KINDS: dict[str, ToolKind] = by_name(
    {
        "shell": "run_shell_command monitor",
        "read": "read_file read_many_files",
        "search": "glob grep_search list_directory",
        "edit": "write_file edit replace notebook_edit",
        "delegate": "agent task",
    }
)

_HEADER = r"(?s)Command: .*?\nDirectory: [^\n]*\nOutput: "
_TRAILER = r"\nExit Code: (\S+)\nSignal: (\S+)\n"
_BACKGROUND = r"(?:Background shell|Monitor) started\.\n(?:id|task_id): (\S+)"
_TOO_LARGE = "Tool output was too large"


class QwenHooks(CommonHooks):
    events = EVENTS
    project_variable = "QWEN_PROJECT_DIR"
    runs_writers_together = False
    own_prompts = ("<task-notification>",)

    def payload(self, client: str, fields: object) -> Payload:
        sent = super().payload(client, fields)
        if sent.stage == "prompt" and not sent.prompt:  # It submits each tool result as an empty prompt.
            return replace(sent, stage="other")
        prompt = text(sent.fields.get("submitted_prompt")) or sent.prompt
        call = text(sent.fields.get("tool_call_id")) or sent.call
        return replace(sent, prompt=prompt, call=call)

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        if payload.event == "PostToolUseFailure":
            return outcome_of(effect, text(payload.fields.get("error")), failed=True)
        said = dig(payload.fields, "tool_response", "llmContent")
        if said is None:
            return None
        return outcome_of(effect, as_text(said), failed=False)


def outcome_of(effect: Effect, said: str, *, failed: bool) -> CallResult:
    if effect != "shell":
        return CallResult("error" if failed else "ok", said)
    if launch := re.match(_BACKGROUND, said):
        return CallResult("running", process=launch[1])
    if said.startswith(("Command timed out", "Command was cancelled")):
        return CallResult("interrupted", said.partition("\n")[2])
    lost: Lost = None
    framed = said
    if said.startswith(_TOO_LARGE):
        lost = "middle"
        framed = said.partition("Truncated part of the output:\n")[2]
    header = re.match(_HEADER, framed)
    trailers = list(re.finditer(_TRAILER, framed))
    if not header or not trailers:
        return CallResult("error" if failed else "unknown", said, lost=lost)
    output = _without_placeholders(framed[header.end() : trailers[-1].start()])
    code, signal = trailers[-1].groups()
    if signal not in ("0", "(none)") or not re.fullmatch(r"[0-9]{1,10}", code):
        return CallResult("interrupted", output, lost=lost)
    return exited(int(code), output, lost)


def _without_placeholders(shown: str) -> str:
    """`shown` is the output and then an `Error:` line. Qwen writes `(empty)` for no output, `(none)` for no error."""
    if shown.endswith("\nError: (none)"):
        output = shown.removesuffix("\nError: (none)")
        return "" if output == "(empty)" else output
    if shown == "(empty)" or shown.startswith("(empty)\nError: "):
        return shown.removeprefix("(empty)")
    return shown


HOOKS = QwenHooks()
