"""Looks for regular expressions whose time grows faster than their input: python tests/fuzz/patterns.py

Each repeat in each pattern is pumped: the text that leads up to it, many rounds of it, and an end that does not match.
A pattern is tried in the ways that the source uses it, or with `search` where that cannot be told. What this prints
are suspects, since a caller may bound the text first.
"""

from __future__ import annotations

import argparse
import ast
import importlib
import re
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz.run import import_readers, load

from runcard.ledger.testoutput.marks import Rule, compiled

ROOT = Path(__file__).parents[2]
SIZES = (2_000, 8_000, 32_000)
GIVE_UP_S = 0.25
_METHODS = ("match", "fullmatch", "search", "finditer", "findall", "sub", "subn", "split")
_ALPHABET = "a0 \n/.-_:=,A\t\"'\\(["
_parser: Any = importlib.import_module("re._parser")
_compiler: Any = importlib.import_module("re._compiler")

Use = tuple[re.Pattern[str], str]


def uses() -> dict[Use, str]:
    """Each pattern with a method that it is used by, and where it is."""
    found: dict[Use, str] = {}
    import_readers()
    paths = [path for folder in ("ledger", "projections", "cli") for path in sorted((ROOT / folder).rglob("*.py"))]
    for path in paths:
        source, place = path.read_text(), path.relative_to(ROOT)
        name = ".".join(("runcard", *place.with_suffix("").parts)).removesuffix(".__init__")
        if "adapters" in place.parts or path.stem == "__main__":
            continue
        names = vars(importlib.import_module(name))
        for variable, value in names.items():
            methods = set(re.findall(rf"\b{re.escape(variable)}\.({'|'.join(_METHODS)})\b", source))
            if re.search(rf"^{re.escape(variable)}\b", source, re.MULTILINE):
                for pattern in _patterns_in(value, 5):
                    found |= {(pattern, _kind(method)): f"{place} {variable}" for method in methods or {"search"}}
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(ast.Attribute(ast.Name("re"), method), [ast.Constant(str(text)), *_]) if (
                    method in _METHODS
                ):
                    found[re.compile(text), _kind(method)] = f"{place}:{node.lineno}"
    redaction = importlib.import_module("runcard.ledger.store.redaction")
    found |= {(re.compile(text, re.ASCII), "search"): "ledger/store/redaction.py" for _, text in redaction._SHAPES}
    for text in (redaction._ASSIGNED, redaction._UNQUOTED, redaction._FLAG, redaction._GIVEN_A_VALUE):
        found[re.compile(text, re.ASCII | re.IGNORECASE), "match"] = "ledger/store/redaction.py"
    return dict(_built_while_reading()) | found


def _built_while_reading() -> list[tuple[Use, str]]:
    """Patterns that are put together at run time, as far as the shell's seeds reach them."""
    seen: list[tuple[Use, str]] = []

    def watch(frame: FrameType, event: str, result: object) -> None:
        if event == "return" and frame.f_code.co_name == "_compile" and isinstance(result, re.Pattern):
            method = frame.f_back
            caller = method and method.f_back
            if method and caller and caller.f_globals["__name__"].startswith("runcard.projections"):
                place = f"{Path(caller.f_code.co_filename).resolve().relative_to(ROOT)}:{caller.f_lineno}"
                seen.append(((result, _kind(method.f_code.co_name)), place))

    target = load("shell", ROOT)
    seeds = list(target.seeds([]))
    sys.setprofile(watch)
    for seed in seeds:
        target.feed(seed)
    sys.setprofile(None)
    return seen


def _kind(method: str) -> str:
    return method if method in ("match", "fullmatch") else "search"


def _patterns_in(value: Any, depth: int) -> Iterator[re.Pattern[str]]:
    if isinstance(value, re.Pattern):
        text = value.pattern
        yield value if isinstance(text, str) else re.compile(text.decode("latin-1"), value.flags)
    elif isinstance(value, Rule):
        yield compiled(rf"\n(?:{value.pattern})")
    elif depth and not isinstance(value, type):
        for text in filter(None, (getattr(value, name, None) for name in ("lists", "changed", "unchanged"))):
            yield re.compile(text, re.MULTILINE)  # A formatter's.
        parts: list[Any] = []
        if isinstance(value, dict):
            parts = [*value, *value.values()]
        elif isinstance(value, list | tuple | set | frozenset):
            parts = list(value)
        elif type(value).__module__.startswith("runcard."):
            parts = [getattr(value, name) for name in getattr(value, "__struct_fields__", None) or _attributes(value)]
        for part in parts:
            yield from _patterns_in(part, depth - 1)


