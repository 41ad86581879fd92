"""`audit`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import replace

from runcard.ledger.base.errors import StorageError
from runcard.ledger.base.phrases import count, nearest
from runcard.projections.audit.model import Audit, ClaimStanding, EvidenceValue, FindingKind

from .. import options
from ..context import Context
from ..importing import discovered, import_all, is_incomplete, is_refused, sources_in
from ..output import (
    BAD_INPUT,
    NO,
    UNDETERMINED,
    emit_json_list,
    emit_page,
    progress,
    projecting,
    show,
    tell,
    tell_of_runs_with_no_clock,
)

_LIKE_A_RUN = re.compile("[0-9a-f-]{4,}")
_GOOD = ("fresh", "supported")
_FAULTS = [word for kind in (ClaimStanding, EvidenceValue, FindingKind) for word in get_args(kind) if word not in _GOOD]
_FAULTS = list(dict.fromkeys(["problem", *_FAULTS, "uncertain", "any"]))


def _faults(ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> set[str]:
    words = {word.strip().lower() for each in given for word in each.split(",")}
    known = _FAULTS + [rule.name.lower() for rule in (ctx.obj.own_findings() if words and ctx.obj else ())]
    for word in words.difference(known):
        raise click.BadParameter(f"'{word}' is not something that an audit finds. {nearest(word, known)}")
    return words


@options.command("audit")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@options.named_run("Audit one run of the ledger, in full.")
@click.option("--all-projects", is_flag=True, help="Look for every project's transcripts, not only this one's.")
@options.time("--since", "Only sessions active since this time, or this long ago, such as 7d.")
@click.option(
    "--fail-on",
    multiple=True,
    callback=_faults,
    metavar="LIST",
    help="Exit 1 on any of these: `problem`, `any` (any false claim), or a claim, evidence or finding, such as stale.",
)
@options.at
@options.forms("json", "markdown", "html")
def audit(
    context: Context,
    paths: tuple[Path, ...],
    run_name: str | None,
    all_projects: bool,
    since: str | None,
    fail_on: set[str],
    at: str | None,
    form: str | None,
) -> None:
    """Show which of your agents' claims were true: "tests pass", "lint is clean", "pushed".

    It finds the sessions that coding agents have saved for this project, or reads each PATH.

    Example: runcard audit --since 7d --fail-on problem
    """
    from runcard.projections.audit import view as audit_view

    if paths and (run_name or at):
        raise click.UsageError("Give a PATH, or --run and --at, not both.")
    if len(paths) == 1 and not os.path.lexists(paths[0]) and _LIKE_A_RUN.fullmatch(str(paths[0])):
        run_name, paths = str(paths[0]), ()
    refused = incomplete = False
    if run_name or at:
        audits = [_audit(context, run_name, at)]
    else:
        audits, refused, incomplete = _import_and_audit(context, paths, all_projects, since)
    if at is None and audits and (rules := context.own_findings()):  # Their SQL can only ask about the present.
        from runcard.projections.tables.own_findings import with_own_findings
        from runcard.projections.tables.query import own_findings

        audits = with_own_findings(audits, own_findings(context.log, rules, tell, projecting))
    audits = audit_view.worst_first(audits)
    if form == "json":
        emit_json_list(audits)
    elif form == "html":
        from runcard.projections.pages.documents import audit_page

        emit_page(audit_page(audits, at))
    elif audits:
        in_full = len(audits) == 1 and (paths or run_name or at)
        show(audit_view.run_document(audits[0]) if in_full else audit_view.list_document(audits), form)
    elif not paths and incomplete:
        tell("No session could be read.")
    elif not paths:
        tell(f"No agent session was found. Name a transcript{'' if all_projects else ', or try --all-projects'}.")
        if held := len(context.log.by_kind("session.opened").distinct("run")):
            tell(f"The ledger holds {count(held, 'other session')}: see `runcard runs`, then `runcard audit RUN`.")
    if refused:
        sys.exit(BAD_INPUT)
    if fail_on and any(fail_on & _faults_of(each) for each in audits):
        sys.exit(NO)
    if fail_on and (incomplete or not audits):
        sys.exit(UNDETERMINED)


def _faults_of(found: Audit) -> set[str]:
    words: set[str] = {found.evidence, *({found.claim} - {"none"}), *(each.kind.lower() for each in found.findings)}
    false_claim = found.claim not in ("none", "supported") or any(
        each.kind.endswith("_claim") and each.kind in _FAULTS for each in found.problems
    )
    words |= {"problem"} if found.severity else set()
    return words | ({"uncertain"} if not found.certain else set()) | ({"any"} if false_claim else set())


def _record_terms(context: Context, run: str) -> None:
    from runcard.ledger.runs.contracts import note_audit_terms

    with suppress(StorageError):  # An auditor's copy still answers.
        note_audit_terms(context.log, run, context.project)


def _audit(context: Context, name: str | None, at: str | None) -> Audit:
    from runcard.ledger.store.contents import text_reader
    from runcard.projections.audit import audit_run
    from runcard.projections.moment import seq_in
    from runcard.projections.run_view import view_at

    journal = context.journal(name, at)
    log, run = journal.log, journal.run
    records = view_at(log, run, seq_in(journal, at)).records
    if not records:
        raise click.UsageError(f"That run had not begun at {at}.")
    if at is None and records[0].kind == "session.opened" and log is context.log:
        _record_terms(context, run)
    return audit_run(records, context.project, text_reader(log))


def _import_and_audit(
    context: Context, paths: tuple[Path, ...], all_projects: bool, since: str | None
) -> tuple[list[Audit], bool, bool]:
    from runcard.ledger.base.times import to_us
    from runcard.ledger.recording import spool
    from runcard.ledger.runs.lookup import runs_with_no_clock
    from runcard.ledger.store.memo import Memo
    from runcard.ledger.transcripts.files.looks import one_pass
    from runcard.projections.audit.sessions import audits_of, known_sessions

    log, since_us = context.log, to_us(since, context.log.clock()) if since else None
    project, memo = context.project, Memo(log)  # A broken runcard.toml is reported before any file is read.
    with suppress(StorageError):
        spool.drain(log, context.workspace)  # So that a hook's failure shows as a gap.
    with one_pass(memo):
        sources = (
            sources_in(paths) if paths else discovered(None if all_projects else Path(context.workspace.root), since_us)
        )
        outcomes = import_all(context, sources, only_changed=True)
    memo.save()
    read = {imported.run: imported.source for outcome in outcomes for imported in outcome.runs}
    # The ledger outlives the clients' own clean-up, and has the hooked sessions.
    known = [] if paths else known_sessions(log, None if all_projects else context.workspace)
    runs = list(dict.fromkeys([*read, *known]))
    audits = audits_of(log, memo, runs, project, lambda run: _record_terms(context, run))
    # A transcript with no clock that was found just now is in a file that was written since then.
    undated = runs_with_no_clock(log).intersection(runs).difference(() if paths else read) if since else set()
    tell_of_runs_with_no_clock(len(undated))
    chosen = []
    for active_us, found in progress(audits, "Auditing", len(runs)):
        if since_us is None or (active_us >= since_us and found.run not in undated):
            chosen.append(replace(found, source=read.get(found.run or "", found.source)))
    return chosen, is_refused(paths, outcomes), is_incomplete(paths, outcomes)
