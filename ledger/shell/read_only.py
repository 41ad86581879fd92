"""Commands that change no file. Hooks and the audit both ask here."""

import re
import shlex

READ_ONLY_PROGRAMS = frozenset(
    """: true false test [ echo printf pwd ls ll la dir tree eza exa stat file wc du df cut tr paste join comm column
    fold rev expand unexpand sort shuf seq expr bc diff diff3 cmp colordiff jq base64 md5 md5sum sha1sum sha256sum
    sha512sum shasum cksum basename dirname realpath readlink which whereis type whoami id hostname uname nproc date
    uptime printenv sleep ps pgrep lsof tokei cloc""".split()
)
# The options with which such a program writes the file that they name.
OUTPUT_OPTIONS = dict.fromkeys(("sort", "shuf", "tree", "base64"), "-o --output")
# The options with which a reader writes a file or runs another program.
_ACTING_OPTIONS = {
    **OUTPUT_OPTIONS,
    "sort": "-o --output --compress-program",
    "tree": "-o -R --output",
    "file": "-C --compile",
    "diff3": "--diff-program",
    "rg": "--pre --hostname-bin",
    "git": "-O --output --ext-diff --open-files-in-pager",
    "sed": "-i -I -e -f --in-place --expression --file",
    "cloc": "--out --report-file --sql --strip-comments --strip-code --extract-with --categorized --counted --found "
    "--ignored --write-lang-def --write-lang-def-incl-dup --diff-alignment",
}

# More commands that only read. They are listed apart because the audit also wants to know which files they show.
_SHOWS_FILES = (
    r"(?:cd|cat|head|tail|nl|[ef]?grep|rg"
    r"|find(?!.* -(?:delete|fprint|fls))"
    r"|sed -n '?[\d,$;p]+'?(?!.* -)"  # Only to print lines, as in `sed -n 1,20p file`.
    r"|git (?:--no-pager )?(?:status|log|diff|show|grep|blame|ls-files|rev-parse)(?!.* --output))(?: |$)"
)
# The places where a `>` writes no file: after a backslash, in quotes, in `>&2` and in `>/dev/null`.
_WRITES_NO_FILE = r"""\\.|'[^']*'|"[^"`$]*"|>&\d|> ?/dev/null\b"""


def only_reads(text: str | None) -> bool:
    """True only where the shell text leaves no doubt."""
    if not text or not _starts_with_reader(text.lstrip()):
        return False
    may_redirect_to_a_file = ">" in re.sub(_WRITES_NO_FILE, "", text)
    if may_redirect_to_a_file:
        return False
    from .listing import simple_commands  # The parser is slow to load, and most writers never get here.

    commands = simple_commands(text)
    return commands is not None and all(map(_is_reader, commands))


def _starts_with_reader(command: str) -> bool:
    program = command.partition(" ")[0]
    return program in READ_ONLY_PROGRAMS or re.match(_SHOWS_FILES, command, re.DOTALL) is not None


def _is_reader(command: str) -> bool:
    """`command` is one program with its arguments, shell-quoted."""
    if not _starts_with_reader(command):
        return False
    program = command.partition(" ")[0]
    if program not in _ACTING_OPTIONS:
        return True
    options = _ACTING_OPTIONS[program].split()
    for word in shlex.split(command)[1:]:
        if program == "cloc" and word.startswith("-"):  # It also takes long options with one dash.
            word = "--" + word.lstrip("-")
        if any(_may_spell(word, option) for option in options):
            return False
    return True


def with_output_spelt_out(words: list[str]) -> list[str]:
    """For the programs here that take an abbreviation, as in `sort --out=f`."""
    if words[0] not in OUTPUT_OPTIONS:
        return words
    spelt = []
    for word in words:
        _, equals, value = word.partition("=")
        spelt.append(f"--output{equals}{value}" if _may_spell(word, "--output") else word)
    return spelt


def _may_spell(word: str, option: str) -> bool:
    """A long option may be abbreviated, as in `--out=f`. A short one may be grouped with others, as in `-uo`."""
    if word.startswith("--"):
        name = word.partition("=")[0]
        return name != "--" and option.startswith(name)
    letters = re.match(r"-(\w+)", word)
    is_short = not option.startswith("--")
    return is_short and letters is not None and option[1] in letters[1]
