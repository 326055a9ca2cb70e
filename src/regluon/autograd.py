"""Recording computations and differentiating them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from ._core.context import Context
from ._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UsageError
from ._core.modes import state
from ._core.sizes import is_symbolic, pinned
from ._core.writes import own_copy
from ._ops.registry import OPERATORS, AnyTensor, Env, operator
from .ndarray import NDArray, _dispatch, _tape
from .ndarray._foreign import run_user_code
from .ndarray._interceptors import not_compilable

__all__ = [
    "record", "pause", "train_mode", "predict_mode", "is_recording", "is_training", "set_recording", "set_training",
    "mark_variables", "backward", "grad", "Function",
]  # fmt: skip


_Arrays = NDArray | Sequence[NDArray]  # one, or several
_Gradients = NDArray | Sequence[NDArray | None] | None  # None stands for ones


def is_recording() -> bool:
    """Whether this thread's computations are being recorded for `backward`."""
    return state.recording


def is_training() -> bool:
    """Whether layers such as Dropout and BatchNorm behave as in training."""
    return state.training


def set_recording(is_recording: bool) -> bool:
    """Switch recording on or off, and return what it was."""
    if is_recording and not state.recording and not torch.is_grad_enabled():
        raise UsageError("Nothing can be recorded under torch.no_grad(). Use `with autograd.record():`, which can.")
    before, state.recording = state.recording, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Switch training behaviour on or off, and return what it was."""
    before, state.training = state.training, bool(train_mode)
    return before


class _Modes:
    """Sets the two modes inside a `with` block. None leaves a mode alone."""

    def __init__(self, recording: bool | None, training: bool | None) -> None:
        self._recording, self._training = recording, training
        self._outer: list[tuple[bool, bool, bool, bool]] = []

    def __enter__(self) -> None:
        wakes_torch = bool(self._recording) and not torch.is_grad_enabled()
        if self._recording and torch.is_inference_mode_enabled():
            raise _tape.inference_mode_refused()
        self._outer.append((state.recording, state.training, state.paused, wakes_torch))
        if wakes_torch:
            torch.set_grad_enabled(True)
        if self._recording is not None:
            state.recording, state.paused = self._recording, not self._recording
        if self._training is not None:
            state.training = bool(self._training)

    def __exit__(self, *exception: object) -> None:
        state.recording, state.training, state.paused, woke_torch = self._outer.pop()
        if woke_torch:
            torch.set_grad_enabled(False)


def record(train_mode: bool = True) -> _Modes:
    """A `with` block whose computations can be differentiated."""
    return _Modes(True, train_mode)


def pause(train_mode: bool = False) -> _Modes:
    """A `with` block whose computations are constants to `backward`."""
    return _Modes(False, train_mode)


def train_mode() -> _Modes:
    """A `with` block in which layers behave as in training, whether or not it is recorded."""
    return _Modes(None, True)


def predict_mode() -> _Modes:
    """A `with` block in which layers behave as in inference, whether or not it is recorded."""
    return _Modes(None, False)


def _arrays(name: str, value: object, gaps: bool = False) -> list[Any]:
    arrays = list(value) if isinstance(value, (list, tuple)) else [value]
    for array in arrays:
        if not isinstance(array, NDArray) and not (gaps and array is None):
            raise ArgumentTypeError(f"{name} must be an NDArray or a list of them, got {type(array).__name__}.")
    return arrays


def _heads(heads: _Arrays, head_grads: _Gradients) -> tuple[list[NDArray], list[NDArray | None]]:
    arrays = _arrays("heads", heads)
    grads = [None] * len(arrays) if head_grads is None else _arrays("head_grads", head_grads, gaps=True)
    if len(grads) != len(arrays):
        raise UsageError(f"There are {len(arrays)} heads and {len(grads)} head_grads.")
    return arrays, grads


def mark_variables(variables: _Arrays, gradients: _Arrays, grad_reqs: str | Sequence[str] = "write") -> None:
    """Like `attach_grad`, with gradient buffers of your own."""
    variables, gradients = _arrays("variables", variables), _arrays("gradients", gradients)
    reqs = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else list(grad_reqs)
    if not len(variables) == len(gradients) == len(reqs):
        raise UsageError(f"There are {len(variables)} variables, {len(gradients)} gradients and {len(reqs)} grad_reqs.")
    for variable, gradient, req in zip(variables, gradients, reqs, strict=True):
        _tape.make_leaf(variable, gradient, req)


def backward(
    heads: _Arrays, head_grads: _Gradients = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Differentiate one or more arrays, into the `grad` of everything that they were computed from."""
    _tape.differentiate(*_heads(heads, head_grads), None, retain_graph, False, train_mode)


