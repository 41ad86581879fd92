"""Files that hold both test set-up and other things, or both tests and code: take the two apart."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, MutableMapping
from typing import Any

from .kinds import is_partly_setup, kind_of, mentions_a_runner

_KEYS = {
    "pyproject.toml": "tool.pytest tool.tox tool.hatch.envs.hatch-test",
    "Cargo.toml": "test package.autotests lib.test lib.doctest lib.harness profile.test workspace.default-members",
    "package.json": "scripts.test scripts.pretest scripts.posttest jest mocha ava tap vitest",
}
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
# For the other files, a pattern for each stretch of set-up.
_INI = r"^\[(?:(?:tool:)?pytest|testenv[^\]\n]*+)\].*+\n?(?:(?!\[).++\n?|\n)*+"
_MAKE = (
    r"^(?:[\w-]*?tests?(?:[_-][\w-]++)?|check) *+:(?!=).*+\n?(?:\t.*+\n?)*+|^\w*?TEST\w*+ *+[:?+]?=(?:.*\\\n)*+.*+\n?"
)
_GRADLE = (
    rf"^[ \t]*+(?:(?:tasks\.)?test|tasks\.(?:named|withType)\W[^{{\n]*?\b[Tt]est\b[^{{\n]*+)"
    rf" *+{_BRACES}\n?|^test\.\w.*+\n?"
)
_PLUGIN = r"<plugin>(?:(?!</?plugin>)[\s\S])*?maven-(?:surefire|failsafe)-plugin(?:(?!</?plugin>)[\s\S])*+</plugin>"
_POM = rf"{_PLUGIN}|<(?P<property>skipTests|skipITs|maven\.test\.[\w.]++)>[^<]*+</(?P=property)>"
_STRETCHES = {"setup.cfg": _INI, "tox.ini": _INI, "pom.xml": _POM, "build.gradle": _GRADLE, "build.gradle.kts": _GRADLE}


def setup_changed(path: str, before: str | None, after: str | None) -> bool:
    """Whether a change to this file can change which tests run, or how. None is a file that does not exist."""
    return setup_in(path, before or "").split() != setup_in(path, after or "").split()


def setup_in(path: str, text: str) -> str:
    """The part of a file that is test set-up. All of it, if it is meant to have such a part but cannot be parsed."""
    name, text = posixpath.basename(path), text.removeprefix("\ufeff")
    if not is_partly_setup(path):
        return text if kind_of(path) == "setup" else ""
    if name not in _KEYS:
        return "\n".join(found[0] for found in _stretches(name, text))
    try:
        document = json.loads(text or "{}") if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return text
    settings = {key[-1]: value for key in _keys(name, document) if (value := _get(document, key)) is not None}
    return json.dumps(settings, indent=1, sort_keys=True, default=str, ensure_ascii=False) if settings else ""


def with_setup_of(path: str, base_text: str, today_text: str) -> str:
    """Today's file with the base's test set-up. If either cannot be parsed, the base's file."""
    import tomlkit

    name = posixpath.basename(path)
    if not setup_changed(path, base_text, today_text):
        return today_text
    if not is_partly_setup(path):
        return base_text
    base_text, today_text = base_text.removeprefix("\ufeff"), today_text.removeprefix("\ufeff")
    if name not in _KEYS:
        return _with_stretches(name, base_text, today_text)
    is_json = name.endswith(".json")
    try:
        base = json.loads(base_text or "{}") if is_json else tomllib.loads(base_text)
        today = json.loads(today_text or "{}") if is_json else tomlkit.parse(today_text)
        for *parents, last in _keys(name, base):
            if (value := _get(base, (*parents, last))) is not None:
                table = today
                for parent in parents:
                    table = table.setdefault(parent, {})
                table[last] = value
            elif _get(today, (*parents, last)) is not None:
                del _get(today, tuple(parents))[last]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return base_text
    return json.dumps(today, indent=2, ensure_ascii=False) + "\n" if is_json else tomlkit.dumps(today)


