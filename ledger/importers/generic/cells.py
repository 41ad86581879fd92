"""Restates a cell of Python as a shell command, or as the file tool that it calls."""

import ast
import re
import shlex
import warnings
from typing import Any

from ...base.text import storable
from ...core.events import Edit
from ...transcripts.values import first_item, text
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
        is_appending = bool(header[1])
        edit = Edit(path=header[2], op="replace" if is_appending else "write", new=code[header.end() :])
        return Use("edit", edits=(edit,))
    if _CALLS_A_TOOL.search(code):
        return _use_of_skill_calls(code) or Use("edit")  # The audit treats an edit of an unknown file as a doubt.
    return Use("shell", _as_shell_script(code))


def _as_shell_script(code: str) -> str:
    commands = []
    for index, piece in enumerate(_SHELL_LINE.split(code)):  # The pieces alternate between Python and shell.
        if not piece.strip():
            continue
        if index % 2:
            commands.append(piece)
        else:
            commands.append(f"python -c {shlex.quote(piece)}")
    return "\n".join(commands)


def _use_of_skill_calls(code: str) -> Use | None:
    """What a cell does, if it is nothing but calls of skills with literal arguments."""
    if len(code) > _MAX_PARSED_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # Agents write invalid escapes.
            statements = ast.parse(code.strip()).body
        uses = [_use_of_statement(statement) for statement in statements]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    editing = [use for use in uses if use.edits]
    if not editing:
        return first_item(uses)
    edits: list[Edit] = []
    for use in editing:
        edits += use.edits
    return Use("edit", edits=tuple(edits), creates=all(use.creates for use in editing))


def _use_of_statement(statement: ast.stmt) -> Use:
    match statement:
        case ast.Expr(ast.Call(ast.Name("print"), [ast.Call() as inner])):
            return _use_of_statement(ast.Expr(inner))
        case ast.Expr(ast.Call(ast.Name(name), positional, keywords)) if name in _SKILLS:
            arguments: dict[str, Any] = dict(zip(_SKILLS[name], map(ast.literal_eval, positional), strict=False))
            for keyword in keywords:
                value = ast.literal_eval(keyword.value)
                if keyword.arg:
                    arguments[keyword.arg] = value
                else:  # `**{...}`
                    arguments.update(value)
            return _use_of_skill(name, storable(arguments))
    raise ValueError("not a call of a skill")


def _use_of_skill(name: str, arguments: dict[str, Any]) -> Use:
    if name == "file_editor":
        return editor_use(arguments)
    if name.startswith(("search", "find")):
        return Use("search")
    if not _SKILLS[name]:
        return Use("read")
    path = text(arguments.get(_SKILLS[name][0]))
    if not path:
        raise ValueError("no file is named")
    if name == "open_file":
        return Use("read", paths=(path,))
    if name == "create_file":
        return Use("edit", edits=(Edit(path=path, op="write", new=""),), creates=True)
    return editor_use({**arguments, "path": path, "command": "str_replace"})
