"""Layers and losses have MXNet's names, text, graphs, outputs and gradients, hybridized or not."""

import functools
import pickle

import pytest

import regluon as mx
from gluon import observe
from gluon.block_cases import FAMILIES

recorded = functools.cache(observe.load)
each_case = pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family, cases in FAMILIES.items() for name in cases]
)


@each_case
def test_matches_mxnet(family, name):
    facts, arrays = observe.observe(mx, FAMILIES[family][name])
    expected_facts, expected_arrays = recorded(family)[name]
    assert facts == expected_facts
    observe.assert_same_arrays(arrays, expected_arrays)


@each_case
def test_hybridized_copy_agrees_on_its_second_call(family, name):
    case = FAMILIES[family][name]
    block, _ = observe.prepared(mx, case)
    twin = pickle.loads(pickle.dumps(block))
    twin.hybridize()
    for salt in ("first", "second"):
        got, expected = (observe.differentiate(mx, case, b, observe.arrays_for(mx, case, salt)) for b in (twin, block))
        observe.assert_same_arrays(got, expected, 1e-5)
