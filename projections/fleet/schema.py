"""The fleet's tables, and the rules that the database itself enforces on whoever writes to them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from runcard.ledger.base.errors import BadInput

from ..tables.schema import VIEWS
from .server import one

if TYPE_CHECKING:
    from .server import Server

FORMAT = 1
_TYPES = {str: 'text COLLATE "C"', int: "bigint", float: "double precision"}  # "C" orders text as SQLite does.

_TABLES = f"""
CREATE SCHEMA IF NOT EXISTS runcard;
CREATE TABLE format AS SELECT {FORMAT} AS version;
CREATE TABLE ledgers (
    ledger text COLLATE "C" PRIMARY KEY,
    pusher text NOT NULL DEFAULT current_user,  -- the only role that may write its rows
    as_of bigint NOT NULL DEFAULT 0,            -- the event at which the last whole push ended
    pushed_at timestamptz,                      -- when that push began
    texts_as_of bigint NOT NULL DEFAULT 0,
    refused_at timestamptz,
    refusal text
);
-- As in a ledger's file. The header's strings keep their JSON escapes, since text cannot hold a NUL.
CREATE TABLE events (
    ledger text COLLATE "C", seq bigint, run text COLLATE "C", workspace text, kind text NOT NULL,
    actor text NOT NULL, role text NOT NULL, occurred_us bigint, recorded_us bigint NOT NULL,
    critical integer NOT NULL, body text NOT NULL, key text, text_digest bytea, hash bytea NOT NULL,
    PRIMARY KEY (ledger, seq)
);
CREATE TABLE texts (
    ledger text COLLATE "C", seq bigint, salt bytea NOT NULL, data text NOT NULL, PRIMARY KEY (ledger, seq)
);
-- What each run's rows were made from, so that only those that are out of date are sent again.
CREATE TABLE sent (
    ledger text COLLATE "C", run text COLLATE "C", as_of bigint NOT NULL, readers bigint NOT NULL,
    with_text boolean NOT NULL, PRIMARY KEY (ledger, run)
);
"""

_RULES = r"""
ALTER TABLE ledgers ENABLE ROW LEVEL SECURITY;
CREATE POLICY anyone_reads ON ledgers FOR SELECT USING (true);
CREATE POLICY pusher_adds ON ledgers FOR INSERT WITH CHECK (pusher = current_user);
CREATE POLICY pusher_updates ON ledgers FOR UPDATE USING (pusher = current_user);

-- A function's path is fixed, with pg_temp last, so that a client cannot put a table of its own in the way.
CREATE FUNCTION require_pusher() RETURNS trigger LANGUAGE plpgsql SET search_path = runcard, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT ledger FROM touched EXCEPT SELECT ledger FROM ledgers WHERE pusher = current_user) THEN
        RAISE insufficient_privilege USING MESSAGE = 'only the role that first pushed a ledger can write its rows';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' cannot be changed';
END $$;
CREATE TRIGGER immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse_change();

CREATE FUNCTION json_string(escaped text) RETURNS text LANGUAGE sql IMMUTABLE
AS $$ SELECT coalesce('"' || escaped || '"', 'null') $$;

-- The link of ledger/store/chain.py. With the primary key, it leaves one place for a new event: after the head.
-- A plan that was made while the table was empty would otherwise read all of it for each row.
CREATE FUNCTION require_link() RETURNS trigger LANGUAGE plpgsql
SET search_path = runcard, pg_temp SET enable_seqscan = off AS $$
DECLARE
    previous bytea := CASE WHEN NEW.seq = 1 THEN sha256(convert_to('runcard ledger 1 ' || NEW.ledger, 'UTF8'))
        ELSE (SELECT hash FROM events WHERE ledger = NEW.ledger AND seq = NEW.seq - 1) END;
    header text := '[' || concat_ws(',', NEW.seq, json_string(NEW.run), json_string(NEW.workspace),
        json_string(NEW.kind), json_string(NEW.actor), json_string(NEW.role), coalesce(NEW.occurred_us::text, 'null'),
        NEW.recorded_us, NEW.critical, json_string(NEW.key)) || ']';
BEGIN
    IF NEW.hash IS DISTINCT FROM sha256(
        previous || convert_to(header, 'UTF8') || sha256(convert_to(NEW.body, 'UTF8')) || coalesce(NEW.text_digest, '')
    ) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'event #' || NEW.seq || ' does not continue the chain';
    END IF;
    IF NEW.kind = 'text.erased' THEN
        DELETE FROM texts USING json_array_elements(replace(NEW.body, E'\\u0000', E'\\u0020')::json -> 'texts') AS span
        WHERE ledger = NEW.ledger AND seq BETWEEN (span ->> 0)::bigint AND (span ->> 1)::bigint;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER linked BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION require_link();

CREATE FUNCTION require_digest() RETURNS trigger LANGUAGE plpgsql
SET search_path = runcard, pg_temp SET enable_seqscan = off AS $$
BEGIN
    IF sha256(NEW.salt || convert_to(NEW.data, 'UTF8'))
        IS DISTINCT FROM (SELECT text_digest FROM events WHERE ledger = NEW.ledger AND seq = NEW.seq) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'that is not the text of event #' || NEW.seq;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER digested BEFORE INSERT OR UPDATE ON texts FOR EACH ROW EXECUTE FUNCTION require_digest();
"""

_COLUMNS = """SELECT relname, attname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = 'runcard' AND relkind = 'r' AND attnum > 0"""


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def require(server: Server) -> None:
    """For a reader."""
    if not _present(server):
        raise BadInput("Nothing has been pushed to that database. Check its name, or run `runcard push` first.")


def set_up(server: Server) -> None:
    """Creates whatever is missing. Columns are only ever added, so machines can be upgraded one at a time."""
    if not _missing(_present(server)):
        return
    with server.transaction():
        server.execute("SELECT pg_advisory_xact_lock(hashtextextended('runcard set-up', 0))")
        for statement in _missing(_present(server)):
            server.execute(statement)


def _present(server: Server) -> set[tuple[str, str]]:
    present = {(table, column) for table, column in server.execute(_COLUMNS)}
    if present and (version := one(server, "SELECT version FROM runcard.format")[0]) > FORMAT:
        raise BadInput(f"That database has format {version}, and this runcard knows {FORMAT}. Upgrade runcard.")
    return present


def _missing(present: set[tuple[str, str]]) -> list[str]:
    statements = [] if present else [_TABLES, _RULES, *map(_guards, ("events", "texts", "sent"))]
    for view, columns in VIEWS.items():
        if (view, "ledger") not in present:
            index = "UNIQUE INDEX" if view == "runs" else "INDEX"
            statements += [
                f"CREATE TABLE {view} (ledger {_TYPES[str]} NOT NULL, run {_TYPES[str]} NOT NULL)",
                f"CREATE {index} ON {view} (ledger, run)",
                f"CREATE TRIGGER replaced_whole BEFORE UPDATE ON {view} EXECUTE FUNCTION refuse_change()",
                _guards(view),
            ]
        statements += (
            f'ALTER TABLE {view} ADD COLUMN "{name}" {_TYPES[kind]}'
            for name, kind in columns.items()
            if name != "run" and (view, name) not in present
        )
    return statements


def _guards(table: str) -> str:
    return ";".join(
        f"CREATE TRIGGER pusher_{act.lower()}s AFTER {act} ON {table} "
        f"REFERENCING {rows} TABLE AS touched EXECUTE FUNCTION require_pusher()"
        for act, rows in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD"))
    )
