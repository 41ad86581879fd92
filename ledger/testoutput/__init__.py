"""Pure readers of test runners: their command lines, their output and their JUnit files."""

from .invocation import Invocation, runner_of
from .junit import read_junit
from .output import read_output, read_runs
from .report import RunnerReport, combine

__all__ = ["Invocation", "RunnerReport", "combine", "read_junit", "read_output", "read_runs", "runner_of"]
