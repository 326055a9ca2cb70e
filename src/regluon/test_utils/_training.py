"""Checks of optimizers and blocks, and an iterator that costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import autograd
from .._core.errors import UsageError
from ..gluon import Block
from ..io import DataBatch, DataIter
from ..ndarray import NDArray
from ..optimizer import Optimizer
from ._arrays import rand_ndarray
from ._compare import NumpyDType, Tolerance, assert_almost_equal, compare_ndarray_tuple


class DummyIter(DataIter):
    """Repeats another iterator's first batch for ever, to time a model without its data."""

    def __init__(self, real_iter: Any) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> DataBatch:
        return self.the_batch


def compare_optimizer(
    opt1: Optimizer,
    opt2: Any,
    shape: Any,
    dtype: NumpyDType,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: Tolerance = 0.0001,
    atol: Tolerance = 1e-05,
    compare_states: bool = True,
    ntensors: int = 1,
) -> None:
    """Fail unless two optimizers take the same step from random weights. With `ntensors`, `shape` is a list of them.

    `opt1` is the reference, and gets one dense weight at a time. `opt2` gets all at once if it can aggregate.
    """
    shapes = [shape] if ntensors == 1 and np.ndim(shape) < 2 else list(shape)
    if len(shapes) != ntensors or (ntensors > 1 and not all(np.ndim(one) for one in shapes)):
        raise UsageError(f"compare_optimizer: shape must be a list of {ntensors} shapes, got {shape!r}.")
    weights, grads = ([rand_ndarray(one, stype, dtype=dtype) for one in shapes] for stype in (w_stype, g_stype))
    twins, twin_grads = ([x.tostype("default") for x in arrays] for arrays in (weights, grads))
    twin_states, states = (
        [optimizer.create_state_multi_precision(index, weight) for index, weight in enumerate(own)]
        for optimizer, own in ((opt1, twins), (opt2, weights))
    )
    if compare_states:
        compare_ndarray_tuple(twin_states, states, rtol, atol)
    indices = list(range(ntensors))
    for update in zip(indices, twins, twin_grads, twin_states, strict=True):
        opt1.update_multi_precision(*update)
    if ntensors > 1 and opt2.aggregate_num:
        opt2.update_multi_precision(indices, weights, grads, states)
    else:
        for update in zip(indices, weights, grads, states, strict=True):
            opt2.update_multi_precision(*update)
    if compare_states:
        compare_ndarray_tuple(twin_states, states, rtol, atol)
    for twin, weight in zip(twins, weights, strict=True):
        assert_almost_equal(twin, weight, rtol, atol, ("weight from opt1", "from opt2"))


def _observed(net: Block, data: Sequence[NDArray], gradients: bool) -> dict[str, np.ndarray]:
    inputs = [x.copy() for x in data]
    floats: dict[int, Any] = {i: x for i, x in enumerate(inputs) if gradients and np.dtype(x.dtype).kind == "f"}
    for x in floats.values():
        x.attach_grad()
    with autograd.record():
        result = net(*inputs)
    outputs = list(result) if isinstance(result, (list, tuple)) else [result]
    seen = {f"output {i}": output.asnumpy() for i, output in enumerate(outputs)}
    if floats:
        autograd.backward(outputs)
    return seen | {f"gradient of input {i}": x.grad.asnumpy() for i, x in floats.items()}


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[NDArray],
    numpy_func: Callable[..., Any] | None = None,
    test_grad: bool = True,
    rtol: Tolerance = 0.0001,
    atol: Tolerance = 0.0001,
) -> None:
    """Fail unless a block gives the same outputs and input gradients when hybridized, and those of `numpy_func`."""
    plain, hybrid = net_builder(), net_builder()
    for net in (plain, hybrid):
        for parameter in net.collect_params().values():
            parameter.initialize(force_reinit=True)
    expected = _observed(plain, data_l, test_grad)
    hybrid.hybridize()
    _observed(hybrid, data_l, test_grad)  # the first call only records, and gives parameters their shapes
    for own, twin in zip(hybrid.collect_params().values(), plain.collect_params().values(), strict=True):
        own.set_data(twin.data())
    for name, found in _observed(hybrid, data_l, test_grad).items():
        assert_almost_equal(found, expected[name], rtol, atol, (f"hybridized {name}", "imperative"), equal_nan=True)
    if numpy_func is not None:
        result = numpy_func(*(x.asnumpy() for x in data_l))
        for i, right in enumerate(result if isinstance(result, (list, tuple)) else [result]):
            assert_almost_equal(expected[f"output {i}"], right, rtol, atol, (f"output {i}", "numpy_func"))
