"""Programs that apply a patch."""

import re

from runcard.ledger.shell.options import Options
from runcard.ledger.shell.syntax import UNKNOWN

from .scene import ReadCommand, Scene, WriteKind

_DIFF_HEADER = re.compile(r"^--- (?P<old>[^\t\r\n]++)[^\n]*+\n\+\+\+ (?P<new>[^\t\r\n]+)", re.MULTILINE)
_ENVELOPE = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): ([^\r\n]+)", re.MULTILINE)
_WRITE_OF_VERB: dict[str, WriteKind] = {
    "Add File": "put",
    "Update File": "modify",
    "Delete File": "delete",
    "Move to": "put",
}
_PATCHED = re.compile(r"^patching file '?([^'\r\n]+)", re.MULTILINE)
_APPLIED = re.compile(r"^Applied patch (?:to )?'?([^'\s]+)", re.MULTILINE)


def _apply_diff(command: ReadCommand, scene: Scene, diff: str, strip: int, folder: str) -> bool:
    """Notes the files that the diff changes. False if it names none."""
    headers = list(_DIFF_HEADER.finditer(diff))
    for header in headers:
        path, how = _file_and_write(header["old"].strip(), header["new"].strip())
        name = path.split("/", strip)[-1]
        scene.wrote(command, _in_folder(name, folder), how)
    return bool(headers)


def _file_and_write(old: str, new: str) -> tuple[str, WriteKind]:
    if new == "/dev/null":
        return old, "delete"
    if old == "/dev/null":
        return new, "put"
    return new, "modify"


def _in_folder(name: str, folder: str) -> str:
    return name if name.startswith("/") else f"{folder}/{name}"


def _strip(options: Options, default: int) -> int:
    given = options.value("-p --strip") or ""
    return int(given) if given.isdecimal() and len(given) < 3 else default


def patch(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-p --strip -i --input -d --directory -o --output -F")
    if options.has("--dry-run --check -C"):
        return
    folder = options.value("-d --directory") or "."
    rejected = "FAILED" in scene.output
    if target := options.value("-o --output"):
        scene.wrote(command, target, "put")
    elif named := _PATCHED.findall(scene.output):
        for name in named:
            scene.wrote(command, _in_folder(name, folder), sure=not rejected)
    elif command.status or scene.complaints("patch") or "Only garbage" in scene.output:
        if options.has("-s --silent --quiet"):
            scene.unseen(command)
    elif options.operands:
        scene.wrote(command, options.operands[0])
    else:
        diff = scene.text_of(command, options.value("-i --input") or "-")
        if not _apply_diff(command, scene, diff, _strip(options, -1), folder):
            scene.unseen(command, "applies a patch that is not shown")


def git_apply(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    options = Options(arguments, "-p --directory --include --exclude")
    if options.has("--check --stat --numstat --summary --cached") and not options.has("--apply"):
        return
    refused = command.status or any("patch" in line for line in scene.complaints("error"))
    is_all_or_nothing = not options.has("--reject -3 --3way")
    if refused and command.status != 0 and is_all_or_nothing:
        return
    strip = _strip(options, 1)
    patch_files = options.operands or ["-"]
    diffs = dict.fromkeys(scene.text_of(command, name) for name in patch_files)
    shown = [_apply_diff(command, scene, diff, strip, ".") for diff in diffs]
    if all(shown):
        return
    applied = _APPLIED.findall(scene.output)
    for path in applied:
        scene.wrote(command, path)
    if not applied:
        scene.unseen(command, "applies a patch that is not shown")


def apply_patch(command: ReadCommand, scene: Scene) -> None:
    envelope = command.argv[1] if len(command.argv) > 1 else command.stdin
    if command.status or "apply_patch verification failed" in scene.output:
        return
    if envelope == UNKNOWN:
        scene.unseen(command, "applies a patch that is not shown")
    for verb, name in _ENVELOPE.findall(envelope):
        scene.wrote(command, name.strip(), _WRITE_OF_VERB[verb])
