"""Runs a block under `torch.export`, whose tensors have no values and may have symbolic sizes.

The block is recorded on zeros, which gives a graph in which sizes are nodes. That graph's kernels are then
called on torch's stand-ins.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from .._compiler.interpreter import env_of
from .._core.errors import ArgumentError, HybridizeError, UnsupportedError
from .._core.modes import state
from .._core.torch_private import example_size
from .._export.control import CONTROL
from .._export.recorder import Obstacle
from .._export.runs import Trace, record
from .._graph import Graph, Node, Value, substituted, values_in
from .._ops import registry
from .._ops.registry import OPERATORS, Operator
from ..gluon import Block
from ..ndarray import NDArray, _structure
from ..ndarray._numpy import in_mode
from ._arrays import context_of
from ._suppression import KERNELS

_BY_VALUES = "its steps depend on the values of its inputs"


class ReadsValues(UnsupportedError):
    """An operator cannot be exported for any sizes."""


def trace(
    block: Block, args: Sequence[object], kwargs: Mapping[str, object], weights: Mapping[int, Tensor], training: bool
) -> object:
    """`weights` has the stand-in for each parameter's array, by the array's id."""
    leaves, layout = _structure.flatten((args, kwargs))
    examples = [_Blank(leaf) if isinstance(leaf, Tensor) else example_size(leaf) for leaf in leaves]
    changing = [position for position, leaf in enumerate(leaves) if isinstance(leaf, torch.SymInt)]
    with ThreadPoolExecutor(1) as elsewhere:  # torch traces only the thread that called it
        filled_with = functools.partial(_record, dict(vars(state)), block, layout, examples, changing, training)
        try:
            recorded = elsewhere.submit(filled_with, 0).result()
        except ArgumentError:  # zeros suit indices, and ones suit divisors and lengths
            recorded = elsewhere.submit(filled_with, 1).result()

    def stand_in(array: object) -> object:
        return weights.get(id(array), array._data) if isinstance(array, NDArray) else array

    run = _Run(dict(zip(recorded.graph.captured, map(stand_in, recorded.captured), strict=True)))
    try:
        run.graph(recorded.graph, [leaves[position] for position in recorded.positions])
    finally:
        _forget_tensors()
    run.report()
    outputs = [run.known[value] for value in recorded.graph.outputs]
    results = [
        outputs[output] if output is not None else stand_in(constant) if argument is None else leaves[argument]
        for output, argument, constant in recorded.results
    ]
    return _structure.rebuild(recorded.layout, results)


class _Blank:
    def __init__(self, like: Tensor) -> None:
        self._shape, self._dtype, self._device = tuple(map(example_size, like.shape)), like.dtype, like.device

    def filled(self, value: int) -> NDArray:
        tensor = torch.full(self._shape, value, dtype=self._dtype, device=self._device)
        return NDArray(tensor, context_of(tensor))


def _record(
    modes: dict[str, object],
    block: Block,
    layout: _structure.Layout,
    examples: list[object],
    changing: list[int],
    training: bool,
    fill: int,
) -> Trace:
    vars(state).update({name: value for name, value in modes.items() if name.startswith("np_")})
    leaves = [in_mode(leaf.filled(fill)) if isinstance(leaf, _Blank) else leaf for leaf in examples]
    context = next((leaf.context for leaf in leaves if isinstance(leaf, NDArray)), None)
    args, kwargs = _structure.rebuild(layout, leaves)
    try:
        return record(block, args, kwargs, context, training, changing, recording=training)
    except Obstacle as obstacle:
        because = f"because {obstacle.reason} ({obstacle.line})"
        raise HybridizeError(f"torch.export cannot follow the block, {because}.") from None


def _forget_tensors() -> None:
    """Some kernels remember small tensors, and must not hand a stand-in to a later, real call."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{registry.__package__}."):
            for member in vars(module).values():
                if hasattr(member, "cache_clear") and member.__module__ == name and member.__name__ != "parser_for":
                    member.cache_clear()


class _Run:
    """Goes on past an operator that fails, so that all of them can be named at once."""

    def __init__(self, known: dict[Value, Any]) -> None:
        self.known = known
        self._failures: dict[str, str] = {}
        self._guessed: set[Value] = set()  # made up, after a failure

    def graph(self, graph: Graph, inputs: Sequence[object]) -> None:
        self.known.update(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            try:
                results = self._control(node) if node.op == CONTROL else self._operator(OPERATORS[node.op], node)
            except Exception as error:
                if self._guessed.isdisjoint(node.operands()) or _reads_values(error):
                    self._failures.setdefault(_title(node), _reason(error))
                results = [v.number if v.shape is None else torch.zeros(v.shape, dtype=v.dtype) for v in node.outputs]
                self._guessed.update(node.outputs)
            if not self._guessed.isdisjoint(node.operands()):
                self._guessed.update(node.outputs)
            self.known.update(zip(node.outputs, results, strict=True))

    def _operator(self, op: Operator, node: Node) -> list[Any]:
        tensors = [value and self.known[value] for value in node.inputs]
        if node.paused:
            tensors = [tensor if tensor is None else tensor.detach() for tensor in tensors]
        attrs = dict(node.attrs, **({"env": env_of(node)} if op.takes_env else {}))
        for name, attribute in node.attrs.items():
            if any(values_in(attribute)):
                attrs[name] = op.parser(name)(substituted(attribute, self.known.__getitem__))
        result = KERNELS[op.name](op.complete(attrs), *tensors) if op.name in KERNELS else op.fn(*tensors, **attrs)
        results = list(result) if isinstance(result, (tuple, list)) else [result]
        for position, (value, output) in enumerate(zip(node.outputs, results, strict=True)):
            if value.shape == (1,) and not output.ndim:
                results[position] = output.reshape(1)
            elif op.aliasing and not op.view:
                results[position] = output.clone(memory_format=torch.contiguous_format)
        return results

    def _control(self, node: Node) -> list[Tensor]:
        """A foreach is unrolled, which fixes its number of turns."""
        if node.attrs["kind"] != "foreach":
            raise ReadsValues(_BY_VALUES)
        body, (rows, count) = node.attrs["bodies"][0], node.attrs["counts"]
        given = [self.known[value] for value in node.inputs[: rows + count]]
        states, turns = given[rows:], []
        for turn in range(given[0].shape[0]):
            self.graph(body.graph, [(x if x.ndim > 1 else x[:, None])[turn] for x in given[:rows]] + states)
            results = [self.known[result] for result in body.results if isinstance(result, Value)]
            turns.append(results[: len(results) - count])
            states = results[len(results) - count :]
        return [*(torch.stack(column) for column in zip(*turns, strict=True)), *states]

    def report(self) -> None:
        if self._failures:
            lines = "".join(f"\n  {name}: {reason}" for name, reason in self._failures.items())
            kind = ReadsValues if _BY_VALUES in self._failures.values() else UnsupportedError
            raise kind(f"torch.export cannot follow these operators. The module itself can run them.{lines}")


def _title(node: Node) -> str:
    return str(node.attrs["kind"]) if node.op == CONTROL else node.op


def _reads_values(error: Exception) -> bool:
    kind = type(error).__name__
    return (
        isinstance(error, ReadsValues)
        or "DataDependent" in kind
        or "DynamicOutputShape" in kind
        or ".numpy()" in str(error)
    )


def _reason(error: Exception) -> str:
    if _reads_values(error):
        return _BY_VALUES
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
