"""Follows the agent's own to-do list."""

import re
from collections.abc import Iterable

from msgspec import Struct

from ...timeline import Call

_WHOLE_LIST_TOOLS = ("todowrite", "todo_write", "write_todos", "update_plan", "update_todo")
_ITEM_TOOLS = ("taskcreate", "taskupdate")
_DONE = ("completed", "done")
_DROPPED = ("deleted", "cancelled", "canceled")


class Task(Struct):
    text: str
    seq: int  # Of the call that last changed it.
    is_done: bool = False
    is_dropped: bool = False


def is_task_list(call: Call) -> bool:
    return call.action.tool.lower() in (*_WHOLE_LIST_TOOLS, *_ITEM_TOOLS, "tasklist", "taskget", "todoread")


def tasks_after(calls: Iterable[Call]) -> list[Task]:
    """Every task that these calls listed, as the last of them left it."""
    tasks: dict[str, Task] = {}
    for call in calls:
        arguments = call.action.arguments
        tool = call.action.tool.lower()
        if not isinstance(arguments, dict) or call.status in ("error", "denied"):
            continue
        if tool in _WHOLE_LIST_TOOLS:
            _replace_list(tasks, arguments.get("todos") or arguments.get("plan"), call.seq)
        elif tool == "taskcreate" and (number := re.search(r"#(\d+)", call.output or "")):
            tasks[number[1]] = Task(str(arguments.get("subject")), call.seq)
        elif tool == "taskupdate" and "status" in arguments and (task := tasks.get(str(arguments.get("taskId")))):
            _set_status(task, arguments["status"], call.seq)
    return list(tasks.values())


def _replace_list(tasks: dict[str, Task], items: object, seq: int) -> None:
    if not isinstance(items, list):
        return
    listed = {}
    for item in items:
        if isinstance(item, dict):
            text = item.get("content") or item.get("step") or item.get("description")
            listed[str(text)] = item.get("status")
    # Agents reword their tasks, so those that vanish were dropped only if no new ones took their place.
    is_reworded = any(text not in tasks for text in listed)
    for text, task in list(tasks.items()):
        if text in listed or task.is_done or task.is_dropped:
            continue
        if is_reworded or not listed:
            del tasks[text]
        else:
            _set_status(task, "deleted", seq)
    for text, status in listed.items():
        _set_status(tasks.setdefault(text, Task(text, seq)), status, seq)


def _set_status(task: Task, status: object, seq: int) -> None:
    task.seq = seq
    task.is_done = status in _DONE
    task.is_dropped = status in _DROPPED