def grad(
    heads: _Arrays,
    variables: _Arrays,
    head_grads: _Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[NDArray]:
    """Return a list of gradients, and leave the `grad` buffers alone.

    With `create_graph` the results are recorded, so that they can be differentiated in turn.
    """
    heads, seeds = _heads(heads, head_grads)
    variables = _arrays("variables", variables)
    retain = create_graph or bool(retain_graph)
    with torch.set_grad_enabled(bool(create_graph)):  # whatever the caller has told torch
        tensors = list(map(own_copy, _tape.differentiate(heads, seeds, variables, retain, create_graph, train_mode)))
    sources = [_tape.live_step(array) for array in heads + seeds if array is not None]
    step = _tape.GradientStep([source for source in sources if source is not None])
    results = []
    for tensor, variable in zip(tensors, variables, strict=True):
        tensor = tensor.to(_tape.outline(variable).dtype)
        results.append(variable._dense_kind()(tensor.detach(), variable.context))
        if create_graph:
            _tape.put_on_tape(results[-1], step, tensor)
    return results


class _Above:
    """What `_wiring.py` supplies, since Symbols are a higher layer."""

    symbol_of: ClassVar[Callable[[NDArray], Any]]


def get_symbol(x: NDArray) -> Any:
    """The recorded computation of `x` as a Symbol.

    The arrays that it starts from are variables: var0, var1... if they want gradients, and otherwise null0, null1...
    """
    if not isinstance(x, NDArray):
        raise ArgumentTypeError(f"get_symbol takes an NDArray, got {type(x).__name__}.")
    return _Above.symbol_of(x)


class Function:
    """A computation with a gradient of your own. Subclass it with `forward` and `backward`."""

    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *args: object) -> None:
        """Keep values for `backward`, as `self.saved_tensors`."""
        self.saved_tensors = args

    def forward(self, *inputs: NDArray) -> Any:
        """Compute one array, or a tuple of them."""
        raise UnsupportedError(f"{type(self).__name__} must define forward().")

    def backward(self, *output_grads: NDArray) -> _Gradients:
        """From a gradient for each output, compute one for each input."""
        raise UnsupportedError(f"{type(self).__name__} must define backward().")

    def __call__(self, *inputs: Any) -> Any:
        arrays = [x for x in inputs if isinstance(x, NDArray)]
        if not arrays:
            not_compilable("it calls an autograd.Function without arrays")
            return self.forward(*inputs)
        call = _Call(self, inputs, arrays[0].context)
        results = _dispatch.invoke(OPERATORS["function"], arrays, {"call": call})
        results = results if isinstance(results, list) else [results]
        return call.container(results) if call.container else results[0]


class _Call:
    """One use of a Function."""

    def __init__(self, function: Function, inputs: Sequence[Any], ctx: Context) -> None:
        self.function = function
        vars(function).update({name: pinned(value) for name, value in vars(function).items() if is_symbolic(value)})
        self.others = {position: pinned(x) for position, x in enumerate(inputs) if not isinstance(x, NDArray)}
        self.ctx = ctx
        self.container: Callable[[list[NDArray]], Any] | None = None

    def __repr__(self) -> str:
        return type(self.function).__name__

    def forward(self, arrays: list[NDArray]) -> list[NDArray]:
        for position, other in self.others.items():
            arrays.insert(position, other)
        result = self.function.forward(*arrays)
        self.container = type(result) if type(result) in (list, tuple) else None
        return _arrays(f"What {self}.forward returns", result)

    def backward(self, count: int, grads: list[NDArray]) -> list[NDArray | None]:
        results = _arrays(f"What {self}.backward returns", self.function.backward(*grads), gaps=True)
        if self.others and len(results) == count + len(self.others):
            results = [result for position, result in enumerate(results) if position not in self.others]
        if len(results) != count:
            raise ArgumentError(f"{self}.backward must return {count} gradients, one per input; got {len(results)}.")
        return results


@operator("function", opaque=True, sized_by_data=True, internal=True)
def _function(*inputs: AnyTensor, call: Any, env: Env) -> Sequence[Tensor]:
    """An autograd.Function."""
    return run_user_code(call.forward, functools.partial(call.backward, len(inputs)), inputs, call.ctx, training=False)
