"""Events and projects shaped like a coding agent's: mostly short calls, and now and then a long output."""

import functools
import random
import subprocess

from runcard.ledger.api import log_of
from runcard.ledger.base.ids import new_id
from runcard.ledger.core.events import WORKER, ActionTaken, ObservationMade, SessionOpened
from runcard.ledger.store.codec import Draft

WORDS = ["cart", "total", "tax", "order", "refund", "price", "item", "discount", "stock", "return", "self", "None"]
STEPS_PER_RUN = 200


@functools.cache
def _calls():
    dice, calls = random.Random(7), []

    def lines(count):
        return "".join(f"    {' '.join(dice.choices(WORDS, k=6))}\n" for _ in range(count))

    for _ in range(100):
        path = f"src/{dice.choice(WORDS)}/{dice.choice(WORDS)}.py"
        calls += [
            (f"grep -n {dice.choice(WORDS)} {path}", lines(dice.randrange(1, 6))),
            (f"sed -i 's/{dice.choice(WORDS)}/{dice.choice(WORDS)}/' {path}", ""),
            (
                f"pytest -q tests/test_{dice.choice(WORDS)}.py",
                f"....  [100%]\n{dice.randrange(2, 99)} passed in 0.31s\n",
            ),
            ("git status --short", f" M {path}\n"),
            (f"sed -n 1,60p {path}", lines(dice.randrange(20, 60))),
        ]
    return calls


def step(number):
    """Even numbers are actions, and odd ones their observations."""
    command, output = _calls()[number // 2 % 500]
    call = f"toolu_{number // 2:012}"
    if number % 2:
        return ObservationMade(call=call, status="ok", exit_code=0, output=output)
    return ActionTaken(call=call, tool="Bash", effect="shell", arguments={"command": command}, command=command)


def fill(ledger, total):
    """Adds about `total` events, as sessions of 100 calls. Returns the head."""
    log = log_of(ledger)
    for start in range(0, total, 10_000):
        drafts = []
        for number in range(start, min(start + 10_000, total)):
            if number % STEPS_PER_RUN == 0:
                run = new_id()
                drafts.append(
                    Draft(SessionOpened(format="claude-code", session=run, cwd="/srv/shop"), run, f"run:{run}")
                )
            drafts.append(Draft(step(number), run, None, WORKER, f"step:{number}"))
        log.append(drafts)
    return log.head()


def project(root, files):
    """A committed project, with 20 files in a folder."""
    for number in range(files):
        folder = root / f"package{number // 500}" / f"module{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"VALUE = {number}\n" * 20)
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    return root
