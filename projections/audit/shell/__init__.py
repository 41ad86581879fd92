"""A reader of shell text: which parts ran, where, what they wrote, and what cannot be known.

`flow.read_call` is the audit's way in. Gates need only `simple_commands`, so nothing else is imported here.
"""

from .listing import simple_commands

__all__ = ["simple_commands"]
