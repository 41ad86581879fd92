"""What our plugin, `plugin.js`, sends from OpenCode."""

import os

from msgspec.structs import replace

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.values import mapping
from ..common_hooks import EVENTS_WITHOUT_FAILURE, CommonHooks, tool_and_arguments
from ..common_tools import use_of
from ..protocol import Payload
from . import CLIENT, tools


class OpenCodeHooks(CommonHooks):
    events = EVENTS_WITHOUT_FAILURE
    project_variable = None
    runs_writers_together = True
    own_prompts = ()

    def payload(self, client: str, fields: object) -> Payload:
        sent = super().payload(client, fields)
        home = CLIENT.home(os.environ) if sent.stage in ("start", "stop", "end") else None
        return replace(sent, transcript=str(home / "opencode.db" / os.path.basename(sent.session))) if home else sent

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(tools.KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        return tools.outcome_of(effect, mapping(payload.fields.get("tool_response")))


HOOKS = OpenCodeHooks()
