"""Programs that copy, move, delete and edit the files that they are given."""

import posixpath
import re
from collections.abc import Callable
from itertools import pairwise

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN

from ..places import has_scratch_name, is_by_product, is_leftover, is_temporary, resolve
from .scene import ReadCommand, Scene

_SED_IN_PLACE = re.compile(r"(?:-[nErsuz]*i|--in-place=?)(.*)")
_SUFFIX = re.compile(r"|\.\w+")
_SED_WRITE = re.compile(r"(?:^|[;{\n]|[/$\d][gpI]{0,3}) ?w ([^\s;}]+)[ \t]*+$", re.MULTILINE)
_AWK_WRITE = re.compile(r'\bprintf?\b(?:"(?:[^"\\]|\\.){0,200}"|\([^()]{0,200}\)|[^;}">(\n]){0,200}+>>?\s*+("[^"]*+")?')
_FILE_WITHOUT_SUFFIX = re.compile(r"[A-Z][A-Za-z]*file|[A-Z]{4,}")


def _refused(command: ReadCommand, scene: Scene, name: str) -> bool:
    """The program's own complaint names this operand."""
    quoted = f"'{name}'", f" {name}:", f"\u2018{name}\u2019"
    return any(each in line for line in scene.complaints(command.program) for each in quoted)


def _remove(command: ReadCommand, scene: Scene) -> None:
    for name in Options(command.argv[1:]).operands:
        if not _refused(command, scene, name):
            scene.wrote(command, name, "delete")


def _destination(source: str, target: str, into_folder: bool) -> str:
    name, source_name = posixpath.basename(target), posixpath.basename(source.rstrip("/"))
    # A file with a suffix, sent to a name without one, is almost always going into a folder.
    suffix_lost = "." in source_name[1:] and "." not in name and not _FILE_WITHOUT_SUFFIX.fullmatch(name)
    is_folder = into_folder or name in ("", ".", "..") or (suffix_lost and UNKNOWN not in name)
    return f"{target}/{source_name}" if is_folder else target


def _copy(command: ReadCommand, scene: Scene) -> None:
    program = command.program
    valued = {"rsync": "-e --exclude --include", "scp": "-P -i -o", "install": "-t -m -o -g"}
    options = Options(command.argv[1:], valued.get(program, "-t --target-directory -S"))
    sources, folder = list(options.operands), options.value("-t --target-directory" if program != "rsync" else "")
    if (program == "rsync" and options.has("-n --dry-run")) or (program == "install" and options.has("-d")):
        return
    target = folder or (sources.pop() if len(sources) > 1 else ".")
    if program in ("rsync", "scp") and ":" in target.partition("/")[0]:
        return
    for source in sources:
        if _refused(command, scene, source) or _refused(command, scene, target):
            continue
        into_folder = bool(folder) or len(sources) > 1 or resolve(target, command.cwd) == scene.project.root
        text, origin = scene.text_of(command, source), resolve(source, command.cwd)
        sure = program == "rsync" or not options.has("-n --no-clobber -u")
        scene.wrote(command, _destination(source, target, into_folder), "put", text=text, origin=origin, sure=sure)
        if program == "mv":
            scene.wrote(command, source, "delete", sure=sure)


def _tee(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:])
    for name in options.operands:
        if options.has("-a --append"):
            scene.wrote(command, name, captured=command.stdin == UNKNOWN)
        else:
            scene.wrote(command, name, "put", text=command.stdin, captured=command.stdin == UNKNOWN)


def _sed_in_place(argv: list[str]) -> tuple[str | None, list[str]]:
    """The suffix for backups, which is None unless it edits in place, and the other arguments."""
    suffix, others = None, []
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
    options = Options(arguments, "-e --expression -f --file -l")
    if options.has("-e --expression -f --file"):
        scripts, files = options.values("-e --expression"), options.operands
    else:
        scripts, files = options.operands[:1], options.operands[1:]
    bad_script = False
    if complaints := scene.complaints("sed"):
        bad_script = command.status != 0 and any("No such file" not in line for line in complaints)
        if (bad_script and command.status) or any(_refused(command, scene, script) for script in scripts):
            return
    for script in scripts:
        for name in _SED_WRITE.findall(script) if "w " in script else ():
            scene.wrote(command, name, "put", captured=True)
    for name in files:
        if suffix is None:
            scene.looked(command, name)
        elif not _refused(command, scene, name):
            scene.wrote(command, name, sure=not bad_script)
            if suffix.startswith((".", "~")):
                scene.wrote(command, name + suffix, "put", captured=True, sure=not bad_script)


