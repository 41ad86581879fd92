"""sqlite-utils builds the derived tables."""

import subprocess
import sys

import pytest

from runcard.ledger.api import log_of
from runcard.projections.tables.catch_up import catch_up
from runcard.projections.tables.creation import create_tables
from support.postmortem import call, imported

CATCH_UP = """
import sys
from runcard.ledger import Ledger
from runcard.projections import query

with Ledger.open(sys.argv[1]) as ledger:
    query(ledger, "SELECT run FROM steps")
print("sqlite_utils" in sys.modules)
"""


def test_creating_the_tables_commits_nothing(ledger):
    imported(ledger, call("a"))
    log = log_of(ledger)
    catch_up(log)

    with pytest.raises(InterruptedError), log.database as connection:
        create_tables(connection)
        assert log.database.rows("SELECT tool FROM steps") == []
        raise InterruptedError

    assert log.database.rows("SELECT tool FROM steps") == [("a",)]


def test_sqlite_utils_is_loaded_only_to_create_the_tables(project, ledger):
    def loads_it():
        command = [sys.executable, "-c", CATCH_UP, project.database]
        return subprocess.check_output(command, cwd=project.root, text=True).strip() == "True"

    imported(ledger, call("a"))
    assert loads_it()
    assert not loads_it()
    imported(ledger, call("b"))
    assert not loads_it()
