"""Knows, before an operator runs, that it will succeed and what shapes it will give. Only then may it be put off.

No rule restates a kernel. The kernel itself is tried on zeros, once for each set of shapes and attributes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.context import Context, device_of
from .._core.modes import state, using
from .._ops.failures import check_dtypes
from .._ops.registry import Env, Operator, as_output
from .._ops.support import expect_room
from ..ndarray._interceptors import OpCall
from ..ndarray._pending import Spec, spec_for

Specs = Sequence[Spec | None]
Results = list[tuple[tuple[int, ...], torch.dtype]]

_MOST_FORMS = 1 << 14
# A trial on zeros costs as much as the operator, so the costly ones are tried on less.
# These, like the elementwise ones, only ask which sizes are equal, and give no size of their own.
_ANY_SIZES = {
    *("BatchNorm", "_contrib_SyncBatchNorm", "LayerNorm", "InstanceNorm", "L2Normalization", "LeakyReLU", "Activation"),
    *("softmax", "log_softmax", "sum", "mean", "max", "min", "dot", "batch_dot", "where", "transpose", "SwapAxis"),
    *("Dropout", "SoftmaxActivation"),
}
# These treat the rows of their first input alike, however many there are.
_ANY_BATCH = {
    *("Convolution", "Deconvolution", "FullyConnected", "Pooling", "Embedding", "LRN", "Pad"),
    *("_contrib_BilinearResize2D", "_contrib_AdaptiveAvgPooling2D"),
}


class Form:
    """An operator with its attributes, its modes and the Specs of its inputs, which is known to succeed."""

    def __init__(self, call: OpCall, inputs: Specs, outputs: Sequence[Spec]) -> None:
        self.op, self.attrs, self.ctx = call.op, call.attrs, call.ctx
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self.recording, self.training = state.recording, state.training
        self.updates_states = (
            bool(call.op.aux) and self.recording and self.training and not call.op.moves_later(call.ctx)
        )

    @functools.cached_property
    def numbers(self) -> dict[str, str]:
        """The attributes that compiled code can take as inputs, each as a text that tells all values apart."""
        varying = (name for name in self.attrs if name not in self.op.fixed)
        return {name: repr(self.attrs[name]) for name in varying if any(True for _ in numbers_in(self.attrs[name]))}

    @functools.cached_property
    def structure(self) -> tuple[object, ...]:
        """All but its sizes and its numbers. One compiled program serves all Forms that agree in this."""
        attrs = sorted((name, repr(_outline(v) if name in self.numbers else v)) for name, v in self.attrs.items())
        kinds = [spec and spec.kind for spec in (*self.inputs, *self.outputs)]
        return self.op, self.recording, self.training, *attrs, *kinds


def numbers_in(attribute: Any) -> Iterator[int | float]:
    if type(attribute) in (int, float):
        yield attribute
    elif type(attribute) is tuple:
        for item in attribute:
            yield from numbers_in(item)


def _outline(attribute: object) -> object:
    if type(attribute) is tuple:
        return tuple(map(_outline, attribute))
    return type(attribute) if type(attribute) in (int, float) else attribute


_known: dict[tuple[object, ...], Form | None] = {}  # None for what must run at once


def can_wait(op: Operator, attrs: dict[str, Any], training: bool) -> bool:
    """Whether nothing but its results can show when an operator ran, and its inputs' shapes settle theirs."""
    has_effect = op.opaque or (op.writes and attrs.get("in_place", True)) or op.draws(attrs, training)
    return not (has_effect or op.sized_by_data or op.may_refuse(attrs))


def form_of(call: OpCall, inputs: Specs, recording: bool) -> Form | None:
    """None if the operator must run at once: to fail where the block can catch it, or because it cannot wait."""
    op, attrs, ctx = call.op, call.attrs, call.ctx
    key = op, recording, state.training, ctx.device_typeid, ctx.device_id, *inputs, *attrs, *attrs.values()
    for name in op.numbers:  # 1 and 1.0, or 0.0 and -0.0, are equal and yet give different results
        number = attrs.get(name)
        key += (type(number) if number else repr(number),)
    try:
        return _known[key]
    except KeyError:
        pass
    except TypeError:  # an attribute has no hash
        return None
    if not can_wait(op, attrs, state.training):
        return None
    outputs = foresee(op, attrs, inputs, ctx, state.training)
    if len(_known) >= _MOST_FORMS:
        _known.clear()
    return _known.setdefault(key, None if outputs is None else Form(call, inputs, outputs))


def foresee(op: Operator, attrs: dict[str, Any], inputs: Specs, ctx: Context, training: bool) -> list[Spec] | None:
    """What the operator gives for such inputs, or None if it refuses them, or refuses zeros as a divisor."""
    trial = functools.partial(_trial, op, attrs, Env(training, False, device_of(ctx)), inputs)
    shapes = [spec and spec.shape for spec in inputs]
    results = None
    if op.elementwise or op.name in _ANY_SIZES:
        results = _on_small_sizes(trial, shapes)
    elif op.name in _ANY_BATCH:
        results = _on_no_rows(trial, shapes[:1], shapes[1:])
    elif op.name == "Concat" and attrs.get("dim", 1) not in (0, -len(shapes[0] or ())):
        results = _on_no_rows(trial, shapes, [])
    if results is None:
        results = trial(shapes)
    if results is None:
        return None
    try:
        with using(most_elements=None):
            for shape, dtype in results:
                expect_room(shape, dtype)
    except RuntimeError:
        return None
    return [spec_for(shape, dtype, ctx) for shape, dtype in results]


def _trial(op: Operator, attrs: dict[str, Any], env: Env, inputs: Specs, shapes: list[Any]) -> Results | None:
    tensors: list[Any] = [
        spec and Spec(shape, spec.dtype, spec.ctx).blank() for spec, shape in zip(inputs, shapes, strict=True)
    ]
    try:
        if tensors and tensors[0] is not None and not op.view:
            expect_room(tensors[0].shape, tensors[0].dtype)
        check_dtypes(op, tensors)
        result = op.fn(*tensors, **attrs, env=env) if op.takes_env else op.fn(*tensors, **attrs)
    except Exception:  # the real call will say why
        return None
    outputs = (result,) if isinstance(result, Tensor) else result
    return [(tuple((x if x.ndim else as_output(op, x, tensors)).shape), x.dtype) for x in outputs]


def _on_small_sizes(trial: functools.partial[Results | None], shapes: list[Any]) -> Results | None:
    """Sizes above 1 become 2, 3, 4 and so on, so that just the same ones are equal."""
    real = sorted({0, 1}.union(*filter(None, shapes)))
    results = trial([shape and tuple(map(real.index, shape)) for shape in shapes])
    return results and [(tuple(real[size] for size in shape), dtype) for shape, dtype in results]


def _on_no_rows(trial: functools.partial[Results | None], batches: list[Any], others: list[Any]) -> Results | None:
    if any(len(shape) < 2 or shape[0] != batches[0][0] for shape in batches):
        return None
    if any(shape and 0 in shape for shape in batches + others):
        return None
    results = trial([(0, *shape[1:]) for shape in batches] + others)
    return results and [((batches[0][0], *shape[1:]), dtype) for shape, dtype in results]