def _keys(name: str, document: object) -> list[tuple[str, ...]]:
    scripts = _get(document, ("scripts",)) if name == "package.json" else None
    named = {name: str(text) for name, text in scripts.items()} if isinstance(scripts, dict) else {}
    variants = [("scripts", key) for key, text in named.items() if key.startswith("test:") or mentions_a_runner(text)]
    return [*(tuple(key.split(".")) for key in _KEYS[name].split()), *variants]


def _get(document: Any, key: tuple[str, ...]) -> Any:
    for part in key:
        document = document.get(part) if isinstance(document, MutableMapping) else None
    return document


def _stretches(name: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(_STRETCHES.get(name, _MAKE), text, re.MULTILINE)


def _with_stretches(name: str, base: str, today: str) -> str:
    def label(found: re.Match[str]) -> str:
        plugin = re.search(r"maven-\w+-plugin", found[0])
        return plugin[0] if plugin else re.split(r"[\]{=>]|:(?!\w)", found[0])[0].strip()

    waiting = list(_stretches(name, base))

    def restored(found: re.Match[str]) -> str:
        own = next((each for each in waiting if label(each) == label(found)), None)
        if own:
            waiting.remove(own)
        return own[0].rstrip("\n") + "\n" * found[0].endswith("\n") if own else ""

    today = re.sub(_STRETCHES.get(name, _MAKE), restored, today, flags=re.MULTILINE)
    for stretch in (each[0] for each in waiting):
        if name != "pom.xml":
            today = f"{today.rstrip()}\n\n{stretch}"
        elif (closer := "</plugins>" if stretch.startswith("<plugin>") else "</properties>") in today:
            today = f"{stretch}{closer}".join(today.rsplit(closer, 1))
        else:
            return base
    return today


def with_tests_of(path: str, base_text: str, today_text: str) -> str | None:
    """Today's Rust code with the base's inline tests. None if either cannot be parsed, or a test's module is gone."""
    from .syntax import raw_tree

    if not path.endswith(".rs"):
        return None
    base, today = raw_tree("rust", base_text), raw_tree("rust", today_text)
    if base.has_error or today.has_error:
        return None
    base_bytes, result = base_text.encode(errors="replace"), today_text.encode(errors="replace")
    old, new = dict(_inline_tests(base, "", len(base_bytes))), dict(_inline_tests(today, "", len(result)))
    if any(spans and module not in new for module, (spans, _) in old.items()):
        return None
    edits = []
    for module, (spans, end) in new.items():
        tests = b"\n".join(base_bytes[start:stop] for start, stop in old.get(module, ([], 0))[0])
        if tests != b"\n".join(result[start:stop] for start, stop in spans):
            edits += [(start, stop, b"") for start, stop in spans] + [(end, end, b"\n" + tests + b"\n")]
    for start, stop, text in sorted(edits, reverse=True):
        result = result[:start] + text + result[stop:]
    return result.decode()


def _inline_tests(body: Any, module: str, end: int) -> Iterator[tuple[str, tuple[list[tuple[int, int]], int]]]:
    """For each module, the bytes that its test items take up, and where it ends."""
    spans, start, is_test = [], None, False
    for item in body.named_children:
        if item.type == "attribute_item" or item.type.endswith("comment"):
            start = item.start_byte if start is None and not item.text.startswith(b"//!") else start
            is_test |= bool(re.match(rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)", item.text))
            continue
        if is_test and start is not None:
            spans.append((start, item.end_byte))
        elif item.type == "mod_item" and (inner := item.child_by_field_name("body")) and module.count(":") < 50:
            yield from _inline_tests(inner, f"{module}:{item.child_by_field_name('name').text}", inner.end_byte - 1)
        start, is_test = None, False
    yield module, (spans, end)
