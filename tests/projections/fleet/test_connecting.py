"""A bad URL or a missing library gets its remedy, and no password is ever shown."""

import sys
from urllib.parse import urlsplit

import pytest

from support.project import GOOD, RUNCARD

# Only the test's own server is named, at HOST.
MISTAKES = [
    "postgresql://nobody:zebra@HOST/none",
    "postgresql://zebra:zebra@HOST/none",
    "postgresql://HOST/none?user=nobody&password=zebra",
    "postgresql://HOST/none?user=zebra&password=%7Aebra",
    "postgresql://HOST/none?password=a&zebra",
    "postgresql://HOST?password=a@zebra",
    "postgresql://nobody:zebra%zz@HOST/none",
    "postgresql://nobody:zebra%ff@HOST/none",
    "postgresql://nobody:a@zebra@HOST/none",
    "postgresql://nobody:zebra/zebra@HOST/none",
    "postgresql://nobody:zebra@[HOST/none",
    "postgresql://127.0.0.1:zebra/none",
    "postgress://nobody:zebra@HOST/none",
    "user=nobody password=zebra",
]


def test_no_mistake_shows_a_password(project, postgres):
    project.run("check", "--", GOOD)
    for url in (each.replace("HOST", urlsplit(postgres).netloc.rpartition("@")[2]) for each in MISTAKES):
        for words in (["push", url], ["query", "SELECT 1", "--from", url], ["verify", "--against", url]):
            done = project.run(*words)
            assert done.code == 2 and "ebra" not in done.out + done.err, (url, done.err)
    assert b"zebra" not in project.stored_bytes()


@pytest.mark.parametrize(
    "words",
    [
        "report URL",
        "report cost URL",
        "query 1 URL",
        "verify URL",
        "push URL URL",
        "--ledger URL scan",
        "export --parquet -o URL",
    ],
)
def test_a_url_in_the_wrong_place_is_neither_quoted_nor_made_a_folder(project, words):
    project.run("check", "--", GOOD)
    done = project.run(*words.replace("URL", "postgresql://nobody:zebra@127.0.0.1:1/none").split())
    assert done.code == 2 and "zebra" not in done.out + done.err
    assert sorted(path.name for path in project.root.iterdir()) == [".runcard", "value.txt"]


@pytest.mark.parametrize("url", ["postgresql://nobody:zebra7@HOST/none", "postgresql://HOST/none?password=zebra7"])
def test_a_recorded_push_keeps_no_password(project, postgres, url):
    project.run("check", "--", GOOD)
    project.run("exec", "--", *RUNCARD, "push", url.replace("HOST", urlsplit(postgres).netloc.rpartition("@")[2]))
    assert b"Cannot use the database" in project.stored_bytes() and b"zebra" not in project.stored_bytes()


@pytest.mark.parametrize(
    ("library", "words", "extra"),
    [("psycopg", "push postgresql://127.0.0.1:1/none", "postgres"), ("pyarrow", "export --parquet -o out", "parquet")],
)
def test_a_missing_extra_is_named(project, monkeypatch, library, words, extra):
    monkeypatch.setitem(sys.modules, library, None)
    done = project.run(*words.split())
    assert done.code == 2 and f"pip install '.[{extra}]'" in done.err
