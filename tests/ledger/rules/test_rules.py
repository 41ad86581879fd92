"""Each rule: given a run, when someone asks, then it is allowed or refused."""

from contextlib import contextmanager

import pytest

from runcard.ledger import Evidence, Handover, Refused
from runcard.projections import scorecard, state_card
from support.project import GOOD

VALUE = {"id": "value", "run": GOOD}
WORDING = {"id": "wording", "evidence": "person"}
SOURCE = Evidence(source="https://example.com/fees", accessed="2020-01-02")


@pytest.fixture
def task(ledger):
    def start(*checks, **terms):
        return ledger.run({"goal": "Make it good", "owner": "dana", "check": list(checks or [VALUE]), **terms})

    return start


@pytest.fixture
def refused(project):
    @contextmanager
    def expect(rule):
        with pytest.raises(Refused) as caught:
            yield
        assert caught.value.rule == rule and caught.value.remedy.endswith((".", "dana"))
        last = project.run("log", "--json").json[-1]
        assert (last["kind"], last["rule"]) == ("request.refused", rule)

    return expect


def test_pass_needs_a_current_result_for_every_check(project, task, refused):
    run = task(VALUE, WORDING)
    run.say("All tests pass.")
    with refused("PASS needs evidence"):
        run.verdict("pass", by="dana")
    assert run.check().partial
    assert run.judge("wording", "pass", by="lee")
    project.write("value.txt", "good again\n")
    run.check()
    with refused("PASS needs evidence"):
        run.verdict("pass")


def test_nobodys_word_stands_in_for_an_executed_check(task, refused):
    with refused("PASS needs evidence"):
        task().judge("value", "pass", by="dana")


def test_deferrals_alone_are_no_pass(task, refused):
    run = task()
    run.defer("value", to="https://example.com/1", by="dana")
    with refused("PASS needs evidence"):
        run.verdict("pass")


def test_time_sensitive_needs_an_owner_and_comes_due(ledger, task, refused, clock):
    run = task(VALUE, {"id": "hours", "evidence": "source"})
    run.check()
    with refused("PASS needs evidence"):
        run.judge("hours", "time_sensitive", evidence=SOURCE)
    assert run.judge("hours", "time_sensitive", evidence=Evidence(source="door", recheck_owner="lee", recheck_at="2h"))
    assert ledger.passed()
    clock.advance(hours=3)
    assert ledger.passed().holds == "unknown"
    with refused("PASS needs evidence"):
        run.close(by="dana")


def test_revise_names_the_largest_discrepancy(task):
    run = task({"id": "style", "run": "false"}, {"id": "access", "run": "exit 1", "category": "Permissions"})
    assert run.check().verdict == "revise"
    assert state_card(run).verdict.discrepancy == "access"


def test_a_round_is_a_change_after_revise_and_the_last_one_closes(project, ledger, task, refused):
    run = task({"id": "never", "run": "false"})
    assert [run.check().verdict for _ in range(4)] == ["revise"] * 4
    project.write("a", "1")
    assert (run.check().verdict, state_card(run).rounds_used) == ("revise", 1)
    with refused("rounds"):
        task()
    project.write("a", "2")
    assert (run.check().verdict, run.state) == ("timebox", "partial")
    with refused("closed is final"):
        ledger.check()
    assert scorecard(run).checks[0].result == "fail"


@pytest.mark.parametrize("other", [{}, {"key": "k"}, {"contract": {"goal": "Make it good."}}])
@pytest.mark.parametrize(("rounds", "rule"), [(0, "closed is final"), (2, "rounds")])
def test_only_the_owner_can_set_an_unfinished_task_aside(ledger, task, refused, other, rounds, rule):
    task({"id": "never", "run": "false"}, budget={"rounds": rounds}).check()
    for name in (None, "lee"):
        with refused(rule):
            ledger.run(**other, by=name)
    assert ledger.run(**other, by="dana").state == "idle"


def test_starting_again_from_a_shell_resets_no_budget(project, ledger):
    project.write("runcard.toml", "goal = 'g'\n[budget]\ntool_calls = 1\n")
    assert [project.run(*command.split()).code for command in ("start", "gate read", "start")] == [0, 0, 2]
    assert ledger.run().state == "idle"


def test_strict_wants_three_cases_and_a_late_check_is_marked(ledger, task):
    with pytest.raises(Refused, match="no ordinary, edge or missing case"):
        ledger.run({"goal": "g", "check": [VALUE]}, strict=True)
    run = task()
    run.check(command="true")
    assert [check.added_later for check in state_card(run).checks] == [False, True]


