"""The SQL views and the search index. They are derived from the log, and can be dropped at any time."""

from .catch_up import drop_projected
from .integrity import first_altered_run

__all__ = ["drop_projected", "first_altered_run"]
