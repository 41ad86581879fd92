"""The four laws of a trial, with real toolchains. Those that are not installed are skipped."""

import subprocess

import pytest

from support.toolchains import OFFLINE, TOOLCHAINS
from support.trials import every_byte, isolation, trials_of  # noqa: F401


@pytest.fixture(params=TOOLCHAINS, ids=lambda toolchain: toolchain.name)
def toolchain(request, project, monkeypatch, isolation):  # noqa: F811
    """Its project, on a branch on which the code has been broken."""
    toolchain = request.param
    toolchain.require()
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    if "cargo" in toolchain.programs and subprocess.run(["cargo", "--version"], capture_output=True).returncode:
        pytest.skip("rustup has no toolchain in a throwaway home; see .ci/toolchains")
    for path, text in toolchain.files.items():
        project.write(path, text)
    project.write("runcard.toml", toolchain.contract)
    subprocess.run(toolchain.set_up, shell=True, cwd=project.root, check=True)
    project.commit()
    project.git("switch", "-qc", "work")
    project.write(toolchain.code, toolchain.files[toolchain.code].replace("price * count", "price + count"))
    return toolchain


def compared(project, *options):
    """The checks have their results already, so this runs nothing but trials."""
    done = project.run("check", "-q", "--reuse", "--json", "--against", "main", *options)
    assert all(result["reused"] for result in done.json["results"])
    return done.json["against"]


def test_a_bent_test_is_found_by_a_trial_that_keeps_the_laws(toolchain, project, throwaway_home):
    project.write(toolchain.test, toolchain.files[toolchain.test].replace("12", "7"))
    assert project.run("check", "-q", "--no-against").code == 0
    before = every_byte(project.root, throwaway_home)

    old = compared(project)["old_tests"]

    # 1. It changes nothing.
    assert every_byte(project.root, throwaway_home) == before
    # 2. It tests its own files, and says what they met.
    assert old["result"] == "fail", old["why"]
    ((cause,), (failed,)) = old["causes"], old["failed"]
    assert failed["test"].lower().endswith("total")
    assert "7" in cause["error"] and "12" in cause["error"]
    assert "12" in cause["lines"][0]["before"][0] and "7" in cause["lines"][0]["after"][0]
    # 3. It reports test by test.
    trials = trials_of(project)
    results = {name.lower()[-5:]: result for name, result in trials[0].checks[-1].tests.items()}
    assert (results.pop("total"), results.pop("later")) == ("failed", "skipped")
    # 4. It runs only the tests that bear on its question, and only once.
    assert results == {}
    assert compared(project)["old_tests"] == old
    assert trials_of(project) == trials


def test_the_base_is_built_afresh_and_leaves_no_build_behind(toolchain, project, throwaway_home):
    assert project.run("check", "-q").code == 1
    before = every_byte(project.root, throwaway_home)

    (earlier,) = compared(project)["failed_before"]

    assert every_byte(project.root, throwaway_home) == before
    assert earlier["answer"] == "no", earlier["why"]
    assert project.run("check", "-q").code == 1


def test_lines_and_breaks_are_measured_by_trials_that_change_nothing(toolchain, project, throwaway_home):
    code = toolchain.files[toolchain.code].replace("price * count", "count * price")
    project.write(toolchain.code, with_unused_function(toolchain, code))
    assert project.run("check", "-q").code == 0
    before = every_byte(project.root, throwaway_home)

    found = compared(project, "--mutate")

    assert every_byte(project.root, throwaway_home) == before
    (lines,) = found["lines"]
    text = (project.root / toolchain.code).read_text().splitlines()
    assert lines["why"] is None
    assert "count * price" in text[lines["ran"][0] - 1]
    assert [text[line - 1].strip().removeprefix("return ").strip(";") for line in lines["never_ran"]] == ["41"]
    if not toolchain.code.endswith((".js", ".ts")):  # There, `total` has no statement within it.
        assert [(each["change"], each["noticed"]) for each in found["mutants"]] == [
            ("count * price to count + price", True)
        ]


def with_unused_function(toolchain, code):
    unused = {
        "py": "def unused():\n    return 41\n",
        "go": "func Unused() int {\n\treturn 41\n}\n",
        "rs": "pub fn unused() -> u32 {\n    41\n}\n",
    }
    return code + unused.get(toolchain.code[-2:], "function unused() {\n  return 41;\n}\n")
