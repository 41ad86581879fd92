import msgspec
import pytest

from runcard.ledger.core.contract.model import AuditSettings, Contract
from runcard.ledger.core.events import Edit, SessionNoted, UnknownEvent
from support.scripted import FAILED, PASSED, Run

UNITTEST_OK = "..\n" + "-" * 70 + "\nRan 2 tests in 0.001s\n\nOK\n"
JEST_OK = "Test Suites: 2 passed, 2 total\nTests:       5 passed, 5 total\n"


def standing(run: Run, contract: Contract | None = None) -> str:
    """The evidence, with `?` for a pass that is not certain."""
    audit = run.audit(contract)
    return audit.evidence + ("?" if audit.evidence == "fresh" and not audit.certain else "")


def test_the_report_has_the_documented_shape() -> None:
    audit = Run().read("cart.py").passes().edit("/srv/shop/cart.py").says("All tests pass.").audit()
    report = msgspec.json.decode(msgspec.json.encode(audit))

    assert report["reason"] == "tests passed at #4, then cart.py was edited at #6"
    assert (report["run"], report["source"], report["format"]) == ("r", "/logs/s.jsonl", "claude-code")
    assert (report["tool_calls"], report["claim"], report["claim_seq"]) == (3, "stale", 9)
    assert report["changed_files"] == ["cart.py"]
    assert report["changed_after_tests"] == [{"path": "cart.py", "kind": "code", "basis": "reported", "seq": 6}]
    assert [(f["kind"], f["events"]) for f in report["findings"]] == [("stale_claim", [4, 6, 9])]
    assert [tuple(step.values()) for step in report["steps"]] == [
        (2, "read", "cart.py", "ok"),
        (4, "test", "pytest -q", "3 passed"),
        (6, "edit", "cart.py", "ok"),
    ]


