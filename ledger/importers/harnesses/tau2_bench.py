"""tau2-bench results: simulations in which both the agent and the simulated user have tools."""

from collections.abc import Iterator
from typing import Any

from ...core.events import SessionDescribed
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import as_text, dig, has_any_key, identifier, integer, mapping, number, objects, text
from ..generic.dialogue import Dialogue
from ..generic.messages import ChatMessage, read_message, record_message
from ..generic.runs import criteria_in, fingerprint, runs_of_file, whole_document

NAME = "tau2-bench"

_UUID_DIGITS = 32


def recognises(source: SourceFile) -> bool:
    return isinstance(source.first.get("simulations"), list) and has_any_key(source.first, "info", "tasks")


def read(source: SourceFile) -> Iterator[Transcript]:
    results = whole_document(source)
    info = mapping(results.get("info"))
    return runs_of_file(source, (_run(source, info, simulation) for simulation in objects(results["simulations"])))


def _run(source: SourceFile, info: dict[str, Any], simulation: dict[str, Any]) -> Transcript:
    dialogue = Dialogue()
    messages = objects(simulation.get("messages"))
    if messages:
        dialogue.advance(messages[0].get("timestamp") or simulation.get("start_time"))
        dialogue.say("system", text(dig(info, "environment_info", "policy")))
    users_calls: set[str | None] = set()
    for message in messages:
        for row in objects(message.get("tool_messages")) or [message]:
            _record(dialogue, row, users_calls)
    domain = text(dig(info, "environment_info", "domain_name"))
    described = SessionDescribed(
        agent=text(dig(info, "agent_info", "implementation")) or None,
        model=text(dig(info, "agent_info", "llm")) or None,
        task=identifier(simulation.get("task_id")),
        trial=integer(simulation.get("trial")),
        reward=number(dig(simulation, "reward_info", "reward")),
        cost_usd=number(simulation.get("agent_cost")),
        stop_reason=text(simulation.get("termination_reason")) or None,
        labels={"domain": domain} if domain else {},
        criteria=criteria_in(mapping(simulation.get("reward_info")) | {"reward": None}),
    )
    own_id = text(simulation.get("id"))
    content = None
    if len(own_id) < _UUID_DIGITS:  # The id may not be unique, so the messages count too.
        content = messages
    session = fingerprint(own_id, domain, described.task, described.trial, described.model, content)
    return dialogue.finish(NAME, session, source, described)


def _record(dialogue: Dialogue, row: dict[str, Any], users_calls: set[str | None]) -> None:
    """The user's own calls are kept as remarks, so that none counts as the agent's."""
    message = read_message(row)
    if message.speaker == "user" and message.requests:
        dialogue.advance(row.get("timestamp"))
        dialogue.say("user", message.text)
        for request in message.requests:
            users_calls.add(request.id)
            dialogue.say("system", f"The user called {request.tool} with {as_text(request.arguments or {})}")
    elif _answers_the_user(row, message, users_calls):
        dialogue.advance(row.get("timestamp"))
        dialogue.say("system", f"The user's tool returned: {as_text(message.replies[0].content)}")
    else:
        record_message(dialogue, row)


def _answers_the_user(row: dict[str, Any], message: ChatMessage, users_calls: set[str | None]) -> bool:
    if not message.replies:
        return False
    if row.get("requestor"):
        return bool(row["requestor"] == "user")
    return message.replies[0].id in users_calls
