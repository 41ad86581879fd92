"""Finds what a build made from some source files, among the files that git ignores."""

import os
import posixpath
from collections.abc import Iterable, Iterator

from ...core.caches import is_cache_name
from ...testsource.kinds import is_source

_MOST_FILES = 50_000
_MANAGED = {"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"}  # Their tools know what is out of date.


def products_of(sources: Iterable[str], root: str, ignored: list[bytes]) -> dict[str, list[str]]:
    """For each source that has any. A build keeps a file's path below its first folder: src/a/b.ts gives lib/a/b.js."""
    wanted: dict[str, list[str]] = {}
    for source in filter(is_source, sources):
        wanted.setdefault(_first_name(source), []).append(source)
    found: dict[str, list[str]] = {}
    if not wanted:
        return found
    for path in _ignored_files(root, ignored):
        for source in wanted.get(_first_name(path), ()):
            if _is_made_from(path, source):
                found.setdefault(source, []).append(path)
    return found


def _first_name(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _is_made_from(product: str, source: str) -> bool:
    folder, name = posixpath.split(posixpath.splitext(source)[0])
    product_folder, product_name = posixpath.split(product)
    suffix = product_name.removeprefix(name).removesuffix(".map").removeprefix(".d")
    if not product_name.startswith(f"{name}.") or suffix.count(".") != 1:
        return False
    below_common = posixpath.relpath(folder or ".", posixpath.commonpath([folder, product_folder]) or ".")
    kept = below_common.partition("/")[2]
    return not kept or product_folder.endswith(f"/{kept}")


def _ignored_files(root: str, ignored: list[bytes]) -> Iterator[str]:
    seen = 0
    for entry in map(os.fsdecode, ignored):
        if not entry.endswith("/"):
            yield entry
            continue
        for folder, inner, names in os.walk(os.path.join(root, entry)):
            if not _MANAGED.isdisjoint([*inner, *names]) or seen > _MOST_FILES:
                inner.clear()
                continue
            inner[:] = [name for name in inner if not is_cache_name(name, "")]
            seen += len(names)
            for name in names:
                yield os.path.relpath(os.path.join(folder, name), root)
