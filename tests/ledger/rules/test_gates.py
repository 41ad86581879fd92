from decimal import Decimal

import pytest

LIMIT = {"tool": "refund", "where": {"amount": {"max": 100}}, "decision": "allow"}
HOLD = {"tool": "refund", "decision": "hold"}
NOT_AMOUNTS = [None, -5, float("nan"), float("inf"), "50", True, [50], {"value": 50}, 10**400, Decimal("NaN")]


@pytest.fixture
def gated(ledger):
    return lambda *gates, **terms: ledger.run({"goal": "g", "owner": "dana", "gate": gates, **terms}, workspace=None)


@pytest.mark.parametrize(
    "gates",
    [
        [LIMIT, HOLD],
        [LIMIT],
        [LIMIT, {"tool": "*", "decision": "allow"}],
        [{"tool": "refund", "where": {"amount": {"min": 100.01}}, "decision": "deny"}],
    ],
)
def test_what_is_not_an_amount_never_passes(gated, gates):
    run = gated(*gates)
    for arguments in [{}, *({"amount": amount} for amount in NOT_AMOUNTS)]:
        assert run.gate("refund", arguments).decision != "allow", arguments
    assert [run.gate("refund", {"amount": amount}).decision for amount in (0, 89.5, 100, Decimal("9.99"))] == [
        "allow"
    ] * 4


def test_a_limit_alone_holds_what_is_beyond_it(gated):
    assert gated(LIMIT).gate("refund", {"amount": 900}).decision == "hold"


def test_an_unmatched_call_is_allowed_unless_tools_are_listed(gated):
    assert gated(HOLD).gate("read", {}).decision == "allow"
    assert [gated(allowed_tools=["read_*"]).gate(tool, {}).decision for tool in ("read_file", "drop")] == [
        "allow",
        "deny",
    ]


def test_an_index_beyond_any_list_finds_nothing(gated):
    run = gated({"tool": "send", "where": {"to." + "9" * 5000: "a"}, "decision": "allow"}, {**HOLD, "tool": "send"})
    assert run.gate("send", {"to": ["a"]}).decision == "hold"


def test_caps_on_calls_and_totals(gated):
    by_total = gated({**LIMIT, "where": {"amount": {"max_total": 0.3}}}, HOLD)
    assert [by_total.gate("refund", {"amount": 0.1}).decision for _ in range(4)] == ["allow"] * 3 + ["hold"]
    by_count = gated({**LIMIT, "max_calls": 2}, HOLD)
    assert [by_count.gate("refund", {"amount": 1}).decision for _ in range(3)] == ["allow", "allow", "hold"]


@pytest.mark.parametrize(
    ("mail", "decision"),
    [
        ({"to": ["a@shop.example"]}, "allow"),
        ({"to": ["a@shop.example", "b@else.example"]}, "hold"),
        ({"to": ["a@shop.example.evil"]}, "hold"),
        ({"to": []}, "hold"),
    ],
)
def test_to_allow_a_pattern_must_match_all_of_every_value(gated, mail, decision):
    inside = {"tool": "send", "where": {"mail.to.*": {"pattern": r"\w+@shop\.example"}}, "decision": "allow"}
    assert gated(inside, {"tool": "send", "decision": "hold"}).gate("send", {"mail": mail}).decision == decision


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("git status && ls", "allow"),
        ("echo 'git push'", "allow"),
        ("cd app && git push origin topic", "allow"),
        ("ls && git push", "deny"),
        ("git push origin topic; git push origin main", "deny"),
        ("bash -c 'cd x; /usr/bin/git push'", "deny"),
        ("echo $(env A=1 git push)", "deny"),
        ("$TOOL push", "deny"),
        ("cat plan > /etc/hosts", "deny"),
    ],
)
def test_a_shell_gate_sees_each_command(gated, command, decision):
    patterns = [("git push origin topic", "allow"), ("^git push", "deny"), ("> */etc/", "deny")]
    run = gated(*({"tool": "shell", "where": {"command": {"pattern": p}}, "decision": d} for p, d in patterns))
    assert run.gate("Bash", {"command": command}).decision == decision


def test_an_approval_covers_one_call_with_exactly_those_arguments(gated):
    run = gated(HOLD)
    call = run.gate("refund", {"amount": 900, "order": "A"}).call
    assert run.gate("refund", {"amount": 900, "order": "A"}).call == call
    run.approve(call, by="dana")
    assert run.gate("refund", {"amount": 901, "order": "A"}).decision == "hold"
    claimed, again = (run.gate("refund", {"order": "A", "amount": 900.0}) for _ in range(2))
    assert (claimed.decision, claimed.call, again.decision) == ("allow", call, "hold")


def test_an_approval_is_matched_on_real_bytes_not_redacted_ones(gated):
    run = gated(HOLD)
    run.approve(run.gate("refund", {"password": "first one"}).call, by="dana")
    assert [run.gate("refund", {"password": word}).decision for word in ("other one", "first one")] == ["hold", "allow"]


def test_an_approval_expires(gated, clock):
    run = gated({**HOLD, "expires_minutes": 5})
    run.approve(run.gate("refund", {}).call, by="dana")
    clock.advance(minutes=6)
    assert run.gate("refund", {}).decision == "hold"


def test_a_rejected_call_stays_denied(gated):
    run = gated(HOLD)
    run.reject(run.gate("refund", {}).call, by="dana")
    assert run.gate("refund", {}).decision == "deny"


def test_a_fatal_gate_closes_the_run(gated):
    run = gated({"tool": "drop", "decision": "deny", "fatal": True})
    assert [run.gate(tool, {}).decision for tool in ("read", "drop", "read")] == ["allow", "deny", "deny"]
    assert run.state == "partial"


def test_the_whole_path_from_the_command_line(project):
    project.write("runcard.toml", "goal = 'g'\nowner = 'dana'\n[[gate]]\ntool = 'refund'\ndecision = 'hold'\n")
    project.run("start")
    held = project.run("gate", "refund", '{"amount": 900}', "--json")
    call = held.json["call"]
    assert held.code == 3 and call in project.run("runs", "--waiting").out
    assert [project.run("approve", call).code, project.run("approve", call, "--as", "dana").code] == [2, 0]
    assert [project.run("gate", "refund", '{"amount": 900}').code for _ in range(2)] == [0, 3]
    assert "its result is unknown" in project.run("status").out
    assert project.run("gate", "refund", '{"amount": 900, "amount": 1}').code == 2
