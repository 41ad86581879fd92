"""Reads a contract from TOML, and says exactly what is wrong with one that cannot be used."""

import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any, get_args

import msgspec
from msgspec import Struct

from ...base.errors import BadInput
from ...base.phrases import nearest
from ...base.text import decode_text
from ..wildcards import is_readable
from . import model
from .model import Check, Condition, Contract, Gate, OwnFinding

MAX_CONTRACT_BYTES = 4 << 20
MAX_DEPTH = 100
# tomllib takes quadratic time and memory over the parts of a dotted key.
_ENDLESS_KEY = re.compile(
    rf"""(?<![^\n\[{{,])(?:[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+\.){{{MAX_DEPTH}}}""", re.ASCII
)
_TABLES: dict[str, type[Struct]] = {"budget": model.Budget, "audit": model.AuditSettings}
_ARRAYS: dict[str, type[Struct]] = {"check": Check, "gate": Gate, "claim": model.EffectClaim, "finding": OwnFinding}
_CHOICES = {
    "case": get_args(model.Case),
    "evidence": get_args(model.EvidenceKind),
    "decision": get_args(model.Decision),
    "level": ("problem", "note"),
}
_LISTS = {
    *("out_of_scope", "known_evidence", "open_questions", "include", "ignore", "expect_changes", "protect"),
    *("test_files", "approvers"),
    *("allowed_tools", "blocking_categories", "redact", "covers", "outputs", "test_commands", "read_only_commands"),
}
_SIGNED = ("min", "max")
_MOST_BITS = 1000


class _Wrong(Exception):
    pass


class _Written(Contract, frozen=True, kw_only=True):
    """All that a file may hold."""

    finding: tuple[OwnFinding, ...] = ()


def read_contract(path: str | os.PathLike[str]) -> Contract:
    return parse_contract(_bytes_of(path), os.fspath(path))


def read_findings(path: str) -> tuple[OwnFinding, ...]:
    return _written(_table_in(_bytes_of(path), path), path).finding


def _bytes_of(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_CONTRACT_BYTES + 1)
    except OSError as error:
        remedy = "Check the path, or draft a contract with `runcard init`."
        raise BadInput(f"Cannot read the contract {os.fspath(path)} ({error.strerror}). {remedy}") from None


def parse_contract(data: bytes, name: str) -> Contract:
    return build_contract(_table_in(data, name), name)


def _table_in(data: bytes, name: str) -> dict[str, Any]:
    if len(data) > MAX_CONTRACT_BYTES:
        raise BadInput(f"{name} is over {MAX_CONTRACT_BYTES >> 20} MB, which no contract needs. Check the path.")
    try:
        text = decode_text(data, "strict")
        if _ENDLESS_KEY.search(text):
            raise ValueError(f"a key has over {MAX_DEPTH} parts")
        table = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name} is not UTF-8 text, at line {line}. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid TOML: {error}. Correct it there.") from None
    return table


def build_contract(table: Mapping[str, Any], name: str = "The contract") -> Contract:
    written = _written(table, name)
    if written.finding and written.goal is not None and not name.endswith("runcard.toml"):
        raise BadInput(f"{name} has a [[finding]], which is read only from the project's runcard.toml. Move it there.")
    return Contract(**{field: getattr(written, field) for field in Contract.__struct_fields__})


def _written(table: Mapping[str, Any], name: str) -> _Written:
    try:
        _require_plain(table, MAX_DEPTH)
        contract = msgspec.convert(_tidied(table, _Written, ""), _Written)
        _validate(contract)
        _validate_findings(contract.finding)
    except _Wrong as error:
        raise BadInput(f"{name}: {error}") from None
    except msgspec.ValidationError as error:
        cause = re.sub(r"\[(\d+)\]", lambda index: f" {int(index[1]) + 1}", str(error).replace("`$.", "`"))
        raise BadInput(f"{name}: {cause.replace(' | null', '')}. Correct that value.") from None
    return contract


def _require_plain(value: object, depth_left: int) -> None:
    """Refuses what could be neither quoted in an error nor stored."""
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise _Wrong("a number is out of range. Give a smaller one, or quote it if it is text.")
    if isinstance(value, Mapping | list | tuple):
        if not depth_left:
            raise _Wrong(f"tables or lists are nested over {MAX_DEPTH} deep. Write them flatter.")
        for item in value.values() if isinstance(value, Mapping) else value:
            _require_plain(item, depth_left - 1)


def _tidied(table: object, shape: type[Struct], place: str) -> dict[str, Any]:
    """Checks the keys, and takes the short forms that people write."""
    if not isinstance(table, Mapping):
        raise _Wrong(f"{place.strip().removeprefix('in ')} must be a table of keys and values.")
    tidy: dict[str, Any] = {}
    keys = [name for name in shape.__struct_fields__ if not name.startswith("inherited")]
    for key, value in table.items():
        if key not in keys:
            if shape is not _Written and key in Contract.__struct_fields__:
                raise _Wrong(f"'{key}' is{place}, but belongs to the whole contract. Move it above the first [table].")
            raise _Wrong(f"unknown key '{key}'{place}. {nearest(str(key), keys)}")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise _Wrong(f"{key} = {value!r}{place} is not allowed. {nearest(str(value), _CHOICES[key])}")
        if isinstance(value, int | float) and not (abs(value) < 1e15 and (value >= 0 or key in _SIGNED)):
            raise _Wrong(f"{key} = {value}{place} is out of range. Give a finite number that is not negative.")
        if key in _TABLES:
            value = _tidied(value, _TABLES[key], f" in [{key}]")
        elif key in _ARRAYS:
            if not isinstance(value, list | tuple):
                raise _Wrong(f"'{key}' must be a list of tables. Write each under [[{key}]], with double brackets.")
            value = [_tidied(item, _ARRAYS[key], f" in {key} {number}") for number, item in enumerate(value, 1)]
        elif key == "where" and isinstance(value, Mapping):
            value = dict(_conditions(value, "", place))
        elif key in _LISTS and isinstance(value, str):
            value = [value]
        elif key == "expect" and isinstance(value, int | float) and not isinstance(value, bool):
            value = str(value)
        tidy[key] = value
    return tidy


