"""What `check --against` costs, apart from running the checks."""

import itertools
import time

from measuring import Row, best, command, ms
from realistic import project


def measure(bench):
    root, numbers = project(bench.folder / "wide", 20_000), itertools.count()
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    (root / "test_values.py").write_text("def test_one():\n    assert 1\n")
    for words in (["add", "-A"], ["commit", "-qm", "Add a test"]):
        command(*git, *words, cwd=root)()
    # With a changed test, a new one and changed code, both the old tests and the old code are run.
    (root / "test_values.py").write_text("def test_one():\n    assert 1\n\n\ndef test_two():\n    assert 2\n")
    (root / "package0/module0/file0.py").write_text("VALUE = 'changed'\n")
    copy = bench.folder / "copy"
    copying = command("sh", "-c", f"mkdir '{copy}' && cp -R package* '{copy}' && rm -r '{copy}'", cwd=root)
    copying.prepare = lambda: time.sleep(2)  # The scratch copy is removed after `check` has answered.
    plain, against, least, worktree = best(
        command(bench.runcard, "check", "--", "true", cwd=root),
        command(bench.runcard, "check", "--against", "HEAD", cwd=root),
        copying,
        lambda: command("git", "worktree", "add", "--detach", bench.folder / str(next(numbers)), cwd=root)(),
        rounds=3,
    )
    extra = against - plain
    yield Row("`--against` on 20,000 files: over `git worktree add`", extra / worktree, ms(extra, worktree), at_most=2)
    yield Row("Only `cp -R` and `rm -r` of them: over `git worktree add`", least / worktree, ms(least, worktree))
