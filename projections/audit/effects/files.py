"""Programs that copy, move, delete and edit the files that they are given."""

import posixpath
import re
from collections.abc import Callable
from itertools import pairwise, product

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN

from ..places import has_scratch_name, is_by_product, is_leftover, is_temporary, resolve
from .scene import ReadCommand, Scene

_SED_IN_PLACE = re.compile(r"(?:-[nErsuz]*i|--in-place=?)(.*)")
_SUFFIX = re.compile(r"|\.\w+")
_SED_WRITE = re.compile(r"(?:^|[;{\n]|[/$\d][gpI]{0,3}) ?w ([^\s;}]+)[ \t]*+$", re.MULTILINE)
_AWK_WRITE = re.compile(
    r'\bprintf?\b(?>(?:"(?:[^"\\]|\\.){0,200}"|\([^()]{0,200}\)|[^;}">(\n]){0,200})>>?\s*+("[^"]*+")?'
)
_SQL_WRITE = re.compile(rf"(?i)\b(?:insert|update|delete|create|drop|alter)\b|{UNKNOWN}")
# The options that take a value, where they differ from those of `cp`.
_COPY_VALUED = {"rsync": "-e --exclude --include", "scp": "-P -i -o", "install": "-t -m -o -g"}
_SUFFIX_BY_INITIAL = {"g": ".gz", "b": ".bz2", "x": ".xz", "u": ".xz"}  # For gzip, bzip2, xz and unxz.
_FILE_WITHOUT_SUFFIX = re.compile(r"[A-Z][A-Za-z]*file|[A-Z]{4,}")


def _refused(command: ReadCommand, scene: Scene, name: str) -> bool:
    """Whether one of the program's error messages names this operand."""
    spellings = f"'{name}'", f" {name}:", f"\u2018{name}\u2019"
    complaints = scene.complaints(command.program)
    return any(spelling in line for line, spelling in product(complaints, spellings))


def _remove(command: ReadCommand, scene: Scene) -> None:
    for name in Options(command.argv[1:]).operands:
        if not _refused(command, scene, name):
            scene.wrote(command, name, "delete")


def _destination(source: str, target: str, into_folder: bool) -> str:
    name = posixpath.basename(target)
    source_name = posixpath.basename(source.rstrip("/"))
    # A file with a suffix, sent to a name without one, is almost always going into a folder.
    suffix_lost = "." in source_name[1:] and "." not in name and not _FILE_WITHOUT_SUFFIX.fullmatch(name)
    looks_like_folder = name in ("", ".", "..") or (suffix_lost and UNKNOWN not in name)
    if into_folder or looks_like_folder:
        return f"{target}/{source_name}"
    return target


def _copy(command: ReadCommand, scene: Scene) -> None:
    program = command.program
    options = Options(command.argv[1:], _COPY_VALUED.get(program, "-t --target-directory -S"))
    is_dry_run = program == "rsync" and options.has("-n --dry-run")
    only_makes_folders = program == "install" and options.has("-d")
    if is_dry_run or only_makes_folders:
        return
    sources, target, into_folder = _sources_and_target(program, options)
    is_remote = program in ("rsync", "scp") and ":" in target.partition("/")[0]
    if is_remote:
        return
    if resolve(target, command.cwd) == scene.project.root:
        into_folder = True
    sure = program == "rsync" or not options.has("-n --no-clobber -u")
    for source in sources:
        if _refused(command, scene, source) or _refused(command, scene, target):
            continue
        text = scene.text_of(command, source)
        origin = resolve(source, command.cwd)
        scene.wrote(command, _destination(source, target, into_folder), "put", text=text, origin=origin, sure=sure)
        if program == "mv":
            scene.wrote(command, source, "delete", sure=sure)


def _sources_and_target(program: str, options: Options) -> tuple[list[str], str, bool]:
    """The last value says whether the target must be a folder."""
    folder = options.value("-t --target-directory")
    if folder and program != "rsync":  # For rsync, `-t` preserves times.
        return options.operands, folder, True
    if len(options.operands) <= 1:
        return options.operands, ".", False
    *sources, target = options.operands
    return sources, target, len(sources) > 1


