"""The text of a drafted contract."""

import json

from .survey import DraftedCheck

_PROJECT_HEADER = """\
# The checks that `runcard check` runs, and that `runcard passed` requires.
# A check also takes: covers, outputs, junit, min_tests, timeout_s, expect and cwd.
"""
_NO_CHECK = """
# No test suite was found. Name the command that shows that this project works:
#
# [[check]]
# id = "tests"
# done = "The tests pass"
# run = "make test"
"""
_TASK = """\
# A task contract. `runcard start` copies it into the log; after that, only the owner can amend it.

goal = {goal}
# user = "Who it is for"
# owner = "dana"                  # approves held calls, accepts protected changes, and closes the run
# out_of_scope = ["What must stay as it is"]
# known_evidence = ["What is already established"]
# open_questions = ["What nobody knows yet"]
# expect_changes = ["src/**"]     # edits elsewhere are flagged
# protect = ["tests/**"]          # if these change, a PASS needs the owner
# ignore = ["notes/**"]           # changes here do not invalidate a verdict

[budget]
rounds = 2                        # revisions after the first attempt
# tool_calls = 200
# minutes = 60
# cost_usd = 5
{checks}
# Write the cases before the work: an "ordinary" one, an "edge", and one with "missing" information.
# [[check]]
# id = "blank-input"
# case = "missing"
# run = "python app.py --hours ''"
# expect = "Enter the hours"

# A check that someone judges names its evidence: "person", "source", "calculation" or "measurement".
# [[check]]
# id = "wording"
# done = "Support can read the receipt aloud"
# evidence = "person"

# The first gate that matches a call decides it: "allow", "hold" or "deny".
# [[gate]]
# tool = "shell"
# where = {{ command = {{ pattern = "^git push" }} }}
# decision = "hold"
"""


def project_text(checks: list[DraftedCheck]) -> str:
    return _PROJECT_HEADER + (_tables(checks) or _NO_CHECK)


def task_text(goal: str | None, checks: list[DraftedCheck]) -> str:
    return _TASK.format(goal=_quoted(goal or "Say what should be true when this task is done"), checks=_tables(checks))


def _tables(checks: list[DraftedCheck]) -> str:
    lines = []
    for check in checks:
        lines += ["", "[[check]]", f"id = {_quoted(check.id)}", f"done = {_quoted(check.done)}"]
        lines.append(f"run = {_quoted(check.run)}")
        if check.cwd != ".":
            lines.append(f"cwd = {_quoted(check.cwd)}")
        if check.outputs:
            lines.append(f"outputs = [{', '.join(map(_quoted, check.outputs))}]")
    return "".join(f"{line}\n" for line in lines)


def _quoted(text: str) -> str:
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "\\u007f")
