"""The command group: it loads a command when asked for it, and turns errors into messages in one place."""

import gc
import signal
import sys
from importlib import import_module
from itertools import chain
from typing import Any, NoReturn

import click

from runcard.ledger.base import system
from runcard.ledger.base.errors import CallDenied, CallHeld, LedgerError
from runcard.ledger.base.phrases import nearest

from .context import Context
from .output import BAD_INPUT, NO, UNDETERMINED, tell

# Each heading of --help, with its commands.
SECTIONS = {
    "Start here": ["demo", "check", "passed", "status", "audit", "review", "init"],
    "Record": ["start", "exec", "record", "scan", "import", "hooks", "hook"],
    "Judge": [
        "verdict",
        "close",
        "gate",
        "approve",
        "reject",
        "defer",
        "amend",
        "annotate",
        "quarantine",
        "stop",
        "supervise",
    ],
    "Read": ["runs", "scorecard", "log", "replay", "diff", "query", "search", "report", "serve"],
    "Go back": ["bisect", "restore", "checkout"],
    "Maintain": ["verify", "checkpoint", "rebuild", "erase", "export", "push", "doctor"],
}
_COMMANDS = list(chain.from_iterable(SECTIONS.values()))


def _load(name: str) -> click.Command:
    """The command `scan` is the function `scan` in `commands/scan.py`."""
    if name in ("exec", "import"):  # Python has its own use for these words.
        name += "_"
    module = import_module(f".commands.{name}", __package__)
    command: click.Command = getattr(module, name)
    return command


def _fail(message: str, code: int = BAD_INPUT) -> NoReturn:
    tell(message)
    sys.exit(code)


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return _load(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        is_unknown = name not in _COMMANDS and not name.startswith("-")
        is_completing = ctx.resilient_parsing
        if is_unknown and not is_completing:
            ctx.fail(f"There is no command '{name}'. {nearest(name, _COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in SECTIONS.items():
            rows = [(f"{name:10}", _load(name).get_short_help_str(200)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise  # Click deals with these.
        except CallHeld as error:
            _fail(str(error), UNDETERMINED)
        except CallDenied as error:
            _fail(str(error), NO)
        except LedgerError as error:
            _fail(str(error))
        except OSError as error:
            name = error.filename or "A file"
            _fail(f"{name} cannot be used: {error.strerror}. Check its path, permissions and disk.")
        except UnicodeEncodeError:
            _fail("An argument holds bytes that are not UTF-8 text. Give it as text.")
        except KeyboardInterrupt:
            _fail("Interrupted. Nothing was left half-written.", 128 + signal.SIGINT)
        except Exception:  # A damaged ledger can hand any code a value that it never expects.
            damage = ctx.obj.damage() if ctx.obj else None
            if damage:
                _fail(damage)
            raise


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
