"""Formatters and linters, which rewrite files in some modes and say so in their own ways."""

import posixpath
import re

from msgspec import Struct

from runcard.ledger.shell.options import names

from .scene import MayTest, ReadCommand, Scene, Unseen, Wrote


class Formatter(Struct, frozen=True):
    writes_with: str = ""  # The options that make it write. Without any, it writes by default.
    checks_with: str = "--check --diff"  # The options that stop it writing.
    lists: str | None = None  # Matches each line of output that names a file it changed.
    changed: str | None = None  # Matches output that says that it changed something.
    unchanged: str | None = None  # Matches output that says that it did not.
    silence_is_clean: bool = False  # It prints nothing when it changes nothing.


_BLACK = Formatter(lists=r"^reformatted (.+)", changed=r"\d files? reformatted", unchanged=r"\d files? left unchanged")
_FIX = Formatter("--fix", "--fix-dry-run")
_IN_PLACE = Formatter("-i --in-place", "--dry-run -n")
_WRITE = Formatter("-w --write", "")
_RUFF = Formatter(
    "--fix --fix-only --add-noqa",
    "--diff --no-fix",
    changed=r"\([1-9]\d{0,8} fixed|^Fixed \d|^Added \d",
    unchanged=r"^All checks passed|^Found \d+ errors?\.",
)
_BIOME = Formatter("--write --apply --apply-unsafe --fix", "", changed=r"Fixed \d", unchanged=r"No fixes applied")
FORMATTERS: dict[str, Formatter] = {
    **dict.fromkeys(("black", "blue", "ruff format"), _BLACK),
    **dict.fromkeys(names("eslint stylelint markdownlint markdownlint-cli2 oxlint standard xo tslint"), _FIX),
    **dict.fromkeys(("golangci-lint run", "cargo clippy", "deno lint", "next lint", "swiftlint", "clang-tidy"), _FIX),
    **dict.fromkeys(names("autopep8 yapf autoflake docformatter clang-format swift-format"), _IN_PLACE),
    **dict.fromkeys(names("gofmt goimports gofumpt golines shfmt"), _WRITE),
    **dict.fromkeys(names("rustfmt mdformat stylua pyupgrade oxfmt yamlfmt phpcbf pint alejandra"), Formatter()),
    **dict.fromkeys(("cargo fmt", "cargo fix", "deno fmt", "zig fmt", "dprint fmt"), Formatter()),
    **dict.fromkeys(("golangci-lint fmt", "taplo fmt", "sqlfluff fix", "go fix"), Formatter()),
    "ruff": _RUFF,
    "biome": _BIOME,
    "go fmt": Formatter(lists=r"^(\S+\.go)$", silence_is_clean=True),
    "isort": Formatter("", "--check --check-only -c --diff --stdout -d", r"^Fixing (.+)", silence_is_clean=True),
    "prettier": Formatter("-w --write", "", r"^(\S+) \d+ms$", unchanged=r"ms \(unchanged\)$"),
    "rubocop": Formatter("-a -A -x --autocorrect --autocorrect-all --auto-correct", "", unchanged="no offenses"),
    "codespell": Formatter("-w --write-changes", "", r"^FIXED: (.+)"),
    "typos": Formatter("-w --write-changes"),
    "ktlint": Formatter("-F --format"),
    "terraform fmt": Formatter("", "-check -write=false", r"^(\S+\.tf)$", silence_is_clean=True),
    "mix format": Formatter("", "--check-formatted --dry-run"),
    "dotnet format": Formatter("", "--verify-no-changes"),
    "dart format": Formatter("", "--output=none", r"^Formatted (\S+\.dart)", unchanged=r"\(0 changed\)"),
    "php-cs-fixer fix": Formatter("", "--dry-run"),
    "ast-grep": Formatter("-U --update-all", ""),
    "go mod tidy": Formatter("", "-diff"),
}
HOOK_RUNNERS = names("pre-commit prek lefthook")
_REFORMATTED = re.compile(r"(?m)^(?:[\w./-]++ \d++ms$|[1-9]\d*+ files? reformatted)")  # Prettier, black, ruff.
_HOOK_FIXED = re.compile(r"^(?:Fixing|reformatted) (\S+)\s*$", re.MULTILINE)


def read_formatter(formatter: Formatter, command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    start = len(scene.effects)
    _note_rewrites(formatter, command, scene, arguments)
    scene.formatted.update(map(id, scene.effects[start:]))


def _note_rewrites(formatter: Formatter, command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    given = set(arguments)
    given.update(word.partition("=")[0] for word in arguments)
    if not _is_told_to_write(formatter, given):
        return
    output = scene.output.replace("\r", "")
    listed = []
    if formatter.lists:
        listed = re.findall(formatter.lists, output, re.MULTILINE)
    changed = _says(formatter.changed, output)
    files = list(filter(_looks_like_a_file, arguments))
    if listed or (changed and len(files) == 1):
        for name in listed or files:
            scene.wrote(command, name)
        return
    is_output_whole = not (command.filters or command.stdout_to or given & {"-q", "--quiet", "--silent"})
    if not changed and _shows_no_change(formatter, output, is_output_whole):
        return
    for name in files:
        scene.wrote(command, name, sure=False)
    if not files:
        scene.unseen(command, "reformatted files that it does not name" if changed else "may have reformatted files")


def _is_told_to_write(formatter: Formatter, given: set[str]) -> bool:
    reads_stdin = "-" in given
    if reads_stdin or given & names(formatter.checks_with):
        return False
    return not formatter.writes_with or bool(given & names(formatter.writes_with))


def _looks_like_a_file(word: str) -> bool:
    return not word.startswith("-") and "." in posixpath.basename(word).strip(".")


def _says(pattern: str | None, output: str) -> bool:
    return pattern is not None and re.search(pattern, output, re.MULTILINE) is not None


def _shows_no_change(formatter: Formatter, output: str, is_output_whole: bool) -> bool:
    if is_output_whole:
        return formatter.silence_is_clean or _says(formatter.unchanged, output)
    # Part of the output is enough only for a formatter whose summary would also have reported a change.
    return bool(formatter.changed) and _says(formatter.unchanged, output)


def read_hooks(command: ReadCommand, scene: Scene) -> None:
    """Git hooks may run tests or rewrite files. pre-commit and lint-staged print a notice when they rewrite."""
    scene.effects.append(MayTest(command))
    if "files were modified by this hook" in scene.output:
        fixed = _HOOK_FIXED.findall(scene.output)
        start = len(scene.effects)
        for name in fixed:
            scene.wrote(command, name)
        scene.formatted.update(map(id, scene.effects[start:]))
        if not fixed:
            scene.unseen(command, "ran a hook that changed files")
    elif "Applying modifications from tasks" in scene.output and re.search("--write|--fix", scene.output):
        scene.unseen(command, "ran a hook that may have reformatted files")
    elif command.program == "git" and ("ms\n" in scene.output or "reformatted" in scene.output):
        # A plain hook prints only its formatter's output, which could also come from an earlier command of the call.
        is_explained = any(isinstance(effect, Wrote | Unseen) for effect in scene.effects)
        if not is_explained and _REFORMATTED.search(scene.output):
            scene.unseen(command, "ran a hook that reformatted files")
