"""The fleet's tables, and the rules that the database itself enforces on whoever writes to them."""

from collections.abc import Iterable

from runcard.ledger.base.errors import BadInput

from ..tables.present import Warn
from ..tables.schema import VIEWS, WHOLE_TEXTS, table_of
from .server import Server, one

Columns = dict[str, list[str]]  # By view.

FORMAT = 1
EVERY_COLUMN: Columns = {view: list(columns) for view, columns in VIEWS.items()}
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

# What the tables that came after the first ones rest on.
_LATER_RULES = r"""
-- An older runcard replaces a run's rows only in the tables that it knows. The others must not keep erased text.
CREATE OR REPLACE FUNCTION follow_runs() RETURNS trigger LANGUAGE plpgsql SET search_path = runcard, pg_temp AS $$
BEGIN
    EXECUTE format('DELETE FROM %I AS t USING touched WHERE (t.ledger, t.run) = (touched.ledger, touched.run)',
        TG_ARGV[0]);
    RETURN NULL;
END $$;

-- json cannot give up a string that holds a NUL, so that becomes its sign first.
CREATE OR REPLACE FUNCTION text_field(data text, field text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN strpos(data, E'\\u0000') = 0 THEN data
        ELSE replace(replace(data, E'\\\\', E'\\u005c'), E'\\u0000', E'\\u2400') END::json ->> field
$$;
"""

# Whoever owns, reads or writes `runs` does the same with a new table or view, so an upgrade needs no new grants.
_AS_RUNS = """DO $$ DECLARE held record; BEGIN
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
    """A view with whole texts reads those from `texts`, and the rest from a table of its own."""
    return table_of(view) if view in WHOLE_TEXTS else view


def columns_in(server: Server) -> Columns:
    """Those of this version that the database has."""
    present = _present(server)
    held = {view: [name for name in names if (table_for(view), name) in present] for view, names in VIEWS.items()}
    return {view: names for view, names in held.items() if names}


def columns_to_push(server: Server, warn: Warn) -> Columns:
    """A role that may not upgrade the tables still pushes all that they can take."""
    import psycopg

    try:
        set_up(server)
    except psycopg.errors.InsufficientPrivilege:
        if not _present(server):
            raise
        warn(
            "An older runcard made the database's tables, so the newer views and columns are not sent. "
            "Ask its owner to run `runcard push --set-up`."
        )
    return columns_in(server)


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
    changes = [statement for view in VIEWS for statement in _missing_of(view, present)]
    return [*statements, _LATER_RULES, *changes] if changes else statements


def _missing_of(view: str, present: set[tuple[str, str]]) -> list[str]:
    table, statements = table_for(view), []
    if (table, "ledger") not in present:
        statements += [
            f"CREATE TABLE {table} (ledger {_TYPES[str]} NOT NULL, run {_TYPES[str]} NOT NULL)",
            f"CREATE {'UNIQUE INDEX' if view == 'runs' else 'INDEX'} ON {table} (ledger, run)",
            f"CREATE TRIGGER replaced_whole BEFORE UPDATE ON {table} EXECUTE FUNCTION refuse_change()",
            _guards(table),
        ]
        if view != "runs":
            statements += [
                f"DROP TRIGGER IF EXISTS {table}_follow ON runs",
                f"CREATE TRIGGER {table}_follow AFTER DELETE ON runs REFERENCING OLD TABLE AS touched "
                f"EXECUTE FUNCTION follow_runs('{table}')",
                _AS_RUNS.format(name=table),
            ]
    statements += (
        f'ALTER TABLE {table} ADD COLUMN "{name}" {_TYPES[kind]}'
        for name, kind in VIEWS[view].items()
        if name != "run" and (table, name) not in present
    )
    if statements and view in WHOLE_TEXTS:
        texts = ", ".join(
            f"(SELECT text_field(data, '{field}') FROM texts AS t "
            f"WHERE (t.ledger, t.seq) = (p.ledger, p.{seq})) AS {name}"
            for name, (seq, field) in WHOLE_TEXTS[view].items()
        )
        statements += [
            f"DROP VIEW IF EXISTS {view}",
            f"CREATE VIEW {view} AS SELECT ledger, {quoted(VIEWS[view])}, {texts} FROM {table} AS p",
            _AS_RUNS.format(name=view),
        ]
    return statements


def _guards(table: str) -> str:
    return ";".join(
        f"CREATE TRIGGER pusher_{act.lower()}s AFTER {act} ON {table} "
        f"REFERENCING {rows} TABLE AS touched EXECUTE FUNCTION require_pusher()"
        for act, rows in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD"))
    )
