"""Pure readers of test runners: their command lines, their output and their JUnit files."""

from .invocation import Invocation, runner_of
from .junit import read_junit
from .output import read_output, read_runs
from .report import Report, combine

__all__ = ["Invocation", "Report", "combine", "read_junit", "read_output", "read_runs", "runner_of"]
