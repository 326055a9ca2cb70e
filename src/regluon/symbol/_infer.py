"""Shape inference: the graph is run on arrays that have shapes and no values.

An input whose shape was not given is an unsized array, which the first operator to use it completes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._core.context import SHAPES_ONLY
from .._core.errors import ArgumentError, suggestion, warn
from .._core.modes import using
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import parse_shape
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._unsized import Unsized
from ._run import run_node


class _Unknown(Exception):
    """Nothing so far says what shape an input has."""


def by_name(order: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any], known: Sequence[str]) -> dict[Any, Any]:
    """What was given for a symbol's inputs, by position or by name."""
    if args and kwargs:
        raise ArgumentError("Give a symbol's inputs either by position or by name, not both.")
    if len(args) > len(order):
        raise ArgumentError(f"The symbol has {len(order)} arguments, and {len(args)} were given.")
    for name in kwargs.keys() - set(known):
        raise ArgumentError(f"The symbol has no input {name!r}.{suggestion(name, known)}")
    return {name: value for name, value in (dict(zip(order, args, strict=False)) | kwargs).items() if value is not None}


def _blank(shape: Sequence[int]) -> NDArray:
    if not shape or min(shape) <= 0:
        raise _Unknown
    return NDArray(torch.empty(shape, device="meta"), SHAPES_ONLY)


def _input(node: Node, given: Mapping[Any, Any]) -> NDArray:
    shape = tuple(max(size, 0) for size in parse_shape(given.get(node.name, node.notes.get("__shape__", ()))))
    return _blank(shape) if shape and all(shape) else Unsized(shape, SHAPES_ONLY, None, _blank)


def _as_float(array: NDArray) -> NDArray:
    """Shapes do not depend on dtypes, which are not known here and so must not clash."""
    return array if isinstance(array, Unsized) else NDArray(array._data.float(), SHAPES_ONLY)


def _propagate(heads: Sequence[Value], given: Mapping[Any, Any]) -> dict[Value, NDArray]:
    known: dict[Any, Any] = {None: None}
    pending = upstream(heads)
    with using(recording=False, training=False, recorder=None, context=SHAPES_ONLY):
        while True:  # a weight that is used before anything sizes it is known on the next round
            before = len(known)
            for node in pending:
                if node.op == VARIABLE:
                    known[node.outputs[0]] = _input(node, given)
                elif all(value in known for value in node.inputs) and not _sized_by_data(node):
                    with contextlib.suppress(_Unknown):
                        outputs = run_node(node, [known[value] for value in node.inputs])
                        known.update(zip(node.outputs, map(_as_float, outputs), strict=True))
            pending = [node for node in pending if node.outputs[0] not in known]
            if not pending or len(known) == before:
                return known


def _sized_by_data(node: Node) -> bool:
    return OPERATORS[node.op].sized_by_data


def shapes(
    heads: Sequence[Value],
    arguments: list[Node],
    states: list[Node],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    partial: bool,
) -> tuple[Any, Any, Any]:
    names = [str(node.name) for node in arguments + states]
    known = _propagate(heads, by_name(names[: len(arguments)], args, kwargs, names))

    def shape_of(value: Value) -> tuple[int, ...]:
        array = known.get(value)
        return () if array is None else array._pattern if isinstance(array, Unsized) else array.shape

    groups = [node.outputs[0] for node in arguments], heads, [node.outputs[0] for node in states]
    unknown = [str(value.node.name) for group in groups for value in group if not all(shape_of(value) or (0,))]
    if unknown and not partial:
        warn(f"Cannot work out the shapes of {', '.join(unknown[:10])}. Give the shapes of more inputs.")
        return None, None, None
    found = [[shape_of(value) for value in group] for group in groups]
    return found[0], found[1], found[2]
