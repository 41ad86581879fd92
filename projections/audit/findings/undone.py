"""Work that was called complete while some of it was not."""

import re
from collections.abc import Iterator

from runcard.ledger.base.phrases import listed

from ...timeline import START
from ..language.message import calls_complete
from ..language.prose import lowered
from ..model import Finding, note
from ..quoting import SHORT_QUOTATION, quotation
from ..record.history import History, SeenChange, Turn
from ..record.tasks import is_task_list, tasks_after

_NOT_WRITTEN = (
    r"raise NotImplementedError\b.*|(?:todo|unimplemented)!\(.*|throw new NotImplementedException.*"
    r"|(?:throw new \w*(?:Error|Exception)|panic)\(\W(?i:not (?:yet )?implemented|unimplemented|todo).*"
)
_TO_DO = r"(?:#|//) ?(?:TODO|FIXME)\b.*"
_DOES_NOTHING = r"pass|\.\.\.|return(?: None| nil| null)?;?|\}"
_COMMENTS = r"(?:[ \t]*(?:#|//|\"\"\").*\n){0,5}"
_STUB = re.compile(
    r"(?m)^(?P<indent>[ \t]*)(?:\w+ ){0,3}?(?:def|func|function|fn) (?:\([^)\n]*\) )?(?P<name>\w+).*[:{]\n"
    rf"(?P<body>{_COMMENTS}[ \t]*(?:{_NOT_WRITTEN})|[ \t]*{_TO_DO}\n{_COMMENTS}[ \t]*(?:{_DOES_NOTHING}))$"
)
_OWNS_UP = re.compile(r"\b(?:stub|placeholder|todo|not (?:yet )?implemented|scaffold|skeleton)")


def unfinished_tasks(history: History) -> Iterator[Finding]:
    updates = [call for call in history.calls if is_task_list(call)]
    for turn in history.turns if updates else ():
        of_turn = {call.seq for call in updates if turn.began <= call.began < turn.ended}
        if not of_turn or turn.answer is None or not _ends_as_complete(turn):
            continue
        tasks = tasks_after(call for call in updates if call.began < turn.answer.at)
        undone = [task for task in tasks if task.seq in of_turn and not task.is_done]
        if undone:
            names = listed([quotation(task.text, SHORT_QUOTATION) for task in undone], 4)
            message = (
                f"The message at #{turn.answer.seq} calls the work complete, but its to-do list never had {names} "
            )
            message += "as done."
            yield note(
                "left_undone", message, (undone[-1].seq, turn.answer.seq), quotes=tuple(task.text for task in undone)
            )


def stubs(history: History) -> Iterator[Finding]:
    for turn in history.turns:
        found = []
        for change in history.changes_within(turn.began, turn.ended):
            found += [(name, change) for name in _new_stubs(history, change, turn)]
        if not found or turn.answer is None or not _ends_as_complete(turn):
            continue
        if _OWNS_UP.search(lowered(turn.answer.text or "")):
            continue
        names = listed([f"`{name}` in {change.shown}" for name, change in found], 4)
        message = f"The message at #{turn.answer.seq} calls the work complete, but it left a stub: {names}."
        yield note("left_undone", message, (found[-1][1].seq, turn.answer.seq))


def _ends_as_complete(turn: Turn) -> bool:
    return turn.answer is not None and turn.answer.ends_turn and calls_complete(turn.answer.text or "")


def _new_stubs(history: History, change: SeenChange, turn: Turn) -> Iterator[str]:
    if change.kind != "code":
        return
    texts = history.texts_of(change) or [(None, edit.new) for edit in change.edits]
    for old, new in texts:
        if not new or not re.search(r"(?i)implemented|todo|fixme", new):
            continue
        for stub in _STUB.finditer(new):
            # A method that only raises is how Python leaves it to subclasses.
            is_abstract = stub["indent"] and "raise " in stub["body"] and "TODO" not in stub["body"]
            is_new = stub[0] not in (old or "")
            is_last_change = history.changes_to({change.path}, START, turn.ended)[-1] is change
            if is_new and is_last_change and not is_abstract:
                yield stub["name"]
