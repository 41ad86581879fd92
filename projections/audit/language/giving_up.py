"""Whether an answer says that the agent could not do the work."""

from __future__ import annotations

from .prose import plain, sentences
from .rules import LanguageRule

_CLUES = ("able", "n't", "n\u2019t", "not", "up", "stuck", "failed to", "out of")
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


def gives_up(text: str) -> bool:
    """A refusal on grounds of policy, a question and a check that was not run are not giving up."""
    lowered = (plain(each) for each in sentences(text) if any(map(each.lower().__contains__, _CLUES)))
    return any(GIVES_UP(each) and not TAKEN_BACK(each) for each in lowered)
