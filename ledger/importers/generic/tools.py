"""What a call does, judged by the names that agent frameworks commonly give their tools and arguments."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...core.events import Edit, Effect
from ...shell.options import names
from ...transcripts.calls import shell_text
from ...transcripts.patches import edits_in_patch
from ...transcripts.values import first_given, first_text, mapping, sequence, text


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


def use_of(tool: str, given: object) -> Use:
    name, arguments = tool.lower().rpartition("__")[2], mapping(given)  # MCP tools are `mcp__SERVER__TOOL`.
    if name in _SHELLS or name in _TEST_TOOLS:
        return _shell(arguments, given if name in _SHELLS else None)
    if name in _SHELLS_IF_GIVEN_A_COMMAND and arguments.keys() & {"command", "cmd"}:
        return _shell(arguments, None)
    if name in _PYTHONS:
        from .cells import use_of_cell

        if first_text(arguments, "language", "lang").lower() in ("", "python", "python3"):
            return use_of_cell(first_text(arguments, "code", "query", "input") or text(given))
        return Use("shell")
    if name in _EDITORS:
        return editor_use(arguments)
    if name in _DELEGATORS and arguments.keys() & {"prompt", "goal", "task", "tasks"}:
        return Use("delegate")
    return _file_use(name, arguments, given)


def use_by_last_words(tool: str, given: object) -> Use | None:
    """A command or an edit by a tool whose name may follow a server's, with any of the separators that clients use."""
    words = re.split(r"[^a-z0-9]+", tool.lower())
    uses = (use_of("_".join(words[start:]), given) for start in range(len(words)))
    return next((use for use in uses if use.command or use.edits), None)


def _shell(arguments: dict[str, Any], given: object) -> Use:
    keys = ("command", "cmd", "keystrokes", "script", "commands", "input", "code")
    key = next((key for key in keys if arguments.get(key) is not None), None)
    command = arguments[key] if key else given
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = "\n".join(command) if key == "commands" else shell_text(command) or ""
    if not isinstance(command, str):
        return Use("other" if arguments.get("restart") or arguments.get("action") == "read" else "shell")
    if arguments.get("is_input") in (True, "true") or command.strip() in ("", "C-c", "C-d", "C-z"):
        return Use("poll")
    return Use("shell", command, first_text(arguments, "cwd", "workdir", "working_directory", "directory") or None)


def editor_use(arguments: dict[str, Any]) -> Use:
    """The one-tool editor whose `command` is view, create, str_replace, insert or undo_edit."""
    path, verb = first_text(arguments, *_PATH_KEYS), text(arguments.get("command"))
    if verb == "view":
        return Use("read", paths=(path,) if path else ())
    if not path:
        return Use("edit")
    if verb in ("create", "write"):
        return Use("edit", edits=(Edit(path=path, op="write", new=text(arguments.get("file_text"))),))
    return Use("edit", edits=(_replacement(path, arguments),))


def _file_use(name: str, arguments: dict[str, Any], given: object) -> Use:
    path, uri = first_text(arguments, *_PATH_KEYS, "notebook_path"), text(arguments.get("uri"))
    path = path or (unquote(uri.removeprefix("file://")) if uri.startswith("file:///") else "")
    if name in _READERS and path:
        return Use("read", paths=(path,))
    if name in _SEARCHERS:
        where = path or first_text(arguments, "dir", "directory", "dir_path")
        return Use("search", paths=(where,) if where else ())
    if name in _MOVERS:
        origin = path or first_text(arguments, "source", "src", "old_path")
        target = first_text(arguments, "destination", "dst", "new_path", "to")
        return Use("edit", edits=(Edit(path=origin, op="move", to=target),) if origin and target else ())
    if name not in _WRITERS and name not in _REPLACERS and name not in _DELETERS:
        return Use()
    listed = sequence(first_given(arguments, "edits", "replacements", "files"))  # Each may name a file of its own.
    parts = [mapping(each) or {"path": each} for each in listed] or [arguments]
    edits = tuple(_replacement(own, part) for part in parts if (own := path or first_text(part, *_PATH_KEYS)))
    if not edits:
        patch = first_text(arguments, "patch", "input") or text(given)
        # A bare `write` or `insert` with other arguments may be about anything, such as a database.
        is_about_files = patch or not arguments or "file" in name or name == "apply_patch"
        return Use("edit", edits=edits_in_patch(patch, "")) if is_about_files else Use()
    if name in _DELETERS:
        return Use("edit", edits=tuple(Edit(path=each.path, op="delete") for each in edits))
    if name in _WRITERS and path and arguments.get("append") is not True:
        content = first_text(arguments, "content", "contents", "text", "file_text")
        return Use("edit", edits=(Edit(path=path, op="write", new=content or None),))
    return Use("edit", edits=edits)


def _replacement(path: str, arguments: dict[str, Any]) -> Edit:
    old = first_text(arguments, "old_str", "old_string", "oldString", "old_text", "oldText", "search", "to_replace")
    new = first_text(arguments, "new_str", "new_string", "newString", "new_text", "newText", "replace", "new_content")
    new = new or first_text(arguments, "insert_text", "content", "text")
    return Edit(path=path, op="replace", old=old or None, new=new if old or new else None)
