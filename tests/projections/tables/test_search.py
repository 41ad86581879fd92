"""Full-text search."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runcard.ledger.api import log_of
from runcard.projections.tables.search import catch_up_index, search
from support.postmortem import call, erase_text, imported, make_read_only

TEXT = (
    'Use C++ NOT "near(x, y)" when a <= b: col:*  --force\nÉCOLE 退款失败了 0123456789abcdef0123456789 send_certificate'
)


@pytest.fixture
def run(ledger):
    return imported(ledger, TEXT, call("pay", {"amount": 200}, "\x1b[31mtimed\x1b[0m out"), "a < b")


@pytest.mark.parametrize(
    "typed",
    [
        "C++",
        "NOT",
        '"near(x,',
        "a <= b",
        "<=",
        "col:* --force",
        "--force",
        "école",
        "失败",
        "certif",
        "0123456789abcdef012",
    ],
)
def test_any_text_is_taken_as_typed(project, run, typed):
    (hit,) = project.run("search", typed, "--json").json
    assert (hit["run"], hit["kind"]) == (run.id, "message.sent")
    assert hit["snippet"][slice(*hit["match"])].lower() == typed.lower()


def test_a_phrase_is_whole_and_several_must_all_be_there(project, run):
    def kinds(*phrases):
        return [hit["kind"] for hit in project.run("search", *phrases, "--json").json]

    assert kinds("timed out") == kinds("out", "timed") == ["observation.made"]
    assert kinds("amount: 200") == ["action.taken"]
    assert kinds("out timed") == kinds("timed", "école") == kinds("0123456789abcdef9") == []
    assert project.run("search", " ").code == 2


@settings(max_examples=60)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\x1b"), max_size=30).filter(str.strip))
def test_whatever_was_said_is_found(ledger, text):
    run = imported(ledger, f"said {text} then")
    assert run.id in [hit.run for hit in search(log_of(ledger), [text])]


@pytest.mark.parametrize("typed", ["NotFoundError", "otfound", "FoundError: No mod", "e", "V2KeepsTheOrderOfKeys"])
def test_a_phrase_may_start_inside_a_word(ledger, typed):
    run = imported(ledger, "ModuleNotFoundError: No module named x, in TestParserV2KeepsTheOrderOfKeys")
    hits = [hit for hit in search(log_of(ledger), [typed]) if hit.kind == "message.sent"]
    assert [(hit.run, hit.snippet[slice(*hit.match)].lower()) for hit in hits] == [(run.id, typed.lower())]


def test_a_fragment_of_more_words_than_the_index_can_list_is_found_in_all(ledger):
    runs = [imported(ledger, " ".join(f"w{number}zq{side}" for number in range(1500))).id for side in "xy"]
    assert [hit.run for hit in search(log_of(ledger), ["zq"])] == runs[::-1]


def test_the_index_catches_up_and_the_latest_comes_first(project, ledger, run):
    project.run("search", "timed")
    later = imported(ledger, "It timed out again.")
    assert [hit["run"] for hit in project.run("search", "timed", "--json").json] == [later.id, run.id]
    assert [hit["run"] for hit in project.run("search", "timed", "--run", run.id, "--json").json] == [run.id]
    assert log_of(ledger).database.rows("SELECT count(*) FROM projected_search('timed')") == [(2,)]
    project.run("rebuild")
    assert log_of(ledger).database.rows("SELECT name FROM sqlite_master WHERE name LIKE 'projected_search%'") == []


def test_a_read_only_ledger_is_searched_beyond_its_index(project, ledger, run, monkeypatch):
    catch_up_index(log_of(ledger))
    imported(ledger, "It timed out again.")
    make_read_only(monkeypatch)
    assert len(project.run("search", "timed", "--json").json) == 2


def test_erased_text_is_not_found_through_an_old_index(project, ledger, run):
    assert project.run("search", "école").out
    erase_text(ledger, "message.sent")
    assert not project.run("search", "école").out
