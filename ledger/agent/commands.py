"""A command as a recorded action. It is never a check."""

import os
from collections.abc import Callable, Mapping
from typing import IO

from msgspec.structs import replace

from ..base.capture import as_kept
from ..base.process import Command, Execution, Sink, execute
from ..checks.adhoc import shell_text
from ..core.events import ActionTaken, Actor, ObservationMade, Status
from ..runs.journal import Journal
from . import calls

WORKER_TOOL = "worker"


def run_command(
    journal: Journal,
    actor: Actor,
    command: Command,
    cwd: str,
    *,
    tool: str = "exec",
    stdout: Sink | None = None,
    stderr: Sink | None = None,
    stdin: int | IO[bytes] | None = None,
    timeout_s: float | None = None,
    environment: Mapping[str, str] | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Execution:
    text, watch = shell_text(command), journal.workspace is not None
    arguments = {"command": text}
    request = calls.request_for(journal, tool, arguments)
    if tool == WORKER_TOOL:  # Whoever supervises chose this command, so only the budget and the kill switch apply.
        request = replace(request, exempt=True)
    action = ActionTaken(
        call="",
        tool=tool,
        effect="shell",
        basis="observed" if watch else "reported",
        arguments=arguments,
        command=text,
        cwd=os.path.realpath(cwd),
    )
    call = calls.begin(journal, actor, action, request, watch=watch).call
    done = execute(
        command,
        cwd,
        stdout=stdout,
        stderr=stderr,
        stdin=stdin,
        timeout_s=timeout_s,
        environment=environment,
        end_stragglers=False,
        cancelled=cancelled,
    )
    status: Status = "ok" if done else "error"
    if done.ending in ("timed_out", "interrupted"):
        status = "interrupted"
    output = as_kept(done.output)
    observation = ObservationMade(
        call=call,
        status=status,
        basis="observed",
        exit_code=done.exit_code,
        duration_ms=done.duration_ms,
        lost="middle" if done.cut or output != done.output else None,
        output=output,
    )
    calls.finish(journal, actor, observation, watch=watch)
    return done
