"""The operator case table as PyTorch source: with every array an input, and with all but the first a weight."""

import warnings

import numpy as np
import pytest

import regluon as mx
from interop.sources import ported, style_faults, tensors
from ops import table
from regluon._core.errors import UnsupportedError
from regluon._ops.registry import OPERATORS
from regluon.interop._source.table import SPELLINGS

FAMILIES = sorted(set(table.FAMILIES) - {"updates", "densities", "in_place_and_checks"})


class Call(mx.gluon.HybridBlock):
    def __init__(self, case, weights):
        super().__init__()
        self.case = case
        for at, array in enumerate(weights):
            learns = at + 1 in case.differentiated
            parameter = self.params.get(f"w{at}", shape=array.shape, dtype=array.dtype, differentiable=learns)
            parameter.initialize(mx.init.Zero())
            parameter.set_data(array)
            setattr(self, f"w{at}", parameter)

    def hybrid_forward(self, F, anchor, *arrays, **weights):
        return self.case.call(F, *arrays, *weights.values())


def arrays_of(case):
    return [mx.nd.array(x, dtype=x.dtype) for x in case.arrays]


def predicted(case):
    outputs = case.call(mx.nd, *arrays_of(case))
    return [x.asnumpy() for x in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]


def is_spelt(case):
    name = case.function.replace("contrib.", "_contrib_").replace("image.", "_image_").replace("linalg.", "_linalg_")
    operator = OPERATORS.get(name.removeprefix("_internal.").removeprefix("op."))
    return operator is None or operator.name in SPELLINGS


def check(case, folder, with_weights):
    """What is wrong with a case's source; "refused"; or None. The export itself compares the gradients."""
    arrays = arrays_of(case)
    count = 1 if with_weights and all(x.size for x in case.arrays) else len(arrays)
    dtype = next((x.dtype for x in case.arrays if x.dtype.kind == "f"), "float32")
    inputs = [mx.nd.zeros(1, dtype=dtype), *arrays[:count]]  # an operator without inputs needs one too
    try:
        with warnings.catch_warnings(action="ignore"):
            model, _ = ported(folder, Call(case, arrays[count:]), *inputs)
    except UnsupportedError:
        return "refused"
    except mx.MXNetError as error:
        return (
            "refused" if "only NaN" in str(error) or "not implemented for 'Half'" in str(error) else f"{case}: {error}"
        )
    outputs = model(*tensors(*inputs))
    got = [x.detach().numpy() for x in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]
    with warnings.catch_warnings(action="ignore"):
        first, second = predicted(case), predicted(case)
    if not all(np.array_equal(x, y, equal_nan=True) for x, y in zip(first, second, strict=True)):
        return None  # it draws
    found = table.difference(case, dict(enumerate(got)), dict(enumerate(first)))
    return found and f"{case}: {found}"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_draw_matches_or_is_refused(family, tmp_path):
    cases = [table.draw_case(family, function, number) for function, number in table.case_ids(family)]
    cases = [case for case in cases if case.symbolic and is_spelt(case)]
    results = [check(case, tmp_path, position % 2) for position, case in enumerate(cases)]
    assert not (faults := [result for result in results if result not in (None, "refused")]), "\n".join(faults)
    assert style_faults(tmp_path) == ""
    assert results.count("refused") <= len(results) / 2  # many draws give a layer's weights as inputs
