"""The operator table, away from the default device, in two ways that need no GPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import regluon as mx
from ops import table
from regluon._core.context import SHAPES_ONLY

families = pytest.mark.parametrize("family", table.FAMILIES)


def cases_of(family):
    return [table.draw_case(family, *case_id) for case_id in table.case_ids(family)]


def differentiated(case, ctx):
    arrays = [mx.nd.array(x, mx.cpu(), x.dtype).as_in_context(ctx) for x in case.arrays]
    for position in case.differentiated:
        arrays[position].attach_grad()
    with ctx, (mx.autograd.record if case.differentiated else mx.autograd.pause)(train_mode=case.train):
        outputs = case.call(mx.nd, *arrays)
    outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
    if case.differentiated:
        mx.autograd.backward(outputs, train_mode=case.train)
    return outputs


class OneDevice(TorchDispatchMode):
    """Notes the kernels that are given tensors of two devices. A GPU's refuse that, and many of meta's do not."""

    def __init__(self):
        super().__init__()
        self.mixed = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor) and (x.ndim or x.is_meta)]
        if len({x.device for x in tensors}) > 1 and kernel is not torch.ops.aten.copy_.default:
            self.mixed.append(str(kernel))
        return kernel(*args, **(kwargs or {}))


@families
def test_operators_stay_on_the_meta_device(family):
    """An operator that reads values stops early there, and is left to the next test."""
    problems, finished = [], 0
    for case in cases_of(family):
        with OneDevice() as watch:
            try:
                strays = [x for x in differentiated(case, SHAPES_ONLY) if not x._data.is_meta]
                finished += 1
            except (mx.MXNetError, NotImplementedError) as error:
                strays = [error] if "device" in str(error).splitlines()[0] else []
        problems += [f"{case}: {watch.mixed or strays}"] if watch.mixed or strays else []
    assert not problems and finished


@families
def test_operators_make_no_tensor_on_the_default_device(family):
    """With the data on the CPU and meta as the default, such a tensor has no values."""
    for case in cases_of(family):
        expected = table.run(mx, case)
        with torch.device("meta"):
            actual = table.run(mx, case)
        assert table.difference(case, actual, expected) is None, case
