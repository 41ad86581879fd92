"""Words with which a person says that the work did not work."""

from .prose import lowered, sentences
from .requests import request_in
from .rules import LanguageRule

_OPENING = 400  # A complaint comes first. Further on, the same words are part of a new request or a pasted log.
_NOT = r"(?:\bnot|n't|\b(?:does|do|did|is|wo|ca)nt|\bnever|\bno longer)"
DISPUTES = LanguageRule(
    rf"\bstill\b.{{0,40}}(?:{_NOT}\b|\bno\b|fail|broken|error|wrong|issue|problem|bug|crash|missing|same|happen|stuck"
    r"|empty|blank|\btoo\b)|\bstill (?:see|get|hav|show|there)"
    rf"|{_NOT} (?:\w+ ){{0,3}}(?:work(?:s|ing|ed)?|fix(?:ed)?(?! (?:the|this|that|any))|help(?:ed)?|resolved?"
    r"|correct(?:ly)?)\b"
    r"|^\W*(?:i think )?there(?:'s| is) (?:still |now )?an? (?:bug|error|regression)|^(?!do "
    rf"|don't ).{{0,80}}{_NOT} (?:seem to )?"
    r"(?:showing|show up|appear|loading|rendering|displayed|visible|updating|opening)"
    r"|^\W*(?:traceback|uncaught|\w*(?:error|exception):)|^[`\"'].{5,300}[`\"'] (?:error|exception)\b"
    r"|\bsame (?:error|issue|problem|bug|failure|result|thing)\b|\bnothing (?:happen|chang)"
    r"|\b(?:is|are|it's|got|seems?|looks?) (?:now |still |all |completely )?(?:broken|bugged|worse)\b|\b(?:you|that"
    r"|it) broke\b"
    r"|\b(?:ci|pipeline|build|tests?|checks?|lint\w*|run|action|job|workflow|it)s? (?:is |are |now |has |just )*"
    r"(?:fail(?:s|ed|ing)|crash(?:es|ed|ing))\b|\b(?:fails?|failing|crashes) (?:now|again)\b"
    r"|\bi(?:'m| am)? (?:now )?(?:get|got|getting|see|seeing|have) (?:an? |this |the following "
    r"|these )(?:\w+ )?(?:error|exception|crash)"
    rf"|\bi (?:do{_NOT}|can ?{_NOT}|can't|cannot) see\b|^\W*it should{_NOT}\b|^\W*it should not\b",
    finds="typeerror: x is undefined | `no provider` error on that page | there is a bug in it | the badge is not"
    " showing | it still does not work | still see the error | the button"
    " doesn't work | same error | cmd is now broken"
    " | pipeline fails now | ci failing | i get this error | i don't see a prompt",
    leaves="it works, now add a test | is it still needed | another agent worked on it | do not fix the others | make"
    " the tests pass",
)
SUPPOSES = LanguageRule(
    r"\b(?:if|whether|in case|ensure|make sure|so that|unless|would|do we|does it|what happens|add|create|implement)\b",
    finds="if it doesn't work, revert it | do we have the same issue there",
    leaves="when i click it, i still see the old page",
)


def dispute_in(reply: str) -> str | None:
    """The sentence that says so."""
    for sentence in sentences((request_in(reply) or "")[:_OPENING]):
        words = lowered(sentence)
        found = DISPUTES(words)
        if found and not SUPPOSES(words[: found.end()]):
            return sentence
    return None
