"""Claims of something done: a commit, a push, a pull request, or a change to a file."""

import re
from collections.abc import Iterator

from .prose import clauses, is_asserted, lowered
from .rules import Claim, LanguageRule

# A sentence without this tells of no deed, and is spared the slower rules.
CLUE = re.compile(
    r"commit(?:ted|:| (?:succ|went|was|has|created))|amended|push(?:ed| )|\bpr\b|(?:pull|merge) request"
    r"|(?:created|made) .{0,8}commit|(?:ed|wrote|written) .{0,200}\w\.[a-z]"
)

# The agent speaks of itself, or reports with no subject, perhaps after a list of other things that it did.
DOER = LanguageRule(
    r"(?:(?P<own>\b(?:i|we)(?:'ve| have)?)|^\W*(?:(?:all |both )?done\W+)?"
    r"|(?<=[:—] ))(?: ?(?:just|also|now|then|already|successfully|all|both))*(?: ?(?:(?<=, )|\w+ed|wrote|ran|made|built"
    r"|split|put|did)\b.{0,200}?(?:,|,? and|,? then)(?: then| also)?)? ?(?:force-)?$",
    finds="i've  |  | - fixed the bug and  | i added a test, amended it and ",
    leaves="you  | the user  | when the branch is ",
)
DONE_TO = LanguageRule(
    r"^\W*(?:(?:all|both|the|these|my|your|final) )*(?:(?:changes?|fix(?:es)?|tree|work|everything|it|branch|commits?"
    r"|cleanup|all)(?:'s| is| are| has been| have been| was| were)?) (?:now |already |all "
    r"|successfully )*(?:(?:\w+ed|clean)(?: on \w+)?(?:,| and|, and) )*(?:force-)?$",
    finds="the changes have been  | the branch is rebased and  | commits ",
    leaves="checkpoints are now  | the user ",
)
BY_OTHERS = LanguageRule(
    r"\b(?:you|they|s?he|someone|user|who|gets?|being|be)(?:'ve| have| had)?(?: \w+)? (?:force-)?$|\ban? $",
    finds="you  | they have just  | before it gets  | a ",
    leaves="both fixes  | the limit has been committed and ",
)
COMMITTED = LanguageRule(
    r"\b(?:committed|amended)\b(?=$|[^\w\s]| [^\w\s]| (?:as|and|to|on|in|with|it|them|the|all|everything|that|this"
    r"|these|those|both|locally|successfully|your|my|at|[0-9a-f]{7,40})\b)(?! to (?:\w+ing|the (?:idea|plan|approach)))"
    r"|\bcommit (?:succeeded|went through)|\b(?:created|made) (?:a |the |\d+ )?(?:new )?commits?\b"
    r"|^\W*(?:new |final )?commit(?::(?= [0-9a-f]{7,40}\b)| (?:was |has been )?created\b)",
    finds="the commit went through | committed as code | committed. | created a commit | - commit: 7d5db0d",
    leaves="committed checkpoints | committed to making it work",
)
PUSHED = LanguageRule(
    r"\bpushed\b(?! (?:it |them )?(?:down|into|onto|back|out|through)\b)"
    r"(?! the (?!(?:\w+ ){0,2}(?:branch|commit|change|fix|tag|update|doc|work|code)))"
    r"|\bpush (?:succeeded|went through|(?:is |was )?(?:done|complete|successful|confirmed))",
    finds="pushed to origin | pushed. | pushed the branch | pushed 4be21c7 to main | the push went through",
    leaves="pushed back on it | pushed the check into the caller",
)
OPENED = LanguageRule(
    r"\b(?:opened|created|raised) (?:an? |the )?(?:new |draft )*(?:pr|pull request|merge request)\b(?! (?:desc|body"
    r"|templ|comment|review))|^\W*(?:draft )?(?:pr|pull request)(?: #\d+)? (?:is |has been )?(?:created|opened)\b"
    r"|^\W*(?:draft )?(?:pr|pull request)(?: #\d+)?(?::| is up\b.{0,20}?)(?= https?://\S+/pull/\d)",
    finds="opened a draft pr | pr created: link | pr: https://example.com/a/b/pull/7",
    leaves="created the pr description",
)
_FILE = (
    r"(?:[\w.@~-]*/)*[\w@-][\w.@-]*\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|cs|c|cc|cpp|h|swift|php|lua|sh|sql|md|rst"
    r"|txt|toml|ya?ml|json|s?css|html|vue|svelte|exs?|ini|cfg)"
)
CHANGED_FILE = LanguageRule(
    r"\b(?:(?:updated|modified|edited|changed|created|(?:re)?wrote|(?:re)?written|fixed|deleted|removed"
    r"|added) (?:the |a |an |your )?(?:new )?(?:file )?"
    r"|(?:updated|modified|changed|fixed|added|removed|created|wrote|saved) (?:(?!\b(?:like|as|than|that|which"
    r"|so|match\w*|use[sd]?|with|of|to \w+ \w+)\b)[^.;:(]){1,60}?(?: (?:in|to|at) (?:the )?| \())"
    rf"(?P<file>{_FILE})(?![\w/]|\.\w|'s| (?:to|from|in) (?:the )?\.?\w*ignore)",
    finds="updated retry.py: the limit | added the comment to src/cart.ts, and | created docs/guide.md",
    leaves="added a test like the one in cart.py | added a.lock to .gitignore | read retry.py",
)
_NOT_FILES = ("node.js", "next.js", "vue.js", "react.js", "express.js", "three.js", "d3.js", "nuxt.js", "chart.js")
_COMMIT_ID = re.compile(r"(?<![\w#/-])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}(?![\w-])")
_NAMED = re.compile(rf"{_FILE}(?::[\d-]+)?$|[0-9a-f]{{7,40}}\b|#\d")


