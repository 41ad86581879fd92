"""`runcard exec`."""

import os
import signal
import sys
from functools import partial

from .. import options
from ..context import Context
from ..output import pass_through, tell

# As `timeout` and the shell report them.
_TIMED_OUT = 124
_NOT_FOUND = 127
_SIGNALLED = 128  # Plus the signal's number.


@options.command("exec", cls=options.WithCommand)
@options.run
@options.timeout("Stop COMMAND after this long.")
@options.by
def exec_(
    context: Context, command: list[str] | None, run_name: str | None, timeout_s: float | None, by: str | None
) -> None:
    """Run a command as a recorded action, with the files that it changes.

    It passes through the contract's gates, and exits as the command does. It is never a check.

    Example: runcard exec -- sed -i s/24/12/ refunds.py
    """
    from runcard.ledger.agent.commands import run_command
    from runcard.ledger.checks.adhoc import normal_form
    from runcard.ledger.runs.actors import actor_in

    words = normal_form(command or [], "exec")
    journal = context.run_for_facts(run_name)
    done = run_command(
        journal,
        actor_in(journal.state(), by),
        words,
        os.getcwd(),
        stdout=partial(pass_through, err=False),
        stderr=pass_through,
        timeout_s=timeout_s,
    )
    if done.ending == "not_started":
        tell(f"Could not start {done.output}. Install it, or correct the command.")
        sys.exit(_NOT_FOUND)
    if done.ending == "timed_out":
        tell(f"It was ended after {timeout_s:g} s.")
        sys.exit(_TIMED_OUT)
    if done.ending == "interrupted":
        sys.exit(_SIGNALLED + signal.SIGINT)
    if done.exit_code is not None and done.exit_code < 0:  # Python reports a signal as its negative number.
        sys.exit(_SIGNALLED + abs(done.exit_code))
    sys.exit(done.exit_code)
