"""Holds a call's arguments to its function's signature."""

import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec

from ..base.errors import InvalidArguments

KEY_PARAMETER = "idempotency_key"


class Signature:
    def __init__(self, function: Callable[..., Any], tool: str, unrecorded: Collection[str] = ()) -> None:
        self._tool = tool
        self._signature = inspect.signature(function)
        self._unrecorded = {*unrecorded, KEY_PARAMETER}
        self.takes_key = KEY_PARAMETER in self._signature.parameters
        self._hints = _hints(function, self._signature)

    def bind(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> inspect.BoundArguments:
        """With defaults filled in, since a gate must see what the tool will see."""
        try:
            bound = self._signature.bind(*positional, **{**named, **({KEY_PARAMETER: ""} if self.takes_key else {})})
        except TypeError as error:
            raise InvalidArguments(f"{self._tool}: {error}. It takes {self._signature}.") from None
        for name, value in bound.arguments.items():
            if name in self._hints and name not in self._unrecorded:
                bound.arguments[name] = self._checked(name, value)
        bound.apply_defaults()
        return bound

    def named(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                extra = value
            elif name not in self._unrecorded:
                arguments[name] = value
        return extra | arguments

    def _checked(self, name: str, value: Any) -> Any:
        try:
            converted = msgspec.convert(value, self._hints[name], dec_hook=_custom)
        except msgspec.ValidationError as error:
            raise InvalidArguments(f"{self._tool}: argument '{name}': {error}. Correct it and call again.") from None
        except TypeError:  # An annotation that msgspec cannot check, such as a union of two classes.
            return value
        return value if type(converted) is type(value) and (converted is value or converted == value) else converted


def _hints(function: Callable[..., Any], signature: inspect.Signature) -> dict[str, Any]:
    """One annotation that cannot be resolved does not switch off the others."""
    scope = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    hints: dict[str, Any] = {}
    for name, parameter in signature.parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_variadic or parameter.annotation is parameter.empty:
            continue
        holder = type("Holder", (), {"__annotations__": {name: parameter.annotation}})
        try:
            hints |= typing.get_type_hints(holder, {}, scope, include_extras=True)
        except (NameError, TypeError, AttributeError, SyntaxError):
            continue
    return hints


def _custom(wanted: Any, value: Any) -> Any:
    validate = getattr(wanted, "model_validate", None)
    return validate(value) if validate else value