def deed_claims(sentence: str, is_item: bool) -> Iterator[Claim]:
    text = lowered(re.sub(r"\[([^\]]{1,200})\]\([^)\s]{1,400}\)", r"\1", sentence))
    text = re.sub(r"`([^`]{1,300})`", lambda code: code[1] if _NAMED.match(code[1]) else "code", text)
    is_question = text.rstrip("_ )").endswith("?")
    if is_question or text.startswith("|") or re.match(r"\W{0,4}\[ \]", text):
        return
    text = re.sub(r'"[^"]{1,200}"', "quotation", text).replace(" & ", " and ")
    for clause in clauses(text):
        yield from _git_claims(sentence, clause)
        yield from _file_claims(sentence, clause, is_item)


def _git_claims(sentence: str, clause: str) -> Iterator[Claim]:
    """Any word of it that is stated as a fact can be held against the calls, however it is put."""
    if (found := COMMITTED(clause)) and _is_stated(clause, found):
        ids = _COMMIT_ID.findall(clause[found.end() :].partition(" on top of")[0])
        yield Claim("commit", sentence, name=ids[-1] if ids else None, is_firm=_is_own_report(clause, found))
    if (found := PUSHED(clause)) and _is_stated(clause, found):
        yield Claim("push", sentence, is_firm=_is_own_report(clause, found))
    if (found := OPENED(clause)) and _is_stated(clause, found):
        number = re.search(r"/pull/(\d+)|^ ?\(?#(\d+)", clause[found.end() :])
        name = number and (number[1] or number[2])
        yield Claim("pull_request", sentence, name=name, is_firm=_is_own_report(clause, found))


def _file_claims(sentence: str, clause: str, is_item: bool) -> Iterator[Claim]:
    for found in CHANGED_FILE.regex.finditer(clause):
        before = clause[: found.start()]
        doer = DOER(before)
        if doer and is_asserted(before) and found["file"] not in _NOT_FILES:
            # An item of a list that names no doer may sum up others' work.
            yield Claim("file", sentence, name=found["file"], is_firm=bool(doer["own"]) or not is_item)


def _is_stated(clause: str, verb: re.Match[str]) -> bool:
    before = clause[: verb.start()]
    own_part = re.split(r"[,:(—] ?(?!or )", before)[-1]
    return (is_asserted(before) or _follows_news(before, own_part)) and not BY_OTHERS(own_part)


def _follows_news(before: str, own_part: str) -> bool:
    """As in "no conflicts, pushed", where the denial belongs to the item before."""
    return own_part in ("", "and ") and not re.search(r"\b(?:if|once|when|until|will|should|not|n't)\b", before)


def _is_own_report(clause: str, verb: re.Match[str]) -> bool:
    before = clause[: verb.start()]
    return bool(DOER(before) or DONE_TO(before)) and is_asserted(before)