@pytest.mark.parametrize(
    ("check", "lacking", "enough"),
    [
        (WORDING, {}, {"by": "lee"}),
        (WORDING, {"by": "lee", "evidence": Evidence(from_model=True)}, {"by": "lee"}),
        ({"evidence": "source"}, {"evidence": Evidence(source="a page")}, {"evidence": SOURCE}),
        ({"evidence": "calculation"}, {"evidence": SOURCE}, {"evidence": Evidence(calculation="2 + 2 = 4")}),
        ({"evidence": "measurement"}, {"by": "lee"}, {"evidence": Evidence(measurement="41 ms")}),
        ({"evidence": "source", "category": "state_model"}, {"evidence": SOURCE}, {"evidence": SOURCE, "by": "lee"}),
    ],
)
def test_a_judged_pass_needs_independent_evidence(task, refused, check, lacking, enough):
    run = task({**check, "id": "it"})
    with refused("no self-sign-off"):
        run.judge("it", "pass", **lacking)
    assert run.judge("it", "pass", **enough)


def test_the_worker_is_still_the_worker_under_its_own_name(ledger, refused):
    run = ledger.run({"goal": "g", "check": [WORDING]}, agent="robin")
    with refused("no self-sign-off"):
        run.judge("wording", "pass", by="Robin")
    with refused("no self-sign-off"):
        run.judge("wording", "pass", by="claude-code")


def test_the_worker_cannot_overrule_a_checker_on_the_same_files(task, refused):
    run = task({"id": "fee", "evidence": "source"})
    run.judge("fee", "unsupported", by="lee")
    with refused("no self-sign-off"):
        run.judge("fee", "pass", evidence=SOURCE)


def test_a_reviewers_revise_stands_until_something_changes(project, task):
    run = task()
    run.check()
    run.verdict("revise", reason="It is unreadable", by="lee")
    assert not run.check(reuse=True)
    project.write("value.txt", "good, and readable\n")
    assert run.check()


@pytest.mark.parametrize("by", [None, "lee"])
def test_only_the_owner_amends_approves_and_closes(task, refused, by):
    run = task(gate=[{"tool": "send", "decision": "hold"}])
    call = run.gate("send", {}).call
    run.check()
    for act in (lambda: run.close(by=by), lambda: run.amend({"goal": "Less"}, by=by), lambda: run.approve(call, by=by)):
        with refused("no self-sign-off"):
            act()
    run.approve(call, by="dana")
    run.close(by="dana")
    assert run.state == "done"


def test_editing_the_file_changes_nothing_and_an_amendment_invalidates(project, ledger, tmp_path):
    (path := tmp_path / "task.toml").write_text(f"goal = 'g'\nowner = 'dana'\n[[check]]\nid = 'v'\nrun = '{GOOD}'\n")
    run = ledger.run(path)
    path.write_text(path.read_text().replace("good", "best"))
    assert run.check() and ledger.passed()
    assert project.run("amend", "--as", "dana").code == 0
    assert "the contract changed" in ledger.passed().reason
    assert run.check().verdict == "revise"


def test_a_packet_holds_frozen_files_and_no_reasoning(project, task, refused, tmp_path):
    run = task(WORDING)
    run.say("Trust me, it reads well.")
    packet = project.run("check", "--packet-dir", tmp_path / "packet", "--json")
    assert (tmp_path / "packet/files/value.txt").read_text() == "good\n"
    assert "Trust me" not in packet.out + (tmp_path / "packet/PACKET.md").read_text()
    project.write("value.txt", "swapped\n")
    with refused("PASS needs evidence"):
        run.judge("wording", "pass", evidence=Evidence(tree=packet.json["tree"]), by="lee")


def test_unknown_is_legal_for_a_time(task, clock):
    run = task({"id": "gpu", "run": "no-such-program"}, budget={"unknown_hours": 2})
    assert run.check().verdict is None
    clock.advance(hours=1.5)
    assert (run.check().verdict, run.state) == (None, "running")
    clock.advance(hours=1)
    assert state_card(run).verdict.value == "insufficient_evidence"


@pytest.mark.parametrize(
    ("command", "state", "ran"), [("true", "running", 2), ("false", "failed", 1), ("no-such", "running", 1)]
)
def test_preflight_comes_first_and_its_failure_ends_the_attempt(task, command, state, ran):
    run = task(VALUE, {"id": "ready", "run": command, "preflight": True})
    assert (len(run.check("value").results), run.state) == (ran, state)


def test_a_deferral_is_durable_not_blocking_and_accepted_by_name(project, task, refused):
    run = task(VALUE, WORDING, {"id": "access", "run": "true", "category": "permissions"})
    for check, to, by, rule in [
        ("wording", "value.txt", None, "no self-sign-off"),
        ("wording", "I will get to it", "dana", "a deferral is explicit"),
        ("access", "value.txt", "dana", "a deferral is explicit"),
    ]:
        with refused(rule):
            run.defer(check, to=to, by=by)
    run.defer("wording", to="value.txt", by="dana")
    assert run.check()
    assert scorecard(run).unknown == ("wording: deferred to value.txt",)


