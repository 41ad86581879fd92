"""The fleet's tables, and the rules that the database itself enforces on whoever writes to them."""

from collections.abc import Iterable

from runcard.ledger.base.errors import BadInput

from ..tables.schema import VIEWS, WHOLE_TEXTS, table_of
from .server import Server, one

Columns = dict[str, list[str]]  # By view.
TableColumns = set[tuple[str, str]]  # Each is a table's name and a column's.

# Raise it whenever the tables change. Only a runcard of the same format may push to a database.
FORMAT = 2
_TYPES = {str: 'text COLLATE "C"', int: "bigint", float: "double precision"}  # "C" orders text as SQLite does.

_TABLES = f"""
CREATE SCHEMA IF NOT EXISTS runcard;
CREATE TABLE format AS SELECT {FORMAT} AS version;
CREATE TABLE ledgers (
    ledger text COLLATE "C" PRIMARY KEY,
    pusher text NOT NULL DEFAULT current_user,  -- the only role that may write its rows
    as_of bigint NOT NULL DEFAULT 0,            -- the event at which the last whole push ended
    pushed_at timestamptz,                      -- when that push began
    texts_as_of bigint NOT NULL DEFAULT 0,      -- the last event whose text was sent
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
-- `readers` is a checksum of the code that made them.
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

_TEXT_FIELD = r"""
-- PostgreSQL cannot extract a JSON string that holds a NUL, so each NUL is first replaced with U+2400.
CREATE OR REPLACE FUNCTION text_field(data text, field text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN strpos(data, E'\\u0000') = 0 THEN data
        ELSE replace(replace(data, E'\\\\', E'\\u005c'), E'\\u0000', E'\\u2400') END::json ->> field
$$;
"""

# Format 1 had triggers on `runs` that deleted a run's rows from the other tables.
_DROP_FORMAT_1_TRIGGERS = "DROP FUNCTION IF EXISTS follow_runs() CASCADE"

# A new table or view gets the owner and the grants of `runs`, so an upgrade needs no new grants.
_COPY_GRANTS = """DO $$ DECLARE held record; BEGIN
    FOR held IN SELECT privilege_type, grantee FROM pg_class, aclexplode(relacl) WHERE oid = 'runs'::regclass LOOP
        EXECUTE format('GRANT %s ON {name} TO %s', held.privilege_type,
            CASE WHEN held.grantee = 0 THEN 'PUBLIC' ELSE held.grantee::regrole::text END);
    END LOOP;
    EXECUTE format('ALTER TABLE {name} OWNER TO %s',
        (SELECT relowner::regrole FROM pg_class WHERE oid = 'runs'::regclass));
END $$"""

_COLUMNS = """SELECT relname, attname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = 'runcard' AND relkind = 'r' AND attnum > 0"""


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def table_for(view: str) -> str:
    """The table that stores a view's rows. It has the view's name, unless the view adds columns from `texts`."""
    if view in WHOLE_TEXTS:
        return table_of(view)
    return view


def columns_in(server: Server) -> Columns:
    """The views' columns that the database has. A report can still read one that has not been upgraded."""
    present = _table_columns(server)
    columns = {}
    for view in VIEWS:
        found = [name for name in VIEWS[view] if (table_for(view), name) in present]
        if found:
            columns[view] = found
    return columns


def prepare_for_push(server: Server) -> None:
    """Creates or upgrades the tables. If they are older and this role may not upgrade them, the push is refused."""
    import psycopg

    try:
        set_up(server)
    except psycopg.errors.InsufficientPrivilege:
        if _format_of(server) is None:
            raise
        raise BadInput(
            "That database's tables are older than this runcard, so nothing was pushed. "
            "Ask its owner to run `runcard push --set-up`."
        ) from None


def require(server: Server) -> None:
    """Raises unless the database has tables that this runcard can read."""
    if _format_of(server) is None:
        raise BadInput("Nothing has been pushed to that database. Check its name, or run `runcard push` first.")


def set_up(server: Server) -> None:
    """Creates the tables, or upgrades them in one transaction that keeps every row."""
    if not _set_up_statements(server):
        return
    with server.transaction():
        server.execute("SELECT pg_advisory_xact_lock(hashtextextended('runcard set-up', 0))")
        # Ask again: another process may have done the work while this one waited for the lock.
        for statement in _set_up_statements(server):
            server.execute(statement)


def _table_columns(server: Server) -> TableColumns:
    return set(server.execute(_COLUMNS))


def _format_of(server: Server) -> int | None:
    """None if the database has no tables yet. Raises if a newer runcard made them."""
    if not _table_columns(server):
        return None
    version: int = one(server, "SELECT version FROM runcard.format")[0]
    if version > FORMAT:
        raise BadInput(f"That database has format {version}, and this runcard knows {FORMAT}. Upgrade runcard.")
    return version


def _set_up_statements(server: Server) -> list[str]:
    """Empty if the database is up to date."""
    version = _format_of(server)
    statements = []
    if version is None:
        statements += [_TABLES, _RULES, _TEXT_FIELD, _guards("events"), _guards("texts"), _guards("sent")]
    elif version < FORMAT:
        statements += [f"UPDATE format SET version = {FORMAT}", _DROP_FORMAT_1_TRIGGERS, _TEXT_FIELD]
    present = _table_columns(server)
    for view in VIEWS:
        statements += _statements_for_view(view, present)
    return statements


def _statements_for_view(view: str, present: TableColumns) -> list[str]:
    table = table_for(view)
    statements = []
    if (table, "ledger") not in present:
        statements += _create_table(table)
    for name, kind in VIEWS[view].items():
        if name != "run" and (table, name) not in present:
            statements.append(f'ALTER TABLE {table} ADD COLUMN "{name}" {_TYPES[kind]}')
    if statements and view in WHOLE_TEXTS:
        statements += _create_view_with_texts(view)
    return statements


def _create_table(table: str) -> list[str]:
    statements = [
        f"CREATE TABLE {table} (ledger {_TYPES[str]} NOT NULL, run {_TYPES[str]} NOT NULL)",
        f"CREATE TRIGGER replaced_whole BEFORE UPDATE ON {table} EXECUTE FUNCTION refuse_change()",
        _guards(table),
    ]
    if table == "runs":
        statements.append("CREATE UNIQUE INDEX ON runs (ledger, run)")
    else:
        statements.append(f"CREATE INDEX ON {table} (ledger, run)")
        statements.append(_COPY_GRANTS.format(name=table))
    return statements


def _create_view_with_texts(view: str) -> list[str]:
    columns = ["ledger", quoted(VIEWS[view])]
    for name, (seq_column, field) in WHOLE_TEXTS[view].items():
        is_cited = f"(t.ledger, t.seq) = (p.ledger, p.{seq_column})"
        columns.append(f"(SELECT text_field(data, '{field}') FROM texts AS t WHERE {is_cited}) AS {name}")
    return [
        f"DROP VIEW IF EXISTS {view}",
        f"CREATE VIEW {view} AS SELECT {', '.join(columns)} FROM {table_for(view)} AS p",
        _COPY_GRANTS.format(name=view),
    ]


def _guards(table: str) -> str:
    """The triggers that let only a ledger's pusher write its rows."""
    return ";".join(
        f"CREATE TRIGGER pusher_{operation.lower()}s AFTER {operation} ON {table} "
        f"REFERENCING {rows} TABLE AS touched EXECUTE FUNCTION require_pusher()"
        for operation, rows in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD"))
    )
