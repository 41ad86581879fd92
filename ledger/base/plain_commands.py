"""Shell text that needs no shell. On Windows, which may have none, it is run without."""

import re

_WORDS_AND_QUOTES = re.compile(r"""(?>(?:[\w./:,=+@%-]|(?<=\w)~|[ \t]|'[^']*'|"[^"$`\\]*")+)""")


def is_one_plain_command(text: str) -> bool:
    """Literal words, perhaps in quotes, with no operator, variable or pattern."""
    return _WORDS_AND_QUOTES.fullmatch(text.strip()) is not None
