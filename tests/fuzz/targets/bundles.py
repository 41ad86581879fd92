"""Bundles, as they are and with their hashes made good again; checkpoints; and receipts."""

from __future__ import annotations

import io
import json
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from fuzz.targets import ROOT, Ledgers, Target, files_in, objects_in, vocabulary

from runcard.ledger import Ledger
from runcard.ledger.api import log_of, workspace_of
from runcard.ledger.custody import bundles, checkpoints, receipts
from runcard.ledger.custody.copying import copy_runs
from runcard.ledger.store import chain
from runcard.ledger.store.log import now_us
from runcard.projections.tables.catch_up import catch_up


def build(scratch: Path) -> Target:
    origin, runs = _history(scratch / "shop")
    log, workspace = log_of(origin), workspace_of(origin)
    ledgers, path = Ledgers(scratch, uses=1), scratch / "bundle"

    def bundle(body: bytes) -> None:
        if not bundles.is_bundle(body):  # `copy_runs` would take it for a database.
            with bundles.opened(io.BytesIO(body), "bundle"):
                return
        path.write_bytes(body)
        ledger = ledgers.take()
        copy_runs(log_of(ledger), path)
        catch_up(log_of(ledger))
        assert ledger.verify().ok

    def forged(body: bytes) -> None:
        try:
            sealed = chained(objects_in(body))
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
            return  # It has lost the shape that can be hashed, and `bundle` covers that.
        bundle(sealed)

    def checkpoint(body: bytes) -> None:
        path.write_bytes(body)
        stated = checkpoints.parse(checkpoints.read_text(path), "checkpoint")
        checkpoints.fault_against(log, stated)
        checkpoints.check_signature(stated, None)

    def receipt(body: bytes) -> None:
        receipts.hold_to_commit(body.decode(errors="replace"), "receipt", workspace, "HEAD", None, now_us())

    def samples(folders: Sequence[Path]) -> Iterator[tuple[str, object]]:
        written = [data for file in files_in(folders) if bundles.is_bundle(data := file.read_bytes())]
        for run in runs:
            bundles.write(log, [run], out := io.BytesIO())
            written.append(out.getvalue())
        for data in written:
            yield from [("bundle", data), ("forged", unfolded(data))]
        taken, statement = checkpoints.take(log), receipts.issue(log, workspace, None, None)
        signature = "-----BEGIN SSH SIGNATURE-----\nU1NIU0lH\n-----END SSH SIGNATURE-----\n"
        yield from [("checkpoint", str(taken)), ("checkpoint", f"{taken}\n\n{signature}"), ("receipt", statement)]
        yield "checkpoint", {"ledger": taken.ledger, "events": taken.events, "head": taken.head}
        payload, signatures = b64encode(statement).decode(), [{"sig": b64encode(signature.encode()).decode()}]
        yield "receipt", {"payloadType": "application/vnd.in-toto+json", "payload": payload, "signatures": signatures}

    readers = {"bundle": bundle, "forged": forged, "checkpoint": checkpoint, "receipt": receipt}
    return Target(readers, samples, vocabulary("ledger/core/events/*.py", "ledger/custody/*.py"))


def _history(root: Path) -> tuple[Ledger, list[str]]:
    """A ledger with an imported session, a gated run without files, and a run whose PASS holds."""
    root.mkdir()
    (root / "value.txt").write_text("good\n")
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    ledger = Ledger.open(root.parent / "origin.db", workspace=root, durability="normal")
    gated = ledger.run({"goal": "g", "owner": "dana", "gate": [{"tool": "refund", "decision": "hold"}]}, workspace=None)
    gated.approve(gated.gate("refund", {"amount": 9}).call, by="dana", expires_minutes=5)
    gated.gate("refund", {"amount": 9})
    gated.spend(input_tokens=5, cost_usd=0.1)
    gated.artifact("page", "1")
    gated.annotate("A note.")
    gated.close("fail", by="dana", reason="No.")
    (imported,) = ledger.import_runs(ROOT / "fixtures/transcripts/harnesses/anthropic.json")
    checked = ledger.run({"goal": "g", "check": [{"id": "good", "run": "grep -q good value.txt"}]})
    for value in ("bad", "good"):
        checked.exec(f"echo {value} > value.txt")
        checked.check()
    return ledger, [gated.id, imported.run, checked.id]


def unfolded(bundle: bytes) -> bytes:
    """With each body and text as JSON in place of a string, so that mutations reach their fields."""
    rows = objects_in(bundle)
    for row in rows:
        row.update({name: json.loads(row[name]) for name in ("body", "text") if name in row})
    return b"".join(json.dumps(row).encode() + b"\n" for row in rows)


def chained(rows: list[dict[str, Any]]) -> bytes:
    """What a forger would write: the events numbered in order, with every digest computed again."""
    manifest, seq = rows[0], rows[0]["first"]
    previous = chain.genesis(manifest["checkpoint"]["ledger"]) if seq == 1 else b64decode(manifest["previous"])
    manifest["previous"] = b64encode(previous).decode()
    for row in (row for row in rows if row.get("type") == "event"):
        row["header"][0], seq = seq, seq + 1
        row.update({name: _compact(row[name]) for name in ("body", "text") if name in row})
        if "text" in row:
            digest = chain.text_digest(b64decode(row.get("salt", "")), row["text"].encode())
            row["text_digest"] = b64encode(digest).decode()
        body_digest = sha256(row["body"].encode()).digest() if "body" in row else b64decode(row["body_digest"])
        previous = chain.link(previous, tuple(row["header"]), body_digest, b64decode(row.get("text_digest", "")))
    manifest["checkpoint"].update(events=seq - 1, head=previous.hex())
    return "".join(_compact(row) + "\n" for row in rows).encode()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
