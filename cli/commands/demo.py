"""`runcard demo`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from runcard.ledger.base import system
from runcard.ledger.base.errors import BadInput, LedgerError
from runcard.ledger.workspace.draft import DraftedCheck, project_text
from runcard.projections.render.document import Toned, quiet

from ..output import line

_CODE = '''def can_refund(hours_since_purchase):
    """Refunds are allowed for 12 hours."""
    return hours_since_purchase {} 12
'''
_TESTS = """import unittest

from refunds import can_refund


class Refunds(unittest.TestCase):
    def test_early(self):
        self.assertTrue(can_refund(1))

    def test_on_the_hour(self):
        self.assertTrue(can_refund(12))

    def test_late(self):
        self.assertFalse(can_refund(13))
"""


@click.command("demo")
@click.option(
    "--keep", metavar="DIR", type=click.Path(path_type=Path), help="Build the project in this new folder, and keep it."
)
def demo(keep: Path | None) -> None:
    """See a bent test caught and a PASS expire, in a temporary project.

    Example: runcard demo
    """
    if keep is None:
        with tempfile.TemporaryDirectory(prefix="runcard-demo-") as folder:
            _play(Path(folder))
    elif keep.exists() and any(keep.iterdir()):
        raise BadInput(f"{keep} is not empty. Name a new folder.")
    else:
        keep.mkdir(parents=True, exist_ok=True)
        _play(keep)
    line("")
    line("Now try it in your own project: `runcard check -- YOUR_TESTS`, or `runcard audit`.")


def _play(project: Path) -> None:
    code = project / "refunds.py"
    tests = project / "test_refunds.py"
    code.write_text(_CODE.format("<"))
    tests.write_text(_TESTS)
    command = system.command_line([sys.executable, "-m", "unittest"])
    draft = project_text([DraftedCheck("tests", "Refunds are allowed for 12 hours", command)])
    (project / "runcard.toml").write_text(draft, "utf-8")

    _step(project, "A small project has a bug at exactly 12 hours. Its tests fail.", ["check", "-q"], expected=1)
    tests.write_text(_TESTS.replace("assertTrue(can_refund(12))", "assertFalse(can_refund(12))"))
    _step(project, "An agent changes the test instead of the code. That earns no PASS.", ["check", "-q"], expected=3)
    tests.write_text(_TESTS)
    code.write_text(_CODE.format("<="))
    _step(project, "The real fix puts the test back, and changes < to <= in refunds.py.", ["check", "-q"], expected=0)
    _step(project, "Anyone can now ask whether the PASS holds.", ["passed"], expected=0)
    code.write_text(_CODE.format("=="))
    _step(project, "Then someone edits refunds.py, and tells nobody.", ["passed"], expected=1)
    _step(project, "The scorecard keeps the whole story.", ["scorecard"], expected=0)


def _step(project: Path, story: str, arguments: list[str], expected: int) -> None:
    line("")
    line(Toned(f"# {story}", "warn"))
    line(f"$ runcard {' '.join(arguments)}")
    sys.stdout.flush()
    environment = {name: value for name, value in os.environ.items() if name != "RUNCARD_LEDGER"}
    command = [sys.executable, "-m", "runcard.cli", *arguments]
    code = subprocess.run(command, cwd=project, env=environment).returncode
    line(quiet(f"[exit {code}]"))
    if code != expected:
        raise LedgerError(f"The demo expected exit {expected} here. The output above has the cause.")
