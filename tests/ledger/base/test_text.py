import pytest

from runcard.ledger.base.text import decode_text, parse_json


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, line_end):
    assert decode_text(f"goal = 'café'{line_end}# 😀".encode(encoding)) == "goal = 'café'\n# 😀"


def test_a_bad_byte_is_replaced_unless_the_caller_is_strict():
    assert decode_text(b"caf\xe9") == "caf\ufffd"
    with pytest.raises(UnicodeDecodeError):
        decode_text(b"caf\xe9", "strict")


def test_json_comes_back_storable_or_not_at_all():
    assert parse_json('["\\udc80", NaN, 1e999, "a\tb"]') == ["\ufffd", None, None, "a\tb"]
    assert parse_json('{"cut": ') is parse_json("[" * 100_000) is None
