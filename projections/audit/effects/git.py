"""Git and GitHub commands. Most leave the working tree alone."""

import re
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN

from ..places import resolve
from .files import FILE_PROGRAMS
from .formatters import read_hooks
from .patches import git_apply
from .scene import CheckedOut, Published, ReadCommand, Scene, TreeMoved

# Subcommands that leave the working tree alone. `worktree` is one, since a linked worktree is another workspace.
_LEAVE_TREE = names(
    "status diff log show blame annotate grep add branch tag remote fetch config ls-files ls-tree ls-remote rev-parse "
    "rev-list describe shortlog reflog cat-file show-ref show-branch for-each-ref merge-base name-rev symbolic-ref "
    "check-ignore check-attr diff-tree diff-index diff-files range-diff cherry count-objects fsck gc prune notes "
    "update-ref update-index hash-object write-tree commit-tree merge-tree verify-commit verify-tag whatchanged help "
    "version var init archive bundle maintenance repack pack-refs interpret-trailers patch-id stage "
    "check-ref-format worktree"
)
# These leave the working tree alone with one of these subcommands, or with none.
_ONLY_LOOK = {
    "submodule": "status summary",
    "lfs": "status ls-files env version install fetch push locks",
    "rerere": "status diff",
    "bisect": "log visualize",
    "sparse-checkout": "list",
}
_GLOBAL_VALUED = "-C -c --git-dir --work-tree --namespace"
_MOST_FOLDERS = 64  # Each -C is resolved against all those before it.
_DIFFSTAT = re.compile(r"^ (\S[^|\n]{0,300}+)\| +(?:\d+|Bin)", re.MULTILINE)
_MERGED = re.compile(r"^(?:Auto-merging|CONFLICT \([^)\n]{1,40}\): Merge conflict in) (.+)", re.MULTILINE)
_STATUS_LINE = re.compile(r"^\t(?:modified|deleted|new file): +(.+)", re.MULTILINE)
_CLEANED = re.compile(r"^Removing (.+)", re.MULTILINE)
_NOTHING_NEW = re.compile(r"Already up.to.date|is up to date\.")
_ABORTED = ("would be overwritten by", "cannot pull with rebase", "cannot rebase:", "Not possible to fast-forward")


def git(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], _GLOBAL_VALUED, stop=True)
    if not options.operands:
        return
    command = _in_folders(command, options.values("-C"))
    verb, *arguments = options.operands
    if verb in _LEAVE_TREE:
        _read_without_tree_change(verb, command, scene, arguments)
    elif verb in _ONLY_LOOK:
        if arguments and arguments[0] not in names(_ONLY_LOOK[verb]):
            scene.unseen(command)
    elif verb in _READERS:
        start = len(scene.effects)
        _READERS[verb](command, scene, arguments)
        if _READERS[verb] in (_merge, _stash):
            scene.moves.update(map(id, scene.effects[start:]))
    elif "--help" not in arguments:
        scene.unseen(command)


def _in_folders(command: ReadCommand, folders: list[str]) -> ReadCommand:
    """The command in the folder that its `-C` options lead to."""
    if len(folders) > _MOST_FOLDERS:
        return replace(command, cwd=UNKNOWN)
    for folder in folders:
        command = replace(command, cwd=resolve(folder, command.cwd))
    return command


