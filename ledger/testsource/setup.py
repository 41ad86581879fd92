"""Takes test set-up apart from the rest of a build file, such as `pyproject.toml` or a Makefile."""

import json
import posixpath
import re
import tomllib
from collections.abc import MutableMapping
from typing import Any

from .kinds import is_partly_setup, kind_of, mentions_a_runner

_Key = tuple[str, ...]  # The way to a nested value, such as `("tool", "pytest")`.

# These files are parsed. Each is listed with the keys that hold its test set-up.
_SETUP_KEYS = {
    "pyproject.toml": "tool.pytest tool.tox tool.hatch.envs.hatch-test",
    "Cargo.toml": "test package.autotests lib.test lib.doctest lib.harness profile.test workspace.default-members",
    "package.json": "scripts.test scripts.pretest scripts.posttest jest mocha ava tap vitest",
}

# In the other files, a pattern finds each section of test set-up.
# `[pytest]`, `[tool:pytest]` or `[testenv...]`, up to the next heading.
_INI_SECTION = r"^\[(?:(?:tool:)?pytest|testenv[^\]\n]*+)\].*+\n?(?>(?:(?!\[).++\n?|\n)*)"
_MAKE_SECTION = (
    r"^(?:[\w-]*?tests?(?:[_-][\w-]++)?|check) *+:(?!=).*+\n?(?>(?:\t.*+\n?)*)"  # A `test` target, and its recipe.
    r"|^\w*?TEST\w*+ *+[:?+]?=(?>(?:.*\\\n)*).*+\n?"  # A variable such as `PYTEST_FLAGS`.
)
# A block in braces, nested up to four deep.
_BRACES = r"\{(?>(?:[^{}]|\{(?>(?:[^{}]|\{(?>(?:[^{}]|\{[^{}]*+\})*)\})*)\})*)\}"
# `test { ... }`, `tasks.withType<Test> { ... }`, or a line such as `test.enabled = false`.
_GRADLE_SECTION = (
    r"^[ \t]*+(?:(?:tasks\.)?test|tasks\.(?:named|withType)\W[^{\n]*?\b[Tt]est\b[^{\n]*+)"
    rf" *+{_BRACES}\n?|^test\.\w.*+\n?"
)
# The `<plugin>` element of Surefire or Failsafe, or a property such as `<skipTests>`.
_POM_SECTION = (
    r"<plugin>(?:(?!</?plugin>)[\s\S])*?maven-(?:surefire|failsafe)-plugin(?>(?:(?!</?plugin>)[\s\S])*)</plugin>"
    r"|<(?P<property>skipTests|skipITs|maven\.test\.[\w.]++)>[^<]*+</(?P=property)>"
)
_SECTION_PATTERNS = {
    "setup.cfg": _INI_SECTION,
    "tox.ini": _INI_SECTION,
    "pom.xml": _POM_SECTION,
    "build.gradle": _GRADLE_SECTION,
    "build.gradle.kts": _GRADLE_SECTION,
}


def setup_changed(path: str, before: str | None, after: str | None) -> bool:
    """Whether a change to this file can change which tests run, or how. None is a file that does not exist."""
    return setup_in(path, before or "").split() != setup_in(path, after or "").split()


def setup_in(path: str, text: str) -> str:
    """The part of a file that is test set-up. All of it, if it is meant to have such a part but cannot be parsed."""
    text = text.removeprefix("\ufeff")
    if not is_partly_setup(path):
        return text if kind_of(path) == "setup" else ""
    name = posixpath.basename(path)
    if name not in _SETUP_KEYS:
        return "\n".join(_sections_in(name, text))

    try:
        document = _load(name, text)
    except (ValueError, RecursionError):
        return text
    settings: dict[str, Any] = {}  # Nested as in the file, so that `lib.test` and `profile.test` stay apart.
    for key in _setup_keys(name, document):
        _copy_value(key, document, settings)
    if not settings:
        return ""
    return json.dumps(settings, indent=1, sort_keys=True, default=str, ensure_ascii=False)


def with_setup_of(path: str, base_text: str, today_text: str) -> str:
    """Today's file with the base's test set-up. If either cannot be parsed, the base's file."""
    if not setup_changed(path, base_text, today_text):
        return today_text
    if not is_partly_setup(path):
        return base_text
    name = posixpath.basename(path)
    base_text = base_text.removeprefix("\ufeff")
    today_text = today_text.removeprefix("\ufeff")
    if name in _SETUP_KEYS:
        return _with_keys_of(name, base_text, today_text)
    return _with_sections_of(name, base_text, today_text)


def _load(name: str, text: str) -> Any:
    if name.endswith(".json"):
        return json.loads(text or "{}")
    return tomllib.loads(text)


def _setup_keys(name: str, document: object) -> list[_Key]:
    keys = [tuple(dotted.split(".")) for dotted in _SETUP_KEYS[name].split()]
    scripts = _value_at(document, ("scripts",))
    if name == "package.json" and isinstance(scripts, dict):
        for script, command in scripts.items():
            if script.startswith("test:") or mentions_a_runner(str(command)):
                keys.append(("scripts", script))
    return keys


def _value_at(document: Any, key: _Key) -> Any:
    for part in key:
        if not isinstance(document, MutableMapping):
            return None
        document = document.get(part)
    return document


def _with_keys_of(name: str, base_text: str, today_text: str) -> str:
    import tomlkit  # It keeps a file's layout and comments, but is slow to load.

    is_json = name.endswith(".json")
    try:
        base = _load(name, base_text)
        today = _load(name, today_text) if is_json else tomlkit.parse(today_text)
        for key in _setup_keys(name, base):
            _copy_value(key, base, today)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return base_text
    if is_json:
        return json.dumps(today, indent=2, ensure_ascii=False) + "\n"
    return tomlkit.dumps(today)


def _copy_value(key: _Key, source: Any, target: Any) -> None:
    """If the source has no such key, the target loses it."""
    parents = key[:-1]
    last = key[-1]
    value = _value_at(source, key)
    if value is not None:
        table = target
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = value
    elif _value_at(target, key) is not None:
        del _value_at(target, parents)[last]


def _section_pattern(name: str) -> re.Pattern[str]:
    return re.compile(_SECTION_PATTERNS.get(name, _MAKE_SECTION), re.MULTILINE)


def _sections_in(name: str, text: str) -> list[str]:
    return [found[0] for found in _section_pattern(name).finditer(text)]


def _label_of(section: str) -> str:
    """What a section is known by in both versions: a plugin's name, or its heading, target or variable."""
    if plugin := re.search(r"maven-\w+-plugin", section):
        return plugin[0]
    return re.split(r"[\]{=>]|:(?!\w)", section)[0].strip()


def _with_sections_of(name: str, base_text: str, today_text: str) -> str:
    """Each of today's sections gives way to the base's of the same label. The base's others are added."""
    unplaced = _sections_in(name, base_text)

    def take_from_base(todays: re.Match[str]) -> str:
        label = _label_of(todays[0])
        for section in unplaced:
            if _label_of(section) == label:
                unplaced.remove(section)
                ending = "\n" if todays[0].endswith("\n") else ""
                return section.rstrip("\n") + ending
        return ""

    text = _section_pattern(name).sub(take_from_base, today_text)
    for section in unplaced:
        if name != "pom.xml":
            text = f"{text.rstrip()}\n\n{section}"
            continue
        closing_tag = "</plugins>" if section.startswith("<plugin>") else "</properties>"
        if closing_tag not in text:
            return base_text
        end = text.rindex(closing_tag)
        text = text[:end] + section + text[end:]
    return text
