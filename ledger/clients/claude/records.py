"""The fields of a Claude Code record that are used. The rest, which is most of a file, is never decoded."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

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


class Record(
    Struct,
    gc=False,
    rename={
        "parent_uuid": "parentUuid",
        "session": "sessionId",
        "is_sidechain": "isSidechain",
        "is_meta": "isMeta",
        "is_summary": "isCompactSummary",
        "is_api_error": "isApiErrorMessage",
        "agent": "agentId",
        "details": "toolUseResult",
        "denial": "toolDenialKind",
        "permission": "permissionDecision",
        "delegating_call": "parentToolUseID",
        "ai_title": "aiTitle",
        "custom_title": "customTitle",
    },
):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    session: Any = None
    timestamp: Any = None
    cwd: Any = None
    version: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_summary: Any = None
    is_api_error: Any = None
    origin: Any = None
    agent: Any = None
    message: Any = None
    details: Details | NotObject = None
    denial: Any = None
    permission: Any = None
    attachment: Attachment | NotObject = None
    data: NestedProgress | NotObject = None
    delegating_call: Any = None
    content: Any = None
    summary: Any = None
    ai_title: Any = None
    custom_title: Any = None
    # The names that `claude -p --output-format stream-json` uses.
    session_id: Any = None
    parent_tool_use_id: Any = None
    tool_use_result: Details | NotObject = None
