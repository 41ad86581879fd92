"""Recognises an ATIF trajectory, and gathers its continuations and subagents."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....base.errors import BadInput
from ....core.events import SessionDescribed, SubagentStarted
from ....transcripts.files.folders import file_inside
from ....transcripts.files.source import COMPRESSED, SourceFile
from ....transcripts.transcript import Transcript
from ....transcripts.values import dig, first_text, identifier, integer, mapping, number, objects, text
from ...generic.dialogue import Dialogue
from ...generic.runs import fingerprint, runs_of_file, whole_document
from ..harbor import trial_beside
from .exported import read_exported
from .steps import Steps, results_of

NAME = "atif"

_MAX_NESTING = 20
_LOOKS_UNIQUE = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{16}")

Trajectory = dict[str, Any]


def recognises(source: SourceFile) -> bool:
    return _is_trajectory(source.first)


def _is_trajectory(fields: dict[str, Any]) -> bool:
    if not isinstance(fields.get("steps"), list):
        return False
    return text(fields.get("schema_version")).startswith("ATIF") or fields.keys() >= {"schema_version", "agent"}


def read(source: SourceFile) -> Iterator[Transcript]:
    return runs_of_file(source, (_run(source, row) for _, row in source.records(dict) if _is_trajectory(row)))


def side_files(source: SourceFile) -> list[Path]:
    found = {source.path}
    pending = [(source.path, source.first)]
    while pending:
        origin, trajectory = pending.pop()
        for inner in objects(trajectory.get("subagent_trajectories")):
            pending.append((origin, inner))
        for name in _files_named_in(trajectory):
            path = _locate(origin, name)
            if path and path not in found:
                with suppress(BadInput):
                    pending.append((path, _load(path)))
                    found.add(path)
    return sorted(found - {source.path})


def _files_named_in(trajectory: Trajectory) -> Iterator[str]:
    for step in objects(trajectory.get("steps")):
        for _, ref in _subagent_refs(step):
            yield text(ref.get("trajectory_path"))
    yield text(trajectory.get("continued_trajectory_ref"))


def _subagent_refs(step: dict[str, Any]) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Each reference to a subagent's trajectory, after the id of the call that started the subagent."""
    for result in results_of(step):
        for ref in objects(result.get("subagent_trajectory_ref")):
            yield identifier(result.get("source_call_id")), ref


def _locate(origin: Path, reference: str) -> Path | None:
    """The file meant, in the folder of the one that names it. Collections give a run's files a common prefix."""
    name = re.split(r"[/\\]", reference)[-1]
    if not name:
        return None
    prefix = origin.name.rpartition(name.partition(".")[0])[0]
    packing = origin.suffix if origin.suffix in COMPRESSED else ""
    spellings = [reference + packing, reference, name]
    if prefix:
        spellings = [prefix + name + packing, prefix + name]
    for relative in spellings:
        if file_inside(origin.parent, relative) and ".." not in Path(relative).parts:
            return origin.parent / relative
    return None


def _load(path: Path) -> Trajectory:
    trajectory = whole_document(SourceFile(path))
    if not _is_trajectory(trajectory):
        raise BadInput(f"{path} is named as a part of a run, but is not an ATIF trajectory. Copy it again.")
    return trajectory


def _run(source: SourceFile, trajectory: Trajectory) -> Transcript:
    if exported := read_exported(trajectory, source.path, NAME):
        return exported
    agent = mapping(trajectory.get("agent"))
    dialogue = Dialogue(project=first_text(mapping(agent.get("extra")), "cwd", "working_directory") or None)
    last = _Gatherer(source.path).read(dialogue, source.path, trajectory, depth=0)
    totals = mapping(last.get("final_metrics"))
    described = SessionDescribed(
        agent=text(agent.get("name")) or None,
        version=text(agent.get("version")).partition("\n")[0] or None,
        model=first_text(agent, "model_name", "model") or None,
        cost_usd=number(totals.get("total_cost_usd")),
        input_tokens=integer(totals.get("total_prompt_tokens")),
        output_tokens=integer(totals.get("total_completion_tokens")),
    )
    if trial := trial_beside(source.path):
        described = trial.describe(described)
    return dialogue.finish(NAME, _session(trajectory), source, described)


