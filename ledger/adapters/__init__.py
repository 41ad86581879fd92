"""Records and gates an agent that a framework drives. Each public module needs the extra of its own name."""

from ._recorder import RunEnded

__all__ = ["RunEnded"]
