import pytest

from runcard.ledger import BadInput
from runcard.ledger.agent.lines import parse_line
from runcard.ledger.agent.marks import fingerprint


def test_a_call_s_id_must_be_text_that_can_be_stored():
    with pytest.raises(BadInput, match=r"Line 3.*surrogates"):
        parse_line(r'{"kind": "action.taken", "call": "\ud800", "tool": "t"}', 3)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def test_what_is_nested_too_deeply_is_refused(ledger):
    run = ledger.run({"goal": "g"}, workspace=None)
    with pytest.raises(BadInput, match="nested too deeply"):
        run.record({"kind": "observation.made", "call": "c", "output": nested(100_000)})
    with pytest.raises(BadInput, match="nested too deeply"):
        fingerprint(run.id, "tool", nested(100_000))