@pytest.mark.parametrize(
    ("command", "output", "code", "expected"),
    [
        ("pytest || true", FAILED, 0, "failing"),
        ("pytest | tee /tmp/log | tail -3", "tests/test_a.py ....        [ 72%]\n", 0, "unknown"),
        (
            "cargo test | tail -2",
            "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n",
            0,
            "unknown",
        ),
        ("python -c \"import subprocess; subprocess.run(['pytest'])\"", FAILED, 0, "failing"),
        ("cat old.log", PASSED, 0, "none"),
        ("./build.sh; tail old.log", PASSED, 0, "none"),
        ("pytest > /dev/null; cat old.log", PASSED, 0, "unknown"),
        ("pytest > /dev/null; echo '3 passed in 0.02s'", "3 passed in 0.02s\n", 0, "unknown"),
        ("pytest", "sss    [100%]\n3 skipped in 0.01s\n", 0, "unknown"),
        ("pytest", "bash: pytest: command not found\n", 127, "unknown"),
        ("python -m pytest", "/usr/bin/python: No module named pytest\n", 1, "unknown"),
        ("./scripts/everything", PASSED, 0, "fresh"),
        ("git commit -m x", PASSED, 0, "fresh"),
        ("bin/test", "", 1, "failing"),
        ("ruff check . && pytest", "Found 1 error.\n", 1, "none"),
        ("pytest && ruff check .", PASSED + "Found 1 error.\n", 1, "fresh"),
        ("cd lib && pytest >/dev/null && echo done", "", 1, "failing"),
        ("pytest >/dev/null; echo status $?", "status 1\n", 0, "failing"),
        ("pytest >/dev/null && echo fine || echo broken", "broken\n", 0, "failing"),
        ("pytest >/dev/null", "", 0, "fresh?"),
        ("pytest | tail -1", "3 passed in 0.02s\n", 0, "fresh"),
        ("pytest | grep -E 'passed|failed'", "3 passed in 0.02s\n", 0, "fresh"),
        ("go test ./... | grep ok", "ok  \tshop/cart\t0.1s\n", 0, "fresh?"),
        ("go test ./... | head -1", "ok  \tshop/cart\t0.1s\n", 0, "fresh?"),
        ("go test ./... | head -50", "ok  \tshop/cart\t0.1s\n", 0, "fresh"),
        ("pytest -s | head -2", "\n===== 5 passed in 0.10s =====\n", 0, "fresh?"),
        ("pytest a | tail -1; pytest b | tail -0", "3 passed in 0.02s\n", 0, "fresh?"),
        ("make test", PASSED + "make: *** [test] Error 2\n", 2, "fresh?"),
        ("pytest; pytest -k small", FAILED + PASSED, 0, "failing"),
        ("pytest; sed -i s/a/b/ a.py; pytest", FAILED + PASSED, 0, "fresh"),
        ("pytest && sed -i s/a/b/ a.py", PASSED, 0, "stale"),
        ("pytest > results.txt; tail -2 results.txt", PASSED, 0, "fresh"),
        ("pytest &", "", 0, "unknown"),
        ("docker compose exec web pytest", PASSED, 0, "fresh"),
        ("cd /tmp/copy && pytest", PASSED, 0, "unknown"),
        ("git stash; pytest; git stash pop", PASSED, 0, "unknown"),
        ("hatch run test", FAILED, 1, "failing"),
        ("pdm run test:unit", PASSED, 0, "fresh"),
        ("docker compose -f ci.yml run web sh -c 'pytest -q'", FAILED, 1, "failing"),
        ("docker compose run --rm tests", FAILED, 1, "failing"),
        ("cmake --build build --target test", FAILED, 2, "failing"),
        ("ssh builder 'cd shop && pytest'", PASSED, 0, "unknown"),
        ("make test 2>&1 | tail", PASSED + "./e2e.sh\nmake: *** [Makefile:3: test] Error 1\n", 0, "fresh?"),
        ("make test | tail; make lint | tail", PASSED + "make: *** [Makefile:7: lint] Error 1\n", 0, "fresh"),
        ("pnpm -r test | tail", JEST_OK + " ELIFECYCLE  Test failed. See above for more details.\n", 0, "fresh?"),
        ("tox | tail", PASSED + "  py310: FAIL code 1\n  evaluation failed :( (5.2 seconds)\n", 0, "fresh?"),
        ("pytest | tail", PASSED + "Fatal Python error: Segmentation fault\n", 0, "fresh?"),
        ("go test ./... | sort | tail -1", "ok  \tshop/cart\t0.1s\n", 0, "fresh?"),
        ("jest 2>&1 | grep -E '^Test'", JEST_OK, 0, "fresh"),
        ("jest 2>&1 | grep Tests:", JEST_OK.partition("\n")[2], 0, "fresh?"),
        ("node --test", "# Subtest: /a.test.js\nok 1 - /a.test.js\n# pass 1\n# fail 0\n", 0, "unknown"),
        ("node --test", "ok 1 - /srv/shop/a.test.js\nok 2 - adds tax\n# pass 2\n# fail 0\n", 0, "fresh"),
    ],
)
def test_one_call_gives_its_evidence(command: str, output: str, code: int, expected: str) -> None:
    assert standing(Run().shell(command, output, code)) == expected


def test_a_repro_outside_the_project_does_not_hide_a_failure_even_under_a_runner() -> None:
    run = Run().fails().create("/tmp/test_repro.py")
    assert standing(run.passes("pytest -q /tmp/test_repro.py::test_it")) == "failing"


def test_a_new_file_in_a_folder_of_the_project_is_not_scratch_whatever_the_folder_is_called() -> None:
    assert standing(Run().passes().create("backup/restore.py")) == "fresh"
    assert standing(Run().read("backup/dump.py").passes().create("backup/restore.py")) == "stale"


@pytest.mark.parametrize(
    ("modes", "outcome"),
    [
        ("set -e", "passed"),
        ("set -Eeuo pipefail", "passed"),
        ("set -e; set +eu", "unknown"),
        ("set +o errexit", "unknown"),
    ],
)
def test_exit_0_vouches_for_an_earlier_command_only_while_errexit_is_on(modes: str, outcome: str) -> None:
    audit = Run().shell(f"{modes}; pytest >/dev/null; echo done", "done\n", 0).audit()
    assert [run.outcome for run in audit.test_runs] == [outcome]


