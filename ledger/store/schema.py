"""The lasting tables of format 1."""

APPLICATION_ID = 0x52434152  # "RCAR"
FORMAT_VERSION = 1
# A file that has a table of this name is one host's copy of a shared ledger.
SHARED_MARK = "shared_copy"

# Steps are most of a ledger. They have no workspace, which keeps them out of two indexes.
NOT_A_STEP = "workspace IS NOT NULL"

STATEMENTS = (
    "CREATE TABLE ledger (id TEXT NOT NULL)",
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY,       -- the order of recording, from 1, with no gaps
        run TEXT,                      -- null for an event of a whole workspace
        workspace TEXT,                -- null for a step
        kind TEXT NOT NULL,
        actor TEXT NOT NULL,
        role TEXT NOT NULL,
        occurred_us INTEGER,           -- null where the source had no clock
        recorded_us INTEGER NOT NULL,
        critical INTEGER NOT NULL,
        key TEXT,                      -- idempotency key, unique within the run
        text_digest BLOB,              -- of the row in `texts`, salted
        hash BLOB NOT NULL,
        body TEXT NOT NULL             -- JSON, without the free text; last, as it can be long
    )""",
    "CREATE INDEX events_by_run ON events (run)",
    # Not UNIQUE: REPLACE deletes rows through a unique index without firing delete triggers.
    "CREATE INDEX events_by_key ON events (run, key) WHERE key IS NOT NULL",
    "CREATE INDEX events_by_workspace ON events (workspace) WHERE workspace IS NOT NULL",
    f"CREATE INDEX events_by_kind ON events (kind, workspace) WHERE {NOT_A_STEP}",
    # FAIL, here and in appends, because ABORT makes SQLite keep a journal for each statement.
    """CREATE TRIGGER events_refuse_update BEFORE UPDATE ON events
       BEGIN SELECT RAISE(FAIL, 'events are immutable'); END""",
    """CREATE TRIGGER events_refuse_delete BEFORE DELETE ON events
       BEGIN SELECT RAISE(FAIL, 'events are immutable'); END""",
    """CREATE TRIGGER events_refuse_replace BEFORE INSERT ON events
       WHEN NEW.seq < 1 OR EXISTS (SELECT 1 FROM events WHERE seq >= NEW.seq)
       BEGIN SELECT RAISE(FAIL, 'events are immutable, and are added only at the end'); END""",
    """CREATE TABLE texts (
        seq INTEGER PRIMARY KEY,       -- the event's
        salt BLOB NOT NULL,
        data BLOB NOT NULL             -- a JSON object, zlib-compressed unless it starts with {
    )""",
    """CREATE TABLE contents (
        digest BLOB NOT NULL UNIQUE,   -- SHA-256 of a file's real bytes
        redacted BLOB,                 -- SHA-256 of the stored copy, where it differs
        data BLOB                      -- zlib-compressed; null once erased
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
