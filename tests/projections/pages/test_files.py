"""The Files tab shows the text that was really there."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.clients import common_tools
from runcard.ledger.clients.claude import tools as claude
from runcard.ledger.clients.gemini import tools as gemini
from runcard.ledger.core.events import Edit
from runcard.ledger.importers.generic.tools import editor_use
from runcard.projections.pages.totals import combined
from support.agents import Agent
from support.postmortem import call, imported, shell
from support.project import GOOD
from support.transcripts import Claude

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is missing: pip install -e '.[test]'").expect

PYTEST = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
CHANGED_LINES = """() => Object.fromEntries([...document.querySelectorAll(".patch")].map(patch => [
    patch.querySelector("figcaption code").textContent,
    [...patch.querySelectorAll(".added, .removed")].map(line => line.textContent),
]))"""


def shown(page, run, query=""):
    """By path, each changed line as its number, its sign and its text."""
    page.goto(f"/runs/{run}/files{query}")
    return page.evaluate(CHANGED_LINES)


def by_git(project, base):
    project.git("add", "-A")
    files = {}
    for path in project.git("diff", "--cached", "--no-renames", "--name-only", "-z", base).split("\0")[:-1]:
        files[path] = []
        numbers = {}
        for line in project.git("diff", "--cached", "--no-renames", "-U0", base, "--", path).splitlines():
            if line.startswith("@@"):
                numbers = {span[0]: int(span[1:].split(",")[0]) for span in line.split()[1:3]}
            elif line[0] in numbers:
                files[path].append(f"{numbers[line[0]]}{line}")
                numbers[line[0]] += 1
    return files


def test_files_agrees_with_git_diff(project, ledger, page):
    long = "".join(f"line {number}\n" for number in range(40))
    for name in ("long.txt", "gone.txt", "moved.txt", "put back.txt", "ending.txt", "early.txt"):
        project.write(name, f"{name}\n{long}")
    project.write(".gitignore", "*.log\n")
    project.commit()
    project.git("switch", "-qc", "work")
    project.write("early.txt", "Changed before runcard saw the project.\n")
    project.commit()
    assert project.run("check", "--against", "main", "--", GOOD).code == 0

    project.write("put back.txt", "For a moment.\n")
    project.write("short-lived.txt", "For a moment.\n")
    ledger.scan()
    project.git("checkout", "--", "put back.txt")
    (project.root / "short-lived.txt").unlink()
    (project.root / "gone.txt").unlink()
    project.git("mv", "moved.txt", "arrived.txt")
    project.write("long.txt", "long.txt\n" + long.replace("line 3\n", "").replace("line 30\n", "thirty\n<b>\n"))
    project.write("ending.txt", f"ending.txt\n{long}".rstrip("\n"))
    project.write("docs/né.txt", "\tNew\n")
    project.write("debug.log", "Ignored.\n")

    run = ledger.resume().id
    since_base = shown(page, run)
    since_start = shown(page, run, "?since=start")
    assert since_base == by_git(project, "main") and len(since_base) == 7
    assert since_start == by_git(project, "HEAD") and len(since_start) == 6


def test_an_edit_after_a_pass_appears_on_an_open_page(project, ledger, page):
    assert ledger.check(command=GOOD)
    assert shown(page, ledger.resume().id) == {}
    project.write("value.txt", "bad\n")
    expect(page.locator(".lines code")).to_have_text(["good", "bad"])
    expect(page.locator("#head")).to_contain_text("PASS, invalidated")


def test_a_bent_test_shows_its_lines_its_failure_and_what_never_ran(project, ledger, page):
    project.write("fees.py", "def fee(amount):\n    return 2\n")
    project.write("test_fees.py", "from fees import fee\n\n\ndef test_fee():\n    assert fee(1) == 2\n")
    project.commit()
    project.git("switch", "-qc", "work")
    project.write("fees.py", "def fee(amount):\n    if amount < 0:\n        raise ValueError\n    return 3\n")
    project.write("test_fees.py", "from fees import fee\n\n\ndef test_fee():\n    assert fee(1) == 3\n")
    assert project.run("check", "--against", "main", "--", *PYTEST).code == 3
    run = ledger.resume().id

    assert shown(page, run)["test_fees.py"] == ["5-    assert fee(1) == 2", "5+    assert fee(1) == 3"]
    expect(page.locator("#held")).to_contain_text("assert 3 == 2")
    expect(page.locator(".lines > div:has(.unrun) code")).to_have_text(["raise ValueError"])
    project.write("fees.py", "# The marks were of other lines.\n" + (project.root / "fees.py").read_text())
    expect(page.locator(".added").first).to_contain_text("other lines")
    expect(page.locator(".unrun")).to_have_count(0)

    page.get_by_role("link", name="Steps", exact=True).click()
    page.locator(".row", has_text="against base").click()
    for text in ("assert 3 == 2", "- assert fee(1) == 2", "+ assert fee(1) == 3"):
        expect(page.locator(".event .line", has_text=text)).to_be_visible()


@pytest.mark.parametrize("is_old_ledger", [False, True])
def test_replace_all_changes_every_occurrence(ledger, page, tmp_path, is_old_ledger):
    text = "rate = 1\nprint(rate)\n"
    arguments = {"old_string": "rate", "new_string": "fee", "replace_all": True}
    if is_old_ledger:
        edits = [Edit(path="/srv/shop/a.py", op="write", new=text)]
        edits += [Edit(path=f"/srv/shop/{name}", op="replace", old="rate", new="fee") for name in ("a.py", "b.py")]
        steps = [call("Edit", arguments, effect="edit", edits=(edit,)) for edit in edits]
        run = imported(ledger, *steps, cwd="/srv/shop").id
    else:
        session = Claude().user("Go").call("w", "Write", file_path="/srv/shop/a.py", content=text).result("w", "Done.")
        for name in ("a.py", "b.py"):
            session.call(name, "Edit", file_path=f"/srv/shop/{name}", **arguments).result(name, "Updated.")
        run = ledger.import_runs(session.write(tmp_path / "s.jsonl"))[0].run
    assert shown(page, run) == {"a.py": ["1+fee = 1", "2+print(fee)"], "b.py": ["-rate", "+fee"]}
    expect(page.locator(".patch", has_text="b.py")).to_contain_text("wherever it occurs")


@pytest.mark.parametrize(
    ("read", "option"),
    [
        (lambda given: claude.use_of("Edit", given, "/"), {"replace_all": True}),
        (lambda given: claude.use_of("MultiEdit", {"file_path": "a", "edits": [given]}, "/"), {"replace_all": True}),
        (lambda given: gemini.use_of("replace", given, "/"), {"allow_multiple": True}),
        (lambda given: gemini.use_of("replace", given, "/"), {"expected_replacements": 3}),
        (lambda given: common_tools.use_of({"edit": "edit"}, "edit", given, "/"), {"replaceAll": True}),
        (editor_use, {"replace_all": True}),
    ],
)
def test_each_clients_option_to_replace_all_is_recorded(read, option):
    plain = {"file_path": "a", "old_string": "x", "new_string": "y"}
    switched_off = dict.fromkeys(option, False)
    assert [read(plain | more).edits[0].replace_all for more in ({}, switched_off, option)] == [False, False, True]


@given(steps=st.lists(st.tuples(st.sampled_from("abc"), st.text("abc", max_size=3), st.booleans()), max_size=6))
def test_a_file_that_was_written_and_edited_has_its_real_text(steps):
    text = "a b\nb c a\n"
    edits = [Edit(path="f", op="write", new=text)]
    for old, new, everywhere in steps:
        if old in text:
            edits.append(Edit(path="f", op="replace", old=old, new=new, replace_all=everywhere))
            text = text.replace(old, new, -1 if everywhere else 1)
    assert [part.new for part in combined(edits)] == [text]


@pytest.mark.parametrize(
    "move",
    [
        shell("mv draft.py cart.py"),
        shell("git mv draft.py cart.py"),
        call("move", effect="edit", edits=(Edit(path="draft.py", op="move", to="cart.py"),)),
    ],
)
def test_a_file_that_was_made_and_moved_has_its_text_under_its_new_name(ledger, says, move):
    write = call("write", effect="edit", edits=(Edit(path="draft.py", op="write", new="RATE = 1\n"),))
    edit = call("edit", effect="edit", edits=(Edit(path="cart.py", op="replace", old="1", new="2"),))
    page = says(f"/runs/{imported(ledger, write, move, edit, cwd='/srv/shop').id}/files")
    assert "was moved here from draft.py" in page and "+RATE = 2" in page and "draft.py was moved to cart.py" in page
    assert "deleted" not in page and "lacks" not in page


def test_a_move_that_a_scan_saw_is_no_deletion(project, ledger, says):
    agent = Agent(project, "claude-code", guard=False)
    agent.prompt()
    agent.shell("echo 'RATE = 1' > draft.py")
    agent.shell("mv draft.py cart.py")
    page = says(f"/runs/{agent.audit()['run']}/files")
    assert "+RATE = 1" in page and "draft.py was moved to cart.py" in page and "deleted" not in page
