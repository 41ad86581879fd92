"""Reads a page of the docs, and runs the commands that it shows."""

import os
import re
import shlex
import subprocess
import sys

from support.project import FIXTURES, RUNCARD


def page(name):
    return (FIXTURES.parent / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def steps(name):
    """Each command with the output shown under it. An `sh` block is one step that prints nothing."""
    for block in blocks(name, "console|sh"):
        if block.startswith("$ "):
            yield from (step.partition("\n")[::2] for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:])
        else:
            yield block, ""


def follow(name, **variables):
    """Run a page's steps in one shell, compare what each prints, and count them. `...` stands for any text."""
    shown = list(steps(name))
    script = [f'runcard() {{ {shlex.join(RUNCARD)} "$@"; }}']
    script += [f'{command}\necho "<exit $?>"' for command, _ in shown]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-c", "\n".join(script)], capture_output=True, text=True, env={**os.environ, "PATH": path, **variables}
    )
    assert "Traceback" not in done.stderr and set(re.findall(r"<exit (\d+)>", done.stdout)) <= {"0", "1"}, done.stderr
    for (command, expected), printed in zip(shown, re.split(r"<exit \d+>", done.stdout)[:-1], strict=True):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
        assert re.fullmatch(pattern, " ".join(printed.split())), f"$ {command}\n{printed}\n{done.stderr}"
    return len(shown)
