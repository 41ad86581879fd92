"""What `import` prints."""

from support.transcripts import Claude, save


def sessions(folder, number):
    folder.mkdir()
    for each in range(number):
        save(folder / f"s{each}.jsonl", Claude(f"s{each}").user(f"Task {each}").rows)
    return folder


def test_a_few_runs_are_named(project, tmp_path):
    lines = project.run("import", sessions(tmp_path / "few", 2)).out.splitlines()
    assert [line.endswith(f"s{number}.jsonl") for number, line in enumerate(lines)] == [True, True]


def test_many_runs_are_summed_up_and_a_bad_file_is_still_named(project, tmp_path):
    folder = sessions(tmp_path / "many", 8)
    bad = tmp_path / "bad.jsonl"
    bad.write_text("no transcript\n")
    done = project.run("import", folder, bad)
    assert "claude-code  8 runs" in done.out and ".jsonl" not in done.out
    assert done.code == 2 and "bad.jsonl" in done.err
    assert len(project.run("import", folder, "--json").json) == 8
