"""The suites that a build tool runs."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from .survey import ROOT, DraftedCheck, Survey, nearest, outermost, pattern_for, suite


def go(survey: Survey) -> Iterator[DraftedCheck]:
    """`./...` stops at another module, even in a workspace, so each module is a check."""
    modules = [path.parent for path in survey.files("go.mod")]
    tested = {nearest(modules, path) for path in survey.files("*_test.go")}
    for module in sorted({*survey.folders_with("go.mod"), *_used_modules(survey, ROOT / "go.work")}):
        if module not in tested:
            continue
        workspace = survey.upwards(module, "go.work")
        if workspace is None:
            yield suite("Go", "go test ./...", module)
        elif module in _used_modules(survey, workspace):
            yield suite("Go", "go test ./...", module, (pattern_for(workspace.with_name("go.work.sum")),))
        else:
            yield suite("Go", "GOWORK=off go test ./...", module)


def _used_modules(survey: Survey, workspace: PurePosixPath) -> list[PurePosixPath]:
    lines = re.findall(r'(?m)^[ \t]*(?:use[ \t(]+)?"?([^\s"()]+)"?[ \t)\r]*(?://.*)?$', survey.text(workspace))
    return [workspace.parent / line for line in lines]


def cargo(survey: Survey) -> Iterator[DraftedCheck]:
    crates = survey.folders_with("Cargo.toml")
    workspaces = [crate for crate in crates if "workspace" in survey.table(crate / "Cargo.toml")]
    for crate in crates:
        if crate not in workspaces and _is_member(survey, crate, nearest(workspaces, crate)):
            continue
        sources = map(survey.text, survey.files("*.rs", under=crate))
        if any(re.search(r"#\[[\w:]*test\b|```", source) for source in sources):
            yield suite("Rust", "cargo test --workspace", crate, survey.unwritten(crate / "Cargo.lock"))


def _is_member(survey: Survey, crate: PurePosixPath, workspace: PurePosixPath | None) -> bool:
    if workspace is None:
        return False
    excluded = survey.table(workspace / "Cargo.toml", "workspace").get("exclude")
    if not isinstance(excluded, list):
        return True
    return not any(crate.is_relative_to(workspace / str(path)) for path in excluded)


def maven(survey: Survey) -> Iterator[DraftedCheck]:
    modules = survey.folders_with("pom.xml")
    for top in outermost(modules):
        program = "./mvnw" if survey.has(top / "mvnw") else "mvn"
        yield suite("Maven", f"{program} test", top, _built(top, modules, "target"))


def gradle(survey: Survey) -> Iterator[DraftedCheck]:
    modules = survey.folders_with("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
    # A module can be set up by its parent, and so have sources but no build file.
    for source in survey.own_files("*.java", "*.kt", "*.groovy", "*.scala"):
        module = next((each.parent for each in reversed(source.parents) if each.name == "src"), None)
        if module is not None and module not in modules and nearest(modules, module) is not None:
            modules.append(module)
    for top in outermost(modules):
        program = "./gradlew" if survey.has(top / "gradlew") else "gradle"
        yield suite("Gradle", f"{program} test", top, _built(top, modules, "build"))


def dotnet(survey: Survey) -> Iterator[DraftedCheck]:
    modules = survey.folders_with("*.csproj", "*.fsproj", "*.vbproj")
    for top in outermost(survey.folders_with("*.sln", "*.slnx")):
        yield suite("dotnet", "dotnet test", top, _built(top, modules, "bin") + _built(top, modules, "obj"))


def _built(top: PurePosixPath, modules: list[PurePosixPath], name: str) -> tuple[str, ...]:
    """Each is named in full, since a folder of sources may have the same name."""
    return tuple(pattern_for(module / name) for module in modules if module.is_relative_to(top))


def cmake(survey: Survey) -> Iterator[DraftedCheck]:
    for top in outermost(survey.folders_with("CMakeLists.txt")):
        scripts = map(survey.text, survey.files("CMakeLists.txt", "*.cmake", under=top))
        if not any(re.search(r"(?i)enable_testing|include *\( *CTest", script) for script in scripts):
            continue
        build = "build"
        if survey.files("*", under=top / build) and not survey.has(top / build / "CMakeCache.txt"):
            build = "build-tests"  # The project keeps files of its own there.
        run = f"cmake -B {build} && cmake --build {build} && ctest --test-dir {build} -C Debug --output-on-failure"
        yield suite("CMake", run, top, (pattern_for(top / build),))
