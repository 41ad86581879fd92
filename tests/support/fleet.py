"""A real PostgreSQL, and ledgers to push to it. Import the fixtures by name."""

import os
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from runcard.ledger import Ledger
from support.project import FIXTURES, Project

START = FIXTURES.parent / ".ci" / "start-postgres"
NOT_INSTALLED = 3


def needs(library):
    return pytest.importorskip(library, reason=f"{library} is missing: pip install -e '.[fleet-test]'")


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """The URL of a superuser: RUNCARD_TEST_POSTGRES, or else that of a server of our own."""
    needs("psycopg")
    if url := os.environ.get("RUNCARD_TEST_POSTGRES"):
        yield url
        return
    handle = tmp_path_factory.mktemp("postgres") / "handle"
    started = subprocess.run([START, "--no-install", handle], capture_output=True, text=True)
    if started.returncode == NOT_INSTALLED:
        pytest.skip("PostgreSQL is not installed, and RUNCARD_TEST_POSTGRES names no server")
    assert started.returncode == 0, started.stderr
    yield started.stdout.strip()
    subprocess.run([START, "--stop", handle], check=True)


class Database:
    def __init__(self, url):
        self.url = url

    def connect(self):
        return needs("psycopg").connect(self.url, autocommit=True, options="-c search_path=runcard")

    def rows(self, sql, *values):
        with self.connect() as connection:
            done = connection.execute(sql, values or None)
            return done.fetchall() if done.description else None

    def everything(self):
        """Every value of every table, as text."""
        tables = self.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'runcard'")
        return repr([self.rows(f"SELECT * FROM {table}") for (table,) in tables])

    def as_role(self, role, password):
        parts = urlsplit(self.url)
        return Database(parts._replace(netloc=f"{role}:{password}@{parts.netloc.rpartition('@')[2]}").geturl())


@pytest.fixture
def fleet(postgres):
    """An empty database."""
    name, server = f"runcard_test_{os.urandom(6).hex()}", Database(postgres)
    server.rows(f"CREATE DATABASE {name}")
    yield Database(urlsplit(postgres)._replace(path=f"/{name}").geturl())
    server.rows(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def machine(folder):
    """Another project with its own ledger. Its file is at rest afterwards, so a test can copy it."""
    project = Project(folder)
    with Ledger.open(workspace=project.root, durability="normal") as ledger:
        yield project, ledger


def pushed(project, fleet, *flags):
    done = project.run("push", fleet.url, "--json", *flags)
    assert done.code == 0, done.err
    return done.json
