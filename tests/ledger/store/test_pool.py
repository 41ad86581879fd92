"""A repository's replicas keep each file once, and each of them still reads as a whole ledger."""

import random
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from runcard.ledger.workspace.locate import Workspace

PICTURE = random.Random(1).randbytes(300_000)


@pytest.fixture
def removed(project, tmp_path):
    """The replicas of three worktrees that were checked and then removed."""
    project.write("picture.png", PICTURE)
    project.write("people.txt", "aardvark\n")
    project.commit()
    assert project.run("check", "--", "true").code == 0
    replicas = []
    for name in ("a", "b", "c"):
        project.git("worktree", "add", "-q", tmp_path / name)
        assert project.run("check", "--", "true", cwd=tmp_path / name).code == 0
        replicas.append(project.root / ".git/runcard" / f"{Workspace(str((tmp_path / name).resolve())).id}.db")
        project.git("worktree", "remove", "--force", tmp_path / name)
    return replicas


def files_in(path, table):
    with closing(sqlite3.connect(path)) as connection:
        return {
            zlib.decompress(data) for (data,) in connection.execute(f"SELECT data FROM {table} WHERE data NOT NULL")
        }


def test_removed_worktrees_leave_no_further_copy_of_the_files(removed):
    assert sum(path.stat().st_size for path in removed[0].parent.iterdir()) < 2 * len(PICTURE)


def test_a_replica_and_its_backup_have_every_file(project, removed, tmp_path):
    assert project.run("--ledger", removed[0], "verify").code == 0
    assert project.run("--ledger", removed[0], "export", "--backup", "-o", tmp_path / "backup.db").code == 0
    assert PICTURE in files_in(tmp_path / "backup.db", "contents")


def test_a_restored_ledger_has_every_file(project, removed):
    shutil.rmtree(project.root / ".runcard")
    assert project.run("verify").code == 0
    assert PICTURE in files_in(project.database, "contents")


def test_an_erasure_takes_a_file_from_the_pool_and_leaves_the_rest(project, removed):
    pool = removed[0].with_name("files.pool")
    packed = zlib.compress(b"aardvark\n", 3)
    assert packed in pool.read_bytes()
    assert project.run("erase", "--text", "aardvark", "--yes").code == 0
    assert packed not in pool.read_bytes()
    assert PICTURE in files_in(pool, "files")
    assert all(project.run("--ledger", replica, "verify").code == 0 for replica in removed)


def test_a_damaged_pool_stops_no_check_and_fails_an_erasure(project, removed):
    removed[0].with_name("files.pool").write_bytes(b"damaged" * 1000)
    project.write("other.png", PICTURE[::-1])
    assert project.run("check", "--", "true").code == 0
    erased = project.run("erase", "--text", "aardvark", "--yes")
    assert erased.code and "files.pool" in erased.err
