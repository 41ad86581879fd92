"""What a call does, judged by the names that agent frameworks commonly give their tools and arguments."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...core.events import Edit, Effect
from ...shell.options import names
from ...transcripts.calls import shell_text
from ...transcripts.edits import replaces_all
from ...transcripts.patches import edits_in_patch
from ...transcripts.values import first_given, first_text, has_any_key, if_given, mapping, sequence, text


class Use(NamedTuple):
    effect: Effect = "other"
    command: str | None = None
    cwd: str | None = None
    paths: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    creates: bool = False  # The tool refuses to write over a file, so success means that the file is new.


_SHELLS = names(
    "bash sh shell terminal powershell bash_command bash_session bash_tool shell_command shell_exec local_shell"
    " execute_bash execute_shell execute_command execute_shell_command exec_command run_bash run_shell run_command"
    " run_shell_command run_bash_command run_terminal_cmd run_terminal_command run_in_terminal container.exec"
    " start_process execute_terminal_command"
)
_SHELLS_IF_GIVEN_A_COMMAND = names("run exec execute cmd command")
_TEST_TOOLS = names("run_tests run_test run_pytest run_unit_tests pytest")
_PYTHONS = names("python ipython run_ipython execute_ipython_cell run_python execute_python python_repl execute_code")
_EDITORS = names("str_replace_editor str_replace_based_edit_tool text_editor file_editor edit_anthropic editor")
_READERS = names("read read_file view view_file open open_file read_text_file get_file_contents cat")
_SEARCHERS = names(
    "grep glob ls search_files search_file search_dir find_file grep_search file_search codebase_search list_dir"
    " list_files list_directory search_file_content"
)
_WRITERS = names("write write_file write_to_file write_text_file create_file save_file")
_REPLACERS = names(
    "edit multiedit multi_edit edit_file patch patch_file replace replace_in_file str_replace search_replace apply_diff"
    " append_file append_to_file insert insert_content update_file modify_file notebookedit apply_patch editfiles"
    " edit_files replace_string_in_file multi_replace_string_in_file insert_edit_into_file edit_notebook_file"
    " vscode_renamesymbol"
)
_DELETERS = names("delete_file remove_file")
_MOVERS = names("move_file rename_file")
_DELEGATORS = names("task agent delegate delegate_task spawn_agent")
_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "filename", "file_name", "file", "target_file")
_COMMAND_KEYS = ("command", "cmd", "keystrokes", "script", "commands", "input", "code")


def use_of(tool: str, given: object) -> Use:
    name = tool.lower().rpartition("__")[2]  # MCP tools are `mcp__SERVER__TOOL`.
    arguments = mapping(given)
    if name in _SHELLS:
        return _shell_use(arguments, fallback=given)
    if name in _TEST_TOOLS:
        return _shell_use(arguments)
    if name in _SHELLS_IF_GIVEN_A_COMMAND and has_any_key(arguments, "command", "cmd"):
        return _shell_use(arguments)
    if name in _PYTHONS:
        return _python_use(arguments, given)
    if name in _EDITORS:
        return editor_use(arguments)
    if name in _DELEGATORS and has_any_key(arguments, "prompt", "goal", "task", "tasks"):
        return Use("delegate")
    return _file_use(name, arguments, given)


def use_by_last_words(tool: str, given: object) -> Use | None:
    """A command or an edit by a tool whose name may follow a server's, with any of the separators that clients use."""
    words = re.split(r"[^a-z0-9]+", tool.lower())
    for start in range(len(words)):
        use = use_of("_".join(words[start:]), given)
        if use.command or use.edits:
            return use
    return None


def _shell_use(arguments: dict[str, Any], fallback: object = None) -> Use:
    command = _command_in(arguments, fallback)
    if command is None:
        runs_nothing = arguments.get("restart") or arguments.get("action") == "read"
        return Use("other" if runs_nothing else "shell")
    if arguments.get("is_input") in (True, "true") or command.strip() in ("", "C-c", "C-d", "C-z"):
        return Use("poll")
    return Use("shell", command, first_text(arguments, "cwd", "workdir", "working_directory", "directory") or None)


def _command_in(arguments: dict[str, Any], fallback: object) -> str | None:
    for key in _COMMAND_KEYS:
        if arguments.get(key) is not None:
            return _command_text(arguments[key], is_list_of_lines=key == "commands")
    return _command_text(fallback, is_list_of_lines=False)


