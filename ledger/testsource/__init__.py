"""Pure readers of a project's source: which files are tests, and what a change did to them."""

from typing import TYPE_CHECKING

from ..base.lazy import loader
from .kinds import Kind, kind_of

if TYPE_CHECKING:
    from .comparison import compare
    from .model import Comparison, FileChange, SourceSign
    from .setup import setup_changed, with_setup_of, with_tests_of
    from .syntax import only_comments_changed

__all__ = [
    "Comparison", "FileChange", "Kind", "SourceSign", "compare", "kind_of", "only_comments_changed", "setup_changed",
    "with_setup_of", "with_tests_of",
]  # fmt: skip

if not TYPE_CHECKING:
    __getattr__ = loader(__name__, __all__, ".model .setup .syntax .comparison")
