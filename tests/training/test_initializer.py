import logging
import pickle

import numpy as np
import pytest

import regluon as mx
from regluon import init
from regluon._core.catalogue import Catalogue


def filled(initializer, shape=(2, 3), name=init.InitDesc("a_weight"), dtype="float32"):
    array = mx.nd.full(shape, 7, dtype=dtype)
    initializer(name, array)
    return array.asnumpy()


@pytest.mark.parametrize(
    ("initializer", "text"),
    [
        (init.Zero(), '["zero", {}]'),
        (init.Constant(np.ones(3)), '["constant", {"value": [1.0, 1.0, 1.0]}]'),
        (init.Constant(mx.nd.ones(3)), '["constant", {"value": [1.0, 1.0, 1.0]}]'),
        (init.Uniform(), '["uniform", {"scale": 0.07}]'),
        (init.Normal(np.float32(2)), '["normal", {"sigma": 2.0}]'),
        (init.Orthogonal(), '["orthogonal", {"scale": 1.414, "rand_type": "uniform"}]'),
        (init.Xavier(), '["xavier", {"rnd_type": "uniform", "factor_type": "avg", "magnitude": 3}]'),
        (init.MSRAPrelu(), '["msraprelu", {"factor_type": "avg", "slope": 0.25}]'),
        (init.LSTMBias(), '["lstmbias", {"forget_bias": 1.0}]'),
    ],
)
def test_dumps_is_mxnets_and_copies_fill_alike(initializer, text):
    assert initializer.dumps() == text
    results = []
    for version in (initializer, init.create(text), pickle.loads(pickle.dumps(initializer))):
        mx.random.seed(1)
        results.append(filled(version, (4, 3)))
    assert not (results[0] == 7).any()
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.parametrize(
    ("initializer", "variance", "bounded"),
    [
        (init.Uniform(3), 3, True),
        (init.Normal(2), 4, False),
        (init.Xavier(), 1 / 675, True),
        (init.Xavier(factor_type="in"), 1 / 450, True),
        (init.Xavier("gaussian", "out", 2), 1 / 450, False),
        (init.MSRAPrelu(), 2 / 1.0625 / 675, False),
    ],
)
def test_spread(initializer, variance, bounded):
    values = filled(initializer, (100, 50, 3, 3))
    assert (values**2).mean() == pytest.approx(variance, rel=0.03)
    assert abs(values.mean()) < 0.03 * variance**0.5
    assert (abs(values).max() < 2 * variance**0.5) == bounded


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (2, 2, 3)])
@pytest.mark.parametrize("rand_type", ["uniform", "normal"])
def test_orthogonal(shape, rand_type):
    matrix = filled(init.Orthogonal(2, rand_type), shape).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, rtol=1e-5)


def test_bilinear_interpolates_each_axis_by_its_own_size():
    kernel = np.outer([0.25, 0.75, 0.75, 0.25], [1 / 3, 2 / 3, 1, 2 / 3, 1 / 3])
    np.testing.assert_allclose(filled(init.Bilinear(), (2, 1, 4, 5)), [[kernel]] * 2, rtol=1e-6)


def test_lstm_bias():
    assert filled(init.LSTMBias(2), (8,)).tolist() == [0, 0, 2, 2, 0, 0, 0, 0]


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_fills_other_floats(dtype):
    for initializer in (init.Uniform(), init.Normal(), init.Orthogonal(), init.Constant(np.arange(3))):
        values = filled(initializer, dtype=dtype)
        assert values.dtype == dtype
        assert 0 < abs(values).max() < 3


@pytest.mark.parametrize("wrap", [str, init.InitDesc])
def test_the_name_decides(wrap):
    expected = {"weight": 5, "bias": 0, "gamma": 1, "beta": 0, "min": 0, "max": 1, "moving_mean": 0, "moving_var": 1}
    assert {end: filled(init.Constant(5), (1,), wrap(f"a_{end}")).item() for end in expected} == expected


def test_only_plain_strings_go_by_how_they_begin():
    assert filled(init.One(), (6,), "stn_loc_bias").tolist() == [1, 0, 0, 0, 1, 0]
    assert filled(init.One(), (1, 1, 4, 4), "upsampling0_weight").max() == 0.5625
    assert filled(init.One(), (1, 1, 4, 4), init.InitDesc("upsampling0_weight")).min() == 1


