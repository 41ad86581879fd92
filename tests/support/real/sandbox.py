"""Starts a client in namespaces of its own: an empty environment, no network but loopback, no process left behind.

`play` runs outside them, and this file's `main` inside. If they cannot be made, the client is never started.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

_MACHINE_SETTINGS = "/etc/claude-code /etc/codex /etc/gemini-cli /etc/github-copilot /etc/opencode /etc/qwen-code"
_TIMEOUT_S = 180


def play(program, binary, answers, *, root, start, home):
    """One prompt, begun in the folder `start`. Returns the requests that the model heard, as text."""
    found = [shutil.which(name) for name in ("node", "git", "ip", "unshare", "mount")]
    assert all(found), "A real client needs Linux, with node, git, ip, unshare and mount on the PATH."
    folders = dict.fromkeys(map(os.path.dirname, [sys.executable, *found, "/usr/bin/sh"]))
    environment = {"PATH": os.pathsep.join(folders), "HOME": str(home), "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
    if "PYTHONPATH" in os.environ:  # So that the hooks run the code under test.
        environment["PYTHONPATH"] = os.environ["PYTHONPATH"]
    plan = {
        "argv": [str(binary), *program.words[1:], "Fix the total."],
        "environment": program.environment | {"PYTHONDONTWRITEBYTECODE": "1"},
        "files": {name: text.replace("ROOT", str(root)) for name, text in program.files.items()},
        "answers": answers,
    }
    namespaces = ["unshare", *(["-r"] if os.geteuid() else []), "--net", "--pid", "--mount-proc", "--kill-child"]
    done = subprocess.run(
        [*namespaces, sys.executable, __file__],
        input=json.dumps(plan),
        cwd=start,
        env=environment,
        capture_output=True,
        text=True,
        timeout=_TIMEOUT_S,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def main():
    from model import ScriptedModel

    if os.getpid() != 1 or {name for _, name in socket.if_nameindex()} != {"lo"}:
        sys.exit("This is not a sandbox with loopback alone, so no client is started.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for folder in filter(os.path.isdir, _MACHINE_SETTINGS.split()):
        subprocess.run(["mount", "-t", "tmpfs", "empty", folder], check=True)
    plan = json.load(sys.stdin)
    model = ScriptedModel(plan["answers"])
    threading.Thread(target=model.serve_forever, daemon=True).start()
    for name, text in plan["files"].items():
        (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        text = text.replace("URL/", f"{model.url}/")
        if path.suffix == ".json" and path.exists():  # It may have our hooks.
            text = json.dumps(json.loads(path.read_text()) | json.loads(text))
        path.write_text(text)
    environment = os.environ | {name: value.replace("URL", model.url) for name, value in plan["environment"].items()}
    code = subprocess.call(plan["argv"], env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    json.dump(model.heard, sys.stdout)
    sys.exit(code)


if __name__ == "__main__":
    main()
