"""How the audit quotes what was said or run."""

LONG_QUOTATION = 100
SHORT_QUOTATION = 60  # For one among several.


def brief(text: str, limit: int = 80) -> str:
    """Text on one line, short enough to quote in a sentence."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quotation(sentence: str, limit: int = LONG_QUOTATION) -> str:
    """Someone's words in quotation marks, without the markup around them."""
    words = brief(sentence.replace("**", "").lstrip("-* "), limit).rstrip(".")
    return f'"{words}"'
