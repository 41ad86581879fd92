"""Options that many commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from . import completion

Handler = Callable[..., Any]
Decorator = Callable[[Handler], Handler]

_FORMS = {"json": "JSON", "markdown": "Markdown", "html": "a self-contained page", "csv": "CSV"}


def command(name: str, cls: type[click.Command] = click.Command, **settings: Any) -> Callable[[Handler], click.Command]:
    """A command whose handler is given the `Context` first."""

    def decorate(handler: Handler) -> click.Command:
        return click.command(name, cls, **settings)(click.pass_obj(handler))

    return decorate


def together(*decorators: Decorator) -> Decorator:
    """Several decorators as one, as if they were written one above the other."""

    def decorate(handler: Handler) -> Handler:
        for decorator in reversed(decorators):
            handler = decorator(handler)
        return handler

    return decorate


def flag_of(parameter: str) -> str:
    """`next_owner` gives `--next-owner`."""
    return "--" + parameter.replace("_", "-")


def time(flag: str, meaning: str, metavar: str = "TIME") -> Decorator:
    return click.option(flag, metavar=metavar, help=meaning, callback=_refuse_empty_time)


def _refuse_empty_time(_context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """An empty time usually comes from an unset shell variable, so it must not be taken to mean "no limit"."""
    if value is not None and not value.strip():
        raise click.UsageError(f"{option.opts[0]} is empty. Give a time such as 2026-03-01, or leave the option out.")
    return value


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
reason = click.option("--reason", metavar="TEXT", help="Why, for the record.")
rehash = click.option("--rehash", is_flag=True, help="Read every file, even if its size, times and inode are the same.")
at = time("--at", "Show the past, as of an event's number or a time, with no scan.", metavar="SEQ|TIME")


def named_run(meaning: str, names: tuple[str, ...] = ("--run", "run_name")) -> Decorator:
    return click.option(*names, metavar="RUN", help=meaning, shell_complete=completion.runs)


def named_checks(flag: str, meaning: str) -> Decorator:
    return click.option(flag, metavar="ID", multiple=True, help=meaning, shell_complete=completion.checks)


run = named_run("A prefix of the run's id, or its key. Default: the current run.")


def timeout(meaning: str, default: float | None = None) -> Decorator:
    return click.option(
        "--timeout", "timeout_s", type=float, default=default, callback=positive, metavar="SECONDS", help=meaning
    )


def limit(meaning: str = "Only the latest N. Default: 30, or all with --json.") -> Decorator:
    return click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help=meaning)


def _set_signing_key(ctx: click.Context, _option: click.Parameter, given: str | None) -> None:
    if given and ctx.obj:
        ctx.obj.log.signing_key = given


by = together(
    click.option("--as", "by", metavar="NAME", help="Who is doing this. Default: the working agent."),
    click.option(
        "--sign",
        metavar="KEY",
        callback=_set_signing_key,
        expose_value=False,
        help="The owner's SSH key, if the contract has an owner_key.",
    ),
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
    """A flag for each output form, such as --json. The handler gets the chosen name, or None, as `form`."""
    flags = [click.option(f"--{name}", f"as_{name}", is_flag=True, help=f"Print {_FORMS[name]}.") for name in names]

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def merged(*given: Any, **named: Any) -> Any:
            chosen = []
            for name in names:
                is_given = named.pop(f"as_{name}")
                if is_given:
                    chosen.append(name)
            if len(chosen) > 1:
                raise click.UsageError(f"Give --{chosen[0]} or --{chosen[1]}, not both.")
            form = chosen[0] if chosen else None
            return handler(*given, form=form, **named)

        return together(*flags)(merged)

    return decorate


def pairs(flag: str, name: str, meaning: str, metavar: str = "KEY=VALUE") -> Decorator:
    return click.option(flag, name, metavar=metavar, multiple=True, callback=_as_dict, help=meaning)


def _as_dict(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    values = {}
    for pair in given:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise click.BadParameter(f"'{pair}' is not KEY=VALUE.")
        values[key] = value
    return values


def positive(_ctx: click.Context, _option: click.Parameter, given: float | None) -> float | None:
    if given is None:
        return None
    if not 0 < given < 1e9:  # This also refuses "nan" and "inf".
        raise click.BadParameter("give a number above 0.")
    return given


labels = pairs("--label", "labels", "Label the run, for reports.")
with_text = click.option("--with-text", is_flag=True, help="Include free text, such as prompts and commands.")
where = click.option("--where", metavar="SQL", help="Every run whose row of the view `runs` meets this condition.")


class WithCommand(click.Command):
    """Whatever follows `--` is another program's command line, and arrives as `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" not in args:
            return self._parse_without_command(ctx, args)
        dashes = args.index("--")
        rest = super().parse_args(ctx, args[:dashes])
        ctx.params["command"] = args[dashes + 1 :]
        return rest

    def _parse_without_command(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, list(args))  # A copy, since click consumes the list.
        except click.NoSuchOption:
            if not args[0].startswith("-"):  # As in `runcard check pytest -x`.
                ctx.fail(f"Put the command after two dashes: runcard {self.name} -- {' '.join(args)}")
            raise
        ctx.params["command"] = None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)
        if self.name in ("check", "bisect"):
            return [*pieces, "[-- COMMAND...]"]
        return [*pieces, "-- COMMAND..."]
