"""Lists what programs can rely on. Run it at a release, to add what is new to fixtures/released.txt."""

import importlib
import inspect
import sys
import typing
from pathlib import Path

import click
import msgspec
from flask import Flask

sys.path.insert(0, str(Path(__file__).parents[1]))

from runcard.projections.pages.app import BLUEPRINTS
from runcard.projections.tables.schema import ALL_COLUMNS
from support import reference

RELEASED = Path(__file__).parents[2] / "fixtures" / "released.txt"


def offered():
    return {*python_names(), *commands(), *views(), *pages()}


def python_names():
    for package in ("runcard.ledger", "runcard.projections"):
        module = importlib.import_module(package)
        for name in module.__all__:
            yield from described(f"python {package}.{name}", getattr(module, name))


def described(name, thing):
    yield name
    if inspect.isclass(thing):
        if issubclass(thing, msgspec.Struct):
            yield from (f"{name}.{field}" for field in fields(thing))
        for member in (each for each in dir(thing) if not each.startswith("_")):
            value = inspect.getattr_static(thing, member)
            if inspect.isfunction(value) or isinstance(value, property | classmethod):
                yield from described(f"{name}.{member}", getattr(thing, member))
    elif callable(thing):
        given = [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]
        for place, each in enumerate(given):
            yield f"{name}({each.name}{f' at {place}' * (each.kind == each.POSITIONAL_OR_KEYWORD)})"


def fields(shape):
    """Through nested results too, since a view's fields are its JSON keys."""
    if inspect.isclass(shape) and issubclass(shape, msgspec.Struct):
        for field in msgspec.structs.fields(shape):
            yield field.name
            yield from (f"{field.name}.{inner}" for inner in fields(field.type))
    for inner in typing.get_args(shape):
        yield from fields(inner)


def commands():
    for context in [reference.root(), *reference.contexts()]:
        yield context.command_path
        options = (each for each in context.command.params if isinstance(each, click.Option))
        yield from (f"{context.command_path} {flag}" for option in options for flag in option.opts)


def views():
    return (f"view {view}.{column}" for view, columns in ALL_COLUMNS.items() for column in columns)


def pages():
    app = Flask(__name__, static_folder=None)
    for routes in BLUEPRINTS:
        app.register_blueprint(routes)
    return (f"route {rule.rule}" for rule in app.url_map.iter_rules())


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released() | offered())))
