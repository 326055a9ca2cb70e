"""Runs a small convolution of an imperative training step as a region by itself.

oneDNN spends longer on setting one up and on laying out its arrays than on computing it. The choice rests on the shapes
alone, and so waits for the kernels to be built: a resumed run must round as an uninterrupted one does.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core import torch_private
from .._core.context import Context
from .._core.memory import keep_freed_memory
from .._graph import VARIABLE, Graph, Node
from .._ops.registry import Operator
from . import switches
from .native import library
from .native.region import Region
from .native.shapes import Sizes
from .native.table import can_lower

OPERATORS = {"Convolution", "Deconvolution"}
_FEWEST, _MOST = 1 << 17, 1 << 27  # multiplications
Settings = tuple[tuple[str, Any], ...]


@functools.lru_cache(maxsize=256)
def _region(name: str, settings: Settings, rank: int, inputs: int) -> Region | None:
    def like(node: Node, place: int) -> Any:
        shape = (1,) if place == 2 < inputs else (1,) * rank  # the bias, or any other
        return node.add_output(shape=shape, dtype=torch.float32, ctx=Context("cpu"), place=place)

    values = [like(Node(VARIABLE, name=f"in{place}"), place) for place in range(inputs)]
    node = Node(name, list(values), dict(settings), recording=True, reaches=1, ctx=Context("cpu"))
    graph = Graph(values, [], [node], [like(node, inputs)], taped=True)
    return Region(graph, [False] * inputs) if can_lower(node) else None


@functools.lru_cache(maxsize=4096)
def _fitted(op: Operator, settings: Settings, *shapes: torch.Size) -> tuple[Region, Sizes] | None:
    data, weight = shapes[:2]
    try:  # a batch of none shows whether the call is right, and the result's shape
        blanks = [torch.empty(shape, dtype=torch.float32, device="cpu") for shape in ((0, *data[1:]), *shapes[1:])]
        result = (data[0], *op.fn(*blanks, **dict(settings)).shape[1:])  # type: ignore[union-attr]
    except Exception:  # the real call will say why
        return None
    work = math.prod(result if op.name == "Convolution" else data) * math.prod(weight[1:])
    if not _FEWEST <= work <= _MOST or (region := _region(op.name, settings, len(data), len(shapes))) is None:
        return None
    return region, Sizes([*map(tuple, shapes), result], [])


def run(op: Operator, given: Sequence[Tensor | None], attrs: dict[str, Any]) -> Tensor | None:
    """None if the call is better left to torch."""
    tensors = [x for x in given if x is not None]
    if not all(type(x) is Tensor and x.is_cpu and x.dtype is torch.float32 for x in tensors):
        return None
    if torch_private.is_autocasting() or torch.compiler.is_compiling() or not switches.is_on("native"):
        return None
    fitted = _fitted(op, tuple(attrs.items()), *[x.shape for x in tensors])
    if fitted is None:
        return None
    if library.in_use is None:
        library.count_work(math.inf)
    if switches.is_on("keep_freed_memory"):
        keep_freed_memory()
    return fitted[0](tensors, fitted[1])[0] if library.in_use else None
