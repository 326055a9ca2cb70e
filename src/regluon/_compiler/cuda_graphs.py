"""Replays a compiled graph's kernels with one launch, once its sizes have repeated. REGLUON_CUDA_GRAPHS=1 asks for it.

A CUDA graph works on fixed addresses. So inputs are copied in and results out, and weights are used where they lie.
"""

from __future__ import annotations

import collections
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.context import device_of
from .._core.errors import HybridizeWarning, warn
from .._core.modes import state
from .._core.torch_private import for_each
from .._core.writes import addresses_of, overwrite, own_copy, will_write, written
from .._graph import Graph
from .codegen import is_profiled
from .effects import written_by
from .passes.settings import is_on_cuda
from .second_order import differentiable_gradients, gradients_of

_REPEATS = 3  # plain calls before a capture, in which cuDNN chooses its algorithms
_MOST_KEPT = 4  # each holds the memory of a whole call
_MOST_CAPTURES, _MOST_COUNTED = 16, 256

Run = Callable[..., list[Tensor]]  # takes the arrays, and then the weights
_capturing = threading.Lock()  # torch allows one capture at a time


def is_wanted(graph: Graph) -> bool:
    if os.environ.get("REGLUON_CUDA_GRAPHS", "0") in ("", "0", "false"):
        return False
    contexts = {value.ctx for node in graph.nodes for value in (*node.inputs, *node.outputs) if value}
    is_dense = not any(node.attrs.get("sparse_grad") for node in graph.nodes)
    return len(contexts) == 1 and is_dense and all(map(is_on_cuda, graph.nodes))


class _Unfit(Exception):
    """The graph is right, and a capture could not keep what the user sees of it."""


class _Claim:
    """Lives as long as a backward pass may still need what a replay has left in the capture's memory."""


class _Capture:
    def __init__(self, run: Run, arrays: Sequence[Tensor], weights: Sequence[Tensor], device: torch.device) -> None:
        self.run, self._count, self._claim = run, len(arrays), lambda: None
        self._inputs = [own_copy(x.detach()).requires_grad_(x.requires_grad) for x in arrays]
        self._inputs += [x.detach().requires_grad_(x.requires_grad) for x in weights]
        self._forward, self._backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        # The backward pass runs on the stream of its forward pass, so both are captured on one.
        options: dict[str, Any] = {"stream": torch.cuda.Stream(device), "capture_error_mode": "thread_local"}
        with torch.cuda.graph(self._forward, **options):
            self._outputs = run(*self._inputs)
        self.learning = [x.requires_grad for x in self._outputs]
        own = addresses_of(self._outputs) - addresses_of(self._inputs)
        # Copies of views would not be views, and one node on the tape cannot be differentiated in parts.
        if len(own) < len(self._outputs) or sum(self.learning) > 1:
            raise _Unfit
        if any(self.learning):
            self._heads = [torch.zeros_like(x) if x.requires_grad else None for x in self._outputs]
            with torch.cuda.graph(self._backward, self._forward.pool(), **options):
                self._grads = gradients_of(self._outputs, self._heads, self._inputs, create=False)

    @property
    def is_free(self) -> bool:
        return self._claim() is None

    def claim(self) -> _Claim:
        self._claim = weakref.ref(claim := _Claim())  # type: ignore[assignment]
        return claim

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        for fixed, given in zip(self._inputs[: self._count], inputs, strict=False):
            fixed.data.copy_(given.detach())
        self._forward.replay()
        return [x.detach().clone() for x in self._outputs]

    def backward(self, grads: Sequence[Tensor]) -> list[Tensor | None]:
        for head, grad in zip(self._heads, grads, strict=True):
            if head is not None:
                head.copy_(grad.to_dense())
        self._backward.replay()
        return _copies(self._grads)


def _copies(tensors: Sequence[Tensor | None]) -> list[Tensor | None]:
    """In one launch, however many weights there are."""
    present = [x for x in tensors if x is not None]
    copies = [torch.empty_like(x) for x in present]
    if present:
        for_each("copy_", copies, present)
    found = iter(copies)
    return [None if x is None else next(found) for x in tensors]


