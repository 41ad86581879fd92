"""A PASS that is partial, or was given elsewhere, says so in each view that names it."""

from support.project import GOOD, Project


def test_a_partial_pass_is_marked_in_the_list_of_runs_and_in_a_trajectory(project, ledger):
    run = ledger.run({"check": [{"id": "a", "run": "true"}, {"id": "b", "run": "true"}]})
    for checks, partial in ((("a",), True), ((), False)):
        run.check(*checks)
        for said in (project.run("runs", "--json").json[0], project.run("export", "--atif").json["extra"]):
            assert said["verdict"] == "pass" and said["partial"] is partial


def test_a_copied_pass_is_not_known_to_hold(project, tmp_path):
    project.run("check", "--", GOOD)
    project.run("export", "-o", tmp_path / "bundle")
    elsewhere = Project(tmp_path / "elsewhere")
    run = elsewhere.run("import", "--json", tmp_path / "bundle").json[0]["run"]
    assert "PASS" in project.run("runs").out and "PASS" not in elsewhere.run("runs").out
    outcomes = elsewhere.run("diff", run, run, "--json").json["outcomes"]
    assert [field["a"] for field in outcomes if field["path"] == "standing"] == ["unknown"]
