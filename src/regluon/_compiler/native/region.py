"""Runs a region of a graph in one native call. To torch's tape it is one function."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._core import torch_private
from ..._core.memory import float_result
from ..._core.modes import state, using
from ..._core.moving import Move, offer
from ..._graph import Graph
from ..._ops.registry import OPERATORS
from ..codegen import Generated
from . import library
from .code import KEEPS_FRAME, USES_UP_EARLIER, Tables
from .plan import Plan
from .shapes import Sizes

Wanted = tuple[bool, ...]


class Region:
    def __init__(self, graph: Graph, contiguous: Sequence[bool]) -> None:
        """The graph's inputs are its arrays and then its numbers. `contiguous` says which arrays surely are."""
        self._graph = graph
        self._loose = [position for position, is_sure in enumerate(contiguous) if not is_sure]
        self._nothing_wanted = (False,) * len(contiguous)
        self._positions = {value: position for position, value in enumerate(graph.inputs)}
        arrays = [*graph.inputs[: len(contiguous)], *(value for node in graph.nodes for value in node.outputs)]
        self._places = [value.place for value in arrays]
        self._examples: list[Sizes] = []  # the first sizes, and those that have broken a plan's conditions
        self._plans: dict[Wanted, Plan] = {}
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        """The operators, and the kernels that they have become."""
        text = f"{len(self._graph.nodes)} operators"
        for plan in list(self._plans.values())[-1:]:
            text += " as " + ", ".join(f"{count} {kernel}" for kernel, count in plan.forward.kernels.items())
        return text

    def __call__(self, inputs: Sequence[Tensor], sizes: Sizes) -> Sequence[Tensor]:
        is_taped = self._graph.taped and torch.is_grad_enabled()
        wanted = tuple([x.requires_grad for x in inputs]) if is_taped else self._nothing_wanted
        key = (self, wanted) if is_taped else self
        fitted = sizes.memo.get(key) or sizes.memo.setdefault(key, self._fit(wanted, sizes))
        plan, tables = fitted
        if plan is None:
            return self.by_torch(inputs, sizes)
        if self._loose:
            inputs = list(inputs)
            for position in self._loose:
                inputs[position] = inputs[position].contiguous()
        results = [float_result(shape) for shape in tables.results]
        if True in plan.learning:
            results[: len(plan.learning)] = _Taped.apply(
                _Pass(self, plan, sizes, tables, inputs, results), *itertools.compress(inputs, plan.reached)
            )
        else:
            plan.forward.run(tables, [*inputs, *results])
        for number, norm in enumerate(plan.norms):
            first, second = (inputs[self._positions[value]] for value in norm.inputs[3:])
            mean, variance = results[len(plan.learning) + 2 * number :][:2]
            offer(
                Move((first, second), (mean, variance), OPERATORS[norm.op].complete(norm.attrs).momentum, norm.serial)
            )
        return results[: len(plan.learning)]

    def _fit(self, wanted: Wanted, sizes: Sizes) -> tuple[Plan | None, Tables | None]:
        if any(0 in sizes.shapes[place] for place in self._places):
            return None, None
        with self._lock:
            plan = self._plans.get(wanted)
            if plan is not None and (tables := plan.forward.tables(sizes)) is not None:
                return plan, tables
            self._examples.append(Sizes(sizes.shapes, sizes.numbers))
            plan = self._plans[wanted] = Plan(self._graph, wanted, self._examples)
            return plan, plan.forward.tables(sizes)

    @functools.cached_property
    def _generated(self) -> Generated:
        return Generated(self._graph, "run", exact=True)

    def by_torch(self, inputs: Sequence[Tensor], sizes: Sizes) -> list[Tensor]:
        """For empty arrays, and for gradients that are to be differentiated in turn."""
        numbers = [sizes.numbers[value.place] for value in self._graph.inputs[len(inputs) :]]
        return self._generated.run(*inputs, *numbers)


class _Pass:
    """A forward pass on the tape. Its frame points into the inputs and the results, so it keeps their memory."""

    frame = 0

    def __init__(
        self, region: Region, plan: Plan, sizes: Sizes, tables: Tables, inputs: Sequence[Tensor], results: list[Tensor]
    ) -> None:
        self._region, self._plan, self._sizes, self._inputs = region, plan, sizes, inputs
        self._close = library.kernels.close_frame
        self._memory = [tensor.untyped_storage() for tensor in (*inputs, *results)]
        self._results = results[: len(plan.learning)]
        self.frame = plan.forward.run(tables, [*inputs, *results], None, KEEPS_FRAME)

    def __del__(self) -> None:
        self._free()

    def _free(self) -> None:
        frame, self.frame = self.frame, 0
        if frame:
            self._close(frame)
        self._memory, self._inputs = [], ()

    def hand_over(self, tape: Any) -> tuple[Tensor, ...]:
        results, self._results = self._results, []  # they will hold the tape, which holds this
        tape.mark_non_differentiable(*(x for x, learns in zip(results, self._plan.learning, strict=True) if not learns))
        return tuple(results)

    def backward(self, grads: Sequence[Tensor | None]) -> list[Tensor | None]:
        plan, sizes = self._plan, self._sizes
        if not self.frame:
            raise RuntimeError("Trying to backward through the graph a second time.")
        present = tuple([grad is not None and learns for grad, learns in zip(grads, plan.learning, strict=True)])
        given = [grad for grad in itertools.compress(grads, present) if grad is not None]
        if torch.is_grad_enabled():
            return self._differentiable(present, given)
        code, reached = plan.backward(present)
        tables = sizes.memo.get(code) or sizes.memo.setdefault(code, code.tables(sizes))
        results = [float_result(shape) for shape in tables.results]
        is_last = state.frees_tape
        code.run(tables, [*map(_with_memory, given), *results], self.frame, USES_UP_EARLIER if is_last else 0)
        if is_last:
            self._free()
        found = iter(results)
        return [next(found) if has else None for has in itertools.compress(reached, plan.reached)]

    def _differentiable(self, present: Wanted, grads: list[Tensor]) -> list[Tensor | None]:
        inputs = [x.view_as(x) if x.requires_grad else x for x in self._inputs]  # one may have been made from another
        with using(moves=[]):  # the statistics have been offered once
            outputs = itertools.compress(self._region.by_torch(inputs, self._sizes), present)
        pairs = [(output, grad) for output, grad in zip(outputs, grads, strict=True) if output.requires_grad]
        sources = list(itertools.compress(inputs, self._plan.reached))
        if not pairs:
            return [None] * len(sources)
        heads, seeds = zip(*pairs, strict=True)
        return list(torch_private.gradients(heads, seeds, sources, True, True))


def _with_memory(grad: Tensor) -> Tensor:
    """Torch may pass a gradient as a sparse tensor, as a broadcast, or as zeros that have no memory."""
    if grad.is_sparse:
        return grad.to_dense()
    return grad.contiguous() if grad.data_ptr() else torch.zeros(grad.shape, dtype=grad.dtype)


class _Taped(torch.autograd.Function):
    @staticmethod
    def forward(tape: Any, run: _Pass, *inputs: Tensor) -> tuple[Tensor, ...]:
        tape.run = run
        tape.set_materialize_grads(False)
        return run.hand_over(tape)

    @staticmethod
    def backward(tape: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *tape.run.backward(grads)