def _session(trajectory: Trajectory) -> str:
    """Session ids can be placeholders, and a run's files share theirs, so the opening step counts too."""
    steps = objects(trajectory["steps"])
    agent = mapping(trajectory.get("agent"))
    ids = [text(trajectory.get("session_id")), text(trajectory.get("trajectory_id"))]
    has_unique_id = any(map(_LOOKS_UNIQUE.search, ids))
    has_start_time = bool(steps and steps[0].get("timestamp"))
    if has_unique_id or has_start_time:
        content = [[step.get("timestamp"), step.get("message")] for step in steps[:1]]
    else:
        content = [[step.get("message"), step.get("tool_calls"), step.get("observation")] for step in steps]
    part = dig(agent, "extra", "continuation_index")
    return fingerprint(ids, agent.get("name"), first_text(agent, "model_name", "model"), part, content)


def _embedded_subagents(trajectory: Trajectory) -> dict[str, Trajectory]:
    by_id = {}
    for index, inner in enumerate(objects(trajectory.get("subagent_trajectories"))):
        if isinstance(inner.get("steps"), list):
            by_id[first_text(inner, "trajectory_id", "session_id") or str(index)] = inner
    return by_id


class _Gatherer:
    def __init__(self, path: Path) -> None:
        self._read_files = {path}

    def read(self, dialogue: Dialogue, origin: Path, trajectory: Trajectory, depth: int) -> Trajectory:
        """Read a trajectory and its continuations. The last one is returned, since its totals cover them all."""
        has_context = depth > 0
        while True:
            self._read_part(dialogue, origin, trajectory, depth, has_context=has_context)
            reference = text(trajectory.get("continued_trajectory_ref"))
            if not reference:
                return trajectory
            dialogue.advance()
            following = self._follow(dialogue, origin, reference)
            if following is None:
                return trajectory
            dialogue.thread.note("resumed")
            origin, trajectory = following
            has_context = True

    def _read_part(
        self, dialogue: Dialogue, origin: Path, trajectory: Trajectory, depth: int, *, has_context: bool
    ) -> None:
        steps = objects(trajectory["steps"])
        # Copied steps repeat what is already in the run. A file that is read alone keeps them, as evidence.
        if has_context:
            steps = [step for step in steps if not step.get("is_copied_context")]
        embedded = _embedded_subagents(trajectory)
        reader = Steps(dialogue, steps)
        for step in steps:
            reader.read(step)
            for call, ref in _subagent_refs(step):
                if inner := embedded.pop(first_text(ref, "trajectory_id", "session_id"), None):
                    self._subagent(dialogue, call, origin, inner, depth)
                elif in_own_file := self._follow(dialogue, origin, text(ref.get("trajectory_path"))):
                    self._subagent(dialogue, call, *in_own_file, depth)
        for inner in embedded.values():
            self._subagent(dialogue, None, origin, inner, depth)

    def _subagent(self, parent: Dialogue, call: str | None, origin: Path, trajectory: Trajectory, depth: int) -> None:
        if depth >= _MAX_NESTING:
            parent.thread.note("gap", "Subagents are nested too deeply to read.")
            return
        name = f"{parent.thread.place}.{len(parent.run.conversations)}"
        dialogue = Dialogue(parent.run, name, parent.cwd)
        role = text(dig(trajectory, "agent", "name")) or None
        started_by = parent.latest_call(call)
        dialogue.thread.started = SubagentStarted(subagent=name, position=0, call=started_by, name=role)
        self.read(dialogue, origin, trajectory, depth + 1)
        parent.absorb_usage(dialogue)

    def _follow(self, dialogue: Dialogue, origin: Path, reference: str) -> tuple[Path, Trajectory] | None:
        path = _locate(origin, reference)
        if path in self._read_files:
            return None
        try:
            if path is None:
                raise BadInput(f"A part of the run, {reference[-100:] or 'a subagent'}, is not beside {origin.name}.")
            self._read_files.add(path)
            return path, _load(path)
        except BadInput as error:
            dialogue.thread.unreadable(error)
            return None
