"""Which commands lint, check types or build."""

import re
from collections.abc import Sequence
from typing import Literal

from ..shell.options import names
from ..shell.wrappers import program_of, subcommand_of, unwrap
from .programs import TASK_RUNNERS

ToolSubject = Literal["lint", "types", "build", "checks"]  # `checks` may be any of the others, or all.

_PROGRAMS: dict[str, tuple[ToolSubject, ...]] = {
    **dict.fromkeys(
        names(
            "ruff flake8 pylint pyflakes eslint oxlint biome stylelint markdownlint markdownlint-cli2 golangci-lint "
            "staticcheck revive rubocop shellcheck actionlint hadolint yamllint swiftlint ktlint phpcs clang-tidy xo"
        )
        | {"go vet", "deno lint", "next lint", "mix credo"},
        ("lint",),
    ),
    **dict.fromkeys(names("mypy pyright basedpyright pyre ty vue-tsc svelte-check phpstan psalm"), ("types",)),
    "deno check": ("types",),
    **dict.fromkeys(("tsc", "tsgo", "cargo check"), ("types", "build")),
    **dict.fromkeys(("cargo clippy", "dart analyze", "flutter analyze"), ("lint", "types", "build")),
    **dict.fromkeys(
        names("javac rustc gcc g++ clang clang++ cc xcodebuild ninja webpack tsup py_compile compileall sphinx-build")
        | {f"{program} build" for program in names("go cargo dotnet swift zig next vite astro nuxt docker uv poetry")}
        | {"go install", "cargo install", "cmake --build", "mix compile"},
        ("build", "types"),
    ),
    **dict.fromkeys(("pre-commit run", "prek run", "lefthook run", "runcard check"), ("checks",)),
}
_TASK_WORDS: dict[ToolSubject, str] = {
    "lint": "lint lints eslint vet clippy ruff",
    "types": "typecheck typechecks types type tsc mypy pyright",
    "build": "build compile assemble package",
    "checks": "check checks ci verify validate all qa precommit preflight",
}
_FORMATTERS = names(
    "fmt format black isort yapf prettier dprint gofmt goimports rustfmt pre-commit prek codespell typos"
)
_EVERYDAY_PROGRAMS = names("cd echo git gh grep rg head tail cat ls sed wc sort rm mkdir")  # Spared the rest.
_TASK_RUNNERS = names("mvn mvnw gradle gradlew sbt bazel tox nox").union(TASK_RUNNERS)


def subjects_of(argv: Sequence[str]) -> tuple[ToolSubject, ...]:
    if argv[0] in _EVERYDAY_PROGRAMS:
        return ()
    words = list(argv)
    while (wrapped := unwrap(words)) and not wrapped.may_be_task:
        words = wrapped.argv
    if len(words) > 2 and words[1] == "-m":
        words = words[2:]
    program = program_of(words[0])
    rest = subcommand_of(program, words[1:]).arguments
    if not {"--version", "--help", "version"}.isdisjoint(rest) or rest[:1] in (["format"], ["fmt"]):
        return ()
    if known := _PROGRAMS.get(" ".join([program, *rest[:1]])) or _PROGRAMS.get(program):
        return known
    if program in _TASK_RUNNERS:
        tasks = [word for word in rest if word[:1] != "-" and word != "run" and "=" not in word and not word.isdigit()]
        if tasks and tasks[0] in _PROGRAMS:
            return _PROGRAMS[tasks[0]]
        name = " ".join(tasks if program.endswith("make") else tasks[:1]) or "build" * program.endswith("make")
    else:
        name = words[0] if "/" in words[0] else " ".join(rest[:1]) if program in ("sh", "bash") else ""
    said = set(re.findall(r"[a-z]+", name.lower()))
    found = tuple(subject for subject, known_words in _TASK_WORDS.items() if said & names(known_words))
    return () if said & {"fmt", "format", "test", "bin"} else tuple(each for each in found if each != "checks") or found


def is_task_runner(program: str) -> bool:
    return program in _TASK_RUNNERS


def only_inspects(argv: Sequence[str]) -> bool:
    """Whether a command lints, checks types or checks formatting, and so neither builds nor tests anything."""
    subjects = set(subjects_of(argv))
    if "lint" in subjects or subjects == {"types"} or ("types" in subjects and "--noEmit" in argv):
        return True
    words = {program_of(word).partition(":")[0] for word in argv[:4]}
    return not words.isdisjoint(_FORMATTERS) and not words.intersection(("test", "build"))