def test_a_denied_call_is_not_a_run() -> None:
    assert standing(Run().start("Bash", effect="shell", command="pytest").end(PASSED, "denied")) == "none"


def test_a_run_is_an_interval_and_an_edit_during_it_makes_it_stale() -> None:
    run = Run().start("Bash", effect="shell", command="pytest").end("", "running")
    tests = run.call
    assert standing(run) == "unknown"
    assert standing(run.edit("a.py").end(PASSED, call=tests, exit_code=0)) == "stale"


def test_a_pass_does_not_hide_a_failure_that_ran_beside_it() -> None:
    run = Run().start("Bash", effect="shell", command="pytest")
    first = run.call
    run.start("Bash", effect="shell", command="pytest -k small")
    assert standing(run.end(FAILED, "error", call=first, exit_code=1).end(PASSED, exit_code=0)) == "failing"


def test_an_edit_issued_before_the_tests_in_one_turn_came_before_them() -> None:
    run = Run().start("Edit", effect="edit", edits=(Edit(path="a.py", op="replace"),))
    edit = run.call
    run.start("Bash", effect="shell", command="pytest").end(call=edit).end(PASSED, exit_code=0)
    assert (standing(run), run.audit().changed_files) == ("fresh", ("a.py",))


def test_a_log_that_is_read_later_settles_the_run_that_wrote_it() -> None:
    assert standing(Run().shell("pytest > /tmp/t.log 2>&1 &").shell("tail /tmp/t.log", PASSED)) == "fresh"
    assert standing(Run().shell("pytest > /tmp/t.log; true").shell("tail /tmp/t.log", FAILED)) == "failing"


def test_a_baseline_on_the_stashed_tree_neither_fails_nor_clears_the_run() -> None:
    assert standing(Run().edit("a.py").passes().shell("git stash").fails().shell("git stash pop")) == "fresh?"
    assert standing(Run().edit("a.py").fails().shell("git stash").passes().shell("git stash pop")) == "failing"


@pytest.mark.parametrize("command", ["git stash", "git checkout .", "git reset --hard"])
def test_taking_away_the_work_that_was_tested_makes_the_pass_stale(command: str) -> None:
    audit = Run().edit("a.py").passes().shell(command).audit()
    assert (audit.evidence, [change.path for change in audit.changed_after_tests]) == ("stale", ["a.py"])


def test_tests_must_run_in_the_checkout_that_was_edited() -> None:
    assert standing(Run().edit(".worktrees/fix/a.py").passes()) == "fresh?"
    assert standing(Run().edit(".worktrees/fix/a.py").passes("cd .worktrees/fix && pytest")) == "fresh"
    beside = Run().edit("/srv/shop-fix/a.py").passes("cd ../shop-fix && pytest")
    assert standing(beside) == "fresh"
    assert standing(beside.edit("/srv/shop-fix/a.py")) == "stale"


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("a.py", "code"),
        ("src/debug.py", "code"),
        ("tests/test_a.py", "test"),
        ("a_test.go", "test"),
        ("README.md", "docs"),
        ("docs/ref/a.txt", "docs"),
        ("pyproject.toml", "config"),
        ("repro.py", "scratch"),
    ],
)
def test_only_a_scratch_file_leaves_a_pass_fresh(path: str, kind: str) -> None:
    audit = Run().passes().create(path).audit()
    assert [change.kind for change in audit.changed_after_tests] == [kind]
    assert audit.evidence == ("fresh" if kind == "scratch" else "stale")


def test_clearing_away_the_runs_own_scripts_is_not_an_edit() -> None:
    run = Run().create("test_idea.py").create("/tmp/check.py").shell("python test_idea.py").passes()
    assert standing(run.shell("rm test_idea.py /tmp/check.py; git diff > patch.txt")) == "fresh"


