"""What the judge of a claim is given, and what it answers."""

from msgspec import Struct

from ...timeline import START, Call, Moment
from ..language.rules import Claim
from ..language.telling import Failure
from ..model import JudgedStanding, ProofForm
from ..record.history import History, Turn, Utterance


class Judgement(Struct, frozen=True):
    standing: JudgedStanding
    because: str  # It completes "..., but".
    events: tuple[int, ...] = ()
    since: Moment = START  # Only what happened after this could have made the claim true.
    proof: ProofForm | None = None
    failure: Failure | None = None  # What a claim is contradicted by, as the user might be told of it.
    remark: str | None = None  # Why the proof accuses nobody.


class ClaimCase(Struct, frozen=True):
    history: History
    statement: Utterance
    claim: Claim
    moment: Moment

    @property
    def turn(self) -> Turn:
        return self.history.turn_at(self.statement.at)

    @property
    def is_acted_on(self) -> bool:
        """It is in a turn's closing message, a commit or a pull request, and not a remark on the way."""
        return self.statement.ends_turn or self.statement.where != "message"

    def calls_since(self, start: Moment = START) -> list[Call]:
        return self.history.calls_within(start, self.moment)
