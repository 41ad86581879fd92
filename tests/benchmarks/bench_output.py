"""A check that prints 100 MB."""

import shutil

from measuring import Row, best, command, ms

SIZE = 10**8


def printed(path, line, last=""):
    written = number = 0
    with open(path, "w") as file:
        while written < SIZE:
            written += file.write(line(number))
            number += 1
        file.write(last.format(number))
    script = path.with_suffix(".sh")
    script.write_text(f"#!/bin/sh\ncat '{path}'\n")
    script.chmod(0o755)
    return script


def measure(bench):
    project = bench.folder / "project"

    def checking(script):
        work = command(bench.runcard, "check", "-q", "--", script, cwd=project)

        def prepare():
            shutil.rmtree(project, ignore_errors=True)
            (project / ".runcard").mkdir(parents=True)

        work.prepare = prepare
        return work

    def verbose_line(number):
        return (
            f"tests/test_module_{number // 50}.py::test_case_{number} PASSED".ljust(72) + f" [{number // 13_000:3}%]\n"
        )

    plain = printed(
        bench.folder / "plain", lambda number: f"Line {number} has ordinary words that say nothing to anyone.\n"
    )
    verbose = printed(bench.folder / "verbose", verbose_line, "=== {} passed in 9.00s ===\n")
    dots = printed(
        bench.folder / "dots", lambda number: "." * 72 + f" [{number // 13_000:3}%]\n", "{} passed in 9.00s\n"
    )
    base, *times = best(*map(checking, (plain, verbose, dots)), rounds=3)
    for form, took in zip(("pytest -v", "pytest -q"), times, strict=True):
        yield Row(
            f"`check` on 100 MB of `{form}` output: over 100 MB of plain text", took / base, ms(took, base), at_most=2
        )
