"""`runcard doctor`."""

from runcard.projections.render.document import Document, Section, Tone, Toned

from .. import options
from ..context import Context
from ..output import emit_json, show

_TONES: dict[str, Tone] = {"ok": "good", "off": "quiet", "unknown": "warn", "problem": "bad"}


@options.command("doctor")
@options.as_json
def doctor(context: Context, as_json: bool) -> None:
    """Look for problems with the ledger, the hooks and the version of SQLite.

    Example: runcard doctor
    """
    from ..hooks.health import examine

    findings = examine(context.log, context.workspace)
    if as_json:
        is_ok = all(finding.status != "problem" for finding in findings)
        emit_json({"ok": is_ok, "findings": findings})
        return
    rows = [(each.subject, Toned(each.status, _TONES[each.status]), each.detail) for each in findings]
    show(Document("", None, [Section(None, rows)]))
