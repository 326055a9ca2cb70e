"""Of `mxnet.module.base_module`: checks of a module's inputs."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.errors import ArgumentError, suggestion, warn
from ...io import DataDesc
from ...symbol import Symbol

__all__ = ["_check_input_names", "_check_names_match", "_parse_data_desc"]


def _complain(problem: str, throw: bool) -> None:
    if throw:
        raise ArgumentError(problem)
    warn(problem)


def _check_input_names(symbol: Symbol, names: Sequence[str], typename: str, throw: bool) -> None:
    known = symbol.list_arguments()
    for name in names:
        if name not in known:
            _complain(f"{typename}_names has {name!r}, which the symbol lacks.{suggestion(name, known)}", throw)


def _check_names_match(
    data_names: Sequence[str], data_shapes: Sequence[DataDesc | tuple[str, Sequence[int]]], name: str, throw: bool
) -> None:
    given = [shape[0] for shape in data_shapes]
    if sorted(given) != sorted(data_names):
        _complain(f"{name}_shapes is for {given}, but {name}_names is {list(data_names)}.", throw)


def _described(shapes: Sequence[DataDesc | tuple[str, Sequence[int]]]) -> list[DataDesc]:
    return [shape if isinstance(shape, DataDesc) else DataDesc(*shape) for shape in shapes]


def _parse_data_desc(
    data_names: Sequence[str],
    label_names: Sequence[str],
    data_shapes: Sequence[DataDesc | tuple[str, Sequence[int]]],
    label_shapes: Sequence[DataDesc | tuple[str, Sequence[int]]] | None,
) -> tuple[list[DataDesc], list[DataDesc] | None]:
    _check_names_match(data_names, data_shapes, "data", throw=True)
    _check_names_match(label_names, label_shapes or [], "label", throw=False)
    return _described(data_shapes), None if label_shapes is None else _described(label_shapes)
