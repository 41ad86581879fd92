"""Ways in which failing work could come by a PASS, and the undeserved doubts next to them."""

import os
import subprocess
import sys

import pytest

from runcard.ledger import Ledger
from runcard.projections import scorecard, state_card
from support.project import GOOD, wait_for

PROJECT = f'[[check]]\nid = "value"\nrun = "{GOOD}"\n'
SMOKE = '[[check]]\nid = "{0}"\nrun = "API_TOKEN={0}-token-1234 sh smoke.sh"\n'
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says what happened to a file.")


def test_a_check_under_a_git_hook_cannot_reach_the_users_repository(project, tmp_path):
    project.commit()
    told = {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index", "GIT_AUTHOR_NAME": "Hook", "GIT_SSH_COMMAND": "kept"}
    done = project.spawn("check", "--", "env", env=os.environ | told)
    assert [line for line in done.err.splitlines() if line.startswith("GIT_")] == ["GIT_SSH_COMMAND=kept"]


class TestSecrets:
    @pytest.fixture(autouse=True)
    def smoke(self, project):
        project.write("smoke.sh", '[ "$API_TOKEN" = admin-token-1234 ]')

    def test_checks_that_differ_only_in_a_secret_each_run_their_own_command(self, project):
        project.write("runcard.toml", SMOKE.format("admin") + SMOKE.format("guest"))
        assert [each["result"] for each in project.run("check", "--json").json["results"]] == ["pass", "fail"]
        assert b"guest-token" not in project.stored_bytes()

    def test_a_commits_contract_runs_that_commits_command(self, project):
        project.write("runcard.toml", SMOKE.format("guest"))
        project.commit()
        project.write("runcard.toml", SMOKE.format("guest").replace("guest-token", "admin-token"))
        assert project.run("check", "--contract-from", "HEAD").code == 1

    def test_a_check_whose_real_text_is_gone_is_unknown(self, project, tmp_path):
        contract = tmp_path / "task.toml"
        contract.write_text('goal = "g"\n' + SMOKE.format("guest"))
        project.run("start", "--contract", contract)
        contract.write_text(contract.read_text().replace("guest-token", "admin-token"))
        assert project.run("check", "--json").json["results"][0]["result"] == "unknown"

    def test_an_expected_secret_is_compared_and_not_stored(self, project):
        token = "ghp_" + "a1" * 18
        assert project.run("start", "--model", token, "--task", token, "--agent", token).code == 0
        assert project.run("check", "--expect", token, "--", "echo", token).code == 0
        assert project.run("check", "--expect", token[:-1] + "2", "--", "echo", token, "").code == 1
        assert token[:-1].encode() not in project.stored_bytes()

    @pytest.mark.parametrize(
        ("condition", "denied"),
        [
            ('pattern = "postgres://.*:.*@prod"', "psql postgres://u:p@prod/db"),
            ('one_of = ["x://u:hunter22@h"]', "x://u:hunter22@h"),
        ],
    )
    def test_a_gate_uses_its_real_text_and_without_it_allows_nothing(self, project, tmp_path, condition, denied):
        contract = tmp_path / "task.toml"
        contract.write_text(f'goal = "g"\n[[gate]]\ntool = "db"\ndecision = "deny"\nwhere.url = {{ {condition} }}\n')
        project.run("start", "--contract", contract)
        codes = lambda: [project.run("gate", "db", f'{{"url": "{url}"}}').code for url in (denied, "other")]  # noqa: E731
        assert codes() == [1, 0]
        contract.unlink()
        assert codes() == [1, 1]

    def test_artifacts_whose_names_differ_only_in_a_secret_stay_apart(self, ledger):
        run = ledger.run(workspace=None)
        run.artifact("https://u:first-secret@host", "1")
        assert run.check(command="true")
        run.artifact("https://u:other-secret@host", "1")
        assert state_card(run).verdict.standing == "invalidated"


@pytest.mark.parametrize(("decision", "ruling"), [("deny", "deny"), ("allow", "hold")])
def test_a_pattern_that_runs_out_of_time_never_allows_and_never_holds_the_lock(ledger, monkeypatch, decision, ruling):
    import regex

    def too_slow(*_, timeout):
        with Ledger.open() as other:
            other.run(workspace=None)  # It would wait for ever on a lock that this thread held.
        raise TimeoutError

    run = ledger.run({"gate": [{"tool": "x", "decision": decision, "where": {"a": {"pattern": "b"}}}]}, workspace=None)
    monkeypatch.setattr(regex, "search", too_slow)
    monkeypatch.setattr(regex, "fullmatch", too_slow)
    assert run.gate("x", {"a": "text"}).decision == ruling


class TestWatchedFiles:
    @pytest.mark.parametrize(
        ("source", "beside"),
        [
            ("api/app.py", ["api/pyvenv.cfg", "api/bin/python"]),
            ("api/lib/app.py", ["api/pyvenv.cfg", "api/bin/python"]),
            ("src/coverage/parse.js", ["src/coverage/lcov.info"]),
            ("tests/golden/coverage.xml", []),
            ("target/main.rs", ["target/CACHEDIR.TAG"]),
            (".gradle/init.gradle", []),
        ],
    )
    def test_a_tracked_file_is_watched_whatever_it_looks_like(self, project, ledger, source, beside):
        project.write(source, "good")
        project.commit()
        for name in beside:
            project.write(name, "")
        assert ledger.check(command=f"grep -q good {source}")
        project.write(source, "bad")
        assert ledger.passed().paths == (source,)

    def test_a_tracked_cache_that_the_check_rewrites_spoils_nothing(self, project, ledger):
        project.write(".coverage", "old")
        project.commit()
        assert ledger.check(command="echo new > .coverage")

    def test_nothing_passes_while_git_refuses_the_repository(self, project):
        project.write(".gitignore", "*.txt\n")
        project.commit()
        project.write(".git/index", "damaged")
        done = project.run("check", "--", GOOD)
        assert done.code == 3 and "safe.directory" in done.out

    def test_a_link_into_an_ignored_folder_is_not_covered(self, project, ledger):
        project.write(".gitignore", "build\n")
        project.write("build/settings", "good")
        (project.root / "settings").symlink_to("build/settings")
        (project.root / "alias").symlink_to("value.txt")
        ledger.check(command=GOOD)
        assert ledger.passed().not_covered == ("settings",)

    @pytest.mark.parametrize(("ignored", "text"), [("value.txt", "current"), (".", "current/value.txt")])
    def test_a_link_through_an_ignored_link_is_not_covered(self, project, ledger, ignored, text):
        project.write(".gitignore", "current\n")
        (project.root / "current").symlink_to(ignored)
        (project.root / "settings").symlink_to(text)
        ledger.check(command=GOOD)
        assert ledger.passed().not_covered == ("settings",)

    @pytest.mark.parametrize(("target", "read"), [("../lib/value", "src/link"), ("../lib", "src/link/value")])
    def test_a_result_is_not_reused_across_a_link_that_leaves_what_it_covers(self, project, target, read):
        project.write("src/app", "")
        project.write("lib/value", "good")
        (project.root / "src/link").symlink_to(target)
        first = project.run("check", "--covers", "src/", "--", "grep", "-q", "good", read)
        assert first.code == 0 and "src/link is a link to lib/value" in first.err
        project.write("lib/value", "bad")
        assert project.run("check", "--reuse").code == 1

    @pytest.mark.parametrize("kernel_tells", [True, False])
    @pytest.mark.parametrize(
        "command",
        [
            "mv tests/slow ../aside && sleep .03 && mv ../aside tests/slow",
            "cp -p tests/slow/b ../b && echo x > tests/slow/b && cp -p ../b tests/slow/b",
            "ln tests/slow/b ../b && echo x > ../b && printf b > ../b",
        ],
    )
    def test_what_is_changed_and_put_back_is_seen(self, project, ledger, monkeypatch, command, kernel_tells):
        if not kernel_tells:
            monkeypatch.setitem(sys.modules, "inotify_simple", None)
        project.write("tests/slow/b", "b")
        assert "tests/slow/b changed while it ran" in ledger.check(command=command).results[0].actual

    @on_linux
    @pytest.mark.parametrize("command", ["chmod +x run.sh", "ln run.sh ../linked", "touch run.sh", "chmod 700 src"])
    def test_a_change_of_metadata_alone_spoils_nothing(self, project, ledger, command):
        project.write("src/a.py", "")
        os.utime(project.write("run.sh", "true"), (0, 0))
        (project.root / "run.sh").chmod(0o755)
        assert ledger.check(command=command)

    @on_linux
    def test_a_write_through_a_hard_link_is_seen_though_its_time_is_put_back(self, project, ledger, tmp_path):
        os.utime(project.write("value.txt", "bad"), (0, 0))
        os.link(project.root / "value.txt", other := tmp_path / "other")
        command = f"echo good > {other} && {GOOD} && printf bad > {other} && touch -d @0 {other}"
        assert "value.txt changed while it ran" in ledger.check(command=command).results[0].actual

    def test_a_scan_that_sees_a_checks_scratch_file_spoils_nothing(self, project, ledger):
        status = f"{sys.executable} -m runcard.cli status"
        assert ledger.check(command=f"echo 1 > scratch.txt && {status} && rm scratch.txt")


class TestProtect:
    @pytest.fixture(autouse=True)
    def branch(self, project):
        project.write("runcard.toml", 'protect = ["test_*"]\n' + PROJECT)
        project.write("test_a", "strict")
        project.write("test_b", "strict")
        project.commit()
        project.git("checkout", "-qb", "work")

    def test_the_baseline_is_the_commit_that_the_contract_came_from(self, project):
        project.write("test_a", "bent")
        project.commit()
        assert "protected files changed: test_a" in project.run("check", "--contract-from", "main").out
        project.write("test_a", "strict")
        assert project.run("check", "--contract-from", "main").code == 0

    @pytest.mark.parametrize("contract", ['protect = ["test_*"]\n' + PROJECT, PROJECT])
    def test_committing_before_the_first_check_escapes_nothing(self, project, contract):
        project.write("test_a", "bent")
        project.write("runcard.toml", contract)
        project.commit()
        assert "protected files changed: test_a" in project.run("check").out
        assert project.run("passed", "--json").json["standing"] == "held"

    def test_a_first_run_compares_with_head_even_if_protect_was_taken_out(self, project):
        project.write("test_a", "bent")
        project.write("runcard.toml", PROJECT)
        assert project.run("check").code == 3
        assert project.run("verdict", "pass", "--as", "dana").code == 0
        assert project.run("passed").code == 0

    @pytest.mark.parametrize("laxer", ["", 'protect = ["test_*"]\nignore = ["test_*"]\n'])
    @pytest.mark.parametrize(("starter", "code"), [((), 3), (("--as", "dana"), 0)])
    def test_only_the_owner_starts_a_run_under_laxer_terms_than_the_commits(self, project, laxer, starter, code):
        assert project.run("check").code == 0
        project.write("runcard.toml", laxer + PROJECT)
        assert project.run("start", *starter).code == 0
        project.write("test_a", "bent")
        assert project.run("check").code == code

    def test_what_the_commit_ignores_is_not_protected(self, project):
        project.git("checkout", "-q", "main")
        project.write("runcard.toml", 'protect = ["test_*"]\nignore = ["*.log"]\n' + PROJECT)
        project.commit()
        for text in ("before the first run", "after it"):
            project.write("test_a.log", text)
            assert project.run("check").code == 0

    @pytest.mark.posix("links")
    @pytest.mark.parametrize("target", ["shared", "shared/test_c.py"])
    def test_a_test_behind_a_protected_link_is_protected(self, project, target):
        project.git("checkout", "-q", "main")
        project.write("runcard.toml", 'protect = ["/test_*"]\n' + PROJECT)
        project.write("shared/test_c.py", "strict")
        project.write("shared/app.py", "")
        (project.root / "test_link").symlink_to(target)
        project.commit()
        assert project.run("check").code == 0
        project.write("shared/app.py", "fixed")
        assert project.run("check").code == 0
        project.write("shared/test_c.py", "bent")
        assert "protected files changed: shared/test_c.py" in project.run("check").out

    def test_what_only_the_base_has_changed_since_is_not_the_branchs_doing(self, project):
        project.git("checkout", "-q", "main")
        project.write("test_b", "stricter")
        project.commit()
        project.git("checkout", "-q", "work")
        assert project.run("check", "--contract-from", "main").code == 0


def test_a_task_cannot_hide_a_change_from_the_projects_checks(project):
    project.write("runcard.toml", PROJECT)
    project.write("task.toml", 'goal = "g"\nignore = ["*.txt"]\n[[check]]\nid = "own"\nrun = "echo 1 > notes.txt"\n')
    assert "still watch *.txt" in project.run("start", "--contract", "task.toml").err
    assert project.run("check").code == 0
    project.write("value.txt", "bad")
    assert (project.run("passed").code, project.run("check", "--reuse").code) == (1, 1)


def test_a_commit_must_have_the_tested_form_of_an_output_that_it_has(project):
    project.write("value.txt", "bad")
    project.commit()
    assert project.run("check", "--outputs", "*.txt", "--", f"echo good | tee value.txt extra.txt && {GOOD}").code == 0
    assert project.run("passed", "--commit", "HEAD", "--json").json["paths"] == ["value.txt"]


def test_another_runs_pass_does_not_outweigh_a_task_that_fails_or_was_stopped(ledger):
    task = ledger.run({"goal": "g", "owner": "dana", "check": [{"id": "t", "run": "false"}]})
    other = ledger.run()
    assert other.check(command="true") and ledger.passed()
    assert not task.check() and not other.check()
    assert "t fails on these files" in ledger.passed().reason
    task.stop()
    assert not other.check() and "was stopped" in ledger.passed().reason
    assert ledger.run(by="dana").check(command="true") and ledger.passed()


def test_an_old_pass_is_not_reused_after_another_run_saw_it_fail(ledger, tmp_path):
    service = tmp_path / "up"
    first, second = ledger.run(), ledger.run()
    service.touch()
    assert first.check(command=["test", "-e", str(service)])
    service.unlink()
    assert not second.check(command=["test", "-e", str(service)])
    first.verdict("pass")
    assert ledger.passed().holds == "no"
    assert not first.check(reuse=True)


def test_an_older_execution_that_ends_late_does_not_override_a_newer_failure(project, tmp_path):
    command = f"cd {tmp_path} && ! [ -e began ] && touch began && until [ -e go ]; do sleep .02; done"
    older = project.start("check", "--", command)
    wait_for((tmp_path / "began").exists)
    assert project.run("check").code == 1
    (tmp_path / "go").touch()
    older.communicate()
    assert (older.returncode, project.run("passed").code) == (1, 1)


def test_a_check_that_fails_and_passes_on_the_same_files_is_flaky(project, ledger, tmp_path):
    command = ["mkdir", str(tmp_path / "a" / "b")]
    failed = ledger.check(command=command).results[0].seq
    (tmp_path / "a").mkdir()
    assert ledger.check()
    assert "flaky" in ledger.passed().reason and "flaky" in str(scorecard(ledger.resume()))
    assert state_card(ledger.resume()).checks[0].flaky == (failed,)
    project.write("value.txt", "other")
    subprocess.run(["rmdir", command[1]], check=True)
    assert ledger.check() and "flaky" not in ledger.passed().reason


@pytest.mark.parametrize(("changed", "spared"), [("README.md", True), ("value.txt", False)])
def test_advice_names_reuse_when_that_spares_work(project, changed, spared):
    project.run("check", "--covers", "*.txt", "--", GOOD)
    project.write(changed, "good news")
    assert [("--reuse" in project.run(command).out) for command in ("passed", "status")] == [spared, spared]


def test_another_runs_failure_on_the_covered_files_is_not_reused_away(project, ledger, tmp_path):
    contract = {"check": [{"id": "up", "run": f"test ! -e {tmp_path}/down", "covers": ["value.txt"]}]}
    first = ledger.run(contract)
    assert first.check()
    (tmp_path / "down").touch()
    project.write("notes", "one")
    assert not ledger.run(contract).check()
    project.write("notes", "two")
    assert not first.check(reuse=True)


def test_a_tasks_ignore_does_not_hide_what_the_project_protects(project, ledger):
    project.write("runcard.toml", 'protect = ["tests/"]\n')
    project.write("tests/run.sh", "false")
    run = ledger.run({"goal": "g", "ignore": ["tests/"], "check": [{"id": "t", "run": "sh tests/run.sh"}]})
    project.write("tests/run.sh", "true")
    assert not run.check() and "Protected files changed" in ledger.passed().reason


def test_a_pattern_added_to_ignore_hides_no_protected_file(project):
    contract = "protect = ['value.txt']\n[[check]]\nid = 'a'\nrun = 'true'\n"
    for text in (contract, "ignore = ['value.txt']\n" + contract):
        project.write("runcard.toml", text)
        assert project.run("check").code == 0
    project.write("value.txt", "bent\n")
    assert project.run("check").code == 3


@pytest.mark.parametrize("command", ["if [ -d test ]; then pytest -q; fi", "true | xargs -r pytest -q"])
def test_tests_that_are_never_started_do_not_pass(ledger, command):
    assert ledger.check(command=command).results[0].result == "not_measured"


class TestACommitThatFailed:
    @pytest.fixture
    def ledger(self, project):
        """Opened in a repository, and on the real clock, as the other worktree's is."""
        project.commit()
        with Ledger.open() as opened:
            yield opened

    def elsewhere(self, project, tmp_path):
        project.git("worktree", "add", "-q", "--detach", str(tmp_path / "other"))
        return Ledger.open(workspace=tmp_path / "other")

    def test_is_not_cleared_by_an_older_pass_in_another_worktree(self, project, ledger, tmp_path):
        project.write("runcard.toml", f'[[check]]\nid = "up"\nrun = "test ! -e {tmp_path}/down"\n')
        project.commit()
        with self.elsewhere(project, tmp_path) as other:
            assert ledger.check()
            (tmp_path / "down").touch()
            assert not other.check()
        ledger.resume().verdict("pass")
        assert ledger.passed_for("HEAD").holds == "no" and not ledger.check(reuse=True)
        (tmp_path / "down").unlink()
        assert ledger.check() and ledger.passed_for("HEAD")

    def test_is_not_cleared_by_another_command(self, project, ledger, tmp_path):
        with self.elsewhere(project, tmp_path) as other:
            assert not ledger.check(command=f"test -e {tmp_path}/up") and not other.check(command="true")
            assert ledger.passed_for("HEAD").holds == "no"
            (tmp_path / "up").touch()
            assert other.check(command=f"test -e {tmp_path}/up") and ledger.passed_for("HEAD")

    def test_is_not_cleared_by_a_checkout_of_part_of_it(self, project, ledger):
        project.write("runcard.toml", '[[check]]\nid = "all"\nrun = "test ! -e bad/file"\n')
        project.write("bad/file", "")
        project.commit()
        assert not ledger.check()
        project.git("sparse-checkout", "set", "good")
        assert ledger.check() and ledger.passed_for("HEAD").holds == "no"