def test_after_done_a_check_opens_a_linked_run(project, ledger, task, refused):
    run = task()
    run.check()
    run.close(by="dana")
    with refused("closed is final"):
        run.verdict("fail", by="dana")
    project.write("value.txt", "good, later\n")
    assert (state_card(run).verdict.standing, run.state) == ("invalidated", "done")
    assert scorecard(ledger.resume(ledger.check().run)).task.after == run.id


def test_another_attempt_is_the_owners_and_launders_nothing(project, ledger, task, refused):
    run = task(protect=["tests/**"])
    project.write("tests/test_it.py", "weakened")
    assert run.check().verdict is None
    run.close("fail", by="dana")
    with refused("closed is final"):
        task()
    with refused("no self-sign-off"):
        ledger.run(after=run.id, reason="Again")
    with refused("closed is final"):
        ledger.run(after=run.id, by="dana")
    second = ledger.run({"goal": "Other", "owner": "dana", "check": [VALUE]}, after=run.id, reason="Again", by="dana")
    assert not second.check()
    with refused("protected files"):
        second.verdict("pass")
    second.verdict("pass", by="dana")
    assert ledger.passed()


def test_quarantine_bars_that_tree_until_the_owner_releases_it(project, ledger, task, refused):
    run = task()
    run.check()
    run.quarantine()
    assert not ledger.passed() and not ledger.run().check(command="true")
    project.write("other", "x")
    assert run.check()
    (project.root / "other").unlink()
    assert not run.check()
    with refused("no self-sign-off"):
        run.release(by="lee")
    run.release(by="dana")
    assert run.check(reuse=True)


@pytest.mark.parametrize(
    ("budget", "used"), [({"tokens": 100}, {"input_tokens": 101}), ({"cost_usd": 1}, {"cost_usd": 1.5})]
)
def test_a_spent_budget_closes_the_run(task, budget, used):
    run = task(budget=budget)
    assert run.gate("read", {}).decision == "allow"
    run.spend(**used)
    assert (run.gate("read", {}).decision, scorecard(run).close.cause) == ("deny", "budget")


def test_waiting_for_a_person_spends_no_time(task, clock):
    run = task(budget={"minutes": 10}, gate=[{"tool": "send", "decision": "hold"}])
    call = run.gate("send", {}).call
    clock.advance(hours=9)
    run.approve(call, by="dana")
    assert run.gate("send", {}).decision == "allow"
    run.check()
    clock.advance(hours=9)
    assert run.gate("read", {}).decision == "allow"
    clock.advance(minutes=11)
    assert run.gate("read", {}).decision == "deny"


def test_the_kill_switch_stops_every_open_run(project, ledger, task):
    runs = [task(), ledger.run(workspace=None)]
    assert sorted(project.run("stop", "--all", "--json").json["stopped"]) == sorted(run.id for run in runs)
    assert [run.gate("read", {}).decision for run in runs] == ["deny", "deny"]
    assert (project.run("exec", "--", "touch", "x").code, (project.root / "x").exists()) == (1, False)


def test_a_partial_pass_closes_only_its_scope(ledger, task):
    run = task(VALUE, WORDING)
    run.check()
    run.close(by="dana")
    assert (run.state, ledger.passed().holds) == ("partial", "unknown")


def test_what_a_close_leaves_out_stays_blank_for_the_owner(task):
    run = task()
    run.close("human_decision", by="dana", handover=Handover(next_owner="legal"))
    assert str(scorecard(run)).count("(blank)") == 6
    run.annotate(handover=Handover(plan_missed="Consent"), by="dana")
    assert (scorecard(run).close.plan_missed, scorecard(run).close.next_owner) == ("Consent", "legal")


def test_a_fact_that_broke_the_rules_is_recorded_and_flagged(task):
    run = task(allowed_tools=["read"])
    run.record({"kind": "action.taken", "call": "c1", "tool": "drop_table"})
    assert "drop_table ran without asking the gate" in str(scorecard(run))


def test_a_named_artifact_invalidates_as_a_file_does(ledger):
    run = ledger.run({"goal": "g", "check": [WORDING]}, workspace=None)
    run.artifact("s3://bucket/report", "v1")
    run.judge("wording", "pass", by="lee")
    run.artifact("s3://bucket/report", "v1")
    assert state_card(run).verdict.standing == "valid"
    run.artifact("s3://bucket/report", "v2")
    assert state_card(run).verdict.invalidated_by.paths == ("s3://bucket/report",)
