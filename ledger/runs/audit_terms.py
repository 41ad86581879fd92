"""Records with a session what its project tells the audit, since a session has no contract of its own."""

from ..base.ids import private_workspace
from ..core.contract.model import Contract
from ..core.events import AuditConfigured
from ..store.codec import Draft
from ..store.log import Log
from .contracts import as_stored


def note_audit_terms(log: Log, session: str, project: Contract) -> None:
    """It appends nothing unless they differ from those that the session has."""
    terms, place = as_stored(log, Contract(audit=project.audit, claim=project.claim)), private_workspace(session)
    last = log.latest(["audit.configured"], place)
    if terms != (last.event.contract if last and isinstance(last.event, AuditConfigured) else Contract()):
        log.append([Draft(AuditConfigured(contract=terms), session, place)])
