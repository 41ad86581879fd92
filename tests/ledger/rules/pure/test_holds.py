"""Which holds apply to some files."""

from runcard.ledger.core.rules.holds import Acceptance, Candidate, RecordedComparison, holds_to_ask_again, open_holds
from support.given import accepted, accepted_subjects, cases, compared, concern, raised

HELD = raised(concern())
CLEARED_BY_A_FIX = raised(concern("clear"), tree="sha256:fixed")
PUT_BACK = raised(concern("clear", now="file:old"), tree="sha256:back")


def files(state="file:bent", tree="sha256:other", cleared_against=None):
    return Candidate({tree}, {"test_a.py": state}, cleared_against)


def recorded(events, is_on_this_branch):
    return [RecordedComparison(seq, event, "run", is_on_this_branch) for seq, event in enumerate(events, 1)]


@cases(
    "events, is_on_this_branch, asked, is_held",
    {
        "its own files": ([HELD], False, files(tree="sha256:aa"), True),
        "the same change, anywhere": ([HELD], False, files(), True),
        "one that could not tell": ([raised(concern("unknown"))], False, files(), True),
        "a further edit on its branch": ([HELD], True, files("file:more"), True),
        "another edit on another branch": ([HELD], False, files("file:more"), False),
        "put back": ([HELD], True, files("file:old"), False),
        "cleared for the same change": ([HELD, CLEARED_BY_A_FIX], True, files(), False),
        "but not for the files that failed": ([HELD, CLEARED_BY_A_FIX], True, files(tree="sha256:aa"), True),
        "put back, cleared, and bent again": ([HELD, PUT_BACK], True, files(), True),
        "put back, cleared, and edited otherwise": ([HELD, PUT_BACK], True, files("file:more"), False),
        "files that passed the same comparison": ([HELD], True, files(cleared_against="c0ffee"), False),
        "or only another": ([HELD], True, files(cleared_against="decade"), True),
        "accepted when it was found": ([raised(concern(accepted_by="ana"))], True, files(), False),
        "a hold on one tree": ([compared("held")], True, files(tree="sha256:aa"), True),
        "goes no further": ([compared("held")], True, files(), False),
        "and is cleared there": ([compared("held"), compared("clear")], True, files(tree="sha256:aa"), False),
        "but not by a doubt": ([compared("held"), compared("unknown")], True, files(tree="sha256:aa"), True),
    },
)
def test_a_hold_belongs_to_the_change(events, is_on_this_branch, asked, is_held):
    assert bool(open_holds(recorded(events, is_on_this_branch), [], asked)) == is_held


def test_a_change_that_was_put_back_is_asked_about_once_more():
    assert holds_to_ask_again(recorded([HELD], True), [], files("file:old"))
    assert not holds_to_ask_again(recorded([HELD, PUT_BACK], True), [], files("file:old"))


@cases(
    "acceptances, asked, is_held",
    {
        "all of its subjects": ([accepted_subjects("s1", "s2")], files(), False),
        "one at a time": ([accepted_subjects("s1"), accepted_subjects("s2")], files(), False),
        "only some": ([accepted_subjects("s1", "s3")], files(), True),
        "a whole tree": ([accepted()], files(tree="sha256:aa"), False),
        "covers no other": ([accepted()], files(), True),
    },
)
def test_an_acceptance_covers_what_it_showed(acceptances, asked, is_held):
    comparisons = recorded([raised(concern(subjects=("s1", "s2")))], True)
    assert bool(open_holds(comparisons, [Acceptance("ana", each.event) for each in acceptances], asked)) == is_held
