"""Runs one operator of an imperative training step as a region by itself, where torch's kernel is slow.

oneDNN spends longer on setting up a small convolution than on computing it, and torch runs a GRU a step at a time.
The choice rests on the shapes alone, and so waits for the build: a resumed run must round as an uninterrupted one does.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core import switches, torch_private
from .._core.context import Context
from .._core.memory import keep_freed_memory
from .._core.modes import state
from .._graph import VARIABLE, Graph, Node
from .._native import library
from .._ops.registry import Env, Operator
from .native.region import Region
from .native.shapes import Sizes
from .native.table import can_lower

OPERATORS = {"Convolution", "Deconvolution", "RNN"}
_FEWEST, _MOST = 1 << 17, 1 << 27  # multiplications
_CPU = Context("cpu")
Settings = tuple[tuple[str, Hashable], ...]
Shapes = list[tuple[int, ...]]


@functools.lru_cache(maxsize=256)
def _region(name: str, settings: Settings, training: bool, inputs: int, *ranks: int) -> Region | None:
    """`ranks` are the inputs', and then the outputs'."""
    variables = [Node(VARIABLE, name=f"in{place}") for place in range(inputs)]
    node = Node(name, [], dict(settings), training=training, recording=True, reaches=1, ctx=_CPU)
    for place, rank in enumerate(ranks):
        maker = variables[place] if place < inputs else node
        maker.add_output(shape=(1,) * rank, dtype=torch.float32, ctx=_CPU, place=place)
    node.inputs = [variable.outputs[0] for variable in variables]
    graph = Graph(list(node.inputs), [], [node], list(node.outputs), taped=True)
    return Region(graph, [False] * inputs) if can_lower(node) else None


def _results(op: Operator, attrs: dict[str, Any], shapes: Shapes) -> Shapes:
    """A batch of none shows whether the call is right, and the shapes that it gives."""
    axis, batched = (1, [0, *range(2, len(shapes))]) if op.name == "RNN" else (0, [0])
    (batch,) = {shapes[position][axis] for position in batched}
    tensors = [torch.empty(shape, dtype=torch.float32, device="cpu") for shape in shapes]
    for position in batched:
        tensors[position] = tensors[position].narrow(axis, 0, 0)
    modes = {"env": Env(False, False, tensors[0].device)} if op.takes_env else {}
    found = op.fn(*tensors, **attrs, **modes)
    return [(*x.shape[:axis], batch, *x.shape[axis + 1 :]) for x in ([found] if isinstance(found, Tensor) else found)]


def _pays(name: str, attrs: dict[str, Any], shapes: Shapes, result: tuple[int, ...]) -> bool:
    data, weight = shapes[:2]
    if name == "RNN":
        return attrs["mode"] != "lstm" and math.prod(data[:2]) * math.prod(weight) >= _FEWEST
    return _FEWEST <= math.prod(result if name == "Convolution" else data) * math.prod(weight[1:]) <= _MOST


@functools.lru_cache(maxsize=4096)
def _fitted(op: Operator, settings: Settings, training: bool, *sizes: torch.Size) -> tuple[Region, Sizes] | None:
    shapes, attrs = list(map(tuple, sizes)), dict(settings)
    try:
        results = _results(op, attrs, shapes)
    except Exception:  # the real call will say why
        return None
    if not _pays(op.name, attrs, shapes, results[0]):
        return None
    region = _region(op.name, settings, training, len(shapes), *map(len, shapes + results))
    return None if region is None else (region, Sizes(shapes + results, []))


def run(op: Operator, given: Sequence[Tensor | None], attrs: dict[str, Any]) -> Sequence[Tensor] | None:
    """None if the call is better left to torch."""
    tensors = [x for x in given if x is not None]
    if not all(type(x) is Tensor and x.is_cpu and x.dtype is torch.float32 for x in tensors):
        return None
    if torch_private.is_autocasting() or torch.compiler.is_compiling() or not switches.is_on("native"):
        return None
    fitted = _fitted(op, tuple(attrs.items()), state.training, *[x.shape for x in tensors])
    if fitted is None:
        return None
    if library.in_use is None:
        library.count_work(math.inf)
    if switches.is_on("keep_freed_memory"):
        keep_freed_memory()
    return fitted[0](tensors, fitted[1]) if library.in_use else None