class _Replayed(torch.autograd.Function):
    @staticmethod
    def forward(tape: Any, capture: _Capture, statistics: list[Tensor], *inputs: Tensor) -> tuple[Tensor, ...]:
        tape.capture, tape.claim, tape.statistics = capture, capture.claim(), statistics
        tape.save_for_backward(*inputs)
        outputs = capture.forward(inputs)
        tape.mark_non_differentiable(*(x for x, learns in zip(outputs, capture.learning, strict=True) if not learns))
        return tuple(outputs)

    @staticmethod
    def backward(tape: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        inputs = tape.saved_tensors  # raises if the tape is used up
        if torch.is_grad_enabled():
            before = [x.clone() for x in tape.statistics]
            found = differentiable_gradients(tape.capture.run, inputs, grads)
            for moved, old in zip(tape.statistics, before, strict=True):  # they have counted this batch already
                overwrite(moved, old)
        else:
            found = tape.capture.backward(grads)
        if state.frees_tape:
            tape.claim = None
        return None, None, *found


class Replayer:
    """Keeps one program's captures, by its sizes, its numbers and the addresses of its weights."""

    def __init__(self, graph: Graph) -> None:
        changed = {value for node in graph.nodes for value in written_by(node)}
        self._statistics = [position for position, value in enumerate(graph.captured) if value in changed]
        self._counts: collections.Counter[Hashable] = collections.Counter()
        self._captures: dict[Hashable, _Capture] = {}
        self._allowance, self._busy = _MOST_CAPTURES, threading.Lock()
        self._device = device_of(graph.nodes[0].ctx)

    def __call__(
        self, code: Run, inputs: Sequence[Any], sizes: Any, weights: Sequence[Tensor], captured: Sequence[Tensor]
    ) -> list[Tensor] | None:
        """What `code(*inputs, sizes, *weights)` gives; or None, with nothing done, if that has to be called."""
        is_ordinary = torch.is_grad_enabled() and not torch.is_inference_mode_enabled() and not is_profiled()
        if not is_ordinary or not self._busy.acquire(blocking=False):
            return None
        try:
            arrays = [x for x in inputs if isinstance(x, Tensor)]
            numbers, count, tensors = inputs[len(arrays) :], len(arrays), [*arrays, *weights]
            kinds = ((x.shape, x.requires_grad) for x in tensors)
            key = repr(numbers), *kinds, *(weight.data_ptr() for weight in weights)
            capture = self._captures.get(key) or self._captured(
                key, lambda *given: code(*given[:count], *numbers, sizes, *given[count:]), arrays, weights
            )
            if capture is None or not capture.is_free:
                return None
            statistics = [captured[position] for position in self._statistics]
            will_write(*statistics)
            if any(capture.learning):
                outputs = _Replayed.apply(capture, statistics, *tensors)
            else:
                outputs = capture.forward(tensors)
            written(*statistics)
            return list(outputs)
        finally:
            self._busy.release()

    def _captured(
        self, key: Hashable, run: Run, arrays: Sequence[Tensor], weights: Sequence[Tensor]
    ) -> _Capture | None:
        if len(self._counts) >= _MOST_COUNTED:
            self._counts.clear()
        self._counts[key] += 1
        if self._counts[key] <= _REPEATS or not self._allowance:
            return None
        self._allowance -= 1
        del self._counts[key]
        if len(self._captures) >= _MOST_KEPT:
            del self._captures[next(iter(self._captures))]
        try:
            with _capturing, torch.cuda.device(self._device):
                self._captures[key] = _Capture(run, arrays, weights, self._device)
        except _Unfit:
            self._allowance = 0
        except RuntimeError as error:
            self._allowance = 0
            cause = str(error).partition("\n")[0]
            warn(f"No CUDA graph can hold this block, so it runs without one: {cause}", HybridizeWarning)
        return self._captures.get(key)