def _attributes(value: object) -> list[str]:
    return list(getattr(value, "__dict__", ()))


def _characters(node: Any, state: Any) -> list[str]:
    """Some that a node of one character takes."""
    takes = _compiler.compile(_parser.SubPattern(state, [node])).fullmatch
    named = [chr(item) for kind, item in node[1] if kind.name == "LITERAL"] if node[0].name == "IN" else []
    return [each for each in dict.fromkeys([*_ALPHABET, *named]) if takes(each)] or ["\u00e9"]


def _walk(nodes: Any, lead: str, pumps: set[tuple[str, str]], state: Any) -> str:
    """A text that the nodes match, or nearly. On the way, it notes each repeat with the text that leads to it."""
    text = ""
    for node in nodes:
        kind, value = node[0].name, node[1]
        if kind == "LITERAL":
            text += chr(value)
        elif kind in ("IN", "ANY", "NOT_LITERAL"):
            text += _characters(node, state)[0]
        elif kind in ("SUBPATTERN", "ATOMIC_GROUP"):
            text += _walk(value[3] if kind == "SUBPATTERN" else value, lead + text, pumps, state)
        elif kind == "BRANCH":
            choices = [_walk(branch, lead + text, pumps, state) for branch in value[1]]
            text += choices[0]
        elif kind.startswith("ASSERT"):
            _walk(value[1], lead + text, pumps, state)
        elif kind.endswith("_REPEAT"):
            least, most, inner = value
            once = _walk(inner, lead + text, pumps, state)
            if most > 20:
                is_single = len(inner) == 1 and inner[0][0].name in ("IN", "ANY", "NOT_LITERAL")
                rounds = _characters(inner[0], state)[:5] if is_single else [once]
                pumps.update((lead + text, each) for each in rounds)
                pumps.update(("", lead + text + each) for each in rounds[:2])
                pumps.update((before, (lead + text + once)[len(before) :]) for before in _leads(pumps, lead + text))
            text += once * least
    return text


def _leads(pumps: set[tuple[str, str]], text: str) -> list[str]:
    """Where the nearest earlier repeats began: each of them may also take all that came since."""
    return sorted({lead for lead, _ in pumps if text.startswith(lead)}, key=len)[-4:]


def _cpu_s(use: Use, text: str) -> float:
    pattern, method = use
    began = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, GIVE_UP_S)
        deque(pattern.finditer(text), 0) if method == "search" else getattr(pattern, method)(text)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except TimeoutError:
        pass
    return time.process_time() - began


def runaway(use: Use) -> str | None:
    """A description of the first text on which four times the length takes over nine times as long."""
    tree, pumps = _parser.parse(use[0].pattern, use[0].flags), set[tuple[str, str]]()
    _walk(tree, "", pumps, tree.state)
    marks = sorted(set(re.findall(r"[^\w\s?:|^+]", use[0].pattern)))  # Pairs find an opener that escapes itself.
    pumps.update(("", first + second) for first in marks for second in marks)
    for lead, pump in sorted(pair for pair in pumps if pair[1]):
        for end in ("\x01", "\n\x01"):
            before = None
            for size in SIZES:
                took = _cpu_s(use, lead + pump * (size // len(pump)) + end)
                if took >= GIVE_UP_S or (before and took > 0.02 and took > 9 * before):
                    return f"{lead!r} + {pump!r} * n + {end!r} takes {took:.2f} s or more at {size:,} characters"
                if took < 0.0002:
                    break
                before = took
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("under", nargs="?", default="", help="only the files whose paths start so")
    under = parser.parse_args().under

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    chosen, suspects = {use: place for use, place in uses().items() if place.startswith(under)}, 0
    for use, place in chosen.items():
        if how := runaway(use):
            suspects += 1
            print(f"{place}, {use[1]}: {use[0].pattern[:200]!r}\n    {how}", flush=True)
    print(f"{suspects} suspects in {len(chosen)} uses of patterns")
    return int(suspects > 0)


if __name__ == "__main__":
    sys.exit(main())
