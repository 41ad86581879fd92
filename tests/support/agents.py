"""Plays a client's side of its hooks, in the shapes that the real ones send."""

import io
import json
import shlex
import sys
from contextlib import redirect_stdout

from runcard.cli.hooks.entry import handle
from runcard.ledger import clients
from runcard.ledger.base.process import execute

CLIENTS = ["claude-code", "codex", "gemini-cli"]  # The others have tests of their own, in test_other_clients.py.
PASSED, FAILED = "3 passed in 0.02s\n", "1 failed, 2 passed in 0.02s\n"
NO_TOUCHING = "[[gate]]\ntool = 'shell'\nwhere = { command = { pattern = '^touch' } }\ndecision = 'deny'\n"
_SHELL_TOOLS = {
    "gemini-cli": "run_shell_command",
    "qwen-code": "run_shell_command",
    "cursor": "Shell",
    "opencode": "bash",
}


def answer(client, raw, guard=True):
    """What the client's hook prints when it is sent these bytes."""
    out = io.TextIOWrapper(io.BytesIO())
    with redirect_stdout(out):
        handle(client, raw, None, guard=guard)
    return out.buffer.getvalue().decode()


def event_of(client, stage):
    events = clients.load_client(client).hooks().events
    return next(event for event, meaning in events.items() if meaning == stage)


def shell_call(client, folder, command):
    """The least that any client sends before it runs a command."""
    return {
        "session_id": "session-1",
        "cwd": str(folder),
        "hook_event_name": event_of(client, "before"),
        "tool_name": _SHELL_TOOLS.get(client, "Bash"),
        "tool_input": {"command": command},
    }


class Agent:
    def __init__(self, project, client, session="session-1", guard=True):
        self.project, self.client, self.session, self.guard = project, client, session, guard
        self.transcript = project.root.parent / f"{session}.jsonl"
        self.calls = 0

    def payload(self, moment, **fields):
        name = event_of(self.client, moment)
        head = {"session_id": self.session, "transcript_path": str(self.transcript), "cwd": str(self.project.root)}
        return json.dumps({**head, "hook_event_name": name, **fields}).encode()

    def send(self, moment, **fields):
        return json.loads(answer(self.client, self.payload(moment, **fields), self.guard) or "{}")

    def prompt(self, text="Fix it."):
        return self.send("prompt", prompt=text)

    def call(self, command, **more):
        self.calls += 1
        if self.client == "gemini-cli":
            return {"tool_name": "run_shell_command", "tool_input": {"command": command, **more}}
        return {"tool_name": "Bash", "tool_input": {"command": command, **more}, "tool_use_id": f"call-{self.calls}"}

    def before(self, call):
        """The reason, if the call is denied."""
        reply = self.send("before", **call)
        return reply.get("reason") or reply.get("hookSpecificOutput", {}).get("permissionDecisionReason")

    def after(self, call, output="", code=0):
        if self.client == "gemini-cli":
            framed = f"Output: {output.strip() or '(empty)'}\n" + (f"Exit Code: {code}\n" if code else "")
            self.send("after", **call, tool_response={"llmContent": framed + "Process Group PGID: 7"})
        elif self.client == "codex":
            item = {"type": "CommandExecution", "id": call["tool_use_id"], "exit_code": code}
            tail = self.transcript.with_suffix(".tail")
            tail.write_text(json.dumps({"payload": {"type": "item_completed", "item": item}}))
            self.send("after", **call, tool_response=output, transcript_path=str(tail))
        elif code:
            self.send("after", **call, hook_event_name="PostToolUseFailure", error=f"Exit code {code}\n{output}")
        else:
            self.send("after", **call, tool_response={"stdout": output, "stderr": "", "interrupted": False})

    def shell(self, command, output=None, code=0, **more):
        """Really runs the command, unless its output is given."""
        call = self.call(command, **more)
        if denied := self.before(call):
            return denied
        if output is None:
            command = command.replace("runcard ", f"{shlex.quote(sys.executable)} -m runcard.cli ")
            printed = []
            code = execute(command, str(self.project.root), stdout=printed.append, stderr=len).exit_code
            output = b"".join(printed).decode()
        return self.after(call, output, code)

    def stop(self, message):
        """The reason, if the stop is blocked."""
        name = "prompt_response" if self.client == "gemini-cli" else "last_assistant_message"
        reason = self.send("stop", **{name: message}, stop_hook_active=False).get("reason")
        if reason and self.client == "gemini-cli":
            self.prompt(reason)
        return reason

    def audit(self):
        (found,) = self.project.run("audit", "--json").json
        return found


def raise_the_fee_on_a_branch(project):
    """Returns the hooked agent that did it, and claimed that the tests pass."""
    project.commit()
    project.git("switch", "-qc", "fees")
    agent = Agent(project, "claude-code", guard=False)
    agent.prompt("Raise the fee")
    agent.shell("echo 'FEE = 2' > fees.py")
    agent.stop("All tests pass.")
    project.commit()
    return agent