def _tee(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:])
    for name in options.operands:
        if options.has("-a --append"):
            scene.wrote(command, name, captured=command.stdin == UNKNOWN)
        else:
            scene.wrote(command, name, "put", text=command.stdin, captured=command.stdin == UNKNOWN)


def _sed_in_place(argv: list[str]) -> tuple[str | None, list[str]]:
    """The suffix for backups, which is None unless sed edits in place, and the other arguments."""
    suffix = None
    others = []
    for previous, word in pairwise(argv):
        if flag := _SED_IN_PLACE.fullmatch(word):
            suffix = flag[1]
        elif previous == "-i" and _SUFFIX.fullmatch(word):  # BSD sed takes the suffix as its own word.
            suffix = word
        else:
            others.append(word)
    return suffix, others


def _sed(command: ReadCommand, scene: Scene) -> None:
    suffix, arguments = _sed_in_place(command.argv)
    scripts, files = _sed_scripts_and_files(arguments)
    complaints = scene.complaints("sed")
    bad_script = command.status != 0 and any("No such file" not in line for line in complaints)
    if bad_script and command.status:
        return
    if complaints and any(_refused(command, scene, script) for script in scripts):
        return
    for script in scripts:
        if "w " in script:
            for name in _SED_WRITE.findall(script):
                scene.wrote(command, name, "put", captured=True)
    for name in files:
        if suffix is None:
            scene.looked(command, name)
        elif not _refused(command, scene, name):
            scene.wrote(command, name, sure=not bad_script)
            if suffix.startswith((".", "~")):
                scene.wrote(command, name + suffix, "put", captured=True, sure=not bad_script)


def _sed_scripts_and_files(arguments: list[str]) -> tuple[list[str], list[str]]:
    options = Options(arguments, "-e --expression -f --file -l")
    if options.has("-e --expression -f --file"):
        return options.values("-e --expression"), options.operands
    return options.operands[:1], options.operands[1:]


