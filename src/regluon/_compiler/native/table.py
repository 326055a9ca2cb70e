"""The one table that says which nodes run natively, and how each is said in the canonical form."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from ..._graph import Node, Value, values_in
from ..._ops.registry import OPERATORS, Attrs
from ..effects import draws, written_by
from .shapes import MOST_AXES, Formula
from .terms import Builder, Term

INDEX_TYPES = (torch.float32, torch.int32, torch.int64)  # in the order of lookups.c
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Site(NamedTuple):
    """The node that is being lowered."""

    builder: Builder
    node: Node
    attrs: Attrs  # one that changes from call to call is a formula
    shapes: list[Formula]  # of its outputs
    readers: Sequence[Node | None]  # of its first output, in the region. None stands for any outside it
    statistics: list[tuple[Node, Term, Term]]  # takes a BatchNorm's mean and variance

    @property
    def shape(self) -> Formula:
        return self.shapes[0]


class Lowering(NamedTuple):
    lower: Callable[..., Term | Sequence[Term]]  # from the Site, and a term or None for each input
    when: Callable[[Node, Attrs], object] | None
    free: Collection[str]  # the attributes that may change from call to call
    indices: Collection[int]  # the inputs that hold indices
    shapes_only: Collection[int]  # and those whose values it does not read
    cost: int  # 0 for a view, 1 for a pass over the data, 2 for what is worth a native call by itself


LOWERINGS: dict[str, Lowering] = {}


def lowers(
    *names: str,
    when: Callable[[Node, Attrs], object] | None = None,
    free: Collection[str] = (),
    indices: Collection[int] = (),
    shapes_only: Collection[int] = (),
    cost: int = 1,
) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        LOWERINGS.update(dict.fromkeys(names, Lowering(function, when, free, indices, shapes_only, cost)))
        return function

    return register


def _suits(value: Value, dtypes: Collection[torch.dtype]) -> bool:
    on_cpu = value.ctx is not None and value.ctx.device_type != "gpu"
    return on_cpu and value.dtype in dtypes and value.shape is not None and len(value.shape) <= MOST_AXES


def can_lower(node: Node) -> bool:
    lowering = LOWERINGS.get(node.op)
    if lowering is None or not all(_suits(value, [torch.float32]) for value in node.outputs):
        return False
    for position, value in enumerate(node.inputs):
        dtypes = INDEX_TYPES if position in lowering.indices else [torch.float32]
        if value is not None and position not in lowering.shapes_only and not _suits(value, dtypes):
            return False
    if any(name not in lowering.free and any(values_in(attribute)) for name, attribute in node.attrs.items()):
        return False
    if draws(node) or written_by(node):
        return False
    return lowering.when is None or bool(lowering.when(node, OPERATORS[node.op].complete(node.attrs)))
