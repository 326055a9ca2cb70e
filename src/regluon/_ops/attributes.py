"""Parsers for operator attributes, chosen by annotation.

Each takes a Python value, a NumPy scalar, or the text that MXNet's JSON holds. Text is never evaluated.
"""

import functools
import re
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
import torch

from .._core.dtypes import FLAG, as_dtype, name_of
from .._core.errors import ArgumentError, suggestion

Parser = Callable[[Any], Any]
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_INTEGER = re.compile(r"[+-]?\d{1,20}L?")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def _refuse(value: Any, expected: str) -> ArgumentError:
    shown = repr(value) if isinstance(value, (str, tuple, list, *_NUMBERS)) else f"a {type(value).__name__}"
    return ArgumentError(f"must be {expected}, got {shown[:80]}.")


def _is_none(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip() == "None")


def _number_in(value: Any) -> Any:
    """An array without axes, NumPy's or ours, stands for its element."""
    if isinstance(value, np.ndarray) or hasattr(type(value), "asnumpy"):
        return np.asarray(value)[()] if value.ndim == 0 else value
    return value


def parse_int(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str) and _INTEGER.fullmatch(value.strip()):
        return int(value.strip().rstrip("L"))
    value = _number_in(value)
    if isinstance(value, _NUMBERS) and float(value).is_integer():
        return int(value)
    if isinstance(value, torch.SymInt):  # a size under torch.export
        return typing.cast(int, value)
    raise _refuse(value, "an integer")


def parse_float(value: Any) -> float:
    if type(value) is float:
        return value
    value = _number_in(value)
    if isinstance(value, (str, *_NUMBERS)):
        try:
            return float(value)
        except (ValueError, OverflowError):
            pass
    if isinstance(value, (torch.SymInt, torch.SymFloat)):
        return typing.cast(float, value)
    raise _refuse(value, "a number")


def parse_number(value: Any) -> int | float:
    """Keeps an integer exact, which a float would not beyond 2**53."""
    if type(value) is float or type(value) is int:
        return value
    value = _number_in(value)
    if isinstance(value, (int, np.integer)) or (isinstance(value, str) and _INTEGER.fullmatch(value.strip())):
        return parse_int(value)
    return parse_float(value)


def parse_bool(value: Any) -> bool:
    if type(value) is bool:
        return value
    if isinstance(value, (str, *_NUMBERS)) and (truth := _TRUTH.get(str(value).strip().lower())) is not None:
        return truth
    raise _refuse(value, "True or False")


def _optional(parse: Parser) -> Parser:
    return lambda value: None if _is_none(value) else parse(value)


def _tuple_of(parse: Parser, expected: str) -> Parser:
    def parse_tuple(value: Any) -> tuple[Any, ...]:
        items = value
        if isinstance(value, str):
            text = value.strip()
            if text[:1] + text[-1:] in ("()", "[]"):
                text = text[1:-1].strip()
            items = text.removesuffix(",").split(",") if text else ()
        elif not isinstance(value, (tuple, list, range)) and not (isinstance(value, np.ndarray) and value.ndim):
            items = (value,)
        try:
            return tuple(map(parse, items))
        except ArgumentError:
            raise _refuse(value, expected) from None

    return parse_tuple


def _one_of(choices: tuple[str, ...]) -> Parser:
    def parse_choice(value: Any) -> str:
        if isinstance(value, str) and value in choices:
            return value
        raise ArgumentError(f"{_refuse(value, 'one of ' + ', '.join(map(repr, choices)))}{suggestion(value, choices)}")

    return parse_choice


parse_shape = _tuple_of(parse_int, "an integer or a tuple of integers")

Shape = Annotated[tuple[int, ...], parse_shape]
Floats = Annotated[tuple[float, ...], _tuple_of(parse_float, "a number or a tuple of numbers")]
Bounds = Annotated[tuple[int | None, ...], _tuple_of(_optional(parse_int), "a tuple of integers or None")]
Number = Annotated[float, parse_number]

_PLAIN: dict[Any, Parser] = {
    int: parse_int,
    float: parse_float,
    bool: parse_bool,
    str: str,
    torch.dtype: as_dtype,
    Any: lambda value: value,
}


def allows_none(annotation: Any) -> bool:
    return annotation is Any or type(None) in typing.get_args(annotation)


def is_real(annotation: Any) -> bool:
    """Whether an attribute is a number that need not be whole."""
    return any(kind in (float, Number) for kind in (annotation, *typing.get_args(annotation)))


@functools.cache
def parser_for(annotation: Any) -> Parser:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        parser: Parser = arguments[1]
        return parser
    if origin is Literal:
        return _one_of(arguments)
    if origin in (typing.Union, types.UnionType):
        (inner,) = (argument for argument in arguments if argument is not type(None))
        return _optional(parser_for(inner))
    return _PLAIN[annotation]


def to_text(value: Any) -> str:
    """A parsed attribute as MXNet's JSON spells it."""
    return name_of(value) if isinstance(value, torch.dtype) else str(value)


def type_text(annotation: Any, *default: Any) -> str:
    """How MXNet described an attribute, such as "int, optional, default='1'"."""
    nullable = annotation is not Any and allows_none(annotation)
    if nullable:
        (annotation,) = (argument for argument in typing.get_args(annotation) if argument is not type(None))
    if typing.get_origin(annotation) is Literal or annotation is torch.dtype:
        choices = typing.get_args(annotation) or sorted(map(name_of, FLAG))
        kind, quoted = "{" + ", ".join(["None"] * nullable + sorted(map(repr, choices))) + "}", True
    else:
        kind = {int: "int", float: "float", Number: "float", bool: "boolean", Floats: "tuple of <float>"}.get(
            annotation, "string" if annotation in (str, Any) else "Shape" if nullable else "Shape(tuple)"
        )
        kind, quoted = kind + (" or None" if nullable else ""), kind in ("int", "string")
    if not default:
        return f"{kind}, required"
    value = int(default[0]) if isinstance(default[0], bool) else default[0]
    text = f"[{','.join(map(str, value))}]" if isinstance(value, tuple) else to_text(value)
    return f"{kind}, optional, default={text!r}" if quoted else f"{kind}, optional, default={text}"