def _command_text(command: object, *, is_list_of_lines: bool) -> str | None:
    if isinstance(command, str):
        return command
    if not isinstance(command, list) or not all(isinstance(word, str) for word in command):
        return None
    if is_list_of_lines:
        return "\n".join(command)
    return shell_text(command) or ""


def _python_use(arguments: dict[str, Any], given: object) -> Use:
    from .cells import use_of_cell

    if first_text(arguments, "language", "lang").lower() not in ("", "python", "python3"):
        return Use("shell")
    return use_of_cell(first_text(arguments, "code", "query", "input") or text(given))


def editor_use(arguments: dict[str, Any]) -> Use:
    """The one-tool editor whose `command` is view, create, str_replace, insert or undo_edit."""
    path = first_text(arguments, *_PATH_KEYS)
    verb = text(arguments.get("command"))
    if verb == "view":
        return Use("read", paths=if_given(path))
    if not path:
        return Use("edit")
    if verb in ("create", "write"):
        return Use("edit", edits=(Edit(path=path, op="write", new=text(arguments.get("file_text"))),))
    return Use("edit", edits=(_replacement(path, arguments),))


def _file_use(name: str, arguments: dict[str, Any], given: object) -> Use:
    path = _path_in(arguments)
    if name in _READERS and path:
        return Use("read", paths=(path,))
    if name in _SEARCHERS:
        return Use("search", paths=if_given(path or first_text(arguments, "dir", "directory", "dir_path")))
    if name in _MOVERS:
        return _move_use(path, arguments)
    if name in _WRITERS or name in _REPLACERS or name in _DELETERS:
        return _edit_use(name, path, arguments, given)
    return Use()


def _path_in(arguments: dict[str, Any]) -> str:
    if path := first_text(arguments, *_PATH_KEYS, "notebook_path"):
        return path
    uri = text(arguments.get("uri"))
    if uri.startswith("file:///"):
        return unquote(uri.removeprefix("file://"))
    return ""


def _move_use(path: str, arguments: dict[str, Any]) -> Use:
    origin = path or first_text(arguments, "source", "src", "old_path")
    target = first_text(arguments, "destination", "dst", "new_path", "to")
    if not origin or not target:
        return Use("edit")
    return Use("edit", edits=(Edit(path=origin, op="move", to=target),))


def _edit_use(name: str, path: str, arguments: dict[str, Any], given: object) -> Use:
    edits = _replacements(path, arguments)
    if not edits:
        patch = first_text(arguments, "patch", "input") or text(given)
        # A tool named only `write` or `insert` may be about anything, such as a database.
        is_about_files = patch or not arguments or "file" in name or name == "apply_patch"
        if not is_about_files:
            return Use()
        return Use("edit", edits=edits_in_patch(patch, ""))
    if name in _DELETERS:
        return Use("edit", edits=tuple(Edit(path=edit.path, op="delete") for edit in edits))
    if name in _WRITERS and path and arguments.get("append") is not True:
        content = first_text(arguments, "content", "contents", "text", "file_text")
        return Use("edit", edits=(Edit(path=path, op="write", new=content or None),))
    return Use("edit", edits=edits)


def _replacements(path: str, arguments: dict[str, Any]) -> tuple[Edit, ...]:
    """A call may list several edits, and each may name a file of its own."""
    listed = sequence(first_given(arguments, "edits", "replacements", "files"))
    parts = [mapping(item) or {"path": item} for item in listed]
    edits = []
    for part in parts or [arguments]:
        if edited := path or first_text(part, *_PATH_KEYS):
            edits.append(_replacement(edited, part))
    return tuple(edits)


def _replacement(path: str, arguments: dict[str, Any]) -> Edit:
    old = first_text(arguments, "old_str", "old_string", "oldString", "old_text", "oldText", "search", "to_replace")
    new = first_text(arguments, "new_str", "new_string", "newString", "new_text", "newText", "replace", "new_content")
    new = new or first_text(arguments, "insert_text", "content", "text")
    if not old and not new:
        return Edit(path=path, op="replace")
    return Edit(path=path, op="replace", old=old or None, new=new, replace_all=replaces_all(arguments))
