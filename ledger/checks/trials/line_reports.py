"""Reads a coverage report, in LCOV or Cobertura form, for languages that take no probes."""

import posixpath
from collections.abc import Collection, Iterator

Hits = dict[str, dict[int, bool]]  # Whether each line ran, by the file's path in the project.


def hits_in(report: bytes, wanted: Collection[str]) -> Hits:
    """Of those of the `wanted` files that it names. A report that cannot be read names none."""
    lines = _cobertura(report) if report.lstrip().startswith(b"<") else _lcov(report)
    hits: Hits = {}
    paths: dict[str, str | None] = {}
    for name, line, has_run in lines:
        if name not in paths:
            paths[name] = _path_named(name, wanted)
        if path := paths[name]:
            of_file = hits.setdefault(path, {})
            of_file[line] = has_run or of_file.get(line, False)
    return hits


def _path_named(name: str, wanted: Collection[str]) -> str | None:
    """A report gives a file's whole path, or its path below some folder of sources."""
    name = "/" + posixpath.normpath(name.replace("\\", "/")).lstrip("/")
    whole = [path for path in wanted if name.endswith(f"/{path}")]
    if whole:
        return max(whole, key=len)
    partial = [path for path in wanted if path.endswith(name)]
    return partial[0] if len(partial) == 1 else None


def _lcov(report: bytes) -> Iterator[tuple[str, int, bool]]:
    name = ""
    for text in report.decode(errors="replace").splitlines():
        key, _, value = text.strip().partition(":")
        fields = value.split(",")
        if key == "SF":
            name = value
        elif key == "DA" and len(fields) > 1 and fields[0].isdecimal():
            yield name, int(fields[0]), fields[1] != "0"


def _cobertura(report: bytes) -> Iterator[tuple[str, int, bool]]:
    from defusedxml.ElementTree import ParseError, fromstring

    try:
        root = fromstring(report.lstrip())
    except (ParseError, ValueError):
        return
    for element in root.iter("class"):
        for line in element.iter("line"):
            if line.get("number", "").isdecimal():
                yield element.get("filename", ""), int(line.get("number", "")), line.get("hits") != "0"
