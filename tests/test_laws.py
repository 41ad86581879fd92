"""Laws that hold after any sequence of commands."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from runcard.ledger import BadInput, Ledger, Refused
from runcard.ledger.api import log_of
from runcard.ledger.store.chain import COLUMNS
from runcard.projections import scorecard, state_card
from runcard.projections.tables.catch_up import catch_up, rebuild
from runcard.projections.tables.schema import VIEWS
from support.project import GOOD, Project, tamper


def shown(run, at=None):
    card = scorecard(run, at).to_dict()
    del card["history"], card["card"]["history"]
    return card


class LedgerLaws(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.project = Project(self.folder / "shop")
        self.ledger = Ledger.open(workspace=self.project.root, durability="normal")
        self.log = log_of(self.ledger)
        self.runs = [self.ledger.run()]
        self.seen = []
        self.passed_on = None

    def teardown(self):
        self.ledger.close()
        shutil.rmtree(self.folder)

    def files(self):
        return {path.name: (path.read_bytes(), path.stat().st_mode) for path in self.project.root.glob("*.txt")}

    @rule(name=st.sampled_from(["value.txt", "other.txt"]), text=st.sampled_from(["good\n", "bad\n", None]))
    def edit(self, name, text):
        self.project.write(name, text) if text else (self.project.root / name).unlink(missing_ok=True)

    @rule()
    def start(self):
        self.runs.append(self.ledger.run())

    @rule(data=st.data(), command=st.sampled_from([GOOD, GOOD, "true", None]), reuse=st.booleans())
    def check(self, data, command, reuse):
        with suppress(Refused):
            if data.draw(st.sampled_from(self.runs)).check(command=command, reuse=reuse):
                self.passed_on = self.files()

    @rule(value=st.sampled_from(["pass", "pass", "revise", "fail"]))
    def verdict(self, value):
        with suppress(Refused):
            self.runs[-1].verdict(value, reason="Because")
            self.passed_on = self.files() if value == "pass" else self.passed_on

    @rule()
    def drop(self):
        with suppress(Refused, BadInput):
            self.runs[-1].drop("true")

    @rule(data=st.data())
    def look(self, data):
        run = data.draw(st.sampled_from(self.runs))
        self.seen.append((run, shown(run)))
        catch_up(self.log)

    @rule()
    def passed_means_these_very_bytes_passed(self):
        assert not self.ledger.passed() or self.passed_on == self.files()

    @precondition(lambda self: self.seen)
    @rule()
    def history_equals_what_was_shown(self):
        for run, card in self.seen[-3:]:
            assert shown(run, card["as_of"]) == card

    @rule()
    def a_rebuild_equals_the_caught_up_projection(self):
        def tables():
            return {view: sorted(self.log.database.rows(f"SELECT * FROM {view}"), key=repr) for view in VIEWS}

        catch_up(self.log)
        caught_up = tables()
        rebuild(self.log)
        assert tables() == caught_up

    @rule(data=st.data(), column=st.sampled_from(COLUMNS.split(", ")[1:]))
    def any_altered_event_fails_verify(self, data, column):
        seq, copy = data.draw(st.integers(1, self.log.head())), self.folder / "copy.db"
        self.log.database.copy_to(str(copy))
        altered = f"CASE typeof({column}) WHEN 'integer' THEN {column} + 1 ELSE ifnull({column}, '') || ' ' END"
        tamper(copy, f"UPDATE events SET {column} = {altered} WHERE seq = {seq}")
        with Ledger.open(copy) as other:
            assert (other.verify().ok, other.verify().first_bad_seq) == (False, seq)
        copy.unlink()
        assert self.ledger.verify().ok

    @invariant()
    def no_valid_verdict_has_a_later_change(self):
        head = self.log.head()
        ((last_change,),) = self.log.database.rows("SELECT max(seq) FROM events WHERE kind = 'artifact.changed'")
        for run in self.runs:
            verdict = state_card(run, head).verdict
            assert verdict is None or (verdict.standing == "valid") == (verdict.seq > last_change)


TestLedgerLaws = LedgerLaws.TestCase
TestLedgerLaws.settings = settings(max_examples=40, stateful_step_count=30)
