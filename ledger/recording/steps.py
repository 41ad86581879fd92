"""A hook's tool call and its result as events. The importers' knowledge of each client's tools is reused."""

from __future__ import annotations

import os
from hashlib import sha256
from typing import Any

import msgspec

from ..core.events import ActionTaken, Edit, Effect, ObservationMade
from .payloads import Payload

_TRANSCRIPT_TAIL_BYTES = 4 << 20


def action_of(payload: Payload, call: str) -> ActionTaken:
    tool, arguments, cwd = payload.tool, payload.arguments, payload.text("cwd")
    effect: Effect
    paths: tuple[str, ...] | None
    edits: tuple[Edit, ...] | None
    if payload.client == "claude-code":
        from ..clients.claude import tools as claude

        effect, paths = claude.EFFECTS.get(tool, "other"), tuple(filter(None, [claude.target(arguments)]))
        edits = claude.edits_of(tool, arguments) if effect == "edit" else None
    elif payload.client == "gemini-cli":
        from ..clients.gemini import tools as gemini

        effect, paths = gemini.EFFECTS.get(tool, "other"), gemini.paths_of(arguments)
        edits = gemini.edits_of(tool, arguments) if effect == "edit" else None
        cwd = os.path.join(cwd, str(arguments.get("dir_path") or "")).rstrip("/") if effect == "shell" else cwd
    else:
        from ..clients.codex.tools import request_of

        name = "shell" if tool == "Bash" else tool.removeprefix("collaboration")
        request = request_of(name, {"patch": arguments.get("command")} if tool == "apply_patch" else arguments, cwd)
        effect, paths, edits = request.effect, request.paths, request.edits
    command = arguments.get("command") if effect == "shell" else None
    return ActionTaken(
        subagent=payload.subagent,
        call=call,
        tool=tool,
        effect=effect,
        arguments=arguments,
        command=command if isinstance(command, str) else None,
        cwd=cwd or None,
        paths=(paths or None) if effect in ("read", "search") else None,
        edits=edits or None,
    )


def likeness(action: ActionTaken) -> str:
    """What a hook and a transcript agree on about a call when they share no id for it."""
    names = sorted({os.path.basename(path) for path in (*(action.paths or ()), *(e.path for e in action.edits or ()))})
    what = action.effect if action.effect in ("shell", "edit") else action.tool.removeprefix("collaboration")
    return sha256(ascii((what, action.command, names)).encode()).hexdigest()[:10]


def observation_of(payload: Payload, action: ActionTaken) -> ObservationMade:
    read = {"claude-code": _claude, "codex": _codex, "gemini-cli": _gemini}[payload.client]
    duration = payload.fields.get("duration_ms")
    return ObservationMade(
        subagent=payload.subagent,
        call=action.call,
        duration_ms=duration if isinstance(duration, int) and 0 <= duration < 2**53 else None,
        **read(payload, action.effect),
    )


def is_conclusive(action: ActionTaken, seen: ObservationMade) -> bool:
    """Whether the transcript can have nothing to add."""
    has_code = action.effect != "shell" or seen.exit_code is not None
    return seen.status in ("ok", "error") and has_code and seen.lost is None and action.effect != "delegate"


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _claude(payload: Payload, effect: Effect) -> dict[str, Any]:
    from ..clients.claude import tools as claude
    from ..clients.claude.records import Details

    response, error = payload.fields.get("tool_response"), payload.text("error")
    failed = payload.text("hook_event_name") == "PostToolUseFailure"
    if payload.fields.get("is_interrupt") is True:
        return {"status": "interrupted", "output": error}
    if effect == "shell":
        details = msgspec.convert(response if isinstance(response, dict) else {}, Details)
        folder = payload.text("transcript_path").removesuffix(".jsonl")
        said = error or (response if isinstance(response, str) else "")
        outcome = claude.shell_outcome(said, details, failed=failed, folder=folder)
        return {
            "status": outcome.status,
            "output": outcome.output,
            "exit_code": outcome.exit_code,
            "lost": outcome.lost,
        }
    if failed:
        return {"status": claude.failure_status(error), "output": error}
    fields = response if isinstance(response, dict) else {}
    if effect == "edit":  # The response repeats the whole file, which the scan keeps.
        return {"status": "ok", "output": ""}
    if effect == "search" and isinstance(fields.get("filenames"), list) and not fields.get("content"):
        return {"status": "ok", "output": "\n".join(map(str, fields["filenames"]))}
    content = fields["file"].get("content", "") if isinstance(fields.get("file"), dict) else fields.get("content")
    return {
        "status": "running" if fields.get("isAsync") else "ok",
        "output": _text(response if content is None else content),
    }


def _gemini(payload: Payload, effect: Effect) -> dict[str, Any]:
    from ..clients.gemini.tools import outcome_of

    response = payload.fields.get("tool_response")
    fields = response if isinstance(response, dict) else {"llmContent": response}
    error = fields.get("error")
    said = {
        "output": _text(fields.get("llmContent")),
        "error": error.get("message") if isinstance(error, dict) else error,
    }
    as_in_transcript = {
        "status": "error" if error else "success",
        "result": [{"functionResponse": {"response": said}}],
        "resultDisplay": fields.get("returnDisplay"),
    }
    outcome = outcome_of(as_in_transcript, effect)
    assert outcome is not None
    return {"status": outcome.status, "output": outcome.output, "exit_code": outcome.exit_code, "lost": outcome.lost}


def _codex(payload: Payload, effect: Effect) -> dict[str, Any]:
    output = _text(payload.fields.get("tool_response"))
    if effect != "shell":
        return {"status": "ok", "output": output}
    item = _codex_item(payload.text("transcript_path"), payload.text("tool_use_id"))
    if not isinstance(code := item.get("exit_code"), int) or code < 0:
        return {"status": "unknown", "output": output}
    whole = item.get("aggregated_output")
    is_fuller = isinstance(whole, str) and len(whole) > len(output or "")
    return {"status": "error" if code else "ok", "exit_code": code, "output": whole if is_fuller else output}


def _codex_item(transcript: str, call: str) -> dict[str, Any]:
    """Codex tells a hook no exit code, but has usually written it to the transcript by then."""
    try:
        with open(os.open(transcript, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL_BYTES))
            lines = (file.read(_TRANSCRIPT_TAIL_BYTES) or b"").split(b"\n")
    except (OSError, ValueError):
        return {}
    for line in reversed(lines):
        if b"item_completed" in line[:300] and call.encode() in line:
            try:
                item = msgspec.json.decode(line)["payload"]["item"]
                if item["id"] == call:
                    return dict(item)
            except (ValueError, LookupError, TypeError):
                continue
    return {}
