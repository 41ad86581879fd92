"""Undo what terminals and task runners do to a program's output."""

from bisect import bisect_right
from itertools import accumulate

from .marks import compiled

# No runner says anything in the middle of a longer line, and the cap bounds the cost of every pattern.
_LONGEST_LINE = 2000

_BYTE_ORDER_MARK = "\ufeff"
_ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[()][0-9A-B]|[=>78M])"
_LOG_LEVEL = r"(?i:info|warn|warning|error|debug|trace|fatal|fail|failed|pass|passed|ok|xunit\.net|gw\d++)[\] ]"
_LABELS = (
    r"[@\w/][\w@/.-]*+[:#][A-Za-z][\w:.-]*+(?<=:)",  # turbo: `web:test:`
    r"[@a-z.][\w@/.-]*+ (?:test|check|verify|ci|coverage|e2e)(?=[:-])[\w:.-]*+(?<=:)",  # pnpm, bun: `web test:`
    r"@[\w.-]++/[\w.-]++:",  # lerna, nx
    rf"\[(?!{_LOG_LEVEL})(?:[A-Za-z@/][\w@/:. -]{{0,60}}+|\d\d?)\]:?",  # mise, task, concurrently, yarn
    r"(?!ok |FAILED )[A-Za-z][\w.-]++ ++\|",  # docker compose, foreman; not Deno's summary
)
_PREFIX = rf"(?:({'|'.join(_LABELS)})|(#\d++) \d++\.\d++)(?: |$)"  # The second is a step of `docker build`.


class Stream:
    """The lines of one program. Its text starts and ends with a newline, which is how patterns find a line."""

    def __init__(self, lines: list[str], numbers: list[int]) -> None:
        self.text = "\n" + "\n".join(lines) + "\n"
        self._lines = lines
        self._numbers = numbers
        self._ends: list[int] = []

    def line_number(self, offset: int) -> int:
        """Where the line that follows the newline at `offset` stood in the whole output."""
        self._ends = self._ends or list(accumulate(len(line) + 1 for line in self._lines))
        return self._numbers[min(bisect_right(self._ends, offset), len(self._numbers) - 1)]


def without_escapes(text: str) -> str:
    return compiled(_ESCAPE).sub("", text) if "\x1b" in text else text


def plain(text: str) -> str:
    """Without colour, and with a newline at the end of every line."""
    text = without_escapes(text)
    # A carriage return ends a line too: what it overwrote may be the only sign of a failure.
    if "\r" in text:
        text = compiled(r"\r++\n?").sub("\n", text)
    return text.removeprefix(_BYTE_ORDER_MARK) + "\n"


def split_streams(text: str) -> list[Stream]:
    """The unlabelled lines first, then each labelled task's, since parallel tasks interleave."""
    tasks: dict[str, tuple[list[str], list[int]]] = {"": ([], [])}
    prefix_of = compiled(_PREFIX).match
    for number, line in enumerate(text.split("\n")):
        if len(line) > _LONGEST_LINE:
            line = line[: _LONGEST_LINE // 2] + line[-_LONGEST_LINE // 2 :]
        line = line.rstrip()
        label = ""
        if prefix := prefix_of(line):
            label, line = prefix[1] or prefix[2], line[prefix.end() :]
        if label not in tasks:
            tasks[label] = ([], [])
        tasks[label][0].append(line)
        tasks[label][1].append(number)
    return [Stream(lines, numbers) for lines, numbers in tasks.values()]
