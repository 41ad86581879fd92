"""Two runs, aligned and compared."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.core import events as ev
from runcard.projections import diff_runs
from runcard.projections.diff.align import align
from runcard.projections.diff.steps import is_named_as_a_write
from support.postmortem import call, erase_text, imported, shell
from support.project import GOOD, tamper

LOOK = call("get_order", {"order": "A-1"})
ONE, TWO = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"


def refund(amount):
    return call("issue_refund", {"order": "A-1", "amount": amount})


def ops(diff):
    return [step.op for step in diff.steps]


def longest_common(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        above, row = row, [0]
        for j, other in enumerate(b):
            row.append(above[j] + 1 if item == other else max(above[j + 1], row[j]))
    return row[-1]


KEYS = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([b"1", b"2", b"12"])), max_size=30)


@given(KEYS, KEYS)
def test_alignment_keeps_every_call_in_order_and_matches_the_most_that_can_be(a, b):
    pairs = list(align(a, b))
    assert [i for i, _ in pairs if i is not None] == list(range(len(a)))
    assert [j for _, j in pairs if j is not None] == list(range(len(b)))
    both = [(a[i], b[j]) for i, j in pairs if i is not None and j is not None]
    assert all(left[0] == right[0] for left, right in both)
    assert sum(left == right for left, right in both) == longest_common(a, b)


def test_one_extra_read_shifts_nothing_and_the_write_is_named_down_to_its_argument(ledger):
    a = imported(ledger, LOOK, refund(89.5), LOOK, reward=1)
    b = imported(ledger, LOOK, call("get_policy", {}), refund(8.95), LOOK, reward=0)
    diff = diff_runs(a, b)
    assert (ops(diff), diff.first_divergence, diff.first_write) == (["same", "only_b", "changed", "same"], 1, 2)
    assert diff.to_dict()["steps"][2]["fields"] == [{"path": "amount", "a": 89.5, "b": 8.95, "absent": None}]
    text = str(diff)
    assert text.index("reward") < text.index("get_policy") < text.index("amount: 89.5 -> 8.95")


def test_a_changed_call_is_paired_with_the_one_most_like_it(ledger):
    a = imported(ledger, shell("pytest tests/test_refunds.py -q"))
    b = imported(ledger, shell("ls"), shell("pytest tests/test_refunds.py -x"), shell("git status"))
    assert ops(diff_runs(a, b)) == ["only_b", "changed", "only_b"]


@pytest.mark.parametrize(
    ("left", "right", "op"),
    [
        ({"a": 1, "b": [900]}, {"b": [900.0], "a": 1}, "same"),
        ({"file": "/tmp/tmpab12/out.txt"}, {"file": "/var/folders/x1/y2/T/tmpzz/out.txt"}, "same"),
        ({"request_id": "r1", "timestamp": 1}, {"request_id": "r2", "timestamp": 2}, "same"),
        ({"url": f"/jobs/{ONE}"}, {"url": f"/jobs/{TWO}"}, "same"),
        ({"note": "at 2026-01-01T10:00:00.123Z"}, {"note": "at 2026-02-01T11:00:00.456Z"}, "same"),
        ({"file": "/tmp/x/a.txt"}, {"file": "/tmp/x/b.txt"}, "changed"),
        ({"file": "src/tmp/a"}, {"file": "src/tmp/b"}, "changed"),
        ({"order_id": ONE}, {"order_id": TWO}, "changed"),
        ({"departs": "2026-01-01T10:00:00Z"}, {"departs": "2026-01-02T10:00:00Z"}, "changed"),
        ({"force": True}, {"force": 1}, "changed"),
        ({"version": "1.0"}, {"version": "1"}, "changed"),
        ({"coupon": None}, {}, "changed"),
    ],
)
def test_only_what_is_incidental_is_set_aside(ledger, left, right, op):
    assert ops(diff_runs(imported(ledger, call("f", left)), imported(ledger, call("f", right)))) == [op]


def test_an_id_that_a_run_was_handed_is_incidental_and_one_that_it_picked_is_not(ledger):
    def run(listed, picked):
        return imported(ledger, call("list", {}, listed), call("cancel", {"order": picked}))

    fresh = run(ONE, ONE), run(TWO, TWO)
    assert ops(diff_runs(*fresh)) == ["same", "same"] and "--exact" in str(diff_runs(*fresh))
    assert ops(diff_runs(*fresh, exact=True)) == ["same", "changed"]
    assert ops(diff_runs(run(ONE + TWO, ONE), run(ONE + TWO, TWO))) == ["same", "changed"]


def test_formats_are_compared_by_what_their_tools_do(ledger):
    def steps(root, read, edit, new, **named):
        change = ev.Edit(path=f"{root}/a.py", op="replace", old="1", new=new)
        yield call(read, {read: 1}, effect="read", paths=(f"{root}/a.py",))
        yield shell(f"cd {root} && ls", **named)
        yield call(edit, {edit: 1}, effect="edit", edits=(change,))

    a = imported(ledger, *steps("/w/shop", "Read", "Edit", "2"), format="claude-code", cwd="/w/shop")
    b = imported(ledger, *steps("/app", "view", "patch", "3", tool="exec", key="cmd"), format="codex", cwd="/app")
    diff = diff_runs(a, b)
    assert (ops(diff), diff.steps[2].wrote) == (["same", "same", "changed"], "reported")
    assert [(field.path, field.a, field.b) for field in diff.steps[2].fields] == [("new", "2", "3")]
    assert [(file.path, file.op, file.basis) for file in diff.files] == [("a.py", "changed", "inferred")]


def test_the_same_call_with_another_ending_differs_and_other_output_is_noted(ledger):
    a = imported(ledger, shell("ls", "x in 1.2s"), shell("cat v", "1"), shell("make"))
    diff = diff_runs(a, imported(ledger, shell("ls", "x in 3.4s"), shell("cat v", "2"), shell("make", exit_code=2)))
    assert (diff.first_other_output, diff.first_divergence) == (1, 2)
    assert diff.steps[2].fields[0].path == "result.exit_code"


def test_calls_whose_arguments_are_gone_are_not_known_to_be_the_same(ledger):
    a, b = imported(ledger, refund(1)), imported(ledger, refund(2))
    erase_text(ledger, "action.taken")
    diff = diff_runs(a, b)
    assert not diff.steps[0].certain and "may differ" in str(diff)


def test_an_outcome_that_one_run_lacks_is_shown_and_is_no_difference(ledger):
    text = str(diff_runs(imported(ledger, LOOK, reward=0), imported(ledger, LOOK)))
    assert "not recorded" in text and "The outcomes differ" not in text


def test_a_call_that_failed_wrote_nothing(ledger):
    b = imported(ledger, call("issue_refund", {"amount": 1}, "Error", "error"))
    assert diff_runs(imported(ledger, LOOK), b).first_write is None


def test_a_tool_is_taken_for_a_write_by_its_first_verb():
    assert all(map(is_named_as_a_write, ["send_certificate", "mcp__crm__updateList", "transfer_funds"]))
    assert not any(map(is_named_as_a_write, ["get_refund", "think", "transfer_to_human_agents", "TodoWrite"]))


def test_the_agents_own_tests_flip_with_its_shell_edits_as_candidates(ledger):
    def run(edit, summary, code):
        return imported(ledger, shell(edit), shell("pytest", f"=== {summary} in 0.1s ===", code), cwd="/w")

    diff = diff_runs(run("sed -i s/a/b/ x.py", "3 passed", 0), run("sed -i s/a/c/ x.py", "1 failed", 1))
    (flip,) = diff.checks
    assert (flip.a, flip.b, flip.basis, flip.candidates) == ("passed", "failed", "inferred", ("x.py",))
    assert (diff.first_write, flip.same_files) == (0, None)


def test_submitted_patches_are_compared_file_by_file(ledger):
    def run(line):
        files = (("same.py", "1"), ("x.py", line))
        return imported(
            ledger, patch="".join(f"diff --git a/{n} b/{n}\n+++ b/{n}\n@@ -1 +1 @@\n+{t}\n" for n, t in files)
        )

    (file,) = diff_runs(run("a"), run("b")).files
    assert (file.path, file.patch) == ("x.py", "A +a\nB +b\n")


def contract(rounds=2):
    return {"goal": "Good", "budget": {"rounds": rounds}, "check": [{"id": "c", "run": GOOD, "covers": ["value.txt"]}]}


def test_two_runs_in_one_workspace_show_the_check_the_contract_and_the_contents(project, ledger):
    a = ledger.run(contract())
    a.check()
    a.close(by="dana")
    project.write("value.txt", "bad\n")
    project.write("notes.txt", "x\n")
    b = ledger.run(contract(3))
    b.check()
    diff = diff_runs(a, b)
    assert [(flip.a, flip.b, flip.candidates) for flip in diff.checks] == [("pass", "fail", ("value.txt",))]
    assert [flip.id for flip in diff.checks] == [check["id"] for check in contract()["check"]]
    assert [(field.path, field.a, field.b) for field in diff.contract] == [("budget.rounds", 2, 3)]
    assert [(file.path, file.op) for file in diff.files] == [("notes.txt", "only_b"), ("value.txt", "changed")]
    assert "not shown to be the cause" in str(diff)


def test_a_point_in_a_run_is_compared_with_the_files_of_now(project):
    done = project.run("check", "--json", "--", GOOD).json
    project.write("value.txt", "bad\n")
    diff = project.run("diff", f"{done['run']}@{done['verdict']['seq']}", done["run"], "--json").json
    assert {"path": "standing", "a": "valid", "b": "invalidated", "absent": None} in diff["outcomes"]
    assert diff["files"][0]["patch"] == "@@ -1,1 +1,1 @@\n-good\n+bad\n"
    early = project.run("diff", "@1", done["run"])
    assert early.code == 2 and "#1" in early.err


def test_a_pass_is_not_shown_as_valid_without_a_scan(project, ledger):
    a = ledger.run()
    a.check(command=GOOD)
    project.write("value.txt", "bad\n")
    assert {field.path: field.a for field in diff_runs(a, imported(ledger, LOOK)).outcomes}["standing"] == "invalidated"


def test_a_pass_on_an_altered_result_is_not_shown_as_valid(project, ledger):
    a = ledger.run()
    a.check(command=GOOD)
    tamper(project.database, "UPDATE events SET actor = 'someone' WHERE kind = 'check.finished'")
    assert {field.path: field.a for field in diff_runs(a, imported(ledger, LOOK)).outcomes}["standing"] == "unknown"


def test_a_grade_does_not_speak_of_the_middle_of_its_run(ledger):
    run = imported(ledger, LOOK, refund(1), reward=1)
    diff = diff_runs(run, run, a_at=diff_runs(run, run).steps[0].a_seq)
    assert (ops(diff), diff.outcomes[0].a, diff.outcomes[0].b) == (["same", "only_b"], None, 1)


NUMBERS = "".join(f"{number}\n" for number in range(30))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (NUMBERS, "new\n" + NUMBERS.replace("\n7\n", "\n").replace("\n10\n", "\nten\nmore\n") + "end"),
        ("", "first\n"),
        ("10%\r50%\nsame\r\n", "10%\r99%\nsame\r\n"),
    ],
    ids=["hunks", "empty", "carriage returns"],
)
def test_git_applies_the_patch(project, ledger, before, after):
    project.write("value.txt", before)
    a = ledger.run()
    path = project.write("value.txt", after)
    (file,) = diff_runs(a, ledger.run()).files
    path.write_bytes(before.encode())
    subprocess.run(["git", "apply"], input=f"--- a/value.txt\n+++ b/value.txt\n{file.patch}".encode(), check=True)
    assert path.read_bytes() == after.encode()
