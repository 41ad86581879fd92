"""Options that many commands share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from . import completion

Handler = Callable[..., Any]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
reason = click.option("--reason", metavar="TEXT", help="Why, for the record.")
rehash = click.option(
    "--rehash", is_flag=True, help="Read every file, even those whose size, times and inode are unchanged."
)
at = click.option("--at", metavar="SEQ|TIME", help="Show history: as of this event or time, with no scan.")


def named_run(meaning: str) -> Callable[[Handler], Handler]:
    return click.option("--run", "run_name", metavar="RUN", help=meaning, shell_complete=completion.runs)


run = named_run("A prefix of the run's id, or its key. Default: the current run.")


def timeout(meaning: str, default: float | None = None) -> Callable[[Handler], Handler]:
    return click.option(
        "--timeout", "timeout_s", type=float, default=default, callback=positive, metavar="SECONDS", help=meaning
    )


def limit(meaning: str = "Only the latest N. Default: 30, or all with --json.") -> Callable[[Handler], Handler]:
    return click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help=meaning)


def _signing_key(ctx: click.Context, _option: click.Parameter, given: str | None) -> None:
    if given and ctx.obj:
        ctx.obj.log.signing_key = given


def by(handler: Handler) -> Handler:
    signs = "The owner's SSH key, if the contract has an owner_key."
    handler = click.option("--sign", metavar="KEY", callback=_signing_key, expose_value=False, help=signs)(handler)
    return click.option("--as", "by", metavar="NAME", help="Who is doing this. Default: the working agent.")(handler)


def run_argument(handler: Handler) -> Handler:
    """A run, given by position or with --run."""

    @wraps(handler)
    def merged(*given: Any, run_name: str | None, positional_run: str | None, **named: Any) -> Any:
        return handler(*given, run_name=positional_run or run_name, **named)

    positional = click.argument("positional_run", metavar="[RUN]", required=False, shell_complete=completion.runs)
    return positional(run(merged))


def forms(*names: str) -> Callable[[Handler], Handler]:
    """--json and its like, which set `form`."""
    helps = {
        "json": "Print JSON.",
        "markdown": "Print Markdown.",
        "html": "Print a self-contained page.",
        "csv": "Print CSV.",
    }

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def merged(*given: Any, **named: Any) -> Any:
            chosen = [name for name in names if named.pop(f"as_{name}")]
            if len(chosen) > 1:
                raise click.UsageError(f"Give --{chosen[0]} or --{chosen[1]}, not both.")
            return handler(*given, form=chosen[0] if chosen else None, **named)

        decorated: Handler = merged
        for name in reversed(names):
            decorated = click.option(f"--{name}", f"as_{name}", is_flag=True, help=helps[name])(decorated)
        return decorated

    return decorate


def pairs(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair or pair.startswith("="):
            raise click.BadParameter(f"'{pair}' is not KEY=VALUE.")
    return {key: value for key, _, value in (pair.partition("=") for pair in given)}


def positive(_ctx: click.Context, _option: click.Parameter, given: float | None) -> float | None:
    if given is not None and not (math.isfinite(given) and 0 < given < 1e9):
        raise click.BadParameter("give a number above 0.")
    return given


labels = click.option(
    "--label", "labels", metavar="KEY=VALUE", multiple=True, callback=pairs, help="Label the run, for reports."
)
where = click.option("--where", metavar="SQL", help="Every run whose row of the view `runs` meets this condition.")


class WithCommand(click.Command):
    """Whatever follows `--` is another program's command line, and arrives as `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else None
        try:
            rest = super().parse_args(ctx, args[:split])
        except click.UsageError as error:
            if split is None and isinstance(error, click.NoSuchOption) and not args[0].startswith("-"):
                ctx.fail(f"Put the command after two dashes: runcard {self.name} -- {' '.join(args)}")
            raise
        ctx.params["command"] = None if split is None else args[split + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]" if self.name == "check" else "-- COMMAND..."]
