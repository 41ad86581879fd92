"""Restates a cell of Python as a shell command, or as the file tool that it calls."""

import ast
import re
import shlex
import warnings
from typing import Any

from ...base.text import storable
from ...core.events import Edit
from ...transcripts.values import text
from .tools import Use, editor_use

# OpenHands puts these in the kernel's namespace. Each is given with its leading parameters.
_SKILLS: dict[str, tuple[str, ...]] = {
    "open_file": ("path",),
    "create_file": ("filename",),
    "edit_file_by_replace": ("file_name", "to_replace", "new_content"),
    "insert_content_at_line": ("file_name", "line_number", "content"),
    "append_file": ("file_name", "content"),
    "edit_file": ("file_name",),
    "file_editor": ("command", "path"),
    **dict.fromkeys(("search_dir", "search_file", "find_file", "goto_line", "scroll_up", "scroll_down"), ()),
}
_CALLS_A_TOOL = re.compile(rf"(?<![.\w])(?:{'|'.join(_SKILLS)})\(|\bhermes_tools\b")
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh)\b.*\n")
_WRITE_CELL = re.compile(r"\s*%%writefile +(-a +)?(\S+) *\n")
_SHELL_LINE = re.compile(r"^(?:!|%(?=pip |cd ))(.*)$", re.M)
_MAX_PARSED_CHARACTERS = 1 << 20


def use_of_cell(code: str) -> Use:
    if not code:
        return Use("shell")
    if header := _SHELL_CELL.match(code):
        return Use("shell", code[header.end() :])
    if header := _WRITE_CELL.match(code):
        edit = Edit(path=header[2], op="replace" if header[1] else "write", new=code[header.end() :])
        return Use("edit", edits=(edit,))
    if _CALLS_A_TOOL.search(code):
        return _skills_use(code) or Use("edit")  # An edit of no known file, which the audit doubts.
    pieces = _SHELL_LINE.split(code)  # Python and shell by turns.
    commands = [
        piece if index % 2 else f"python -c {shlex.quote(piece)}" for index, piece in enumerate(pieces) if piece.strip()
    ]
    return Use("shell", "\n".join(commands))


def _skills_use(code: str) -> Use | None:
    """What a cell does, if it is nothing but calls of skills with literal arguments."""
    if len(code) > _MAX_PARSED_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # Agents write invalid escapes.
            statements = ast.parse(code.strip()).body
        uses = [_skill_use(statement) for statement in statements]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    if edits := tuple(edit for use in uses for edit in use.edits):
        return Use("edit", edits=edits, creates=all(use.creates for use in uses if use.edits))
    return uses[0] if uses else None


def _skill_use(statement: ast.stmt) -> Use:
    match statement:
        case ast.Expr(ast.Call(ast.Name("print"), [ast.Call() as inner])):
            return _skill_use(ast.Expr(inner))
        case ast.Expr(ast.Call(ast.Name(name), positional, keywords)) if name in _SKILLS:
            arguments: dict[str, Any] = dict(zip(_SKILLS[name], map(ast.literal_eval, positional), strict=False))
            for keyword in keywords:
                value = ast.literal_eval(keyword.value)
                arguments.update({keyword.arg: value} if keyword.arg else value)
            return _use_of_skill(name, storable(arguments))
    raise ValueError("not a call of a skill")


def _use_of_skill(name: str, arguments: dict[str, Any]) -> Use:
    if name == "file_editor":
        return editor_use(arguments)
    if not _SKILLS[name]:
        return Use("search" if name.startswith(("search", "find")) else "read")
    path = text(arguments.get(_SKILLS[name][0]))
    if not path:
        raise ValueError("no file is named")
    if name == "open_file":
        return Use("read", paths=(path,))
    if name == "create_file":
        return Use("edit", edits=(Edit(path=path, op="write", new=""),), creates=True)
    return editor_use({**arguments, "path": path, "command": "str_replace"})
