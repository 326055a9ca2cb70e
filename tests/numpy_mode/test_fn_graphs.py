"""What MXNet 1.9.1 computed with `mx.np`, and the graphs that it saved. See `record_fn_graphs.py`."""

import json
import zlib

import numpy
import pytest

import regluon as mx
from numpy_mode.fn_cases import CASES, Draw, called, function
from numpy_mode.record_fn_graphs import GOLDEN, SAMPLERS

RECORDS = json.loads(zlib.decompress(GOLDEN.read_bytes()))
NAMES = sorted({key.split(":")[0] for key in RECORDS})


def array(record):
    dtype, shape, values = record
    return numpy.array(values, dtype).reshape(shape)


def assert_as_recorded(name, results, expected):
    assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in expected]
    for ours, theirs in zip(results, expected, strict=True) if not name.startswith("random.") else ():
        ours = ours.asnumpy()
        if name.split("/")[0] in ("linalg.eig", "linalg.eigh"):  # LAPACKs differ in the sign of an eigenvector
            ours, theirs = abs(ours), abs(theirs)
        numpy.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-4)


def records_of(name):
    for key, record in RECORDS.items():
        if key.startswith(f"{name}:"):
            inputs = [mx.np.array(array(each)) for each in record["inputs"]]
            yield int(key.split(":")[1]), inputs, list(map(array, record["outputs"])), record["graph"]


@pytest.mark.parametrize("name", NAMES)
def test_functions_and_saved_graphs_give_mxnets_answers(name):
    for seed, inputs, expected, graph in records_of(name):
        if name.startswith("random."):
            results = [SAMPLERS[name.removeprefix("random.")](mx.np.random, *inputs)]
        else:
            results = called(function(mx.np, name), CASES[name](Draw(name, seed, "float32", tame=True)), inputs)
        assert_as_recorded(name, results, expected)
        if graph is None:
            continue
        symbol = mx.sym.load_json(json.dumps(graph))
        if name in ("unravel_index", "diag_indices_from"):
            expected = [numpy.stack(expected)]
        with mx.np_shape():
            arguments = {key: inputs[int(key[1:])] for key in symbol.list_arguments()}
            assert_as_recorded(name, symbol.bind(mx.cpu(), arguments).forward(), expected)


def test_what_mxnet_saved_as_custom_nodes_is_written_that_way():
    nodes = json.loads(mx.sym.np.resize(mx.sym.var("x").as_np_ndarray(), (2, 3)).tojson())["nodes"]
    assert (nodes[1]["op"], nodes[1]["attrs"]) == ("Custom", {"new_shape": "(2, 3)", "op_type": "resize_fallback"})
