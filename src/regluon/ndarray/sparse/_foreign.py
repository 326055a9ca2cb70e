"""Puts what a user's code computed, from or as sparse arrays, on the tape. Neither is made dense for that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..._core.context import Context
from ..._core.modes import using
from ..._core.writes import own_copy
from ..._ops.sparse import takes_sparse_gradient
from .._array import NDArray
from .._interceptors import traced_by
from .._tape import SparseStep, live_step, outline

# It gets the outputs' gradients, which are dense unless `backward` was given sparse ones, and returns the inputs'.
Backward = Callable[[list[NDArray]], Sequence[NDArray]]


class _Link(torch.autograd.Function):
    @staticmethod
    def forward(tape: Any, gradients: Callable[..., Any], results: list[Tensor], *inputs: Tensor) -> tuple[Tensor, ...]:
        tape.gradients = gradients
        return tuple(result.detach() for result in results)

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *tape.gradients(grads)


def _for_torch(grad: NDArray, source: Tensor) -> Tensor:
    if grad.stype == "row_sparse" and takes_sparse_gradient(source):
        stored = grad._stored
        return torch.sparse_coo_tensor(stored.indices[None], stored.values, stored.shape, check_invariants=False)
    return own_copy(grad._data)


def record(inputs: Sequence[NDArray], outputs: Sequence[NDArray], backward: Backward, ctx: Context) -> None:
    """Make `outputs` the results of a recorded computation on `inputs`."""
    steps = {position: step for position, x in enumerate(inputs) if (step := live_step(x))}
    sources = {position: inputs[position]._tracked for position in steps}
    step = SparseStep(list(steps.values()))
    seeds = step.seeds

    def gradients(grads: Sequence[Tensor]) -> list[Tensor]:
        with traced_by(None), using(recording=False, context=ctx), torch.enable_grad():
            heads = [NDArray(own_copy(grad).detach().contiguous(), ctx) for grad in grads]
            heads = [
                head.tostype(seeds.pop(key)) if key in seeds else head for key, head in zip(keys, heads, strict=True)
            ]
            found = backward(heads)
        return [_for_torch(found[position], source) for position, source in sources.items()]

    with torch.enable_grad():
        tracked = _Link.apply(gradients, [outline(output) for output in outputs], *sources.values())
    keys = [id(tensor) for tensor in tracked]
    for output, tensor in zip(outputs, tracked, strict=True):
        output._step, output._tracked = step, tensor
