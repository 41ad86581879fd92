"""A contract as it is written in TOML and as it is copied into the log."""

from typing import Any, Literal

from msgspec import Struct

Case = Literal["ordinary", "edge", "missing"]
EvidenceKind = Literal["person", "source", "calculation", "measurement"]
Decision = Literal["allow", "hold", "deny"]

BLOCKING_CATEGORIES = ("state model", "permissions", "cost visibility", "execution lifecycle")


class Check(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One condition of done. runcard executes it if it has `run`; otherwise someone judges it."""

    id: str
    done: str | None = None
    run: str | tuple[str, ...] | None = None
    evidence: EvidenceKind | None = None
    case: Case | None = None
    expect: str | None = None
    cwd: str = "."
    covers: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    junit: str | None = None
    coverage: str | None = None
    min_tests: int | None = None
    timeout_s: float | None = None
    preflight: bool = False
    category: str | None = None


class Budget(Struct, frozen=True, kw_only=True, omit_defaults=True):
    rounds: int = 2
    tool_calls: int | None = None
    minutes: float | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    unknown_hours: float | None = None


class Condition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one argument must be for a gate to match. Every part that is given must hold."""

    min: float | None = None
    max: float | None = None
    max_total: float | None = None
    one_of: tuple[Any, ...] | None = None
    pattern: str | None = None


class Gate(Struct, frozen=True, kw_only=True, omit_defaults=True):
    tool: str
    decision: Decision
    where: dict[str, Condition] = {}
    max_calls: int | None = None
    expires_minutes: float | None = None
    fatal: bool = False
    reason: str | None = None
    inherited: bool = False  # From the project. It is not a key that can be written.

    @property
    def is_capped(self) -> bool:
        return self.max_calls is not None or any(condition.max_total is not None for condition in self.where.values())


class EffectClaim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Saying `phrase` needs a successful call of `tool`, whose output matches `result` if that is given."""

    phrase: str
    tool: str
    result: str | None = None


class OwnFinding(Struct, frozen=True, kw_only=True):
    """A project's `[[finding]]`. It is read from today's file and never recorded, so it is no part of a `Contract`."""

    name: str
    sql: str
    level: Literal["problem", "note"] = "note"


class AuditSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A project's own commands, which the audit cannot know by name. Each is a command's first words."""

    test_commands: tuple[str, ...] = ()
    read_only_commands: tuple[str, ...] = ()


class Contract(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """With a `goal` this is a task contract; without one, a project's standing checks."""

    goal: str | None = None
    user: str | None = None
    owner: str | None = None
    owner_key: str | None = None
    approvers: tuple[str, ...] = ()
    valid_for: str | None = None
    out_of_scope: tuple[str, ...] = ()
    known_evidence: tuple[str, ...] = ()
    open_questions: tuple[str, ...] = ()
    baseline: str | None = None
    authority: str | None = None
    left_out: str | None = None
    challenge: str | None = None
    include: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    expect_changes: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    test_files: tuple[str, ...] = ()
    against: bool = True  # Whether a check compares the change with its base.
    min_lines_run: float | None = None  # The share of changed statements that the tests must run.
    allowed_tools: tuple[str, ...] | None = None
    inherited_tools: tuple[str, ...] | None = None  # The project's list, beside a task's own. It cannot be written.
    blocking_categories: tuple[str, ...] = BLOCKING_CATEGORIES
    redact: tuple[str, ...] = ()
    budget: Budget = Budget()
    audit: AuditSettings = AuditSettings()
    check: tuple[Check, ...] = ()
    gate: tuple[Gate, ...] = ()
    claim: tuple[EffectClaim, ...] = ()

    @property
    def valid_us(self) -> int | None:
        """How long a pass, a held call and an approval are good for."""
        if self.valid_for is None:
            return None
        from ...base.times import span_us  # Hooks seldom need it.

        return span_us(self.valid_for)

    @property
    def governs_calls(self) -> bool:
        return bool(self.gate) or self.allowed_tools is not None or self.budget != Budget(rounds=self.budget.rounds)