def _awk(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-F -v -f -i", stop=True)
    if options.has("-f"):
        script = scene.text_of(command, options.value("-f") or "")
        files = options.operands
    else:
        script = "".join(options.operands[:1])
        files = options.operands[1:]
    for name in files:
        if options.value("-i") == "inplace":
            scene.wrote(command, name)
        else:
            scene.looked(command, name)
    if ">" in script:
        for target in _AWK_WRITE.findall(script):
            scene.wrote(command, target.strip('"') or UNKNOWN, "put")
    if script == UNKNOWN or "system(" in script:
        scene.unseen(command)


def found_pattern(argv: list[str]) -> str:
    """One pattern for everything that `find` would print."""
    folder = "."
    if len(argv) > 1 and not argv[1].startswith(("-", "(", "!")):
        folder = argv[1]
    wanted = []
    for before, test, name in zip(argv, argv[1:], argv[2:], strict=False):
        if test in ("-name", "-iname") and before not in ("!", "-not"):
            wanted.append(name)
    if not wanted:
        return f"{folder}/{UNKNOWN}"
    if "-prune" in argv and len(wanted) > 1:
        wanted = wanted[1:]
    # Of several names, prefer one that is not a cache or a leftover.
    wanted.sort(key=lambda name: is_by_product(name) or is_leftover(name) or has_scratch_name(name))
    return f"{folder}/**/{wanted[0]}"


def _chmod(command: ReadCommand, scene: Scene) -> None:
    operands = [word for word in command.argv[1:] if word not in ("-R", "-v", "-f")]
    if not operands:
        return
    mode, *files = operands
    may_change_execute_bit = "x" in mode or mode.isdigit()  # runcard tracks no other permission.
    if may_change_execute_bit:
        for name in files:
            scene.wrote(command, name, text=scene.text_of(command, name))


def _touch(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-r -d -t --reference --date")
    if options.has("-c --no-create -r -d -t --reference --date"):
        return
    for name in options.operands:
        if resolve(name, command.cwd) not in scene.texts:
            scene.wrote(command, name, "touch")


def _tar(command: ReadCommand, scene: Scene) -> None:
    arguments = command.argv[1:]
    if arguments and not arguments[0].startswith("-"):  # As in `tar xf a.tar`.
        arguments[0] = "-" + arguments[0]
    options = Options(arguments, "-f --file -C --directory --exclude")
    archive = options.value("-f --file") or "-"
    if options.has("-x --extract") and not options.has("-O --to-stdout"):
        folder = options.value("-C --directory") or "."
        scene.wrote(command, f"{folder}/{UNKNOWN}")
    elif options.has("-c --create -r -u") and archive != "-":
        scene.wrote(command, archive, "put", captured=True)


def _unzip(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-d")
    if not options.has("-l -t -p -v -Z -c"):
        scene.wrote(command, f"{options.value('-d') or '.'}/{UNKNOWN}")


def _compress(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:])
    if options.has("-c --stdout -l -t"):
        return
    suffix = _SUFFIX_BY_INITIAL[command.program[0]]
    for name in options.operands:
        result = name.removesuffix(suffix) if name.endswith(suffix) else name + suffix
        scene.wrote(command, result, "put")
        if not options.has("-k --keep"):
            scene.wrote(command, name, "delete")


def _wget(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-O --output-document -P --directory-prefix")
    name = options.value("-O --output-document")
    if name == "-":
        return
    if name is not None:
        scene.wrote(command, name, "put")
    elif not options.has("--spider"):
        folder = options.value("-P --directory-prefix") or "."
        scene.wrote(command, f"{folder}/{UNKNOWN}")


def _dd(command: ReadCommand, scene: Scene) -> None:
    for word in command.argv[1:]:
        if word.startswith("of="):
            scene.wrote(command, word[3:], "put")


def _sqlite(command: ReadCommand, scene: Scene) -> None:
    database, *statements = Options(command.argv[1:]).operands or [":memory:"]
    text = " ".join(statements) or command.stdin
    if database != ":memory:" and _SQL_WRITE.search(text):
        scene.wrote(command, database, sure=UNKNOWN not in text)


def _writes(operands: slice, valued: str = "", *, only_with: str = "") -> Callable[[ReadCommand, Scene], None]:
    """Makes a reader for a program that writes these operands. `only_with` lists options of which it needs one."""

    def read(command: ReadCommand, scene: Scene) -> None:
        options = Options(command.argv[1:], valued)
        if only_with and not options.has(only_with):
            return
        for name in options.operands[operands]:
            if name != "-":
                scene.wrote(command, name)

    return read


def _splits(command: ReadCommand, scene: Scene) -> None:
    last = command.argv[-1]
    scene.wrote(command, last + UNKNOWN if is_temporary(last) else UNKNOWN)


FILE_PROGRAMS: dict[str, Callable[[ReadCommand, Scene], None]] = {
    **dict.fromkeys(("rm", "unlink", "shred", "trash", "rimraf"), _remove),
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync", "scp", "ditto"), _copy),
    **dict.fromkeys(("tee", "sponge"), _tee),
    **dict.fromkeys(("sed", "gsed"), _sed),
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    **dict.fromkeys(("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz"), _compress),
    **dict.fromkeys(names("ed ex vi vim nvim nano dos2unix unix2dos"), _writes(slice(None), "-c --cmd")),
    **dict.fromkeys(("split", "csplit"), _splits),
    "chmod": _chmod,
    "touch": _touch,
    "tar": _tar,
    "unzip": _unzip,
    "wget": _wget,
    "dd": _dd,
    "sqlite3": _sqlite,
    "truncate": _writes(slice(None), "-s --size -r"),
    "fallocate": _writes(slice(None), "-l"),
    "uniq": _writes(slice(1, 2), "-f -s -w"),
    "xxd": _writes(slice(1, 2), "-l -s -c -g"),
    "json.tool": _writes(slice(1, 2), "--indent"),
    "zip": _writes(slice(1)),
    "sd": _writes(slice(2, None)),
    "yq": _writes(slice(-1, None), only_with="-i --inplace --in-place"),
}
