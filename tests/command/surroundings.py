"""What the alias restores around MXNet. It changes a whole process, so test_surroundings.py runs this in another."""

import copy
import importlib
import importlib.metadata
import json
import logging
import math
import os
import pickle
import subprocess
import sys
from fractions import Fraction

import cloudpickle
import mxnet as mx
import numpy as np
import pytest
from mxnet import gluon

from command import former_calls
from helpers import close, replayed, sample
from regluon._compat import modules
from regluon.gluon import _seal


@pytest.mark.parametrize("name", former_calls.CALLS)
def test_numpy_answers_as_it_did(name):
    assert former_calls.answer(name) == json.loads(former_calls.GOLDEN.read_text())[name]


def test_a_result_of_one_element_is_a_number_and_a_plain_array():
    loss = mx.nd.array([0.5, 1.5]).sum().asnumpy()
    assert (float(loss), int(loss), math.sqrt(loss * 2), type(loss)) == (2, 2, 2, np.ndarray)
    for refused in (np.ones(2), np.ones(0)):
        with pytest.raises(TypeError):
            float(refused)
    with pytest.raises(TypeError, match="immutable"):
        np.ndarray.anything = 1


def test_pythons_former_names():
    import array
    import base64
    import fractions
    import inspect
    import random
    import threading
    import time
    from collections.abc import Iterable, MutableMapping
    from distutils.version import LooseVersion
    from xml.etree import ElementTree

    from PIL import Image

    assert isinstance([], Iterable) and isinstance({}, MutableMapping)
    assert inspect.getargspec(lambda a, b=1, *c, **d: 0) == (["a", "b"], "c", "d", (1,))
    assert (fractions.gcd(12, -18), fractions.gcd(Fraction(1, 2), Fraction(1, 3))) == (-6, Fraction(1, 6))
    assert time.clock() > 0 and threading.current_thread().isAlive()
    assert base64.decodestring(b"YQ==") == array.array("B", [97]).tostring() == b"a"
    assert [child.tag for child in ElementTree.fromstring("<a><b/></a>").getchildren()] == ["b"]
    assert random.Random(1).sample({1, 2, 3}, 2) == random.Random(1).sample([1, 2, 3], 2)
    assert random.sample({"a": 1}.keys(), 1) == ["a"] and Image.ANTIALIAS == Image.LANCZOS
    assert LooseVersion("1.10") > LooseVersion("1.9.1")
    with pytest.raises(ImportError):
        from collections import Nothing  # noqa: F401


def star(module):
    names = {}
    exec(f"from {module} import *", names)  # noqa: S102
    return names


def test_star_imports_give_what_they_gave_and_nothing_of_torchs():
    assert star("mxnet.test_utils")["logging"] is logging and star("mxnet.autograd")["NDArray"] is mx.nd.NDArray
    assert {"nd", "gluon", "io", "mod"} <= star("mxnet").keys() and {"Inf", "product"} <= star("numpy").keys()
    for name in modules.records().keys() & sys.modules.keys():
        assert not {"Tensor", "Any", "annotations"} & star(name).keys(), name
    assert not hasattr(mx.sym, "array") and not hasattr(mx.sym, "NDArray") and not hasattr(mx.nd, "Symbol")


def test_names_that_modules_had_imported():
    from mxnet.gluon.data.vision.datasets import image
    from mxnet.gluon.nn.conv_layers import numeric_types
    from mxnet.module.base_module import _as_list
    from mxnet.operator import _DTYPE_NP_TO_MX
    from mxnet.optimizer.optimizer import NDabs, sgd_update

    assert image is mx.image and numeric_types is mx.base.numeric_types and _DTYPE_NP_TO_MX[np.int64] == 6
    assert (NDabs, sgd_update) == (mx.nd.abs, mx.nd.sgd_update) and [_as_list(1), _as_list((1,))] == [[1], (1,)]
    with pytest.raises(AttributeError, match="C interface"):
        mx.base._LIB  # noqa: B018


@pytest.mark.parametrize("on_store", [False, True])
def test_the_steps_of_an_update(on_store):
    contexts, first = [mx.cpu(0), mx.cpu(1)], {"w": mx.nd.ones(2), "fixed": mx.nd.ones(1)}
    weights = [[array.copyto(ctx) for ctx in contexts] for array in first.values()]
    grads = [[mx.nd.full(2, 1 + ctx.device_id, ctx) for ctx in contexts], [None, None]]
    assert mx.model._create_kvstore("local", 1, first) == (None, False)
    store, can_update = mx.model._create_kvstore("local", 2, first)
    mx.model._initialize_kvstore(store, weights, first, list(first), on_store)
    optimizer = mx.optimizer.SGD(learning_rate=0.1)
    if on_store and can_update:
        store.set_optimizer(optimizer)
        mx.model._update_params_on_kvstore(weights, grads, store, list(first))
    else:
        mx.model._update_params(weights, grads, mx.optimizer.get_updater(optimizer), 2, store, list(first))
    close([array.asnumpy() for array in weights[0]], np.full((2, 2), 0.7))


