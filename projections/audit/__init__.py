"""What the evidence of a run shows, beside what its agent said. docs/audit.md defines the terms.

`record` reads what happened, with `effects` for shell text. `language` reads what was said. `claims` compares the two,
`findings` raises what deserves attention, and `assemble` puts it together.
"""

from collections.abc import Callable, Sequence
from importlib import import_module

from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import Recorded

from .model import Audit, Finding

__all__ = ["Audit", "Finding", "audit_run", "load_readers"]


def audit_run(
    records: Sequence[Recorded], project: Contract | None = None, contents: Callable[[str], str | None] | None = None
) -> Audit:
    """Audits one run from its events, with their text.

    `project` is today's runcard.toml. Without it, the terms that were last recorded with the run apply. `contents`
    gives the text of a file that a scan kept, by its state.
    """
    from .assemble import assemble  # The readers are slow to load, and most commands never need them.
    from .record.reading import read_history

    return assemble(records, read_history(records, project, contents))


def load_readers() -> None:
    """Before workers are forked, this loads the readers once for them all."""
    for module in (".assemble", ".record.reading"):
        import_module(module, __package__)