def _awk(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-F -v -f -i", stop=True)
    script, files = scene.text_of(command, options.value("-f") or ""), options.operands
    if not options.has("-f"):
        script, files = "".join(files[:1]), files[1:]
    for name in files:
        if options.value("-i") == "inplace":
            scene.wrote(command, name)
        else:
            scene.looked(command, name)
    for target in _AWK_WRITE.findall(script) if ">" in script else ():
        scene.wrote(command, target.strip('"') or UNKNOWN, "put")
    if script == UNKNOWN or "system(" in script:
        scene.unseen(command)


def found_pattern(argv: list[str]) -> str:
    """One pattern for everything that `find` would print."""
    folder = argv[1] if len(argv) > 1 and not argv[1].startswith(("-", "(", "!")) else "."
    triples = zip(argv, argv[1:], argv[2:], strict=False)
    wanted = [name for before, test, name in triples if test in ("-name", "-iname") and before not in ("!", "-not")]
    if "-prune" in argv and len(wanted) > 1:
        wanted = wanted[1:]
    # Of several names, the one that matters is one that is not a cache or a leftover.
    wanted.sort(key=lambda name: is_by_product(name) or is_leftover(name) or has_scratch_name(name))
    return f"{folder}/**/{wanted[0]}" if wanted else f"{folder}/{UNKNOWN}"


def _chmod(command: ReadCommand, scene: Scene) -> None:
    mode, *files = [word for word in command.argv[1:] if word not in ("-R", "-v", "-f")] or [""]
    for name in files if "x" in mode or mode.isdigit() else ():  # Only the executable bit is part of an artifact.
        scene.wrote(command, name, text=scene.text_of(command, name))


def _touch(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-r -d -t --reference --date")
    for name in () if options.has("-c --no-create -r -d -t --reference --date") else options.operands:
        if resolve(name, command.cwd) not in scene.texts:
            scene.wrote(command, name, "touch")


def _tar(command: ReadCommand, scene: Scene) -> None:
    arguments = command.argv[1:]
    if arguments and not arguments[0].startswith("-"):
        arguments = ["-" + arguments[0], *arguments[1:]]
    options = Options(arguments, "-f --file -C --directory --exclude")
    if options.has("-x --extract") and not options.has("-O --to-stdout"):
        scene.wrote(command, f"{options.value('-C --directory') or '.'}/{UNKNOWN}")
    elif options.has("-c --create -r -u") and (archive := options.value("-f --file") or "-") != "-":
        scene.wrote(command, archive, "put", captured=True)


def _unzip(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-d")
    if not options.has("-l -t -p -v -Z -c"):
        scene.wrote(command, f"{options.value('-d') or '.'}/{UNKNOWN}")


def _compress(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:])
    suffix = {"g": ".gz", "b": ".bz2", "x": ".xz", "u": ".xz"}[command.program[0]]
    for name in () if options.has("-c --stdout -l -t") else options.operands:
        scene.wrote(command, name.removesuffix(suffix) if name.endswith(suffix) else name + suffix, "put")
        if not options.has("-k --keep"):
            scene.wrote(command, name, "delete")


def _wget(command: ReadCommand, scene: Scene) -> None:
    options = Options(command.argv[1:], "-O --output-document -P --directory-prefix")
    if (name := options.value("-O --output-document")) not in (None, "-"):
        scene.wrote(command, name or "", "put")
    elif name is None and not options.has("--spider"):
        scene.wrote(command, f"{options.value('-P --directory-prefix') or '.'}/{UNKNOWN}")


def _dd(command: ReadCommand, scene: Scene) -> None:
    for word in command.argv[1:]:
        if word.startswith("of="):
            scene.wrote(command, word[3:], "put")


def _sqlite(command: ReadCommand, scene: Scene) -> None:
    database, *statements = Options(command.argv[1:]).operands or [":memory:"]
    text = " ".join(statements) or command.stdin
    if database != ":memory:" and re.search(rf"(?i)\b(?:insert|update|delete|create|drop|alter)\b|{UNKNOWN}", text):
        scene.wrote(command, database, sure=UNKNOWN not in text)


def _writes(operands: slice, valued: str = "", *, only_with: str = "") -> Callable[[ReadCommand, Scene], None]:
    """A program that writes some of its operands."""

    def read(command: ReadCommand, scene: Scene) -> None:
        options = Options(command.argv[1:], valued)
        for name in options.operands[operands] if not only_with or options.has(only_with) else ():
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
