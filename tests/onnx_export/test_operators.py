"""The operator case table, through ONNX Runtime: with fixed sizes, with open ones, and at other sizes."""

import dataclasses
import warnings

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda
from ops import table
from regluon._core.errors import UnsupportedError
from regluon.onnx._blocks import model_for

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.intra_op_num_threads, OPTIONS.log_severity_level = 1, 4


def predicted(case):
    outputs = case.call(mx.nd, *(mx.nd.array(x, dtype=x.dtype) for x in case.arrays))
    return [x.asnumpy() for x in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]


def exported(case, dynamic):
    block = Lambda(lambda F, *arrays: case.call(F, *arrays[1:]))  # an operator without inputs needs one too
    examples = [mx.nd.zeros(1), *(mx.nd.array(x, dtype=x.dtype) for x in case.arrays)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of pinned axes and of float64
        model = model_for(block, examples, dynamic, None, None)
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model.SerializeToString(), OPTIONS)


def difference(case, session, expected):
    feed = dict(zip((x.name for x in session.get_inputs()), [np.zeros(1, "float32"), *case.arrays], strict=True))
    return table.difference(case, dict(enumerate(session.run(None, feed))), dict(enumerate(expected)))


def resized(case, session):
    """The same call with each size in turn made larger, where the model leaves it open and the operator takes it."""
    if case.function == "topk":  # in a long line, the order of its ties is not defined
        return
    declared = [x.shape for x in session.get_inputs()[1:]]
    for size in sorted({size for x in case.arrays for size in x.shape} - {0}):
        inputs = [
            x if x is None else np.pad(x, [(0, (n == size) * (1 + size % 3)) for n in x.shape], "wrap")
            for x in case.inputs
        ]
        other = dataclasses.replace(case, inputs=inputs)
        pairs = (
            pair for shape, x in zip(declared, other.arrays, strict=True) for pair in zip(shape, x.shape, strict=True)
        )
        if all(isinstance(fixed, str) or fixed == given for fixed, given in pairs):
            try:
                yield other, predicted(other)
            except mx.MXNetError:
                continue


def check(case, dynamic):
    """What is wrong with a case's export; "unconverted" or "refused"; or None."""
    try:
        session = exported(case, dynamic)
    except UnsupportedError as error:
        return "unconverted" if "has no conversion" in str(error) else "refused"
    for each, expected in [(case, predicted(case)), *(resized(case, session) if dynamic else ())]:
        if found := difference(each, session, expected):
            return f"{each}, exported {'open' if dynamic else 'fixed'} from {case}: {found}"
    return None


def is_repeatable(case):
    return case.symbolic and all(
        np.array_equal(x, y, equal_nan=True) for x, y in zip(predicted(case), predicted(case), strict=True)
    )


@pytest.mark.parametrize("family", sorted(set(table.FAMILIES) - {"updates", "densities", "in_place_and_checks"}))
def test_each_draw_matches_or_is_refused(family):
    cases = [table.draw_case(family, function, number) for function, number in table.case_ids(family)]
    results = [check(case, dynamic=position % 2 == 0) for position, case in enumerate(filter(is_repeatable, cases))]
    assert [result for result in results if result not in (None, "unconverted", "refused")] == []
    assert results.count("refused") <= results.count(None) / 20
