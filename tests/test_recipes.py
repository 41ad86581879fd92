"""The recipes of docs/ci.md, really run: each installs this checkout from a local git repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.project import GOOD, Project

ROOT = Path(__file__).parents[1]
WORKFLOW = ROOT / "docs/recipes/github-actions.yml"
PLACEHOLDER = "https://github.com/OWNER/runcard"
TOOLS = os.path.dirname(sys.executable)
# pip builds and installs runcard alone, and finds the rest in this environment, so no index is needed.
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one as the value of `build_isolation`.
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    "PYTHONPATH": str(Path(pytest.__file__).parents[1]),
}


def checks(command):
    return f"[[check]]\nid = 'suite'\ndone = 'The value is good'\nrun = '''{command}'''\n"


@pytest.fixture
def source(tmp_path):
    """A repository that holds runcard, and its commit."""
    made = Project(tmp_path / "source")
    for folder in ("ledger", "projections", "cli"):
        shutil.copytree(ROOT / folder, made.root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, made.root)
    made.commit()
    return made.root.as_uri(), made.git("rev-parse", "HEAD").strip()


def filled_in(recipe, source):
    return recipe.read_text().replace(PLACEHOLDER, source[0]).replace("COMMIT", source[1])


def shell(project, words, **variables):
    environment = os.environ | OFFLINE | {"PATH": f"{TOOLS}:{os.environ['PATH']}"} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(words, cwd=project.root, env=environment, text=True, **pipes)


def test_actionlint_accepts_the_workflow_and_would_notice_an_injection(project):
    if not shutil.which("actionlint", path=f"{TOOLS}:{os.environ['PATH']}"):
        pytest.skip("actionlint is not installed: run .ci/install-actionlint")
    unsafe = project.write("unsafe.yml", WORKFLOW.read_text().replace("$BASE", "${{ github.head_ref }}"))

    assert (done := shell(project, ["actionlint", WORKFLOW, *ROOT.glob(".github/workflows/*")])).returncode == 0, (
        done.stdout
    )
    assert "potentially untrusted" in shell(project, ["actionlint", unsafe]).stdout


def test_nothing_that_a_pull_requests_author_writes_is_expanded_in_the_workflow():
    scripts = [step["run"] for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["check"]["steps"] if "run" in step]

    assert scripts and not any("${{" in script for script in scripts)


def test_the_workflow_holds_a_pull_request_to_the_base_branchs_checks(project, source, tmp_path):
    workflow = yaml.safe_load(filled_in(WORKFLOW, source))
    install, *steps = [step for step in workflow["jobs"]["check"]["steps"] if "run" in step]
    runner, summary = tmp_path / "runner temp", tmp_path / "summary.md"
    cache = tmp_path / "cache"
    cache.mkdir()

    def job(base, steps=steps, event="pull_request", accepted_by="", is_labelled=False):
        for earlier in (summary, *runner.glob("ledger.db*")):
            earlier.unlink(missing_ok=True)
        for kept in cache.glob("ledger.db*") if is_labelled else ():
            shutil.copy(kept, runner)
        variables = {**workflow["env"], "RUNNER_TEMP": str(runner), "GITHUB_STEP_SUMMARY": str(summary)}
        own, failure = {"BASE": base, "GITHUB_EVENT_NAME": event, "ACCEPTED_BY": accepted_by, "TOKEN": "t"}, None
        for step in steps:
            if not failure or step.get("if") == "${{ !cancelled() }}":
                done = shell(project, ["bash", "--norc", "-eo", "pipefail", "-c", step["run"]], **variables | own)
                failure = failure or (done if done.returncode else None)
        for made in runner.glob("ledger.db*") if accepted_by and not failure else ():
            shutil.copy(made, cache)
        return failure

    def commit(**files):
        for name, text in files.items():
            project.write(name.replace("_", "."), text)
        project.commit()
        return project.git("rev-parse", "HEAD").strip()

    without_checks, base = commit(), commit(runcard_toml=checks(GOOD))
    assert job(base, [install]) is None

    project.git("switch", "-c", "$(touch${IFS}injected)")
    commit(value_txt="bad\n", runcard_toml=checks("true"))
    assert job(base).returncode == 1
    assert "REVISE" in summary.read_text().upper() and "The value is good" in summary.read_text()

    commit(value_txt="good again\n", runcard_toml="not even TOML")
    assert job(base) is None
    assert "PASS" in summary.read_text() and "author's report" not in summary.read_text()

    project.git("init", "-q", "--bare", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    commit(runcard_toml=checks(GOOD))
    assert project.run("push", "origin", "--base", base).code == 0
    assert job(base) is None and "author's report" in summary.read_text()

    tested = commit(runcard_toml=checks("sh test.sh"), test_sh=GOOD)
    commit(value_txt="bad\n", test_sh="grep -q bad value.txt")
    assert job("HEAD^1").returncode == 3
    assert job("HEAD^1", accepted_by="ana") is None and "ana" in summary.read_text()
    assert "Ready: the head passed" in summary.read_text()
    assert job(tested, event="merge_group") is None
    commit(README_md="A later push.\n")
    assert job(tested, is_labelled=True) is None
    assert job(tested).returncode == 3
    commit(test_sh="true")
    assert job(tested, is_labelled=True).returncode == 3

    assert "has no runcard.toml" in job(without_checks).stdout
    assert "There is no scorecard." in summary.read_text()
    assert project.git("status", "--porcelain") == ""


def test_pre_commit_guards_commits_and_pushes(project, source, tmp_path):
    def git(*words):
        return shell(project, ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *words])

    def commit(value, *options):
        project.write("value.txt", value)
        return git("commit", "-a", "-m", "Work", *options)

    log = tmp_path / "pythons.txt"
    project.write("runcard.toml", checks(f"command -v python >> {log} && {GOOD}"))
    project.write(".pre-commit-config.yaml", filled_in(ROOT / "docs/recipes/pre-commit-config.yaml", source))
    project.commit()
    project.git("init", "-q", "--bare", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    assert shell(project, [sys.executable, "-m", "pre_commit", "install"]).returncode == 0

    refused = commit("bad\n")
    assert refused.returncode == 1 and "verdict REVISE" in refused.stdout, refused.stdout
    project.git("add", "value.txt")
    project.write("value.txt", "good, but not staged\n")
    assert git("commit", "-m", "Work").returncode == 1
    assert (done := commit("good again\n")).returncode == 0, done.stdout
    assert (done := git("push", "origin", "main")).returncode == 0, done.stdout
    assert set(log.read_text().splitlines()) == {f"{TOOLS}/python"}

    commit("good, but untested\n", "--no-verify")
    refused = git("push", "origin", "main")
    assert refused.returncode == 1 and "no full PASS was given" in refused.stdout, refused.stdout