@pytest.mark.parametrize("own", ["ones", init.One(), init.One().dumps()])
def test_a_variables_own_initializer_wins(own):
    name, default = init.InitDesc("a_bias", {"__init__": own}), init.Zero()
    assert filled(default, (1,), name) == 1
    assert name.global_init is default


def test_a_subclass_needs_no_constructor_and_is_found_by_name(monkeypatch):
    monkeypatch.setattr(init._catalogue, "entries", dict(init._catalogue.entries))

    @init.register
    class Threes(init.Initializer):
        def __init__(self):
            pass

        def _init_weight(self, name, arr):
            arr[:] = 3

    layer = mx.gluon.nn.Dense(1, in_units=1)
    layer.initialize("THREES")
    assert (layer.weight.data().asscalar(), layer.bias.data().asscalar()) == (3, 0)


def test_verbose_logs_each_array(caplog):
    with caplog.at_level(logging.INFO):
        filled(init.Constant(2).set_verbosity(True))
        filled(init.One().set_verbosity(True, lambda array: str(array.shape)))
    assert caplog.messages == ["Initialized a_weight as weight: 2", "Initialized a_weight as weight: (2, 3)"]


def test_mixed_takes_the_first_match():
    mixed = init.Mixed(["b", ".*"], [init.Constant(2), init.One()])
    assert (filled(mixed, (1,), "b_weight"), filled(mixed, (1,), "ab_weight")) == (2, 1)


def test_load_reads_a_file_and_falls_back(tmp_path):
    mx.nd.save(tmp_path / "saved.params", {"arg:a_weight": mx.nd.array([4])})
    load = init.Load(tmp_path / "saved.params", default_init=init.One())
    assert (filled(load, (1,)), filled(load, (1,), "b_weight")) == (4, 1)


def test_mixed_initializes_a_block():
    layer = mx.gluon.nn.Dense(1, in_units=1)
    layer.initialize(init.Mixed([".*"], [init.Constant(2)]), verbose=False)
    assert (layer.weight.data().asscalar(), layer.bias.data().asscalar()) == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: init.create("xavir"), "Did you mean 'xavier'"),
        (lambda: init.create('["normal"]'), "describes no initializer"),
        (lambda: init.create(init.Xavier), r"Call it: Xavier\(\)"),
        (lambda: init.create(init.One(), scale=1), "takes no arguments"),
        (lambda: init.create(0.1), "a name or an instance"),
        (lambda: init.register(dict), "subclass of Initializer"),
        (lambda: init.Xavier("normal"), "rnd_type must be one of 'uniform', 'gaussian'"),
        (lambda: init.Normal(-1), "sigma must be at least 0"),
        (lambda: filled(init.Xavier(), (3,)), r"'a_weight' has shape \(3,\)"),
        (lambda: filled(init.Bilinear()), "four axes"),
        (lambda: filled(init.Uniform(), dtype="int32"), "is int32"),
        (lambda: filled(init.Constant([1, 2])), "cannot fill 'a_weight'"),
        (lambda: filled(init.One(), name="state"), "cannot tell how to fill 'state'"),
        (lambda: filled(init.Initializer()), "must define _init_weight"),
        (lambda: filled(init.Mixed(["b"], [init.One()])), "no pattern matches"),
        (lambda: init.Mixed(["a", "b"], [init.One()]), "each of 2 patterns"),
        (lambda: filled(init.Load({})), "no saved array"),
        (lambda: filled(init.Load({"a_weight": mx.nd.ones(3)})), r"the saved array \(3,\)"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()


def test_catalogue_reads_each_spelling_and_warns_of_a_replacement():
    catalogue = Catalogue("box")
    catalogue.register(dict, "Map")
    catalogue.register(dict)
    for made in (
        catalogue.create("MAP", name=1),
        catalogue.create('["dict", {"name": 1}]'),
        catalogue.create('{"box": "dict", "name": 1}'),
    ):
        assert made == {"name": 1}
    with pytest.warns(UserWarning, match="'map' was builtins.dict"):
        catalogue.register(list, "map")
