"""Opens another program's SQLite database, and leaves it as it was."""

import sqlite3
from pathlib import Path

from .looks import note


def connect(path: Path) -> sqlite3.Connection:
    """All that is read through it is of one moment. The caller closes it."""
    # Without a write-ahead log the file is whole, and even a reader would create one beside it.
    log = Path(f"{path}-wal")
    note(log)
    mode = "mode=ro" if log.exists() else "immutable=1"
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
    connection.row_factory = sqlite3.Row
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    connection.execute("BEGIN")
    return connection


def table_names(connection: sqlite3.Connection) -> set[str]:
    """Virtual tables are left out, since each needs a module that this SQLite may lack."""
    rows = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    return {name for (name,) in rows}
