"""`cargo test`, which prints a block for each test binary and stops after the first that fails."""

from msgspec.structs import replace

from ..fold import counts_of, report_of
from ..marks import Format, Mark, Needs, Rule, RunnerOutput, Sign, first_names
from ..report import RunnerReport, combine

_BUILT = Rule(Sign.TRACE, r" *+Finished `?test`? (?:profile )?\[", Needs.THIS_RUNNER)
_LINTING = Rule(Sign.NAME, r" *+Checking \S++ v\d", Needs.THIS_RUNNER)  # Printed by `check` and `clippy` alone.
_LINTED = Rule(Sign.NAME, r" *+Finished `?(?:dev|release)\b", Needs.THIS_RUNNER)
_RULES = (
    _BUILT,
    _LINTING,
    _LINTED,
    Rule(Sign.TRACE, r" *+(?:Running (?:unittests )?\S++(?<=\.rs) \(|Doc-tests \S++$)", Needs.TEST_COMMAND),
    Rule(Sign.START, r"running \d++ tests?$", Needs.TEST_COMMAND),
    Rule(Sign.SUITE, r"test result: (?:ok|(?P<broken>FAILED))\. (?P<counts>\d++ passed; \d++ failed.*+)"),
    Rule(Sign.PASS, r"test \S.*? \.\.\. (?:ok|ignored)\b", Needs.THIS_RUNNER),
    Rule(Sign.FAIL, r"test (?P<name>\S.*?) \.\.\. FAILED$"),
    Rule(Sign.NAME, r"---- (?P<name>\S.*?) stdout ----$", Needs.THIS_RUNNER),
    Rule(Sign.HALT, r"error: (?:(?:doc)?test failed, to rerun pass|\d++ targets? failed:)"),
    Rule(
        Sign.BROKEN,
        r"error: could not compile `[^`\n]++` \((?:lib test|test \"|bin \"[^\"\n]++\" test)",
        Needs.TEST_COMMAND,
    ),
    Rule(Sign.BROKEN, r"error: could not compile `|error\[E\d{4}\]: ", Needs.THIS_RUNNER),
)


class _CargoInvocation:
    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.credible = False
        self.blocks: list[RunnerReport] = []
        self.names: list[str] = []
        self.block_start: int | None = None
        self.sessions: list[tuple[int, int]] = []
        self.in_block = False
        self.failing = False  # A failure that no block's result accounts for.
        self.failed_earlier = False
        self.saw_build = False
        self.saw_binary = False
        self.saw_first_block_begin = False

    def add(self, mark: Mark, known: Needs) -> None:
        sign, credible = mark.rule.sign, mark.rule.needs <= known
        self.end = mark.start
        self.credible |= credible
        if sign in (Sign.FAIL, Sign.NAME):
            self.names.append(mark.group("name"))
        if sign is Sign.TRACE:
            self.saw_build |= mark.rule is _BUILT or "unittests src/lib.rs" in mark.text
            self.saw_binary = True
        elif sign is Sign.SUITE:
            block = report_of("cargo", counts_of(mark))
            self.blocks.append(replace(block, outcome="failed") if mark.group("broken") else block)
            self.failing &= self.block_start is None  # Otherwise a test printed it.
            if self.block_start is not None:
                self.sessions.append((self.block_start, self.end))
            self.in_block, self.block_start = False, None
        elif sign is Sign.START:
            self.block_start = self.end
            self.failed_earlier |= self.failing
            self.saw_first_block_begin |= not self.blocks
            self.in_block = True
        elif sign is not Sign.PASS:
            self.failing |= credible
        elif credible and not self.blocks:
            self.in_block = True

    def has_result(self) -> bool:
        return bool(self.blocks) or self.failing or self.in_block

    def run(self) -> RunnerOutput:
        # `--quiet` names no binary, so its output is whole when its first block is.
        whole = self.saw_build or (self.saw_first_block_begin and not self.saw_binary)
        report = RunnerReport(runner="cargo", outcome="unfinished", complete=False)
        if self.blocks:
            report = replace(combine(self.blocks), complete=whole and not self.in_block)
        if self.failing or self.failed_earlier or report.outcome == "failed":
            report = replace(report, outcome="failed", failed=report.failed or None, failures=first_names(self.names))
        elif self.in_block or (report.outcome == "empty" and not whole):
            report = replace(report, outcome="unfinished")
        return RunnerOutput(report, self.start, self.end, tuple(self.sessions))


def _fold(form: Format, marks: list[Mark], known: Needs) -> list[RunnerOutput]:
    invocations: list[_CargoInvocation] = []
    linting = False
    for mark in marks:
        if mark.rule in (_LINTING, _LINTED, _BUILT):
            linting = mark.rule is _LINTING
        if mark.rule in (_LINTING, _LINTED) or (linting and mark.rule.sign is Sign.BROKEN):
            continue
        if not invocations or (mark.rule is _BUILT and invocations[-1].has_result()):
            invocations.append(_CargoInvocation(mark.start))
        invocations[-1].add(mark, known)
    credible = [invocation for invocation in invocations if invocation.credible]
    # Cargo's own lines go to stderr, which some callers place after all of stdout.
    if len(credible) > 1 and not credible[-1].has_result() and not credible[-2].saw_build:
        credible.pop()
        credible[-1].saw_build = True
    return [invocation.run() for invocation in credible]


_OF_FAILURE = (" ... FAILED", "to rerun pass", "could not compile", " target failed:", " targets failed:")
FORMAT = Format(("cargo",), ("test result: ", "Doc-tests ", "Running unittests ", *_OF_FAILURE), *_RULES, fold=_fold)