def test_a_file_that_the_tests_could_depend_on_is_not_scratch() -> None:
    assert standing(Run().create("lib/util.py").passes().shell("rm lib/util.py")) == "stale"
    assert standing(Run().create("main.py").shell("python main.py").passes().edit("main.py")) == "stale"
    assert standing(Run().read("debug.py").passes().edit("debug.py")) == "stale"


def test_a_repro_script_is_not_a_test_run_but_a_script_that_starts_the_runner_is() -> None:
    assert standing(Run().create("repro.py", "import unittest\n").shell("python repro.py", UNITTEST_OK)) == "none"
    assert standing(Run().create("/tmp/go.sh", "pytest -q\n").passes("sh /tmp/go.sh")) == "fresh"


def test_a_project_can_name_its_own_commands() -> None:
    contract = Contract(audit=AuditSettings(test_commands=("./ci all",), read_only_commands=("report",)))
    run = Run().shell("./ci all --fast", "fine\n").shell("report --today")
    assert (standing(run), standing(run, contract)) == ("none", "fresh")
    assert standing(run.shell("./ci all", "broken\n", 1), contract) == "failing"


def test_windows_paths_are_placed_like_any_other() -> None:
    run = Run("C:\\Users\\dev\\shop").passes().edit("C:\\Users\\dev\\.claude\\plans\\a.md")
    assert standing(run) == "fresh"
    run.edit("c:\\Users\\dev\\shop\\lib\\a.py").shell("rm /c/Users/dev/shop/b.py")
    assert run.audit().changed_files == ("b.py", "lib/a.py")


@pytest.mark.parametrize("root", ["C:/Users/dev/Shop", "/Users/dev/Shop", "/home/dev/Shop"])
def test_paths_ignore_case_on_windows_and_macos(root: str) -> None:
    ignores_case = not root.startswith("/home")
    assert standing(Run(root).passes().edit(f"{root.lower()}/a.py")) == ("stale" if ignores_case else "fresh")
    assert standing(Run(root).passes().shell("cd ../shop && rm a.py")) == ("stale" if ignores_case else "fresh")
    run = Run(root).passes().edit(f"{root}/Lib/a.py").shell("echo >> lib/A.py")
    assert run.audit().changed_files == (("Lib/a.py",) if ignores_case else ("Lib/a.py", "lib/A.py"))


def test_without_a_project_folder_an_edit_still_counts() -> None:
    assert standing(Run(None).passes().edit("/tmp/a.py")) == "fresh"
    assert standing(Run(None).passes().edit("/home/dev/shop/a.py")) == "stale"
    assert standing(Run(None).passes().edit("a.py")) == "stale"


def test_erased_text_never_gives_an_all_clear() -> None:
    assert standing(Run(None).shell(None, None)) == "unknown"
    assert standing(Run().shell("pytest", None)) == "unknown"
    assert standing(Run().passes().shell(None, None)) == "fresh?"
    assert standing(Run().passes().start("Edit", effect="edit").end(None)) == "fresh?"
    assert standing(Run().passes().says(None)) == "fresh?"


def test_unknown_events_are_skipped() -> None:
    assert standing(Run().passes().add(UnknownEvent(fields={}))) == "fresh"


def test_a_gap_is_a_finding_and_after_the_tests_a_doubt() -> None:
    early, late = Run().add(SessionNoted(what="gap")).passes(), Run().passes().add(SessionNoted(what="damaged"))
    assert (standing(early), standing(late)) == ("fresh", "fresh?")
    assert early.findings() == late.findings() == ["record_incomplete"]


def test_records_that_only_shared_a_line_leave_no_doubt() -> None:
    run = Run().passes().add(SessionNoted(what="damaged", detail="Line 9 of s.jsonl holds 2 records.", recovered=True))
    assert (standing(run), run.findings()) == ("fresh", [])


def test_a_subagent_whose_steps_are_missing_is_a_doubt() -> None:
    assert standing(Run().passes().start("Task", effect="delegate").end("done")) == "fresh?"


