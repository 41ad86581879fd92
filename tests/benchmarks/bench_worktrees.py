"""The disk that removed worktrees leave in use. The project is runcard's own source, checked once itself."""

import subprocess

from measuring import REPOSITORY, Row, command


def bytes_after(bench, worktrees):
    root = bench.folder / f"with-{worktrees}"
    subprocess.run(["git", "clone", "-q", REPOSITORY, root], check=True)
    command(bench.runcard, "check", "-q", "--", "true", cwd=root)()
    for number in range(worktrees):
        worktree = bench.folder / f"worktree-{worktrees}-{number}"
        command("git", "worktree", "add", "-q", worktree, cwd=root)()
        command(bench.runcard, "check", "-q", "--", "true", cwd=worktree)()
        command("git", "worktree", "remove", "--force", worktree, cwd=root)()
    return sum(path.stat().st_size for path in (root / ".git/runcard").iterdir())


def measure(bench):
    five, one = bytes_after(bench, 5), bytes_after(bench, 1)
    detail = f"{five / 1e6:.1f} MB against {one / 1e6:.1f} MB"
    yield Row("`.git/runcard` after five checked and removed worktrees: over one", five / one, detail, at_most=1.3)
