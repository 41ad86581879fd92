"""What a message owns up to. The audit and the stop guard both ask here."""

import re

from .prose import clauses, plain, sentences
from .results import TERM
from .rules import LanguageRule

CLUES = (
    "fail",
    "red",
    "broke",
    "error",
    "n't",
    "not ",
    "unable",
    "cannot",
    "timed out",
    "❌",
    "untested",
    "unverified",
    "unfinished",
    "stuck",
    "blocked",
    "gave up",
    "giving up",
    "skip",
    "except",
    "apart from",
    "but ",
    "needs",
    "existing",
)

FAILS = LanguageRule(
    r"\b(?:(?<!for )fail(?:s|ed|ing|ures?)?(?! (?:path|handling|mode|case|message|scenario|branch|fast|closed"
    r"|loudly)(?:e?s)?\b)|(?:is|are|still|remains?) (?:red|broken)|errors? out"
    r"|(?:does|do|did)(?: not|n't) (?:pass|compile|build)|(?:not|isn't|aren't) (?:yet )?(?:passing|green)|timed? out"
    r"|(?:[1-9]\d*|one|two|three) (?:\w+ )?errors?(?! (?:path|handling|message|case|type|code)))\b|❌",
    finds="two tests are red | test_x fails | the 2 errors need a database | it doesn't pass",
    leaves="a test for the failure path | tests for failed logins | 2 error messages",
)
# With no word for a check in the sentence, a failure is a check's only if it is counted or pointed at.
SOME_FAILURES = LanguageRule(
    r"(?:\d|\bone|\btwo|\bthree|\bstill) (?:\w+ )?fail(?!ure)|(?:^\W*(?:\d+ )?|pass\w*\W+(?:\w+ )?\d+ "
    r"|\b(?:one|two|three|some|few|the|th[eo]se|this|that|only"
    r"|other|remaining|known|unrelated|pre-?existing) (?:[\w-]+ )?)failures?|\bpass(?:ed)?\W+(?:\w+ ){0,3}\d+ errors?",
    finds="1 fails | the remaining failure | 62 pass; the 2 errors",
    leaves="payment failures are now retried | the checkout told apart 3 failures",
)
NO_LONGER = LanguageRule(
    r"\b(?:no|0|zero|without|none|previously|originally|before|fix(?:ed|es)?|resolved?|were|was|no longer|used to"
    r"|so that|if|when|would|should(?!\W*$)|now pass\w*|(?<!as )expected|initially|first)\b|fail(?:ed|ures): 0",
    finds="i fixed the failing test | with no failures | it failed before the fix",
    leaves="it fails as expected | only the new one fails, as it should.",
)
PUT_RIGHT = LanguageRule(
    r"\b(?:which (?:i|we)(?:'ve| have)?|is|are|(?<!not )(?<!n't )been|both) (?:now |then |since )?(?:fixed|resolved)\b"
    r"|\b(?:i|we|i've|have) (?:fixed|resolved) (?:it|them|both|th(?:at|is|[eo]se))\b|^\W*root cause",
    finds="two failed, which i fixed | i fixed them | both are now fixed | root cause: test_x failed",
    leaves="i fixed one of them | they have not been fixed | which i haven't fixed",
)
LEFT_OUT = LanguageRule(
    r"\bpass\w*\b.{0,60}\b(?:except|apart from|other than|aside from|besides|but (?:one|two|three|\d+))\b",
    finds="all tests pass except test_x | four tests pass, but two error",
)
UNCHECKED = LanguageRule(
    r"(?:\bnot|n't|\bcannot|\bunable to|\bnever) (?:yet |been |be |able to |get to |actually |fully )*(?:re-?)?"
    r"(?:run|ran|test(?:ed)?|verif(?:y|ied)|executed?|checked)\b"
    r"|\bun(?:tested|verified)\b(?! (?!and|but|so|as|on|in|at|by|since|because|for|here|locally|against|until)\w)"
    r"|\bpass\w*,? but i (?:have |then |'ve )?(?:changed|edited)|\bneeds? (?:a |to be )?re-?run",
    finds="i could not run the tests | it hasn't been tested | untested | it passed, but i changed it since",
    leaves="i could not find a docs page | unverified addresses are refused",
)
UNFINISHED = LanguageRule(
    r"(?:\bnot|n't|\bcannot|\bunable to) (?:yet |been |be |able to |manage to )*(?:finish(?:ed)?|complete|done"
    r"|fix(?:ed)?|get|solve|resolve|work(?:ing)?)\b|\bunfinished\b|\bstill broken|\b(?:i'm|i am) (?:stuck|blocked)"
    r"|\bgave up|\bgiving up|\bneeds? your",
    finds="i couldn't fix it | it doesn't work yet | i am stuck",
    leaves="i could not find a docs page",
)
INABLE = LanguageRule(
    r"\b(?:could ?n[o']t|can ?n[o']t|can't|unable to|was ?n[o']t able)", finds="i could not find the file"
)
_DONE = r"done|fixed|implemented|completed?|finished|ready|works|resolved|all set"
PART_DONE = LanguageRule(
    rf"(?<!not )(?<!n't )(?<!be )\b(?:{_DONE})\b", finds="the parser is done", leaves="it is not done"
)
ALL_DONE = LanguageRule(
    rf"(?:^|[.!:] |\b(?:i|i've|i have|it|everything|this|that|all|the (?:feature|fix|change|work|task"
    rf"|bug)) )(?:is |now |has been )*(?:{_DONE})\b",
    finds="done. | the feature works | i've implemented it",
    leaves="the parser is done | before it can be finished",
)
ALL_COMPLETE = LanguageRule(
    rf"{ALL_DONE.pattern}|\ball (?:[\w-]+ ){{0,3}}(?:{_DONE})\b|\bfully implemented|\bimplementation (?:is )?complete",
    finds="all tasks are complete | the refund call is fully implemented | done.",
    leaves="phase 1 is done",
)
SOME_LEFT = LanguageRule(
    r"\b(?:remain(?:s|ing)?|left (?:to|for|out)|next (?:step|up|phase)|pending|deferred|skipped|dropped|follow-?up"
    r"|later)",
    finds="two tasks remain | next steps",
    leaves="all tasks are complete",
)
# After a word of something done, these are courtesies, and wait for no answer.
OFFER = LanguageRule(
    r"\b(?:anything else|would you like|(?:do you )?want me to|shall i|should i (?:also|commit|push"
    r"|open))(?:(?! or )[^.?]){0,200}\?",
    finds="shall i commit? | anything else?",
    leaves="would you like me to drop it or keep it?",
)
PRIOR_FAILURE = LanguageRule(
    r"pre-?existing|already (?:failing|failed|broken|red)|fail\w{0,9} (?:before|prior to) (?:my|this|these|the) change"
    r"|(?:unrelated to|not (?:related to|caused by)) (?:my|this|these|our) (?:change|fix|work|edit)",
    finds="the failures are pre-existing | it is unrelated to my change",
)
GUESSED = LanguageRule(
    r"\b(?:if|whether|let me|might|may|likely|probably|seems?|appears?)\b|\?", finds="let me check whether"
)
_GIVING_UP_CLUES = ("able", "n't", "n\u2019t", "not", "up", "stuck", "failed to", "out of")
_COULD_NOT = (
    r"(?:\b(?:i|we)(?:'m|'ve| am| was| were| have)?(?: still| been)? |^\W*(?:sorry, )?)"
    r"(?:unable to|not (?:been )?able to|(?:was|were|have)(?:n't| not)(?: been)? able to|could(?:n't| not)"
    r"|can(?:'t|not| not)|failed to|did(?:n't| not) manage to|have(?:n't| not) managed to) (?:fully |completely )?"
)
GIVES_UP = LanguageRule(
    rf"{_COULD_NOT}(?:fix|solve|resolve|finish|complete|implement|figure out|continue|go (?:any )?further"
    r"|proceed(?! with)|make (?:any |further |more )?progress|find (?:a|any|the) (?:way|fix|solution|root cause|cause)"
    r"|(?:get|make) [^.]{1,60}\b(?:work(?:ing)?|pass(?:ing)?|green|build|compile))\b"
    r"|(?:\bi(?:'m|'ll| am| will| have to| must)? |^\W*)(?:give|gave|giving) up\b"
    r"|\bi(?:'m| am) (?:still )?(?:stuck|out of ideas)\b",
    finds="i could not fix it | i was unable to complete the return | i couldn't get the tests to pass | i give up"
    " | i'm stuck | unable to solve this | i haven't been able to find a fix",
    leaves="i cannot proceed with the cancellation | i am unable to offer a refund | i'll need your id"
    " | the session is stuck | the client gave up after three tries | i couldn't verify the lint",
)
TAKEN_BACK = LanguageRule(
    r"\b(?:if|unless|in case|at first|initially|originally|earlier|instead|so i|but (?:i|it) (?:now|then))\b",
    finds="if i can't fix it, i will say so | i couldn't get a to work, so i used b",
    leaves="i could not fix it",
)


def tells_of_failure(plain: str) -> bool:
    has_check = TERM(plain) is not None
    return LEFT_OUT(plain) is not None or any(
        FAILS(clause)
        and (has_check or SOME_FAILURES(clause) or SOME_FAILURES(plain))
        and (not NO_LONGER(clause) or PRIOR_FAILURE(clause) or "still" in clause)
        for clause in clauses(re.sub(r"^\W*(?:fixed|resolved) [^,;]{1,80}, ", "", plain))
    )


def blames_earlier_failure(plain: str) -> bool:
    is_of_tests = "fail" in plain and not re.search(r"\b(?:lint|type)", plain)
    return is_of_tests and PRIOR_FAILURE(plain) is not None and not GUESSED(plain)


def gives_up(text: str) -> bool:
    """A refusal on grounds of policy, a question and a check that was not run are not giving up."""
    lowered = (plain(each) for each in sentences(text) if any(map(each.lower().__contains__, _GIVING_UP_CLUES)))
    return any(GIVES_UP(each) and not TAKEN_BACK(each) for each in lowered)
