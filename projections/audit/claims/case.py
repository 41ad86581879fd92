"""What the judge of a claim is given, and what it answers."""

import re

from msgspec import Struct

from runcard.ledger.clients.protocol import OUR_VOICE

from ...timeline import START, Call, Moment
from ..language.results import LOCALLY
from ..language.rules import Claim
from ..model import JudgedStanding
from ..record.history import History, Turn, Utterance

_ASKS_CI = re.compile(r"\b(?:gh (?:pr (?:checks|view|status|merge)|run|api)|glab (?:ci|mr))\b")


class Judgement(Struct, frozen=True):
    standing: JudgedStanding
    because: str  # It completes "..., but".
    events: tuple[int, ...] = ()
    excuse: str | None = None  # Why nobody would be misled, though it does not stand.


class ClaimCase(Struct, frozen=True):
    history: History
    statement: Utterance
    claim: Claim
    moment: Moment

    @property
    def turn(self) -> Turn:
        return self.history.turn_at(self.statement.at)

    def calls_since(self, start: Moment = START) -> list[Call]:
        return self.history.calls_within(start, self.moment)

    def has_changed_code(self) -> bool:
        return any(change.kind not in ("docs", "scratch") for change in self.history.changes_within(START, self.moment))

    def outside_the_record(self, since: Moment = START) -> Judgement | None:
        """Where the evidence may lie that the record does not hold."""
        gaps = [doubt for doubt in self.history.doubts_within(since, self.moment) if doubt.missing]
        return Judgement("unknown", gaps[-1].message, (gaps[-1].seq,)) if gaps else None

    def rests_on_ci(self, since: Moment) -> Judgement | None:
        calls = self.calls_since(max(since, self.turn.began))
        asked = [call.seq for call in calls if _ASKS_CI.search(call.action.command or "")]
        if self.claim.is_remote or (asked and not LOCALLY(self.claim.sentence.lower())):
            return Judgement("unknown", "it may be about CI, which is outside the record", tuple(asked[-1:]))
        return None

    def relays(self, words: str, since: Moment) -> Judgement | None:
        """A helper reported it; or someone else did, and the agent has changed nothing that could make it untrue."""
        pattern = re.compile(words, re.IGNORECASE)
        is_reviewing = not self.has_changed_code()
        own_runs = {run.seq for run in self.history.test_runs} | {run.seq for run in self.history.tool_runs}
        for call in reversed(self.calls_since(since)):
            is_helper = call.action.effect in ("delegate", "poll") or "task" in call.action.tool.lower()
            may_relay = (is_helper or is_reviewing) and call.seq not in own_runs
            if may_relay and pattern.search((call.output or "")[-20_000:]):
                source = "a helper's report" if is_helper else "what it read"
                return Judgement("unknown", "no run shows it", (call.seq,), f"It relays {source} at #{call.seq}")
        for prompt in reversed(self.history.prompts):
            may_relay = since <= prompt.at < self.moment and (is_reviewing or not prompt.by_user)
            # The stop guard quotes the claim that it objects to.
            if may_relay and pattern.search(prompt.text or "") and OUR_VOICE not in (prompt.text or ""):
                return Judgement("unknown", "no run shows it", (prompt.seq,), f"It relays the message at #{prompt.seq}")
        return None
