"""Shell text as gates and the audit read it; what an agent says; and the redactor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from fuzz.mutation import rows_of
from fuzz.targets import Target, code_of, commands_in, literals, objects_in, text_of, vocabulary

from runcard.ledger.core.contract.model import AuditSettings
from runcard.ledger.shell.listing import simple_commands
from runcard.ledger.store.redaction import Redactor
from runcard.projections.audit.effects.flow import read_call
from runcard.projections.audit.effects.scene import Scene
from runcard.projections.audit.language.message import read_message
from runcard.projections.audit.language.prose import asserts
from runcard.projections.audit.places import Project


def build(_scratch: Path) -> Target:
    sources = ("ledger/shell/*.py", "projections/audit/effects/*.py", "projections/audit/language/*.py")
    readers = {"call": call, "command": command, "claim": claim, "secret": secret}
    return Target(readers, samples, vocabulary(*sources, "ledger/store/redaction.py"))


def call(body: bytes) -> None:
    for fields in objects_in(body):
        read(text_of(fields, "command"), text_of(fields, "output"), code_of(fields))


def command(body: bytes) -> None:
    read(body.decode(errors="replace"), "", 0)


def read(text: str, output: str, status: int | None) -> None:
    simple_commands(text)
    read_call(text, "/srv/shop", status, Scene(output, Project("/srv/shop"), {}, AuditSettings()))


def claim(body: bytes) -> None:
    text = body.decode(errors="replace")
    read_message(text)
    asserts(text, "tests pass")


def secret(body: bytes) -> None:
    redactor = Redactor()
    changed = redactor.content(body) != body
    assert redactor.suspects(body) or not changed or body[:2] in (b"\xff\xfe", b"\xfe\xff")
    redactor.value(rows_of(body))


def samples(folders: Sequence[Path]) -> Iterator[tuple[str, object]]:
    texts = literals("tests/projections/audit/test_shell.py", "tests/projections/audit/test_evidence.py")
    for text, following in zip(texts, [*texts[1:], ""], strict=True):
        if " " in text:
            yield "command", text
            if following.endswith("\n"):  # In those tests, a command's output follows it.
                yield "call", {"command": text, "output": following, "exit_code": 0}
    yield from (("call", fields) for fields in commands_in(folders))
    yield from (("claim", text) for text in literals("tests/projections/audit/test_claims.py"))
    yield from (("secret", text) for text in literals("tests/ledger/store/test_redaction.py"))
    yield "secret", {"password": "abcdefgh", "argv": ["--token", "abcd1234"], "url": "https://a:bcd@example.com"}
