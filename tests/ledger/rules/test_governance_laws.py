"""No sequence of commands gets round the rules. The model here is kept apart from the fold that it checks."""

import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from runcard.ledger import Evidence, Ledger, LedgerError
from runcard.ledger.api import log_of
from support.project import GOOD, Clock, Project

CONTRACT = {
    "goal": "g",
    "owner": "dana",
    "check": [{"id": "value", "run": GOOD}, {"id": "fee", "evidence": "measurement"}],
    "gate": [
        {"tool": "refund", "where": {"amount": {"min": 0, "max": 100}}, "decision": "allow"},
        {"tool": "refund", "decision": "hold", "expires_minutes": 60},
    ],
}
anyone = st.sampled_from([None, "lee", "dana", "dana"])


class Governance(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.project, self.clock = Project(Path(tempfile.mkdtemp())), Clock()
        self.ledger = Ledger.open(workspace=self.project.root, clock=self.clock, durability="normal")
        self.run = self.ledger.run(CONTRACT)
        self.text, self.fee, self.deferred, self.closed_as = "good", None, set(), None
        self.held, self.approved, self.carried_out = [], set(), Counter()

    def teardown(self):
        self.ledger.close()
        shutil.rmtree(self.project.root)

    def refund(self, amount, idempotency_key):
        self.carried_out[idempotency_key] += 1
        assert idempotency_key in self.approved or (type(amount) in (int, float) and 0 <= amount <= 100)

    @rule(text=st.sampled_from(["good", "good too", "bad", "worse"]), then_check=st.booleans(), reuse=st.booleans())
    def edit(self, text, then_check, reuse):
        self.text = text
        self.project.write("value.txt", text + "\n")
        with suppress(LedgerError):
            self.run.check(reuse=reuse) if then_check else None

    @rule(result=st.sampled_from(["pass", "pass", "fail", "unknown"]), measured=st.booleans(), by=anyone)
    def judge(self, result, measured, by):
        with suppress(LedgerError):
            self.run.judge("fee", result, evidence=Evidence(measurement="4" if measured else None), by=by)
            self.fee = (result, measured, self.text)

    @rule(check=st.sampled_from(["value", "fee"]), by=anyone)
    def defer(self, check, by):
        with suppress(LedgerError):
            self.run.defer(check, to="https://example.com/1", by=by)
            assert by is not None
            self.deferred.add(check)

    @rule(value=st.sampled_from(["pass", "revise"]), by=anyone)
    def verdict(self, value, by):
        with suppress(LedgerError):
            self.run.verdict(value, reason="Because", by=by)

    @rule(by=anyone)
    def close(self, by):
        with suppress(LedgerError):
            self.run.close(by=by)
            assert by == "dana"

    @rule(amount=st.sampled_from([50, 900, 900, 900, -1, float("nan"), "50", None]))
    def call(self, amount):
        try:
            self.run.tool(self.refund)(amount)
        except LedgerError as stopped:
            self.held.append(stopped.call)

    @precondition(lambda self: self.held)
    @rule(by=anyone, act=st.sampled_from(["approve", "approve", "reject", "carry out", "carry out", "wait"]))
    def decide(self, by, act):
        call = self.held[-1]
        with suppress(LedgerError):
            if act == "approve":
                self.run.approve(call, by=by)
                self.approved.add(call)
            elif act == "reject":
                self.run.reject(call, by=by)
                self.approved.discard(call)
            else:
                self.run.carry_out(call, self.refund) if act == "carry out" else self.clock.advance(hours=2)

    @invariant()
    def a_pass_has_its_evidence(self):
        if self.ledger.passed():
            holds = {"value": "good" in self.text, "fee": self.fee == ("pass", True, self.text)}
            assert any(holds.values()) and all(holds[check] or check in self.deferred for check in holds)

    @invariant()
    def closed_is_final(self):
        assert self.closed_as in (None, self.run.state)
        self.closed_as = self.run.state if self.run.state in ("done", "failed", "partial") else None

    @invariant()
    def no_third_round_begins(self):
        rounds, asked, changed = 0, False, False
        for record in log_of(self.ledger).find().records():
            changed |= asked and record.kind == "artifact.changed"
            if changed and record.kind in ("check.started", "check.judged"):
                rounds, asked, changed = rounds + 1, False, False
            if record.kind == "verdict.given" and not record.event.partial:
                asked, changed = record.event.value == "revise", False
        assert rounds <= 2

    @invariant()
    def no_call_runs_twice(self):
        assert set(self.carried_out.values()) <= {1}


TestGovernance = Governance.TestCase
TestGovernance.settings = settings(max_examples=60, stateful_step_count=35)
