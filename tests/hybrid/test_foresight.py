"""An operator is put off only if it is sure to succeed. Every operator's traits must make that true."""

import contextlib
import dataclasses

import pytest

import regluon as mx
from hybrid.audit import audited
from numpy_mode.fn_cases import CASES, Draw, called, function
from ops import table
from regluon._ops.registry import OPERATORS


@pytest.mark.parametrize("family", table.FAMILIES)
def test_classic_operators(family):
    with audited() as auditor:
        for case_id in table.case_ids(family):
            case = dataclasses.replace(table.draw_case(family, *case_id), grad=False)
            table.run(mx, case)
            for position, x in enumerate(case.inputs):  # and with shapes that may not fit
                if x is not None and x.ndim:
                    inputs = [*case.inputs[:position], x[..., 1:], *case.inputs[position + 1 :]]
                    with contextlib.suppress(mx.MXNetError):
                        table.run(mx, dataclasses.replace(case, inputs=inputs))
    assert not auditor.problems, "\n".join(auditor.problems[:10])


def test_the_functions_of_numpy_mode():
    with audited() as auditor, mx.np_shape():
        for name, draw in CASES.items():
            for seed, dtype in enumerate(["float32", "float32", "float64", "int32"]):
                drawn = draw(Draw(name, seed, dtype))
                with contextlib.suppress(Exception):  # many of the draws are wrong on purpose
                    called(function(mx.np, name), drawn, map(mx.np.array, arrays_in(drawn)))
    assert auditor.checked > 500 and not auditor.problems, "\n".join(auditor.problems[:10])


def arrays_in(drawn):
    for argument in drawn.values() if isinstance(drawn, dict) else drawn:
        if isinstance(argument, (tuple, list, dict)):
            yield from arrays_in(argument)
        elif hasattr(argument, "__array_interface__") and type(argument).__name__ == "ndarray":
            yield argument


def test_a_missing_trait_is_noticed(monkeypatch):
    monkeypatch.setattr(OPERATORS["gather_nd"], "checks_values", False)
    with audited() as auditor:
        mx.nd.gather_nd(mx.nd.ones(3), mx.nd.ones((1, 1)))
    assert "gather_nd refuses" in auditor.problems[0]
