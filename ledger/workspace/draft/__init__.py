"""Drafts a contract from what a project has.

The law of a draft: it passes on healthy code, it fails when any test of any member fails, and running it changes none
of the project's files. So a member gets a check of its own unless another check is known to run its tests.
"""

from .finding import find_checks
from .survey import DraftedCheck
from .text import project_text, task_text

__all__ = ["DraftedCheck", "find_checks", "project_text", "task_text"]
