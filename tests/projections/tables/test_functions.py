"""`median` and `regexp` in a query."""

import pytest

from runcard.ledger.base.errors import BadInput
from runcard.projections import query
from support.postmortem import imported, shell


@pytest.fixture(autouse=True)
def run(ledger):
    return imported(ledger, shell("git push --force"), shell("git status"))


@pytest.mark.parametrize(
    ("numbers", "median"), [("[9, 1, null, 2]", 2), ("[1, 2, 4, 100]", 3), ("[null]", None), ("[]", None)]
)
def test_the_median_skips_nulls(ledger, numbers, median):
    assert query(ledger, "SELECT median(value) AS m FROM json_each(?)", [numbers]) == [{"m": median}]


def test_a_pattern_is_looked_for_anywhere_in_the_text(ledger):
    assert query(ledger, r"SELECT step FROM steps WHERE command REGEXP '(?i)PUSH\s+(-f|--force)'") == [{"step": 0}]
    assert query(ledger, r"SELECT NULL REGEXP 'a' AS a, 123 REGEXP '^\d{3}$' AS b") == [{"a": None, "b": 1}]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT median(command) FROM steps", "takes numbers"),
        ("SELECT 'a' REGEXP '('", "cannot be read"),
        ("SELECT 'a' REGEXP '((a{999}){999}){999}'", "too large"),
    ],
)
def test_a_misused_function_says_what_is_wrong(ledger, sql, said):
    with pytest.raises(BadInput, match=said):
        query(ledger, sql)


def test_a_catastrophic_pattern_ends_at_the_time_limit(project):
    done = project.run("query", f"SELECT '{'a' * 80}!' REGEXP '^(a|aa)+$'", "--timeout", "0.2")
    assert done.code == 2 and "ran for over 0.2 s" in done.err
