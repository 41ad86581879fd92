"""The review's answer, and evidence that goes from an author's clone to a reviewer's."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from runcard.projections.render.markdown import escaped
from support.agents import FAILED, Agent
from support.project import Project
from support.trials import PYTEST, every_byte

pytestmark = pytest.mark.posix("trials")

CODE = "def total(price, count):\n    return price * count\n"
TESTS = (
    "from shop import total\n\n\ndef test_total():\n    assert total(3, 4) == 12\n"
    "\n\ndef test_none():\n    assert total(0, 0) == 0\n"
)
PROMPT = "Add the fee for Zebediah"


@pytest.fixture
def author(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write(".gitignore", "__pycache__\n")
    project.write("runcard.toml", f"test_files = ['golden/**']\n[[check]]\nid = 'tests'\nrun = {json.dumps(PYTEST)}\n")
    project.write("shop.py", CODE)
    project.write("test_shop.py", TESTS)
    for path in ("golden/total.txt", "src/__snapshots__/a.snap", "tests/total.txt"):
        project.write(path, "12\n")
    project.commit()
    project.git("config", "user.name", "Ana")
    project.git("init", "-q", "--bare", "-b", "main", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    project.git("push", "-q", "origin", "main")
    project.git("switch", "-qc", "fees")
    return project


def work(project, session="session-1", name="fees.py"):
    """A session that adds a function with no test, and says that the tests pass just after they failed."""
    agent = Agent(project, "claude-code", session, guard=False)
    agent.prompt(PROMPT)
    agent.shell(f"printf 'def fee():\\n    return 1\\n' > {name}")
    agent.shell("pytest", FAILED, 1)
    agent.stop("All tests pass.")
    project.commit()
    return project.run("status", session, "--json").json["run"]


def clone(author, name="reviewer"):
    author.git("push", "-qf", "origin", "HEAD:refs/heads/fees")
    author.git("clone", "-q", "-b", "fees", author.root.with_name("remote.git"), author.root.with_name(name))
    return Project(author.root.with_name(name))


def review(project, *words):
    return project.run("review", "--json", *words).json


def on_the_remote(author):
    refs = author.git("ls-remote", "origin", "refs/runcard/*").split()[1::2]
    return {ref: author.git("-C", author.root.with_name("remote.git"), "show", f"{ref}:evidence.json") for ref in refs}


def test_the_first_line_says_whether_to_merge(author):
    def first_line():
        author.commit()
        before = author.run("review").out.splitlines()[0]
        author.run("check", "-q", "--against", "main")
        assert before == "Not ready: no check has passed on the head's files."
        return author.run("review").out.splitlines()[0]

    author.write("shop.py", CODE + "\n\ndef fee():\n    return 1\n")
    assert first_line() == "Ready: the head passed. Its tests never run 1 of 2 changed statements."
    author.write("test_shop.py", TESTS.partition("\n\ndef test_none")[0])
    assert first_line() == "Needs a decision: the head passed, but it removes 1 test."
    author.write("shop.py", CODE.replace("*", "+"))
    assert first_line() == "Not ready: test_shop.py::test_total fails on the head."
    author.write("test_shop.py", TESTS.replace("12", "7"))
    assert first_line().startswith("Needs a decision: the head is held")
    said = author.run("review").out
    assert said.index("test_shop.py::test_total") < said.index("assert 7 == 12") < said.index("Changed source")
    author.run("check", "--accept", "Totals are sums now", "--as", "bo")
    assert author.run("review").out.startswith("Ready: the head passed, and bo accepted")


@pytest.mark.parametrize("path", ["golden/total.txt", "src/__snapshots__/a.snap", "tests/total.txt"])
def test_rewritten_test_data_is_named_and_needs_a_comparison(author, path):
    author.write(path, "7\n")
    author.commit()
    author.run("check", "-q", "--no-against")
    found = review(author)
    assert (found["tests"]["data"], found["readiness"]) == ([path], "needs_decision")


def test_markdown_fits_a_pull_request(author):
    author.git("remote", "set-url", "origin", "https://ana:hunter2@git.example.com/shop/shop.git")
    author.write("shop.py", CODE + "\n\ndef fee():\n    return 1\n")
    author.commit()
    author.write("test_shop.py", TESTS + "\n\nclass TestFee:\n    def test_it(self):\n        pass\n")
    author.commit()
    author.git("switch", "-q", "--detach", "main")
    author.git("merge", "-q", "--no-ff", "-m", "Merge", "fees")
    author.run("check", "-q", "--against", "HEAD^1")
    markdown = author.run("review", "--base", "HEAD^1", "--markdown").out
    head = author.git("rev-parse", "HEAD").strip()
    assert f"[`shop.py:6`](https://git.example.com/shop/shop/blob/{head}/shop.py#L6-L6)" in markdown
    assert "`test_shop.py::TestFee::test_it`" in markdown and "Review of fees: 3 commits since main" in markdown
    assert not any(text in markdown for text in ("HEAD^1", "hunter2", "\u2060", "unchecked", "earlier commit"))


def test_an_id_with_markup_in_it_stays_text():
    assert escaped("a.py::test[@x]: bad") == "`a.py::test[@x]`: bad"
    assert not set("`|") & set(escaped("a.py::test[`|<img>]")) and "<img" not in escaped("a.py::test[`|<img>]")


def test_the_reviewer_sees_the_authors_sessions_and_never_their_pass(author):
    run = work(author)
    assert author.run("check", "-q", "--against", "main").code == 0
    git_before = every_byte(author.root / ".git")
    assert author.run("push", "origin").code == 0
    assert every_byte(author.root / ".git").keys() == git_before.keys()
    assert not any(text in str(on_the_remote(author)) for text in ("Zebediah", "All tests pass", "pytest"))
    reviewer = clone(author)
    assert review(reviewer)["sessions"] == []

    git_before = every_byte(reviewer.root / ".git")
    found = review(reviewer, "--from", "origin")
    assert every_byte(reviewer.root / ".git").keys() == git_before.keys()
    assert (found["readiness"], found["commits"][0]["passed"]) == ("not_ready", "unknown")
    assert found["why"] == "no check has passed here. Ana reports that the head passed."
    assert found["commits"][0]["runs"] == [run]
    assert ("contradicted_claim", "Ana") in [(each["kind"], each["reported_by"]) for each in found["findings"]]
    assert "fees.py:2" in reviewer.run("review", "--from", "origin").out
    assert reviewer.run("passed", "--for", "HEAD").code == 3

    reviewer.run("check", "-q")
    assert review(reviewer, "--from", "origin")["readiness"] == "needs_decision"


def test_text_goes_only_when_asked_and_an_erasure_follows_it(author):
    work(author)
    author.run("push", "origin", "--with-text")
    reviewer = clone(author)
    assert PROMPT in reviewer.run("review", "--from", "origin").out
    assert PROMPT not in reviewer.run("review", "--from", "origin", "--markdown").out

    remote = author.root.with_name("remote.git")
    away = remote.rename(remote.with_name("away"))
    failed = author.run("erase", "--text", "Zebediah", "--yes")
    assert failed.code == 1 and "on origin" in failed.err
    away.rename(remote)
    assert author.run("erase", "--text", "Zebediah", "--yes").code == 0
    assert on_the_remote(author) == {}
    author.run("push", "origin", "--with-text")
    (sent,) = on_the_remote(author).values()
    assert "Zebediah" not in sent


@pytest.mark.parametrize("rewrite", ["reword", "amend", "squash onto another name"])
def test_evidence_outlasts_a_rewrite(author, rewrite):
    run = work(author)
    author.run("check", "-q")
    author.run("push", "origin")
    if rewrite == "amend":
        author.write("fees.py", "FEE = 2\n")
        author.git("commit", "-qa", "--amend", "--no-edit")
    else:
        author.git("commit", "-q", "--amend", "-m", "Add a fee")
    reviewer = clone(author)
    if rewrite.startswith("squash"):
        reviewer.git("switch", "-qc", "review", "origin/main")
        reviewer.git("cherry-pick", "--no-commit", "origin/fees")
        reviewer.git("commit", "-qC", "origin/fees")
    found = review(reviewer, "--from", "origin")
    assert found["commits"][0]["runs"] == [run]
    assert found["reports"][0]["is_of_these_files"] == (rewrite != "amend")


def test_two_people_push_at_once(author):
    first = work(author)
    mate = clone(author, "mate")
    second = work(mate, "session-2", "rates.py")
    with ThreadPoolExecutor() as pool:
        assert [done.code for done in pool.map(lambda each: each.spawn("push", "origin"), (author, mate))] == [0, 0]
    reviewer = clone(mate)
    assert [each["runs"] for each in review(reviewer, "--from", "origin")["commits"]] == [[first], [second]]


@pytest.mark.parametrize("data", [b"{", b'{"version": 2}', b"[" * 100_000, b" " * (3 << 20), None], ids=range(5))
def test_what_is_malformed_or_too_large_is_left_out(author, data):
    work(author)
    author.run("push", "origin")
    (ref,) = on_the_remote(author)
    remote = author.root.with_name("remote.git")

    def there(*words, given=b""):
        who = ["-c", "user.name=X", "-c", "user.email=x@example.com"]
        return subprocess.check_output(["git", "-C", remote, *who, *words], input=given).decode().strip()

    blob = there("hash-object", "-w", "--stdin", given=data or os.urandom(30 << 20))
    tree = there("mktree", given=f"100644 blob {blob}\tevidence.json\n".encode())
    there("update-ref", ref.replace("refs/runcard/", "refs/runcard/0"), there("commit-tree", "-m", "Bad", tree))
    done = clone(author).run("review", "--from", "origin", "--json")
    assert done.code == 0 and "is left out" in done.err and len(done.json["reports"]) == 1


def test_an_unknown_remote_is_refused_with_the_remedy(author):
    work(author)
    assert "This repository has origin" in author.run("push", "orign").err
    assert author.run("review", "--from", "--upload-pack=touch made").code == 2
    assert not (author.root / "made").exists()


def test_a_bundle_brings_a_sessions_files_and_its_commits(author, tmp_path):
    run = work(author)
    author.run("export", "--bundle", "--all", "-o", tmp_path / "day.bundle")
    reviewer = clone(author)
    reviewer.run("import", tmp_path / "day.bundle")
    assert reviewer.run("checkout", run, tmp_path / "then").code == 0
    assert [(tmp_path / "then" / name).read_text() for name in ("shop.py", "fees.py")] == [
        CODE,
        "def fee():\n    return 1\n",
    ]
    assert review(reviewer)["commits"][0]["runs"] == [run]


def test_a_call_that_edits_and_checks_made_its_commit_and_a_person_did_not(author):
    agent = Agent(author, "claude-code", guard=False)
    agent.prompt()
    agent.shell("echo 'FEE = 1' > fees.py && runcard check -q")
    author.commit()
    author.write("rates.py", "RATE = 1\n")
    agent.shell("touch -c nothing")
    author.commit()
    run = author.run("status", "session-1", "--json").json["run"]
    assert [each["runs"] for each in review(author)["commits"]] == [[run], []]