def _conditions(where: Mapping[str, Any], prefix: str, place: str) -> list[tuple[str, dict[str, Any]]]:
    found = []
    for name, value in where.items():
        path = f"{prefix}{name}"
        if not isinstance(value, Mapping):
            found.append((path, {"one_of": list(value) if isinstance(value, list | tuple) else [value]}))
        elif not value:
            raise _Wrong(f"the condition on '{path}'{place} is empty. Give it a min, max, one_of or pattern.")
        elif all(isinstance(part, Mapping) for part in value.values()):
            found += _conditions(value, f"{path}.", place)
        else:  # A nested literal is written with a quoted path, so that a misspelt `max` cannot pass for one.
            found.append((path, _tidied(value, Condition, f" on '{path}'{place}")))
    return found


def _validate(contract: Contract) -> None:
    if contract.goal is not None and not contract.goal.strip():
        raise _Wrong("the goal is blank. Say what should be true when the task is done.")
    if contract.owner_key is not None:
        from ...base.ssh import public_keys

        if not (contract.owner and public_keys(contract.owner_key)):
            raise _Wrong(
                "`owner_key` needs an `owner`, and is the text of their SSH public key: paste in the .pub file."
            )
    if contract.valid_for is not None and not 0 < (contract.valid_us or 0) < 1e17:
        raise _Wrong(f"valid_for = {contract.valid_for!r} is not a span of time. Write it as 90m, 24h or 7d.")
    if (contract.min_lines_run or 0) > 1:
        raise _Wrong(f"min_lines_run = {contract.min_lines_run:g} is more than all. Give a share, such as 0.8 for 80%.")
    if contract.approvers and contract.owner_key:
        raise _Wrong("`approvers` cannot sign, so they would get round `owner_key`. Keep one of the two.")
    seen = set()
    for check in contract.check:
        if check.id in seen:
            raise _Wrong(f"two checks have the id '{check.id}'. Rename one.")
        seen.add(check.id)
        _validate_check(check)
    for number, gate in enumerate(contract.gate, 1):
        _validate_gate(gate, f"gate {number}")
    _validate_patterns(contract)


def require_readable_patterns(contract: Contract, name: str) -> None:
    """For a contract that another ledger recorded, and that has not come through this parser."""
    try:
        _validate_patterns(contract)
    except (_Wrong, BadInput) as error:
        raise BadInput(f"{name}: {error}") from None


def _validate_patterns(contract: Contract) -> None:
    conditions = (condition.pattern for gate in contract.gate for condition in gate.where.values())
    for pattern in filter(None, (*contract.redact, *(claim.result for claim in contract.claim), *conditions)):
        _require_regex(pattern)
    of_checks = (patterns for check in contract.check for patterns in (check.covers, check.outputs))
    for patterns in (contract.ignore, contract.expect_changes, contract.protect, contract.test_files, *of_checks):
        require_patterns(patterns)


def _validate_findings(findings: tuple[OwnFinding, ...]) -> None:
    names = [finding.name for finding in findings]
    for finding in findings:
        if not (finding.name.strip() and finding.sql.strip()):
            raise _Wrong("a finding has a blank `name` or `sql`. Name it, and give a SELECT of run, seq and message.")
        if names.count(finding.name) > 1:
            raise _Wrong(f"two findings have the name '{finding.name}'. Rename one.")


def _validate_check(check: Check) -> None:
    if not check.id.strip() or check.id.startswith("-"):
        raise _Wrong(f"'{check.id}' cannot be a check's id. Give it a short name, such as \"tests\".")
    if (check.run is None) == (check.evidence is None):
        raise _Wrong(f"check '{check.id}' needs either `run`, to be executed, or `evidence`, to be judged. Give one.")
    if check.run is not None and not "".join(check.run).strip():
        raise _Wrong(f"check '{check.id}' has an empty `run`, which could never fail. Give it a command.")
    if check.timeout_s == 0:
        raise _Wrong(f"check '{check.id}' has timeout_s = 0. Leave it out to wait without limit.")


def _validate_gate(gate: Gate, name: str) -> None:
    if gate.is_capped and gate.decision != "allow":
        raise _Wrong(f"{name} has a cap, which limits what is allowed. Put it on an 'allow' gate before this one.")
    if gate.fatal and gate.decision != "deny":
        raise _Wrong(f"{name} is fatal, so its decision must be 'deny'.")
    for path, condition in gate.where.items():
        if condition.min is not None and condition.max is not None and condition.min > condition.max:
            raise _Wrong(f"{name} has a min above its max for '{path}'. Swap them.")
        if any(not isinstance(choice, str | int | float) for choice in condition.one_of or ()):
            raise _Wrong(f"{name} compares '{path}' with something other than text, a number or true/false.")


def _require_regex(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise _Wrong(f"{pattern!r} is not a regular expression ({error}). Correct it.") from None


def require_patterns(patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        if not is_readable(pattern):
            raise BadInput(f"The path pattern {pattern!r} cannot be read. Write it as in .gitignore.")
