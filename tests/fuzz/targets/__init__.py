"""What the targets share. Each module here has `build(scratch)`, which gives its Target."""

from __future__ import annotations

import ast
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzz.mutation import rows_of

from runcard.ledger import Ledger

ROOT = Path(__file__).parents[3]


@dataclass
class Target:
    readers: Mapping[str, Callable[[bytes], None]]
    samples: Callable[[Sequence[Path]], Iterable[tuple[str, object]]]  # A reader's name, and bytes, text or JSON.
    words: Sequence[str]

    def feed(self, data: bytes) -> None:
        name, _, body = data.partition(b"\n")
        if reader := self.readers.get(name.decode("latin-1")):
            reader(body)

    def seeds(self, folders: Sequence[Path]) -> Iterator[bytes]:
        for name, sample in self.samples(folders):
            text = sample if isinstance(sample, str | bytes) else json.dumps(sample)
            yield f"{name}\n".encode() + (text if isinstance(text, bytes) else text.encode(errors="replace"))


class Ledgers:
    """A temporary ledger that is replaced now and then, since a new one for every input would be most of the work."""

    def __init__(self, scratch: Path, uses: int = 50) -> None:
        self._scratch, self._uses, self._left = scratch, uses, 0
        self._ledger: Ledger | None = None

    def take(self) -> Ledger:
        if self._ledger is None or not self._left:
            if self._ledger:
                self._ledger.close()
            for path in self._scratch.glob("ledger.db*"):
                path.unlink()
            self._ledger = Ledger.open(self._scratch / "ledger.db", workspace=self._scratch, durability="normal")
            self._left = self._uses
        self._left -= 1
        return self._ledger


def literals(*patterns: str) -> list[str]:
    """The strings in these source files: a parser's are its vocabulary, and its tests' are samples."""
    trees = [ast.parse(path.read_bytes()) for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return list(dict.fromkeys(node.value for node in nodes if isinstance(node.value, str) and node.value))


def vocabulary(*patterns: str) -> list[str]:
    found = [text for text in literals(*patterns) if not text.endswith(".")]
    words = [word for text in found for word in text.replace("|", " ").split()]
    return list(dict.fromkeys(text for text in found + words if len(text) < 40))


def files_in(folders: Iterable[Path]) -> Iterator[Path]:
    return (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file())


def objects_in(body: bytes) -> list[dict[str, Any]]:
    return [row for row in rows_of(body) or () if isinstance(row, dict)]


def commands_in(folders: Iterable[Path]) -> Iterator[dict[str, Any]]:
    """From JSON Lines with a `command`, and perhaps its `output` and `exit_code`."""
    for path in files_in(folders):
        for row in objects_in(path.read_bytes()):
            if "command" in row:
                yield {name: row.get(name) for name in ("command", "output", "exit_code")}


def text_of(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def code_of(fields: Mapping[str, Any]) -> int | None:
    code = fields.get("exit_code")
    return code if isinstance(code, int) and abs(code) < 2**32 else None