def test_the_inputs_of_a_module():
    from mxnet.executor_manager import _load_data
    from mxnet.io.utils import _getdata_by_idx, _init_data
    from mxnet.module.base_module import _check_input_names, _parse_data_desc

    x, halves = sample(4, 2), [mx.nd.zeros((2, 2)) for _ in range(2)]
    _load_data(mx.io.DataBatch([x]), [[(slice(0, 2), halves[0]), (slice(2, 4), halves[1])]])
    close(mx.nd.concat(*halves, dim=0), x)
    [(name, rows)] = _getdata_by_idx(_init_data(x.asnumpy(), False, "data"), np.array([3, 0]))
    close(rows, x[[3, 0]])
    assert _parse_data_desc([name], [], [(name, (1, 2))], None) == ([mx.io.DataDesc("data", (1, 2))], None)
    with pytest.raises(ValueError, match="Did you mean 'data'"):
        _check_input_names(mx.sym.var("data"), ["dta"], "data", True)


def test_an_unroll_from_the_inner_functions():
    from mxnet.gluon.rnn.rnn_cell import _format_sequence, _get_begin_state, _mask_sequence_variable_length

    cell, x, lengths = gluon.rnn.GRUCell(2), sample(2, 3, 4), mx.nd.array([3, 1])
    cell.initialize()
    steps, axis, F, size = _format_sequence(3, x, "NTC", False)
    states, outputs = _get_begin_state(cell, F, None, steps, size), []
    for step in steps:
        output, states = cell(step, states)
        outputs.append(output)
    expected = cell.unroll(3, x, merge_outputs=True, valid_length=lengths)[0]
    close(_mask_sequence_variable_length(F, outputs, 3, lengths, axis, True), expected)
    close(_format_sequence(2, x, "NTC", None, "TNC")[0], x.swapaxes(0, 1))


def test_a_network_from_the_zoos_parts():
    from mxnet.gluon.model_zoo.vision.densenet import _make_dense_block, _make_transition
    from mxnet.gluon.model_zoo.vision.mobilenet import _add_conv_dw
    from mxnet.gluon.model_zoo.vision.resnet import _conv3x3, resnet_spec

    net = gluon.nn.HybridSequential()
    net.add(_conv3x3(4, 2, 3), _make_dense_block(2, 4, 3, 0, 1), _make_transition(5))
    _add_conv_dw(net, 5, 7, 2)
    net.initialize()
    assert net(sample(1, 3, 16, 16)).shape == (1, 7, 2, 2)
    assert resnet_spec[50] == ("bottle_neck", [3, 4, 6, 3], [64, 256, 512, 1024, 2048])


def test_recognised():
    kinds = [mx.nd.NDArray, mx.np.ndarray, mx.sym.Symbol, gluon.nn.Dense, mx.mod.Module, gluon.data.DataLoader]
    homes = "ndarray.ndarray numpy symbol.symbol gluon.nn.basic_layers module.module gluon.data.dataloader"
    for kind, home in zip(kinds, homes.split(), strict=True):
        assert str(kind) == f"<class 'mxnet.{home}.{kind.__name__}'>"
        assert getattr(sys.modules[kind.__module__], kind.__name__) is kind
    assert importlib.metadata.version("mxnet").startswith("1.9.1")
    assert [each.name for each in importlib.metadata.distributions()].count("mxnet") == 1


def test_renamed_layers_are_still_known_as_ours():
    net = gluon.nn.Dense(2, in_units=3)
    net.initialize()
    net.hybridize()
    net(sample(1, 3))
    close(replayed(net, x := sample(2, 3, seed=1)), mx.nd.dot(x, net.weight.data().T))
    assert _seal.home_of(type(net)).startswith(_seal._LAYERS)


def test_pickles_load_without_the_alias(tmp_path):
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(1, in_units=2))
    net.initialize(mx.init.One())
    things = [net, mx.nd.ones((1, 2)), mx.np.ones(1), mx.nd.ones((1, 1)).tostype("csr"), mx.cpu(1), mx.sym.var("a")]
    things += [gluon.data.ArrayDataset([1, 2]), mx.nd.ones(1).asnumpy(), copy.copy(net), copy.deepcopy(net)]
    written = [pickle.dumps(things, protocol) for protocol in (2, 3, 4, 5)]
    written += [cloudpickle.dumps([*things, gluon.nn.Dense]), pickle.dumps([*things, gluon.nn.Dense])]
    (tmp_path / "all").write_bytes(pickle.dumps(written))
    reader = (
        "import pickle, sys\n"
        "for each in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    net, x, *_ = pickle.loads(each)\n"
        "    print(net(x).asscalar(), 'mxnet' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-E", "-c", reader, tmp_path / "all"], capture_output=True, text=True)
    assert done.stdout == "2.0 False\n" * 6, done.stderr


@pytest.mark.parametrize("variables", [{**os.environ, "PYTHONPATH": "."}, {}], ids=["path", "empty"])
def test_children_with_variables_of_their_own_find_mxnet(variables):
    before, code = dict(variables), "import importlib.util as u; print(u.find_spec('mxnet').origin)"
    found = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert found.strip().endswith(os.path.join("site", "mxnet.py")) and variables == before


def test_modern_libraries_still_work():
    pytest.importorskip("sklearn")
    import torch
    from scipy import integrate
    from sklearn.linear_model import LinearRegression

    assert integrate.quad(np.sin, 0, np.pi)[0] == pytest.approx(2)
    assert LinearRegression().fit([[0], [1]], [1, 3]).coef_ == pytest.approx([2])
    assert torch.tensor([np.float32(1)]).shape == (1,) and torch.as_tensor(np.ones((2, 1))).shape == (2, 1)
