"""Every case of the table, in every way that an operator can be run."""

import dataclasses
import functools
import json
import math

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import hybridized, replayed
from ops import table
from regluon._core.writes import shares_memory
from regluon.ndarray import NDArray

ALL = [(family, *case_id) for family in table.FAMILIES for case_id in table.case_ids(family)]


def cases(wanted=lambda case: True):
    chosen = [case_id for case_id in ALL if wanted(table.draw_case(*case_id))]
    return pytest.mark.parametrize("case_id", chosen, ids=lambda case_id: "{}-{}/{}".format(*case_id))


@functools.cache
def recordings(family):
    with np.load(table.HERE / "golden" / f"{family}.npz") as archive:
        return json.loads(archive["index"].tobytes()), dict(archive)


def golden(case_id, case):
    if case.oracle:
        return table.by_oracle(case)
    family, function, number = case_id
    index, pools = recordings(family)
    entry = index.get(f"{function}/{number}", {})
    assert entry.get("checksum") == case.checksum, "the case has changed: record it again with reference.py"
    return {
        name: pools[dtype][start : start + math.prod(shape)].reshape(shape)
        for name, (dtype, start, shape) in entry["results"].items()
    }


def check(case, actual, expected):
    problem = table.difference(case, actual, expected)
    assert problem is None, f"{case}: {problem}"


@cases()
def test_agrees_with_mxnet(case_id):
    case = table.draw_case(*case_id)
    check(case, table.comparable(case, table.run(mx, case)), golden(case_id, case))


@cases(lambda case: case.numeric)
def test_gradient_agrees_with_finite_differences(case_id):
    case = table.draw_case(*case_id)
    precise = [x.astype("float64") if x is not None and x.dtype.kind == "f" else x for x in case.inputs]
    case = dataclasses.replace(case, inputs=precise)
    results = table.run(mx, case)
    for position in case.differentiated:
        array = case.arrays[position]
        direction, totals = np.random.RandomState(position).uniform(-1, 1, array.shape), []
        for step in (1e-6, -1e-6):
            moved = dataclasses.replace(case, inputs=[x + step * direction if x is array else x for x in precise])
            outputs = [x for name, x in table.run(mx, moved).items() if name.startswith("output")]
            totals.append(sum((x * table.head_gradient(x)).sum() for x in outputs))
        slope = (totals[0] - totals[1]) / 2e-6
        assert (results[f"gradient {position}"] * direction).sum() == pytest.approx(slope, rel=1e-4, abs=1e-5), case


@cases(lambda case: case.inputs and case.symbolic)
def test_takes_any_layout_and_returns_memory_of_its_own(case_id):
    """A compiled graph hands operators transposed and channels-last tensors."""
    case = dataclasses.replace(table.draw_case(*case_id), grad=False)
    expected = table.run(mx, case)
    tensors = [torch.from_numpy(x.T.copy()).permute(*range(x.ndim)[::-1]) for x in case.arrays]
    for arrays in ([NDArray(t, mx.cpu()) for t in tensors], [mx.nd.array(x, dtype=x.dtype) for x in case.arrays]):
        with mx.autograd.pause(train_mode=case.train):
            outputs = case.call(mx.nd, *arrays)
        outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        check(case, {f"output {index}": output.asnumpy() for index, output in enumerate(outputs)}, expected)
    filled = [array._data for array in arrays + outputs if array.size]
    assert not any(shares_memory(a, b) for i, a in enumerate(filled) for b in filled[:i]), "declare aliasing=True"


def other_data(case):
    """The same call on other values: floats in reverse order, which keeps them in their domain."""
    flip = [x if x is None or x.dtype.kind != "f" else x.ravel()[::-1].reshape(x.shape) for x in case.inputs]
    return dataclasses.replace(case, inputs=flip)


@cases(lambda case: case.symbolic or case.function != "histogram")  # without a range it reads the data
def test_is_the_same_hybridized(case_id):
    case = table.draw_case(*case_id)
    block = hybridized(case.call)
    try:
        table.run(mx, other_data(case), block)
    except mx.MXNetError:  # such as a matrix that is no longer positive definite
        table.run(mx, case, block)
    check(case, table.run(mx, case, functools.partial(replayed, block)), table.run(mx, case))


@cases(lambda case: case.symbolic)
def test_result_may_be_overwritten_by_the_next_operator(case_id):
    case = dataclasses.replace(table.draw_case(*case_id), grad=False)

    def negated(F, *arrays):
        outputs = case.call(F, *arrays)
        return [
            x * -1 if x.dtype == np.float32 else x
            for x in (outputs if isinstance(outputs, list | tuple) else [outputs])
        ]

    block, expected = hybridized(negated), table.run(mx, case, functools.partial(negated, mx.nd))
    table.run(mx, case, block)
    for _ in range(2):
        check(case, table.run(mx, case, functools.partial(replayed, block)), expected)


def as_symbol(case):
    variables = [mx.sym.var(f"x{position}") for position in range(len(case.arrays))]
    result = case.call(mx.sym, *variables)
    return mx.sym.Group(result) if isinstance(result, (list, tuple)) else result, variables


@cases(lambda case: case.symbolic)
def test_survives_json(case_id):
    case = table.draw_case(*case_id)
    symbol, variables = as_symbol(case)
    block = mx.gluon.SymbolBlock(mx.sym.load_json(symbol.tojson(remove_amp_cast=False)), variables)
    check(case, table.run(mx, case, block), table.run(mx, case))


@cases(lambda case: case.symbolic and "boolean_mask" not in case.function)
def test_infers_its_shapes(case_id):
    case = dataclasses.replace(table.draw_case(*case_id), grad=False)
    shapes = {f"x{position}": x.shape for position, x in enumerate(case.arrays)}
    expected = [x.shape for name, x in table.run(mx, case).items() if name.startswith("output")]
    assert as_symbol(case)[0].infer_shape_partial(**shapes)[1] == expected, case
