"""Whether changes that came after a run could have altered its result."""

import posixpath
import re
from collections.abc import Sequence

from runcard.ledger import testsource

from ...timeline import START
from ..places import is_within
from ..record.history import History, SeenChange

# Settings of the repository, of CI and of editors and agents, which no local run reads.
_INERT = re.compile(
    r"(?:^|/)(?:\.git(?:ignore|attributes|lab-ci\.yml)|\.github/.*|\.(?:claude|codex|gemini|cursor|vscode|idea|changeset)/.*"
    r"|\.editorconfig|CODEOWNERS|\.goreleaser\.ya?ml|\.env\.example)$"
)
_RESTORES = re.compile(r"\bgit (?:-C \S+ )?(?:checkout -- |restore (?!-s|--source))")
_LANGUAGES = {
    "go": (".go",), "python": (".py", ".pyi"), "rust": (".rs",), "ruby": (".rb",), "jvm": (".java", ".kt", ".scala"),
    "javascript": (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".vue", ".svelte", ".css", ".scss"),
}  # fmt: skip
_LANGUAGE_OF = {
    **dict.fromkeys(("go", "golangci-lint", "staticcheck"), "go"),
    **dict.fromkeys(("pytest", "unittest", "ruff", "mypy", "pyright", "flake8", "pylint"), "python"),
    **dict.fromkeys(("jest", "vitest", "mocha", "node", "bun", "eslint", "tsc", "biome"), "javascript"),
    **dict.fromkeys(("cargo", "nextest"), "rust"),
}


def harmless(
    history: History, changes: Sequence[SeenChange], tool: str | None, folder: str | None, *, reads_values: bool = True
) -> str | None:
    """Why none of these changes matters to a run of `tool`. With `folder`, the claim is only about what is in there."""
    reasons = []
    for change in (change for change in changes if change.kind != "scratch"):
        if (reason := _why_harmless(history, change, tool, folder, reads_values)) is None:
            return None
        reasons.append(reason)
    return f"Only {' and '.join(dict.fromkeys(reasons)) or 'scratch files'} changed"


def _why_harmless(
    history: History, change: SeenChange, tool: str | None, folder: str | None, reads_values: bool
) -> str | None:
    if change.kind == "docs":
        return "documents"
    if _INERT.search(change.shown):
        return "repository settings"
    language = next((name for name, suffixes in _LANGUAGES.items() if change.path.endswith(suffixes)), None)
    if language and _LANGUAGE_OF.get(tool or "", language) != language and language != "rust":  # Others embed Rust.
        return "code in another language"
    if folder and not is_within(change.path, folder) and posixpath.dirname(change.path) != history.project.root:
        return "another package"
    call = history.call_at(change.at)
    if call and _RESTORES.search(call.action.command or "") and not history.changes_to({change.path}, START, change.at):
        return "files that the agent never edited, back to their committed state,"
    texts = history.texts_of(change)
    pairs = [(old, new) for old, new in texts if old is not None and new is not None]
    if not texts or pairs != texts:
        return None
    if all(testsource.only_comments_changed(change.path, *pair) for pair in pairs):
        return "comments or layout"
    without_numbers = ([re.sub(r"\b\d+\b", "0", text) for text in pair] for pair in pairs)
    if reads_values or not all(testsource.only_comments_changed(change.path, *pair) for pair in without_numbers):
        return None
    return "numbers"
