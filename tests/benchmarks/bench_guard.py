"""The stop guard, late and early in a session. Each turn reads, searches, edits, tests, and says that tests pass."""

import itertools
import json
from uuid import uuid4

from measuring import Row, best, command, ms
from realistic import project, step

from runcard.cli.hooks.entry import handle


def stopping(bench, name, turns):
    root, transcript, numbers = project(bench.folder / name, 20), bench.folder / f"{name}.jsonl", itertools.count()
    common = {"session_id": name, "cwd": str(root), "transcript_path": str(transcript)}

    def payload(event, **fields):
        return json.dumps(common | {"hook_event_name": event} | fields).encode()

    def write(role, content):
        head = {"type": role, "sessionId": name, "uuid": str(uuid4()), "cwd": str(root)}
        with transcript.open("a") as file:
            print(json.dumps(head | {"message": {"role": role, "content": content}}), file=file)

    def call(tool, arguments, output, effect=lambda: None):
        use = f"toolu_{next(numbers)}"
        fields = {"tool_use_id": use, "tool_name": tool, "tool_input": arguments}
        write("assistant", [{"type": "tool_use", "id": use, "name": tool, "input": arguments}])
        handle("claude-code", payload("PreToolUse", **fields), None, guard=True)
        effect()
        handle("claude-code", payload("PostToolUse", tool_response={"stdout": output}, **fields), None, guard=True)
        write("user", [{"type": "tool_result", "tool_use_id": use, "content": output}])

    def turn():
        number, file = next(numbers), root / "package0/module0/file0.py"
        write("user", asked := f"Raise the value, step {number}.")
        handle("claude-code", payload("UserPromptSubmit", prompt=asked), None, guard=True)
        for at in (number * 10, number * 10 + 8):
            call("Bash", step(at).arguments, step(at + 1).output)
        edit = {"file_path": str(file), "old_string": file.read_text(), "new_string": f"VALUE = {number}\n"}
        call("Edit", edit, "Edited.", lambda: file.write_text(edit["new_string"]))
        call("Bash", {"command": "pytest -q"}, f"....  [100%]\n{number + 4} passed in 0.31s\n")
        work.said = f"I updated file0.py, so the value is now {number}. All {number + 4} tests pass."
        write("assistant", [{"type": "text", "text": work.said}])

    def work():
        stop = payload("Stop", last_assistant_message=work.said)
        assert command(bench.runcard, "hook", "claude-code", cwd=root, stdin=stop)() == b""

    for _ in range(turns - 1):
        turn()
    work()
    work.prepare = turn
    return work


def measure(bench):
    late, early = best(stopping(bench, "long", 200), stopping(bench, "short", 2))
    yield Row("The stop guard at turn 200: over turn 2", late / early, ms(late, early), at_most=1.5)
