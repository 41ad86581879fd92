"""Ad-hoc checks and project checks, from the command line."""

import shutil
import sys

import pytest

from support.project import FIXTURES, GOOD, tamper

PROJECT = f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n\n[[check]]\nid = 'lint'\nrun = 'true'\n"


def test_a_passing_lint_does_not_hide_failing_tests(project):
    project.write("value.txt", "bad\n")
    assert project.run("check", "--", GOOD).code == 1
    assert project.run("check", "--", "true").code == 1
    project.write("value.txt", "still bad\n")
    assert project.run("check", "--", "true").code == 3
    assert project.run("passed").code == 3
    project.write("value.txt", "good\n")
    assert project.run("check").code == 0
    assert GOOD in project.run("passed").out


def test_commands_are_keyed_by_their_words_and_folder(project):
    project.write("sub/value.txt", "bad\n")
    project.run("check", "--", *GOOD.split())
    project.run("check", "--", GOOD)
    project.run("check", "--", GOOD, cwd="sub")
    assert [check["result"] for check in project.run("check", "--json").json["checks"]] == ["pass", "fail"]


@pytest.mark.parametrize("by_command", [True, False])
def test_dropping_a_check_is_recorded(project, by_command):
    project.run("check", "--", "true")
    failing = project.run("check", "--json", "--", "false").json["checks"][1]["id"]
    assert project.run("check", "--drop", "false" if by_command else failing).code == 0
    assert project.run("passed").code == 1
    assert project.run("check").code == 0
    assert f"Dropped the check {failing}" in project.run("scorecard").out


def test_an_ad_hoc_command_never_replaces_the_projects_checks(project):
    project.write("runcard.toml", PROJECT)
    assert [project.run("check", "--", "echo", "hi").code, project.run("passed").code] == [3, 3]
    assert project.run("check", "--drop", "value").code == 2
    assert [project.run("check").code, project.run("passed").code] == [0, 0]


def test_a_task_takes_on_the_projects_checks(project):
    project.write("runcard.toml", PROJECT)
    project.write("value.txt", "bad\n")
    project.write("task.toml", "goal = 'Look good'\n[[check]]\nid = 'value'\nrun = 'echo fine'\n")
    project.run("start", "--contract", "task.toml")
    checked = project.run("check", "--json")
    assert checked.code == 1
    assert {check["id"]: check["result"] for check in checked.json["checks"]}["project:value"] == "fail"


def test_project_checks_follow_the_file_and_have_no_rounds(project):
    project.write("runcard.toml", PROJECT)
    for attempt in range(5):
        project.write("value.txt", f"bad {attempt}\n")
        assert project.run("check", "--json").json["verdict"]["value"] == "revise"
    project.write("runcard.toml", PROJECT.replace("good", "bad"))
    assert project.run("check", "--reuse", "--no-against").code == 0


def test_some_of_the_checks_give_a_partial_verdict(project):
    project.write("runcard.toml", PROJECT)
    checked = project.run("check", "lint", "--json")
    assert (checked.code, checked.json["verdict"]["partial"]) == (3, True)
    assert project.run("verdict", "pass").code == 2
    assert project.run("log", "--json").json[-1]["kind"] == "request.refused"


def test_a_baseline_judges_nothing_and_comes_first(project):
    project.write("runcard.toml", PROJECT)
    recorded = project.run("check", "--baseline", "--json")
    assert (recorded.code, recorded.json["verdict"]) == (0, None)
    assert [project.run("verdict", "pass").code, project.run("passed").code] == [2, 3]
    assert len(project.run("scorecard", "--json").json["starting_state"]["results"]) == 2
    project.run("check")
    assert project.run("check", "--baseline").code == 2


def test_ci_can_use_the_base_branchs_checks(project):
    project.write("runcard.toml", PROJECT)
    project.commit()
    project.write("runcard.toml", "[[check]]\nid = 'value'\nrun = 'true'\n")
    project.write("value.txt", "bad\n")
    assert project.run("check", "--contract-from", "HEAD").code == 1
    project.write("value.txt", "good\n")
    assert [project.run("check", "--contract-from", "HEAD").code, project.run("passed").code] == [0, 0]


