"""Each operator that can run natively does so on many draws of its cases, and agrees with its imperative self."""

import dataclasses
import functools

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, replayed, sample
from ops import table
from ops.test_table import check, other_data
from regluon._compiler import alone
from regluon._compiler.native import plan, products
from regluon._compiler.native.table import LOWERINGS
from regluon._compiler.passes import regions
from regluon._native import library

pytestmark = pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")
DRAWS = 10
INTERNAL = {
    "pointwise_convolution",
    "detach",
    "own",
    "plain_layout",
    "view",
    "reshape_view",
    "getitem",
    "_np_getitem",
    "_rnn_param_concat",
}


@pytest.fixture
def lowered(monkeypatch):
    """Any one node becomes a region. Collects the operators that have."""
    names, lower = set(), plan.Plan._lower

    def noting(self, site, terms):
        names.add(site.node.op)
        return lower(self, site, terms)

    monkeypatch.setattr(regions, "_WORTH_A_CALL", 0)
    monkeypatch.setattr(alone, "OPERATORS", ())
    monkeypatch.setattr(products, "beats_torch", lambda: True)
    monkeypatch.setattr(plan.Plan, "_lower", noting)
    return names


def in_float32(case):
    inputs = [x.astype("float32") if x is not None and x.dtype.kind == "f" else x for x in case.inputs]
    return dataclasses.replace(case, inputs=inputs)


def compare(case):
    block = hybridized(case.call)
    table.run(mx, other_data(case), block)
    check(case, table.run(mx, case, functools.partial(replayed, block)), table.run(mx, case))


def test_the_table_of_cases(lowered):
    for family in table.FAMILIES:
        for function in table.functions_of(family):
            name = function.replace("contrib.", "_contrib_").removeprefix("_internal.")
            if name in mx._ops.registry.OPERATORS and mx._ops.registry.OPERATORS[name].name in LOWERINGS:
                for number in range(DRAWS):
                    compare(case := in_float32(table.draw_case(family, function, number)))
                    compare(dataclasses.replace(case, grad=False))
    data = table.values(np.random.RandomState(0), (3, 2))
    compare(table.Case("take", [data, np.array([[2, -1], [7, 2]], "int32")]))
    compare(table.Case("where", [data.round(), data, -data]))
    block = hybridized(lambda F, x: x + F.ones(x.shape) * F.full(x.shape, 3) + F.zeros(x.shape))
    for rows in (1, 2, 3, 4):
        close(block(x := sample(rows, 2)), x + 3)
    assert {name for name in LOWERINGS.keys() - lowered - INTERNAL if not name.startswith("_np")} == set()


def test_numpy_s_operators(lowered):
    def body(F, x):
        y = F.np.exp(F.np.negative(x)) + F.np.tanh(x[::-1, :]) * F.np.sqrt(F.np.square(x) + 1) - F.np.log(2 - x)
        for function in (F.np.add, F.np.subtract, F.np.multiply, F.np.true_divide):
            y = function(function(y, 2), function(3, x + 2))
        return F.np.squeeze(F.npx.reshape(F.np.expand_dims(2 / (y + 20), 0).reshape(1, 3, 2), (-2, -1)))

    block, found = hybridized(body), []
    for function in (block, block, functools.partial(body, mx)):
        (x := sample(2, 3, seed=len(found) > 0).as_np_ndarray()).attach_grad()
        with mx.util.np_shape(True), mx.util.np_array(True), mx.autograd.record():
            y = function(x)
        y.backward()
        found.append([y.reshape(2, 3).asnumpy(), x.grad.asnumpy()])
    close(*found[1:])
    assert {name for name in LOWERINGS.keys() - lowered - INTERNAL if name.startswith("_np")} == set()
