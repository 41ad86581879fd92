"""Who acts: the role that a name has, and the owner's signed acts. One unsigned or replayed counts for nothing."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ..base.errors import Refused
from ..clients import agent_names
from ..core import events as ev
from ..core.events import WORKER, Actor, Recorded
from ..core.rules.state import NO_CONTRACT, RunState
from ..store.chain import body_digest
from ..store.codec import Sealed
from ..store.log import Log

RULE = "the owner's key"
_PURPOSE = "owner"
# These are the owner's, whatever role they claim.
_ALWAYS = (ev.CallApproved, ev.ChangeAccepted, ev.CheckDeferred, ev.ContractAdopted, ev.TreeReleased)
_GUARDED = frozenset((*_ALWAYS, ev.RunClosed, ev.VerdictGiven, ev.CheckJudged, ev.CallRejected))


def _statement(log: Log, run: str, after: int, covers: Sequence[str]) -> bytes:
    head = log.hash_at(after)
    lines = [f"runcard owner act 1\nledger {log.ledger_id()}\nrun {run}\nafter {after} {head and head.hex()}", *covers]
    return "".join(f"{line}\n" for line in lines).encode()


def signed(log: Log, run: str, public_key: str, after: int, events: Sequence[Sealed]) -> ev.OwnerSigned:
    from ..base import ssh

    if log.signing_key is None:
        raise Refused(RULE, "the contract wants the owner's acts signed.", "Add --sign PRIVATE_KEY_FILE.")
    covers = tuple(event.body_digest.hex() for event in events)
    statement = _statement(log, run, after, covers)
    signature = ssh.sign(statement, log.signing_key, _PURPOSE)
    if not ssh.signer_of(statement, signature, _PURPOSE, tuple(ssh.public_keys(public_key))):
        raise Refused(RULE, f"{log.signing_key} is not the key that the contract gives.", "Sign with the owner's key.")
    return ev.OwnerSigned(after=after, covers=covers, signature=signature)


def authenticated(log: Log, records: Iterable[Recorded]) -> Iterator[Recorded]:
    """Stands between the log and the fold, because anyone who can write the file can append an event."""
    for record in records:
        if type(record.event) in _GUARDED and _is_forged(log, record):
            message = f"The {record.kind} at #{record.seq} lacks the owner's signature, and counts for nothing."
            yield replace(record, event=ev.RequestRefused(request=record.kind, rule=RULE, message=message))
        else:
            yield record


def _is_forged(log: Log, record: Recorded) -> bool:
    event = record.event
    is_owners = record.role == "owner" or isinstance(event, _ALWAYS)
    if not (is_owners or (isinstance(event, ev.RunClosed) and event.verdict == "pass")):
        return False
    key = _key_before(log, record)
    return key is not None and not _is_signed(log, record, key)


def _key_before(log: Log, record: Recorded) -> str | None:
    """The key in force. Only an amendment that the earlier key signed can change it."""
    opening = log.get(log.seq_of(record.run, "started") or 0)
    if opening is None or not isinstance(opening.event, ev.RunStarted) or opening.event.copied_from:
        return None  # A copy was checked as it came in.
    key = (opening.event.contract or NO_CONTRACT).owner_key
    for amendment in log.of_kind("contract.adopted", record.workspace or "", after=opening.seq, until=record.seq - 1):
        if amendment.run != record.run or not isinstance(amendment.event, ev.ContractAdopted):
            continue
        if key is None or _is_signed(log, amendment, key):
            key = (amendment.event.contract or NO_CONTRACT).owner_key
    return key


def _is_signed(log: Log, record: Recorded, key: str) -> bool:
    from ..base import ssh

    seals = log.by_kind("owner.signed", workspace=record.workspace, run=record.run, until=record.seq - 1).records()
    known = [(seal.seq, seal.event) for seal in seals if isinstance(seal.event, ev.OwnerSigned)]
    if not known:
        return False
    *earlier, (seq, seal) = known
    body = log.find(seq=record.seq).first("body")
    place = record.seq - seq - 1
    if seal.after >= seq or place >= len(seal.covers) or seal.covers[place] != body_digest(body).hex():
        return False
    if any((other.after, other.covers) == (seal.after, seal.covers) for _, other in earlier):
        return False
    statement = _statement(log, record.run or "", seal.after, seal.covers)
    return ssh.signer_of(statement, seal.signature, _PURPOSE, tuple(ssh.public_keys(key))) is not None


def actor_in(state: RunState, name: str | None) -> Actor:
    """An actor that is not named is a worker, since an agent runs under its owner's login."""
    name = (name or "").strip()
    if not name and state.started and state.started.agent:
        return Actor(state.started.agent, "worker")
    if not name:
        return WORKER
    owner = state.contract.owner
    if owner is not None and name.casefold() == owner.casefold():
        return Actor(owner, "owner")
    if name.casefold() in {WORKER.name, "agent", *agent_names(), *map(str.casefold, state.workers)}:
        return Actor(name, "worker")
    if owner:
        return Actor(name, "checker")
    return Actor(name, "owner")  # Where the contract names no owner, any person is one.