def _read_without_tree_change(verb: str, command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    """Such a subcommand may still make another checkout, save its output or show files."""
    if verb == "worktree" and arguments[:1] == ["add"]:
        operands = Options(arguments[1:], "-b -B").operands
        if operands:
            scene.effects.append(CheckedOut(resolve(operands[0], command.cwd)))
    if verb in ("diff", "log", "show", "archive"):
        valued = "--output -o" if verb == "archive" else "--output"
        if output_file := Options(arguments, valued).value(valued):
            scene.wrote(command, output_file, "put", captured=True)
    if verb in ("diff", "show", "blame", "grep"):
        for name in Options(arguments).operands:
            scene.looked(command, name.rpartition(":")[2])


def _refused(command: ReadCommand, scene: Scene) -> bool:
    if command.status == 0:
        return False
    if "did not match any file" in scene.output or any(words in scene.output for words in _ABORTED):
        return True
    return command.status is not None and bool(scene.complaints("fatal"))


def _commit(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    options = Options(arguments, "-m --message -F --file -C -c --author")
    read_hooks(command, scene)
    if command.status or not command.sure:
        return
    message = _message(command, scene, options.values("-m --message"), options.values("-F --file"))
    scene.effects.append(Published("commit message", message))
    scene.effects.append(TreeMoved("commit", str(command), command.cwd))


def _message(command: ReadCommand, scene: Scene, paragraphs: list[str], files: list[str]) -> str:
    from_files = [scene.text_of(command, name) for name in files]
    return "\n\n".join(paragraphs + from_files)


def _restore_paths(command: ReadCommand, scene: Scene, paths: list[str], *, from_elsewhere: bool) -> None:
    if "Updated 0 paths" in scene.output:
        return
    for name in paths:
        if name.rstrip("/") not in (".", ":", "*"):
            scene.wrote(command, name)
        elif from_elsewhere or not command.sure:
            scene.unseen(command, "replaces the working tree")
        else:
            scene.effects.append(TreeMoved("discard", str(command), command.cwd))


def _checkout(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    """For `git checkout` and `git switch`."""
    if _refused(command, scene):
        return
    if "--" in arguments:
        at = arguments.index("--")
        names_a_revision = any(not word.startswith("-") and word != "HEAD" for word in arguments[:at])
        _restore_paths(command, scene, arguments[at + 1 :], from_elsewhere=names_a_revision)
        return
    options = Options(arguments, "-b -B -c -C --create --orphan")
    operands = options.operands
    if options.has("-b -B -c -C --create --orphan"):
        if operands and operands != ["HEAD"]:
            _switches(command, scene)
        return
    may_name_paths = bool(operands) and "checkout" in command.argv
    if may_name_paths and _names_a_path(operands[0], scene):
        _restore_paths(command, scene, operands, from_elsewhere=False)
    elif may_name_paths and len(operands) > 1:
        _restore_paths(command, scene, operands[1:], from_elsewhere=operands[0] != "HEAD")
    elif operands and "Already on '" not in scene.output:
        _switches(command, scene)
    elif options.has("-f --force --discard-changes"):
        _restore_paths(command, scene, ["."], from_elsewhere=False)


def _switches(command: ReadCommand, scene: Scene, why: str = "switches to another commit") -> None:
    scene.unseen(command, why)
    scene.moves.add(id(scene.effects[-1]))


def _names_a_path(word: str, scene: Scene) -> bool:
    if f"branch '{word}'" in scene.output:
        return False
    return " from the index" in scene.output or re.search(r"^\.$|^\.?/|/$|\.[A-Za-z]\w{0,5}$", word) is not None


def _restore(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    options = Options(arguments, "-s --source")
    only_unstages = options.has("-S --staged") and not options.has("-W --worktree")
    if only_unstages or _refused(command, scene):
        return
    _restore_paths(command, scene, options.operands, from_elsewhere=options.has("-s --source"))


def _reset(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    options = Options(arguments)
    if not options.has("--hard --merge --keep") or _refused(command, scene):
        return
    if command.sure:
        scene.effects.append(TreeMoved("discard", str(command), command.cwd))
    names_another_commit = options.operands not in ([], ["HEAD"])
    if names_another_commit or not command.sure:
        _switches(command, scene, "replaces the working tree")


def _stash(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    operands = Options(arguments, "-m --message").operands
    starts_with_verb = bool(operands) and arguments[0] == operands[0]
    verb = operands[0] if starts_with_verb else "push"
    if verb in ("list", "show", "drop", "clear", "create", "store"):
        return
    if verb in ("pop", "apply", "branch"):
        _unstash(command, scene)
        return
    if "No local changes to save" in scene.output or _refused(command, scene):
        return
    if not command.sure and "Saved working directory" not in scene.output:
        scene.unseen(command)
        return
    only: tuple[str, ...] = ()
    if verb == "push":  # The operands of `save` are a message, not paths.
        only = tuple(resolve(name, command.cwd) for name in operands if name != verb)
    scene.effects.append(TreeMoved("stash", str(command), command.cwd, only=only))


def _unstash(command: ReadCommand, scene: Scene) -> None:
    if "No stash entries found" in scene.output:
        return
    has_run = command.sure or "Dropped " in scene.output
    if "CONFLICT" in scene.output or command.status or not has_run:
        scene.unseen(command, "may not have restored the stashed work")
        return
    shown = [resolve(name.strip(), command.cwd) for name in _STATUS_LINE.findall(scene.output)]
    scene.effects.append(TreeMoved("unstash", str(command), command.cwd, tuple(shown)))


def _merge(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    if _refused(command, scene):
        return
    merged = "Fast-forward" in scene.output or "Merge made by" in scene.output
    named = _MERGED.findall(scene.output)
    if merged:
        named += _DIFFSTAT.findall(scene.output)
    # A diffstat shortens long paths with `...` and renames with `=>`.
    full_paths = [name.strip() for name in named if "..." not in name and "=>" not in name]
    for name in full_paths:
        scene.wrote(replace(command, sure=True), name)
    if full_paths:
        return
    if merged or not _NOTHING_NEW.search(scene.output):
        scene.unseen(command, "brings in other commits")


def _clean(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    options = Options(arguments, "-e")
    if not options.has("-n --dry-run -X"):
        for name in _CLEANED.findall(scene.output):
            scene.wrote(command, name.strip(), "delete")
        if options.has("-q --quiet") or command.stdout_to or command.filters:
            scene.unseen(command, "removes untracked files")


def _move_or_remove(program: str, command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    if not Options(arguments).has("--cached -n --dry-run") and not _refused(command, scene):
        FILE_PROGRAMS[program](replace(command, argv=[program, *arguments]), scene)


def _clone(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    """A clone counts as a change only if its folder is in the project."""
    operands = Options(arguments, "-b --branch --depth").operands
    folder = operands[1] if len(operands) > 1 else "."
    scene.wrote(command, f"{folder}/{UNKNOWN}")


def _format_patch(command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    options = Options(arguments, "-o --output-directory")
    if not options.has("--stdout"):
        scene.wrote(command, f"{options.value('-o --output-directory') or '.'}/*.patch", "put", captured=True)


def pull_request(command: ReadCommand, scene: Scene) -> None:
    """`gh pr ...`"""
    options = Options(command.argv[2:], "-b --body -F --body-file -t --title")
    if not options.operands:
        return
    verb = options.operands[0]
    deletes_the_branch = verb == "merge" and options.has("-d --delete-branch") and not options.has("--auto")
    if verb in ("create", "edit", "comment") and not command.status:
        body = _message(command, scene, options.values("-b --body"), options.values("-F --body-file"))
        scene.effects.append(Published("pull request", body))
    elif verb == "checkout" or deletes_the_branch:
        _switches(command, scene)


_READERS: dict[str, Callable[[ReadCommand, Scene, list[str]], None]] = {
    **dict.fromkeys(("checkout", "switch"), _checkout),
    **dict.fromkeys(("merge", "pull", "rebase", "cherry-pick", "revert", "am"), _merge),
    "clone": _clone,
    "commit": _commit,
    "push": lambda command, scene, _: read_hooks(command, scene),
    "restore": _restore,
    "reset": _reset,
    "stash": _stash,
    "clean": _clean,
    "apply": git_apply,
    "format-patch": _format_patch,
    **{program: partial(_move_or_remove, program) for program in ("rm", "mv")},
}
