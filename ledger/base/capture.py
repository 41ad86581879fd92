"""What is read, and what is stored, of a command's output, however long that is."""

from functools import reduce

_READ_BYTES = (2 << 20, 6 << 20)  # The head and the tail that a result is read from.
_STORED_CHARACTERS = (64 << 10, 192 << 10)
_WINDOW_BYTES = 1 << 20
_OVERLAP_BYTES = 64 << 10


class Sieve:
    """Says what matters in output that is too long to read whole. By default, nothing between its ends does."""

    def thinned(self, text: str) -> str:
        """Without the lines that cannot change the result."""
        return text

    def must_keep(self, text: str) -> bool:
        return False


class Capture:
    """The head and the tail of the output, and those stretches between them that the sieve picks."""

    def __init__(self, sieve: Sieve | None) -> None:
        self.cut = False
        self._sieve = sieve
        self._head = bytearray()
        self._tail = bytearray()
        self._passing = bytearray()  # It has left the tail, and has not been sifted yet.
        self._kept: list[str] = []

    def add(self, chunk: bytes) -> None:
        head_bytes, tail_bytes = _READ_BYTES
        if len(self._head) < head_bytes:
            self._head += chunk
            return
        self._tail += chunk
        excess = len(self._tail) - tail_bytes
        if excess <= 0:
            return
        if not self.cut:
            self._passing += self._head[-_OVERLAP_BYTES:]
            self.cut = True
        self._passing += self._tail[:excess]
        del self._tail[:excess]
        if len(self._passing) > _WINDOW_BYTES:
            self._sift()

    def _sift(self) -> None:
        if self._sieve:
            window = self._sieve.thinned(_decoded(self._passing + self._tail[:_OVERLAP_BYTES]))
            if self._sieve.must_keep(window):
                self._kept.append(window)
        del self._passing[:-_OVERLAP_BYTES]

    def text(self) -> str:
        if not self.cut:
            return _decoded(self._head + self._tail)
        self._sift()
        head, tail = _decoded(self._head), _decoded(self._tail)
        if self._sieve:  # What will be stored is left as it was printed.
            stored_head, stored_tail = _STORED_CHARACTERS
            head = head[:stored_head] + self._sieve.thinned(head[stored_head:])
            tail = self._sieve.thinned(tail[:-stored_tail]) + tail[-stored_tail:]
        return reduce(_spliced, (head, *self._kept, tail))


def _decoded(output: bytearray) -> str:
    return output.decode(errors="replace")


def as_kept(output: str) -> str:
    head, tail = _STORED_CHARACTERS
    return output if len(output) <= head + tail else _spliced(output[:head], output[-tail:])


def _spliced(head: str, tail: str) -> str:
    """Cuts between words, since half a secret would escape redaction."""
    head = head[: max(head.rfind("\n"), head.rfind(" "), len(head) - 4096)]
    start = tail.find("\n", 0, 4096)
    return f"{head}\n[... output cut here ...]\n{tail[start + 1 if start >= 0 else 4096 :]}"
