"""`review` of a long branch, in a large ledger."""

from bench_startup import hook, passing
from measuring import Row, best, command, ms

from runcard.ledger import Ledger


def measure(bench):
    events = 1_000_000 if bench.full else 200_000
    root = passing(bench, "project", 1000, events)
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    base = command("git", "rev-parse", "HEAD", cwd=root)().decode().strip()
    edit = hook(bench, root, "PostToolUse", edit=True)
    for number in range(50):
        edit()
        with Ledger.open(workspace=root, durability="normal") as ledger:
            assert ledger.check(command="true")
        command(*git, "commit", "-qam", f"Change {number}", cwd=root)()
    review = command(bench.runcard, "review", "--base", base, cwd=root)
    assert b"Ready: the head passed" in review() and b"claude-code" in review()
    ours, status = best(review, command(bench.runcard, "status", cwd=root))
    yield Row(f"`review` of 50 commits at {events:,} events: over `status`", ours / status, ms(ours, status), at_most=5)
