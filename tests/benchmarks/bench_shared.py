"""Appends to a shared ledger, on a PostgreSQL of its own that syncs each commit."""

import multiprocessing
import os
import subprocess
from contextlib import contextmanager

import psycopg
from measuring import REPOSITORY, Row, best, seconds

from runcard.ledger import Ledger

START = REPOSITORY / ".ci/start-postgres"
APPENDS = 400
TEXT = "The customer asks for a refund of order 4831, which arrived broken. " * 4


@contextmanager
def server(folder):
    handle = folder / "postgres"
    url = subprocess.run([START, handle], check=True, capture_output=True, text=True).stdout.strip()
    try:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = on")
            connection.execute("SELECT pg_reload_conf()")
            connection.execute("CREATE TABLE bare (seq bigserial PRIMARY KEY, body text)")
            yield url, connection
    finally:
        subprocess.run([START, "--stop", handle], check=True)


def repeated(work, times=APPENDS):
    def again_and_again():
        for _ in range(times):
            work()

    return again_and_again


def one_append(folder, url, connection):
    with Ledger.open(folder / "local.db") as local, Ledger.open(folder / "copy.db", shared=url) as shared:
        alone = local.run(workspace=None)
        together = shared.run(workspace=None)
        times = best(
            repeated(lambda: together.say(TEXT)),
            repeated(lambda: connection.execute("INSERT INTO bare (body) VALUES (%s)", [TEXT])),
            repeated(lambda: alone.say(TEXT)),
        )
    shared_us, bare_us, local_us = (each / APPENDS * 1e6 for each in times)
    detail = f"{shared_us:.0f} µs against {bare_us:.0f} µs and {local_us:.0f} µs"
    work = "A shared append: over a bare PostgreSQL insert and a local append together"
    return Row(work, shared_us / (bare_us + local_us), detail, at_most=3)


def be_a_host(path, url, appends, barrier):
    with Ledger.open(path, shared=url) as ledger:
        run = ledger.run(workspace=None)
        barrier.wait()
        repeated(lambda: run.say(TEXT), appends)()
        barrier.wait()


def seconds_for(hosts, folder, url):
    """For the same number of appends in all."""
    processes = multiprocessing.get_context("spawn")
    barrier = processes.Barrier(hosts + 1)
    started = []
    for number in range(hosts):
        arguments = (folder / f"host-{number}.db", url, 4 * APPENDS // hosts, barrier)
        started.append(processes.Process(target=be_a_host, args=arguments))
        started[-1].start()
    barrier.wait()
    took = seconds(barrier.wait)
    for process in started:
        process.join()
    return took


def four_hosts(folder, url):
    rounds = [(seconds_for(4, folder, url), seconds_for(1, folder, url)) for _ in range(3)]
    four, one = map(min, zip(*rounds, strict=True))
    detail = f"{4 * APPENDS / four:,.0f} against {4 * APPENDS / one:,.0f} appends a second, on {os.cpu_count()} cores"
    return Row("Four hosts appending together: time over one", four / one, detail, at_most=1)


def measure(bench):
    os.environ["RUNCARD_KEY"] = os.urandom(32).hex()
    with server(bench.folder) as (url, connection):
        yield one_append(bench.folder, url, connection)
        yield four_hosts(bench.folder, url)
    del os.environ["RUNCARD_KEY"]
