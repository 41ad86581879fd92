import pytest

from runcard.ledger import BadInput
from runcard.ledger.harness import parse_line


def test_a_call_s_id_must_be_text_that_can_be_stored():
    with pytest.raises(BadInput, match=r"Line 3.*surrogates"):
        parse_line(r'{"kind": "action.taken", "call": "\ud800", "tool": "t"}', 3)
