"""What a person asked for, without the markup that clients put around it."""

import re

_COMMAND = re.compile(r"<command-name>([^<]{1,80})</command-name>(?:.{0,400}?<command-args>([^<]{0,2000}))?", re.DOTALL)
_WRAPPER = re.compile(r"<([a-z][\w-]{2,40})(?: [^<>]{0,300})?>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_AFTER_CONTEXT = re.compile(r"\A.*?(?:## My request[^\n]*\n|Implement the following plan:)", re.DOTALL)
# What a benchmark's harness says before every task.
_PREAMBLE = re.compile(r"\A\s*(?:Consider the following PR description:|We're currently solving .{0,100}\s+ISSUE:)")
_BOILERPLATE = r"\[Request interrupted|This session is being continued|Caveat: |# AGENTS\.md|Base directory for"
_HOUSEKEEPING = "/clear /compact /model /resume /login /exit /context /cost /status /config".split()


def request_in(message: str, *, as_title: bool = False) -> str | None:
    """On one line. None if the message holds only what a client wrote. A title is its heading, if it opens with one."""
    text = message[:20_000].strip()
    if command := _COMMAND.search(text):
        return None if command[1] in _HOUSEKEEPING else " ".join(f"{command[1]} {command[2] or ''}".split())
    if re.match(_BOILERPLATE, text):
        return None
    text = _AFTER_CONTEXT.sub("", text)
    inner = re.search(r"<(?:issue_description|pr_description|user_query|task)>(.*?)(?:</|\Z)", text, re.DOTALL)
    text = inner[1] if inner else _WRAPPER.sub(" ", text, 20)
    text = _PREAMBLE.sub("", text)
    if as_title:
        heading = re.match(r"\s*#+ ((?:\S+ +){2,}?\S.*?)(?:\n| #+ |\Z)", text[:2000])
        text = (heading[1] if heading else text).replace("`", "")
    words = re.sub(r"\[Image[^\]]{0,200}\]|^#+ |\*\*", " ", text[:2000], flags=re.MULTILINE).split()
    return " ".join(words) or None
