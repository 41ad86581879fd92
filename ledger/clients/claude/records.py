"""The fields of a Claude Code record that are used. The rest, which is most of a file, is never decoded."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field

from ...transcripts.values import NotObject


class Details(Struct, rename="camel", gc=False):
    """What the client knew about a result, beside the text that the model saw."""

    type: Any = None
    stdout: Any = None
    stderr: Any = None
    interrupted: Any = None
    return_code_interpretation: Any = None
    exit_meaning: Any = None
    background_task_id: Any = None
    task_id: Any = None
    persisted_output_path: Any = None
    agent_id: Any = None
    is_async: Any = None


class Attachment(Struct, rename="camel", gc=False):
    type: Any = None
    prompt: Any = None
    command_mode: Any = None


class NestedProgress(Struct, rename="camel", gc=False):
    agent_id: Any = None
    message: Record | NotObject = None


class Record(Struct, rename="camel", gc=False):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    session: Any = field(name="sessionId", default=None)
    timestamp: Any = None
    cwd: Any = None
    version: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_summary: Any = field(name="isCompactSummary", default=None)
    is_api_error: Any = field(name="isApiErrorMessage", default=None)
    origin: Any = None
    agent: Any = field(name="agentId", default=None)
    message: Any = None
    details: Details | NotObject = field(name="toolUseResult", default=None)
    denial: Any = field(name="toolDenialKind", default=None)
    permission: Any = field(name="permissionDecision", default=None)
    attachment: Attachment | NotObject = None
    data: NestedProgress | NotObject = None
    delegating_call: Any = field(name="parentToolUseID", default=None)
    content: Any = None
    summary: Any = None
    ai_title: Any = None
    custom_title: Any = None
    # The names that `claude -p --output-format stream-json` uses.
    session_id: Any = field(name="session_id", default=None)
    parent_tool_use_id: Any = field(name="parent_tool_use_id", default=None)
    tool_use_result: Details | NotObject = field(name="tool_use_result", default=None)
