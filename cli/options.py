"""Options that many commands share."""

import math
from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import click

from . import completion

Handler = Callable[..., Any]
Decorator = Callable[[Handler], Handler]

_FORMS = {"json": "JSON", "markdown": "Markdown", "html": "a self-contained page", "csv": "CSV"}


def command(name: str, cls: type[click.Command] = click.Command, **settings: Any) -> Callable[[Handler], click.Command]:
    """A command whose handler is given the `Context` first."""
    return lambda handler: click.command(name, cls, **settings)(click.pass_obj(handler))


def together(*decorators: Decorator) -> Decorator:
    """As if they were written one above the other."""
    return lambda handler: reduce(lambda inner, outer: outer(inner), reversed(decorators), handler)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
reason = click.option("--reason", metavar="TEXT", help="Why, for the record.")
rehash = click.option("--rehash", is_flag=True, help="Read every file, even if its size, times and inode are the same.")
at = click.option("--at", metavar="SEQ|TIME", help="Show the past, as of an event's number or a time, with no scan.")


def named_run(meaning: str, names: tuple[str, ...] = ("--run", "run_name")) -> Decorator:
    return click.option(*names, metavar="RUN", help=meaning, shell_complete=completion.runs)


def named_checks(flag: str, meaning: str) -> Decorator:
    return click.option(flag, metavar="ID", multiple=True, help=meaning, shell_complete=completion.checks)


run = named_run("A prefix of the run's id, or its key. Default: the current run.")


def timeout(meaning: str, default: float | None = None) -> Decorator:
    names = ("--timeout", "timeout_s")
    return click.option(*names, type=float, default=default, callback=positive, metavar="SECONDS", help=meaning)


def limit(meaning: str = "Only the latest N. Default: 30, or all with --json.") -> Decorator:
    return click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help=meaning)


def _signing_key(ctx: click.Context, _option: click.Parameter, given: str | None) -> None:
    if given and ctx.obj:
        ctx.obj.log.signing_key = given


_SIGNS = "The owner's SSH key, if the contract has an owner_key."
by = together(
    click.option("--as", "by", metavar="NAME", help="Who is doing this. Default: the working agent."),
    click.option("--sign", metavar="KEY", callback=_signing_key, expose_value=False, help=_SIGNS),
)
decision = together(reason, by, as_json)


def run_argument(handler: Handler) -> Handler:
    """A run, given by position or with --run."""

    @wraps(handler)
    def merged(*given: Any, run_name: str | None, positional_run: str | None, **named: Any) -> Any:
        return handler(*given, run_name=positional_run or run_name, **named)

    positional = click.argument("positional_run", metavar="[RUN]", required=False, shell_complete=completion.runs)
    return positional(run(merged))


def forms(*names: str) -> Decorator:
    """--json and its like, which set `form`."""
    flags = [click.option(f"--{name}", f"as_{name}", is_flag=True, help=f"Print {_FORMS[name]}.") for name in names]

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def merged(*given: Any, **named: Any) -> Any:
            chosen = [name for name in names if named.pop(f"as_{name}")]
            if len(chosen) > 1:
                raise click.UsageError(f"Give --{chosen[0]} or --{chosen[1]}, not both.")
            return handler(*given, form=chosen[0] if chosen else None, **named)

        return together(*flags)(merged)

    return decorate


def pairs(flag: str, name: str, meaning: str, metavar: str = "KEY=VALUE") -> Decorator:
    return click.option(flag, name, metavar=metavar, multiple=True, callback=_as_dict, help=meaning)


def _as_dict(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair or pair.startswith("="):
            raise click.BadParameter(f"'{pair}' is not KEY=VALUE.")
    return {key: value for key, _, value in (pair.partition("=") for pair in given)}


def positive(_ctx: click.Context, _option: click.Parameter, given: float | None) -> float | None:
    if given is not None and not (math.isfinite(given) and 0 < given < 1e9):
        raise click.BadParameter("give a number above 0.")
    return given


labels = pairs("--label", "labels", "Label the run, for reports.")
with_text = click.option("--with-text", is_flag=True, help="Include free text, such as prompts and commands.")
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


class TakesUrl(click.Command):
    """Click quotes an argument that is out of place, and a URL may hold a password."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from runcard.projections.fleet.server import is_url, masked

        urls = list(filter(is_url, args))
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not urls:
                raise
            raise click.UsageError(masked(error.format_message(), urls), ctx) from None
