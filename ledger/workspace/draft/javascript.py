"""The scripts in a project's package.json files."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ...core.paths import matches
from .survey import ROOT, DraftedCheck, Survey, suite

_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_IS_NO_CHECK = r"no test specified|--fix|--write|--watch(?:All)?(?![\w=])"
# Such a script runs the members' own, in an order and with builds that only it knows.
_RUNS_MEMBERS = (
    r"--workspaces|\s-ws\b|\bpnpm\b.* (?:-r|--recursive)\b|workspaces (?:foreach|run)|\b(?:turbo|lerna) |run-many"
)
_PICKS_MEMBERS = r"--filter|--scope|--since|--affected|--projects|--exclude|--include"


def suites(survey: Survey) -> Iterator[DraftedCheck]:
    """A script that does not run every member's tests leaves each member a check of its own."""
    covered: set[PurePosixPath] = set()
    for folder in sorted({*survey.folders_with("package.json"), *_members(survey, ROOT)}):
        scripts = _scripts(survey, folder)
        name = next((each for each in ("test", "test:ci", "test:run") if each in scripts), None)
        if name is None or folder in covered:
            continue
        if re.search(_RUNS_MEMBERS, scripts[name]) and not re.search(_PICKS_MEMBERS, scripts[name]):
            covered.update(_members(survey, folder))
        run = _command(survey, folder, name)
        if "react-scripts" in scripts[name]:
            run = f"CI=true {run}"  # It would wait for changes.
        yield suite("JavaScript", run, folder)


def _members(survey: Survey, top: PurePosixPath) -> list[PurePosixPath]:
    """The packages that a workspace declares."""
    declared = survey.table(top / "package.json").get("workspaces")
    if isinstance(declared, dict):
        declared = declared.get("packages")
    if listed := re.search(r"(?m)^packages:(.*(?:\n[\s#-].*)*)", survey.text(top / "pnpm-workspace.yaml")):
        declared = re.findall(r"[!\w.@*][\w.@*/-]*", re.sub("#.*", "", listed[1]))
    if not isinstance(declared, list):
        return []
    patterns = []
    for glob in map(str, declared):
        sign = "!" if glob.startswith("!") else ""
        patterns.append(f"{sign}/{PurePosixPath(glob.removeprefix('!'), 'package.json')}")
    manifests = survey.files("package.json", under=top)
    return [path.parent for path in manifests if matches(tuple(patterns), str(path.relative_to(top)))]


def linters(survey: Survey) -> Iterator[DraftedCheck]:
    scripts = _scripts(survey, ROOT)
    if "lint" in scripts:
        yield DraftedCheck("lint", "The linter finds nothing", _command(survey, ROOT, "lint"))
    if "typecheck" in scripts:
        yield DraftedCheck("types", "The types check", _command(survey, ROOT, "typecheck"))


def _scripts(survey: Survey, folder: PurePosixPath) -> dict[str, str]:
    scripts = survey.table(folder / "package.json", "scripts")
    return {name: str(text) for name, text in scripts.items() if not re.search(_IS_NO_CHECK, str(text))}


def _command(survey: Survey, folder: PurePosixPath, script: str) -> str:
    for lock, manager in _MANAGERS.items():
        if survey.upwards(folder, lock):
            return f"{manager} run {script}"
    return "npm test" if script == "test" else f"npm run {script}"
