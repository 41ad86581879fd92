"""Bundles whose hashes are good, and whose events runcard would never have written."""

import io

import pytest
from fuzz.targets import objects_in
from fuzz.targets.bundles import chained, unfolded

from runcard.ledger import BadInput, Ledger
from runcard.ledger.api import log_of
from runcard.ledger.custody import bundles
from support.project import GOOD, Project


@pytest.fixture
def import_forged(ledger, tmp_path):
    run = ledger.run({"goal": "g"})
    run.check(command=GOOD)
    bundles.write(log_of(ledger), [run.id], out := io.BytesIO())

    def forge(kind, change):
        rows = objects_in(unfolded(out.getvalue()))
        change(next(row for row in rows if "header" in row and row["header"][3] == kind))
        (tmp_path / "bundle").write_bytes(chained(rows))
        with Ledger.open(workspace=Project(tmp_path / "auditor").root, durability="normal") as elsewhere:
            elsewhere.import_runs(tmp_path / "bundle")
            return elsewhere.verify()

    return forge


def test_a_chain_that_is_computed_again_is_accepted(import_forged):
    assert import_forged("run.started", lambda row: row["body"].update(agent="another")).ok


@pytest.mark.parametrize(
    ("kind", "fields", "said"),
    [
        ("run.started", {"contract": 1}, "cannot read"),
        ("run.started", {"contract": {"ignore": ["!"]}}, "path pattern"),
        ("run.started", {"contract": {"redact": ["("]}}, "not a regular expression"),
        ("check.added", {"check": {"id": "a", "run": "true", "covers": ["!"]}}, "path pattern"),
    ],
)
def test_terms_that_cannot_be_applied_are_refused(import_forged, kind, fields, said):
    with pytest.raises(BadInput, match=said):
        import_forged(kind, lambda row: row["body"].update(fields))
