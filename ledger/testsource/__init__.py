"""Reads a project's source: which files are tests, and what a change did to them. Nothing here touches the disk.

Text becomes a tree (`syntax`), the tree becomes tests and helpers (`suites`, `units`), and their assertions get one
form for all languages (`assertions`). `comparison` matches old tests with new ones and collects the signs.
"""

from typing import TYPE_CHECKING

from ..base.lazy import loader
from .kinds import Kind, kind_of

if TYPE_CHECKING:
    from .comments import only_comments_changed
    from .comparison import compare
    from .inline_tests import with_tests_of
    from .model import Comparison, FileChange, SourceSign
    from .setup import setup_changed, with_setup_of

__all__ = [
    "Comparison",
    "FileChange",
    "Kind",
    "SourceSign",
    "compare",
    "kind_of",
    "only_comments_changed",
    "setup_changed",
    "with_setup_of",
    "with_tests_of",
]

if not TYPE_CHECKING:
    __getattr__ = loader(__name__, __all__, ".model .setup .comments .inline_tests .comparison")
