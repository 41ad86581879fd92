"""The command group: it loads a command when asked for it, and turns errors into messages in one place."""

import gc
import signal
import sys
from importlib import import_module
from typing import Any

import click

from runcard.ledger.base import system
from runcard.ledger.base.errors import CallDenied, CallHeld, LedgerError
from runcard.ledger.base.phrases import nearest

from .context import Context
from .output import BAD_INPUT, NO, UNDETERMINED, tell

# Each heading of --help, with its commands and their modules.
SECTIONS: dict[str, dict[str, str]] = {
    "Start here": {
        "demo": "demo", "check": "check", "passed": "showing", "status": "showing", "audit": "audit",
        "review": "showing", "init": "begin",
    },
    "Record": {
        "start": "begin", "exec": "record", "record": "record", "scan": "record", "import": "importing",
        "hooks": "hooks", "hook": "hooks",
    },
    "Judge": {
        "verdict": "decide", "close": "decide", "gate": "gates", "approve": "gates", "reject": "gates",
        "defer": "decide", "amend": "decide", "annotate": "decide", "quarantine": "decide", "stop": "decide",
        "supervise": "check",
    },
    "Read": {
        "runs": "listing", "scorecard": "showing", "log": "listing", "replay": "replay", "checkout": "replay",
        "diff": "showing", "query": "query", "search": "query", "report": "query", "serve": "showing",
    },
    "Maintain": {
        "verify": "upkeep", "checkpoint": "upkeep", "rebuild": "upkeep", "erase": "upkeep",
        "export": "exporting", "push": "exporting", "doctor": "upkeep",
    },
}  # fmt: skip
_MODULES = {name: module for commands in SECTIONS.values() for name, module in commands.items()}


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        found = vars(import_module(f".commands.{_MODULES[cmd_name]}", __package__)).values()
        return next(each for each in found if isinstance(each, click.Command) and each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"There is no command '{args[0]}'. {nearest(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:10}", each.get_short_help_str(200)) for each in commands])

    def invoke(self, ctx: click.Context) -> Any:
        code = BAD_INPUT
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except LedgerError as error:
            message = str(error)
            code = UNDETERMINED if isinstance(error, CallHeld) else NO if isinstance(error, CallDenied) else BAD_INPUT
        except OSError as error:
            name = error.filename or "A file"
            message = f"{name} cannot be used: {error.strerror}. Check its path, permissions and disk."
        except UnicodeEncodeError:
            message = "An argument holds bytes that are not UTF-8 text. Give it as text."
        except KeyboardInterrupt:
            message, code = "Interrupted. Nothing was left half-written.", 128 + signal.SIGINT
        except Exception:  # A damaged ledger can hand any code a value that it never expects.
            if not (message := ctx.obj and ctx.obj.damage()):
                raise
        tell(message)
        sys.exit(code)


@click.group(
    "runcard",
    cls=_Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 yes; 1 no; 2 bad input, or refused by a rule; 3 not determined.",
)
@click.option("--ledger", metavar="PATH", help="The ledger file. Default: RUNCARD_LEDGER, or .runcard/ledger.db.")
@click.version_option(package_name="runcard", message="%(prog)s %(version)s")
@click.pass_context
def cli(ctx: click.Context, ledger: str | None) -> None:
    """Can I trust this "done", and does it still hold?"""
    ctx.obj = Context(ledger)
    ctx.call_on_close(ctx.obj.close)


def run() -> None:
    system.prepare_command()
    gc.set_threshold(50_000)  # Commands make many small objects and few cycles.
    try:
        cli(prog_name="runcard")
    finally:
        gc.freeze()  # The ledger is closed, so a last collection would only take time.
