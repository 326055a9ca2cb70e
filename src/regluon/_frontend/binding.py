"""Sorts the arguments of a call such as `Convolution(x, w, kernel=(3, 3))` into inputs and attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from .._core.errors import ArgumentTypeError, UsageError
from .._ops.registry import Operator
from .methods import Methods, namespace_of
from .namespaces import builds_symbols


@runtime_checkable
class _Parameter(Protocol):
    """Gluon's, which is defined further up."""

    def list_grad(self) -> Sequence[Methods]: ...


def bind(op: Operator, args: Sequence[object], kwargs: dict[str, Any], kind: type[Methods]) -> list[Any]:
    """Return the inputs, with None for each that is absent, and leave the attributes in `kwargs`."""
    if op.variadic:
        inputs = [value for value in args if value is not None]
        named = {name: kwargs.pop(name) for name, value in list(kwargs.items()) if isinstance(value, kind)}
        if op.count in op.attrs:
            kwargs.setdefault(op.count, len(inputs) + len(named))
        elif op.count:
            kwargs.pop(op.count, None)
        if named and op.members:
            attrs = op.parse({key: value for key, value in kwargs.items() if _is_attribute(op, key)})
            inputs += [named.pop(name, None) for name in op.input_names(attrs, 0)[len(inputs) :]]
            if named:
                raise ArgumentTypeError(f"{op.name} has no input {next(iter(named))!r}.")
        inputs += named.values()
    else:
        count = len(op.inputs)
        while op.unlisted and count and op.inputs[count - 1] in op.unlisted:
            if len(args) >= count and isinstance(args[count - 1], kind):
                break
            count -= 1
        inputs = list(args[:count])
        for name in op.inputs[len(inputs) :]:
            inputs.append(kwargs.pop(name, None))
        if len(args) > count:
            _bind_positional_attributes(op, args[count:], kwargs, kind)
    for position, value in enumerate(inputs):
        if value is not None and not isinstance(value, kind):
            raise wrong_input(op, position, value, kind)
    return inputs


def _is_attribute(op: Operator, key: str) -> bool:
    return key in op.attrs or (op.open_attrs and key not in ("name", "attr", "out", "ctx", "lr_mult", "wd_mult"))


def _has_axes(operand: Methods) -> bool:
    """An array without any may stand for a number. A Symbol may not."""
    return builds_symbols(namespace_of(operand)) or operand.ndim > 0


def _bind_positional_attributes(
    op: Operator, values: Sequence[object], kwargs: dict[str, Any], kind: type[Methods]
) -> None:
    names = [*op.positional_attrs(), *kind._TRAILING]
    arrays = [name for name, value in zip(names, values, strict=False) if isinstance(value, kind) and _has_axes(value)]
    if len(values) > len(names) or any(name != "out" for name in arrays):
        raise ArgumentTypeError(
            f"{op.name} was given too many arrays. Its inputs are: {', '.join(op.inputs) or 'none'}."
        )
    for name, value in zip(names, values, strict=False):
        if name in kwargs:
            raise ArgumentTypeError(f"{op.name}: {name} was given both by position and by name.")
        kwargs[name] = value


def wrong_input(op: Operator, position: int, value: object, kind: type[Methods]) -> UsageError:
    if op.variadic and isinstance(value, (list, tuple)):
        advice = "Unpack the list with *."
    elif type(value).__module__ == "numpy":
        advice = "Convert it with mx.nd.array()."
    elif isinstance(value, _Parameter):
        advice = "Its data() is the array." if kind.__name__ == "NDArray" else "Its var() is the Symbol."
    else:
        advice = "Give attributes by name." if op.attrs else ""
    name = op.input_name(position)
    return UsageError(
        f"{op.name}: {name} must be of type {kind.__name__}, got {type(value).__name__}. {advice}".strip()
    )


def arrange(op: Operator, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> tuple[list[Any], list[str]]:
    """Put the inputs where the operator's function takes them, and name those that are missing.

    MXNet closes the gaps in a list of inputs, so which optional input the n-th is depends on the attributes.
    """
    if op.members:
        names = op.input_names(attrs, len(inputs))
        if len(inputs) > len(names):
            raise ArgumentTypeError(f"{op.name} was given {len(inputs)} inputs, but takes {', '.join(names)}.")
        padded = [*inputs, *[None] * (len(names) - len(inputs))]
        return padded, [name for name, value in zip(names, padded, strict=True) if value is None]
    if op.variadic:
        return list(inputs), [] if inputs else [op.inputs[0]]
    wanted = op.inputs_in_use(attrs)
    given = [value for value in inputs if value is not None]
    if len(given) == len(wanted):
        by_name = dict(zip(wanted, given, strict=True))
        return [by_name.get(name) for name in op.inputs], []
    by_name = {name: value for name, value in zip(op.inputs, inputs, strict=False) if value is not None}
    if len(given) > len(wanted):
        raise ArgumentTypeError(
            f"{op.name} was given {len(given)} inputs, but with these attributes it takes "
            f"{len(wanted)}: {', '.join(wanted)}."
        )
    if not by_name.keys() <= set(wanted):
        by_name = dict(zip(wanted, given, strict=False))
    return [by_name.get(name) for name in op.inputs], [name for name in wanted if name not in by_name]


class DefaultShape(tuple[int, ...]):
    """The shape of `random.uniform()` and its kin when none is given: one draw on arrays, open on symbols."""


ONE_DRAW = DefaultShape((1,))
