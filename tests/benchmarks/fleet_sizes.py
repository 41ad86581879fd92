"""Bytes per event in each store, and the cost of a push: python tests/benchmarks/fleet_sizes.py [TRANSCRIPTS...]

It starts a PostgreSQL of its own. Without transcripts, it generates 50,000 events.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import psycopg
from measuring import REPOSITORY, seconds
from realistic import fill

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.projections.fleet.parquet import export
from runcard.projections.fleet.push import push
from runcard.projections.tables.catch_up import rebuild

START = REPOSITORY / ".ci" / "start-postgres"
SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables WHERE schemaname = 'runcard'"


def measure(ledger, url, folder):
    log = log_of(ledger)
    events, local_s = log.head(), seconds(lambda: (ledger.verify(), rebuild(log)))
    log.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    print(f"{events:,} events. The ledger's file, with its views: {ledger.path.stat().st_size / events:.0f} B an event")
    for with_text in (False, True):
        first_s, again_s = (seconds(partial(push, log, url, print, with_text=with_text)) for _ in range(2))
        with psycopg.connect(url, autocommit=True) as server:
            sizes = dict(server.execute(SIZES).fetchall())
            server.execute("DROP SCHEMA runcard CASCADE")
        export(log, folder / "parquet", print, with_text=with_text)
        in_parquet = sum(path.stat().st_size for path in folder.rglob("*.parquet"))
        print(
            f"{'With' if with_text else 'Without'} text: PostgreSQL {sum(sizes.values()) / events:.0f} B an event, "
            f"of which `events` {sizes['events'] / events:.0f}; Parquet {in_parquet / events:.1f}. "
            f"A first push takes {first_s / local_s:.2f}x a verify and a rebuild ({local_s:.1f} s), "
            f"and one with nothing new {again_s / local_s:.2f}x."
        )


def main():
    with tempfile.TemporaryDirectory(prefix="runcard-bench-") as name:
        folder = Path(name)
        url = subprocess.check_output([START, "--no-install", folder / "postgres"], text=True).strip()
        try:
            with Ledger.open(folder / "ledger.db", workspace=folder) as ledger:
                for path in sys.argv[1:]:
                    ledger.import_runs(path)
                if not sys.argv[1:]:
                    fill(ledger, 50_000)
                measure(ledger, url, folder)
        finally:
            subprocess.run([START, "--stop", folder / "postgres"], check=True)


if __name__ == "__main__":
    main()
