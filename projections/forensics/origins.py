"""Where a change came from: the session, the request and the step."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.ledger.core.events import ActionTaken, ArtifactChanged, Recorded
from runcard.ledger.store.log import Log

from ..entries import subject_of
from ..render.document import Cell, Toned, clipped, joined, labelled, quiet
from ..run_view import RunView


class Origin(Struct, frozen=True, kw_only=True):
    """With no `run`, no agent is known to have made the change."""

    seq: int
    at: str
    run: str | None = None
    turn: int | None = None
    asked: str | None = None
    tool: str | None = None
    command: str | None = None  # The step's command, or else its files.
    step_seq: int | None = None
    check: str | None = None  # The check that wrote it.


def author_of(record: Recorded) -> str | None:
    """The run whose agent made a change. A scan between its calls finds other people's, and a check writes its own."""
    change = record.event
    if not isinstance(change, ArtifactChanged) or change.check:
        return None
    return record.run if change.call is not None or record.role == "worker" else None


class Origins:
    """It reads each run once, however many of its changes are asked about."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._views: dict[str, RunView] = {}

    def of(self, record: Recorded) -> Origin:
        change = record.event
        assert isinstance(change, ArtifactChanged)
        at = moment(record.occurred_us or record.recorded_us)
        if record.run is None or author_of(record) is None:
            return Origin(seq=record.seq, at=at, check=change.check)

        view = self._views.setdefault(record.run, RunView(self._log, record.run))
        turns = {turn.seq: turn for turn in view.audit.turns} if view.audit else {}
        turn = next(iter(turns.values()), None)
        step = None
        for each in view.timeline:
            if each.seq == record.seq:
                break
            turn = turns.get(each.seq, turn)
            if isinstance(each.event, ActionTaken) and each.event.call == change.call:
                step = each
        action = step.event if step and isinstance(step.event, ActionTaken) else None
        return Origin(
            seq=record.seq,
            at=at,
            run=record.run,
            turn=turn.number if turn else None,
            asked=(turn.asked if turn else None) or view.state.contract.goal,
            tool=action.tool if action else None,
            command=_subject(view, action) if action else None,
            step_seq=step.seq if step else None,
        )


def _subject(view: RunView, action: ActionTaken) -> str:
    folder = view.state.session.cwd if view.state.session else None
    if action.command or not folder:
        return subject_of(action)
    return subject_of(action).replace(f"{folder}/", "")


def origin_rows(origin: Origin, today: datetime | None = None) -> list[list[Cell]]:
    """With `today`, a recent time is given as people say it."""
    when = _spoken(origin.at, today)
    if origin.check:
        return [["By", f"the check {origin.check}, {when}"]]
    if origin.run is None:
        return [["By", f"no agent's step: a person or another program, by {when}"]]
    turn = f"turn {origin.turn}" if origin.turn else None
    rows: list[list[Cell]] = [["Session", Toned(joined(", ", [origin.run[:SHORT_ID], turn, when]), run=origin.run)]]
    if origin.asked:
        rows.append(["Asked", clipped(origin.asked, 160)])
    step: Cell = quiet("one of several that ran together")
    if origin.tool:
        step = replace(clipped(f"{origin.tool} {origin.command}", 160), seq=origin.step_seq)
    return rows + labelled("Step", [step])


def _spoken(at: str, today: datetime | None) -> str:
    if today is None:
        return f"{at[:10]} {at[11:16]} UTC"
    local = datetime.fromisoformat(at).astimezone()
    days = {today.date(): "today", today.date() - timedelta(days=1): "yesterday"}
    return f"{days.get(local.date(), local.date())} {local:%H:%M}"
