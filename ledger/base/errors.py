"""Everything that runcard refuses. Each message gives the cause and the remedy."""


class LedgerError(Exception):
    """The base of every error that runcard raises on purpose."""


class BadInput(LedgerError):
    """A contract, event, file or argument that cannot be used as it is."""


class StorageError(LedgerError):
    """The ledger file cannot be opened, read or written. Nothing was half-written."""


class ReadOnlyLedger(StorageError):
    """The ledger can be read, but not appended to."""


class Refused(LedgerError):
    """A judgement that a rule forbids. Facts are never refused."""

    def __init__(self, rule: str, cause: str, remedy: str) -> None:
        super().__init__(rule, cause, remedy)  # Plain args let the error cross a process boundary.
        self.rule = rule
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"Refused by the rule '{self.rule}': {self.cause} {self.remedy}"


class InvalidArguments(BadInput):
    """A tool was called with arguments that its signature does not take. It did not run."""


class CallStopped(LedgerError):
    """A gate or a budget kept a tool from running."""

    def __init__(self, call: str, tool: str, why: str) -> None:
        super().__init__(call, tool, why)
        self.call = call
        self.tool = tool
        self.why = why


class CallDenied(CallStopped):
    def __str__(self) -> str:
        return f"The call of {self.tool} was denied: {self.why}. Take another way, or stop and say so."


class CallHeld(CallStopped):
    def __str__(self) -> str:
        return (
            f"The call of {self.tool} is held: {self.why}. The owner can run "
            f"`runcard approve {self.call} --as NAME`; after that, make the same call again."
        )


class CallUnfinished(CallHeld):
    def __str__(self) -> str:
        return (
            f"The call of {self.tool} is held: {self.why}. Do not repeat it. If that call is no longer running, "
            f"find out whether it took effect, and say so with run.resolve('{self.call}', happened=...)."
        )