def test_the_base_branchs_checks_displace_no_task(project):
    project.write("runcard.toml", "[[check]]\nid = 'lint'\nrun = 'true'\n")
    project.write("task.toml", "goal = 'g'\n[[check]]\nid = 'never'\nrun = 'false'\n")
    project.commit()
    project.run("start", "--contract", "task.toml")
    assert [project.run("check", *more).code for more in (["--contract-from", "HEAD"], [])] == [0, 1]


def test_a_linked_run_keeps_the_tasks_checks(project):
    project.write("runcard.toml", "[[check]]\nid = 'lint'\nrun = 'true'\n")
    project.write("task.toml", f"goal = 'g'\n[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    for command in (["start", "--contract", "task.toml"], ["check"], ["close", "--as", "dana"]):
        assert project.run(*command).code == 0
    project.write("value.txt", "bad\n")
    assert project.run("check").code == 1


def test_a_copied_project_does_not_show_the_originals_pass(project, tmp_path):
    project.run("check", "--", GOOD)
    shutil.copytree(project.root, tmp_path / "copy")
    assert [project.run(command, cwd="../copy").code for command in ("status", "scorecard", "passed")] == [2, 2, 3]
    assert "another workspace" in project.run("--ledger", project.database, "status", cwd="../copy").err


def test_an_empty_contract_is_refused(project):
    assert project.run("start", "--contract", project.write("task.toml", "")).code == 2


def test_a_later_failure_on_the_same_bytes_ends_the_pass(project, tmp_path):
    assert project.run("check", "--", "test", "!", "-e", tmp_path / "flag").code == 0
    (tmp_path / "flag").touch()
    assert [project.run("check").code, project.run("passed").code] == [1, 1]


def test_an_agents_own_run_of_the_tests_is_not_a_check(project):
    assert project.run("exec", "--", "echo", "3 passed in 0.01s").code == 0
    assert [project.run("verdict", "pass").code, project.run("passed").code] == [2, 3]


def test_passed_does_not_believe_an_edited_event(project):
    project.run("check", "--", "false")
    tamper(
        project.database,
        """UPDATE events SET body = replace(replace(body, '"fail"', '"pass"'), '"revise"', '"pass"')""",
    )
    done = project.run("passed")
    assert done.code == 1
    assert "cannot be trusted" in done.out
    assert "was altered" in project.run("status").out and not project.run("scorecard", "--json").json["safe_to_act"]


def test_history_never_scans_and_says_so(project):
    seq = project.run("check", "--json", "--", GOOD).json["verdict"]["seq"]
    project.write("value.txt", "bad\n")
    assert "History" in project.run("status", "--at", seq).out
    assert project.run("log", "--json").json[-1]["seq"] == seq
    now = project.run("status", "--json").json["verdict"]
    assert (now["standing"], now["invalidated_by"]["paths"]) == ("invalidated", ["value.txt"])
    assert project.run("status", "--at", seq, "--json").json["verdict"]["standing"] == "valid"
    assert project.run("status", "--at", "2999-01-01", "--json").json["verdict"]["standing"] == "invalidated"
    assert project.run("passed", "--at", seq).code == 2


def test_the_list_of_runs_speaks_of_the_present(project):
    project.run("check", "--", GOOD)
    assert project.run("runs", "--json").json[0]["standing"] == "valid"
    project.write("value.txt", "bad\n")
    assert project.run("runs", "--json").json[0]["standing"] == "invalidated"


def test_editing_a_projection_changes_no_decision(project):
    project.run("check", "--", "false")
    project.run("runs")
    tamper(
        project.database, "UPDATE projected_runs SET verdict = 'pass'", "UPDATE projected_checks SET result = 'pass'"
    )
    assert [project.run("passed").code, project.run("verdict", "pass").code] == [1, 2]
    project.run("rebuild")
    assert project.run("runs", "--json").json[0]["verdict"] == "revise"


def test_a_command_keeps_the_conditions_that_are_not_given_again(project):
    assert project.run("check", "--expect", "seven", "--", "echo", "six").code == 1
    assert project.run("check", "--timeout", "60", "--", "echo", "six").code == 1
    assert project.run("check", "--expect", "six", "--", "echo", "six").code == 0


def test_the_worker_of_a_task_cannot_ask_less_of_a_command(project):
    project.write("runcard.toml", "goal = 'g'\nowner = 'dana'\n")
    project.run("check", "--expect", "seven", "--as", "dana", "--", "echo", "six")
    assert project.run("check", "--expect", "six", "--", "echo", "six").code == 2
    assert project.run("check", "--expect", "six", "--as", "dana", "--", "echo", "six").code == 0


def test_a_pytest_that_is_ended_before_it_reports_is_unknown(project):
    project.write("test_it.py", "import os\ndef test_a(): os._exit(0)\ndef test_b(): assert False\n")
    assert project.run("check", "--", sys.executable, "-m", "pytest", "-q").code == 3


@pytest.mark.parametrize("also_at_the_root", [False, True])
def test_covers_is_also_read_from_the_folder_in_which_it_was_typed(project, also_at_the_root):
    project.write("web/src/a.txt", "a")
    if also_at_the_root:
        project.write("src/a.txt", "a")
    assert project.run("check", "--covers", "src/**", "--", "grep", "-q", "a", "src/a.txt", cwd="web").code == 0
    project.write("web/src/a.txt", "z")
    assert project.run("check", "--reuse").code == 1


def test_a_pattern_that_names_no_file_is_pointed_out(project):
    project.write("runcard.toml", "protect = ['test/**']\n" + PROJECT + "covers = ['value.txt', 'valeu.txt']\n")
    said = project.run("check").err
    assert ("'test/**'" in said, "'valeu.txt'" in said, "'value.txt'" in said) == (True, True, False)


def test_nothing_is_reused_where_nothing_is_watched(project):
    run = project.run("start", "--no-workspace").out.strip()
    assert project.run("check", "--run", run, "--", GOOD).code == 0
    project.write("value.txt", "bad\n")
    assert project.run("check", "--run", run, "--reuse").code == 1


def test_an_altered_result_is_not_reused(project):
    project.run("check", "--", "false")
    tamper(project.database, """UPDATE events SET body = replace(body, '"fail"', '"pass"')""")
    assert project.run("check", "--reuse").code == 1


def test_imports_in_the_home_folder_do_not_make_it_every_projects_workspace(project, throwaway_home):
    (folder := throwaway_home / "notes").mkdir()
    assert project.run("import", FIXTURES / "transcripts/claude-code.jsonl", cwd=throwaway_home).code == 0
    assert f"Watching only {folder}" in project.run("check", "--", "true", cwd=folder).err
    (throwaway_home / ".bash_history").write_text("ls")
    assert project.run("passed", cwd=folder).code == 0


def test_the_list_of_runs_says_that_a_pass_is_partial(project):
    project.write("runcard.toml", PROJECT)
    project.run("check", "lint")
    assert "PASS (partial)" in project.run("runs").out


def test_a_password_given_as_the_ledger_is_not_repeated(project):
    refused = project.run("--ledger", "host=db Password = hunter22", "runs")
    assert (refused.code, "hunter22" in refused.err) == (2, False)


def test_a_project_check_can_be_given_as_a_command_in_its_own_folder(project):
    project.write("web/a.py", "")
    project.write("runcard.toml", "[[check]]\nid = 'web'\nrun = 'ls a.py'\ncwd = 'web'\ncovers = ['*.py']\n")
    assert project.run("check", "--", "ls", "a.py", cwd="web").code == project.run("passed").code == 0
