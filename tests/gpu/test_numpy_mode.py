"""Each function of `mx.np` gives on a GPU what it gives on the CPU, with the same gradient."""

import numpy as np
import pytest

import regluon as mx
from numpy_mode.fn_cases import CASES, Draw, called, function, inputs_of
from regluon._core.context import widest_float

pytestmark = pytest.mark.gpu
SIGNED_FREELY = ("linalg.svd", "linalg.eig")


def results(name, drawn):
    arrays = [mx.np.array(x, dtype=x.dtype) for x in inputs_of(drawn)]
    floats = [x for x in arrays if np.dtype(x.dtype).kind == "f"]
    for x in floats:
        x.attach_grad()
    with mx.autograd.record():
        outputs = called(function(mx.np, name), drawn, arrays)
    found = [x.asnumpy() if isinstance(x, mx.nd.NDArray) else np.asarray(x) for x in outputs]
    assert all(x.ctx == mx.current_context() for x in outputs if isinstance(x, mx.nd.NDArray))
    if heads := [x for x in outputs if getattr(x, "_step", None) is not None and floats]:
        mx.autograd.backward(heads)
    return [*found, *(x.grad.asnumpy() for x in floats)]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_functions_agree_with_the_cpu(dtype, gpu, slow):
    compared, problems = 0, []
    for name, seed in ((name, seed) for name in CASES for seed in range(4)):
        drawn = CASES[name](Draw(name, seed, dtype, tame=seed < 2))
        with mx.cpu():
            try:
                expected = results(name, drawn)
            except (mx.MXNetError, ValueError, TypeError):  # some draws are wrong on purpose
                continue
        if widest_float(gpu) != "float64" and any(x.dtype == np.float64 for x in expected + inputs_of(drawn)):
            continue
        compared += 1
        try:
            for got, wanted in zip(results(name, drawn), expected, strict=True):
                assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
                if not name.startswith(SIGNED_FREELY):
                    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
        except Exception as error:
            problems.append(f"{name}, draw {seed}: {error!r:.200}")
    assert not problems, "\n".join(problems)
    assert compared > 2 * len(CASES)
