"""Whether an edit can have changed what the code does. An edit is often a fragment, which no grammar parses."""

import re

from runcard.ledger import testsource

_STRING = r""""(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)*)'"""
_TOKEN = re.compile(rf"(?P<comment>//(?!go:).*|/\*[\s\S]*?\*/)|{_STRING}|\w+|[^\s(),;]")
_IMPORT = re.compile(r"(?m)^(?:import (?:[^\n;{]*\{[^}]*\})?.*|from \S+ import .*|use .*;)$")
_INDENTED_LANGUAGES = (".py", ".rb")


def means_the_same(path: str, old: str, new: str) -> bool:
    """True if only comments or layout changed, or imports were sorted or dropped."""
    old_imports = set(_tokens(" ".join(_IMPORT.findall(old))))
    new_imports = set(_tokens(" ".join(_IMPORT.findall(new))))
    if not new_imports <= old_imports:
        return False
    old, new = _IMPORT.sub("", old), _IMPORT.sub("", new)
    if not path.endswith(_INDENTED_LANGUAGES):
        return _tokens(old) == _tokens(new)
    return old.strip() == new.strip() or testsource.only_comments_changed(path, old, new)


def _tokens(text: str) -> list[str]:
    """Without comments, and without the brackets and commas that formatters add."""
    return [token[0].replace("'", '"') for token in _TOKEN.finditer(text) if not token["comment"]]