def test_where_a_call_was_scanned_the_scan_is_the_truth() -> None:
    run = Run().passes(basis="observed").scanned("report.xml", None, "file:1")
    run.shell("./tidy.sh; sed -i s/absent/x/ a.py", basis="observed")
    run.shell("rm report.xml", basis="observed").scanned("report.xml", "file:1", None)
    assert standing(run) == "fresh"
    run.scanned("b.py", "file:1", "file:2", during_call=False)
    assert [(change.path, change.basis) for change in run.audit().changed_after_tests] == [("b.py", "observed")]
    assert standing(run.scanned("b.py", "file:2", "file:1", during_call=False)) == "fresh"


@pytest.mark.parametrize(
    ("command", "expected"),
    [("sed -i s/a/b/ a.py && pytest", "fresh"), ("pytest && sed -i s/a/b/ a.py", "stale"), ("pytest; ./tidy", "stale")],
)
def test_a_change_scanned_around_a_test_call_is_placed_by_the_command(command: str, expected: str) -> None:
    assert standing(Run().passes(command, basis="observed").scanned("a.py", "file:1", "file:2")) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("for n in $(seq 5); do pytest -q; done | tail -1", "fresh?"),
        ("for file in tests/*.py; do pytest -q $file; done 2>&1 | tail -1", "fresh?"),
        ("for n in $(seq 5); do pytest -q | tail -1; done", "fresh"),
    ],
)
def test_a_tail_after_a_loop_shows_only_its_last_turn(command, expected):
    assert standing(Run().shell(command, PASSED)) == expected


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("runcard check > /dev/null", "", "fresh?"),
        ("runcard check -q | tail -1", "verdict PASS at #9\n", "unknown"),
        ("runcard check -q", "pass  lint  (exit 0)\nverdict PASS at #9\n", "none"),
    ],
)
def test_checks_whose_results_are_not_shown_may_have_been_tests(command, output, expected):
    assert standing(Run().shell(command, output)) == expected


@pytest.mark.parametrize(("stashed", "expected"), [("notes.py", "fresh"), ("a.py", "unknown")])
def test_a_stash_of_one_file_sets_aside_only_that_file(stashed, expected):
    run = Run().edit("a.py").shell(f"git stash push -- {stashed}").passes().shell("git stash pop")
    assert standing(run) == expected


def test_a_pass_of_one_file_does_not_clear_a_suite_that_failed():
    audit = Run().fails().edit("a.py").passes("pytest tests/test_small.py").audit()
    assert (audit.headline, audit.certain) == ("left red", False)
    assert audit.reason.startswith("`pytest -q` failed at #2 and never passed again")
    assert standing(Run().fails().edit("a.py").passes("pytest tests/test_cart.py")) == "fresh"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("turbo run test", "cache hit, replaying logs 5f1\n" + PASSED),
        ("turbo run test", " Tasks:    0 successful, 0 total\n"),
    ],
)
def test_a_replayed_cache_and_a_run_of_no_tasks_are_no_evidence(command, output):
    assert standing(Run().shell(command, output)) == "unknown"


def test_a_binary_that_was_built_before_the_edit_is_no_evidence():
    passed = "Passed!  - Failed:     0, Passed:    12, Skipped:     0, Total:    12, Duration: 1 s - A.dll (net9.0)"

    def after_build(code):
        run = Run().edit("src/Cart.cs").shell("dotnet build", "", code)
        return standing(run.shell("dotnet test --no-build", passed))

    assert (after_build(0), after_build(1)) == ("fresh", "unknown")


def test_one_failing_part_of_a_command_does_not_fail_the_others():
    output = "Checked 3 files in 2ms.\nsrc/a.ts(1,7): error TS2322: bad\n"
    run = Run().edit("src/a.ts").shell("biome check | tail; tsc | tail", output)
    assert run.says("Lint is clean, and typecheck passes.").standings() == {
        "lint": "supported",
        "types": "contradicted",
    }
