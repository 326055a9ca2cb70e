"""The array of mx.np as a Python object, the switches, and npx's files and samplers."""

import copy
import pickle
import threading

import numpy as onp
import pytest

import regluon as mx
from helpers import hybridized, replayed
from regluon import np, npx


def test_dtypes_of_new_arrays():
    sources = [[1, 2], [True], 3, onp.arange(2), onp.ones(2), onp.ones(1, "int16"), mx.nd.ones(1, dtype="uint8")]
    assert [np.array(x).dtype.name for x in sources] == [*["float32"] * 3, "int64", "float64", "int32", "uint8"]
    assert np.array([np.array(1), np.array(2)]).tolist() == [1, 2]


def test_it_prints_as_in_mxnet():
    shown = [np.array([1, 2]), np.array(3), np.array([1], "int32"), np.array([1]) > 0, np.zeros((0, 3), "int32")]
    assert list(map(repr, shown)) == [
        "array([1., 2.])",
        "array(3.)",
        "array([1], dtype=int32)",
        "array([ True])",
        "array([], shape=(0, 3), dtype=int32)",
    ]
    assert f"{shown[0]} {shown[1]:.2f}" == "[1. 2.] 3.00"


def test_as_python_values():
    x = np.array([[1, 2], [3, 4]], "int64")
    assert (x.item(2), x[1, 1].item(), float(x[0, 1]), "abc"[x[0, 0]], 3 in x, 7 in x) == (3, 4, 2.0, "b", True, False)
    assert [[element.shape for element in row] for row in x] == [[(), ()]] * 2
    assert np.zeros((x[0, 1], 5))[:, : x[1, 0]].shape == (2, 3)
    for wrong, error in [(bool, ValueError), (np.ndarray.item, ValueError), (range, TypeError)]:
        with pytest.raises(error):
            wrong(x)
    with pytest.raises(TypeError):
        len(x[0, 0])


@pytest.mark.parametrize("shape", [(), (0, 2), (2,)])
def test_copies_keep_kind_and_shape(shape):
    x = np.zeros(shape, "int32") + 2
    copies = [x.copy(), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), x.astype("int32"), x.as_in_ctx(mx.cpu(1))]
    x[...] = 0
    for twin in copies:
        assert type(twin) is np.ndarray and twin.shape == shape and twin.dtype == "int32" and (twin == 2).all()
    assert x.detach().shape == shape


METHODS = {
    **dict.fromkeys("sum prod mean std var max min all any argmax argmin cumsum argsort squeeze".split(), ()),  # noqa: SIM905
    **dict.fromkeys(("flatten", "ravel", "transpose", "round", "diagonal", "trace"), ()),
    "reshape": (3, -1),
    "swapaxes": (0, 1),
    "repeat": (2,),
    "clip": (1, 3),
    "take": (onp.array([4, 0]),),
    "dot": (onp.ones(3, "float32"),),
}


@pytest.mark.parametrize("name", METHODS)
def test_methods(name):
    values = onp.array([[2.4, 0, 1], [5, 3.6, 4]], "float32")
    expected, result = (getattr(x, name)(*METHODS[name]) for x in (values, np.array(values)))
    assert type(result) is np.ndarray and result.shape == expected.shape and result.dtype == expected.dtype
    onp.testing.assert_allclose(result.asnumpy(), expected, rtol=1e-6)


def test_other_methods_and_signs():
    x = np.array([[2.5, -1.5], [0, 1]])
    assert (x @ x.T).tolist() == [[8.5, -1.5], [-1.5, 1]] and abs(-x).tolist() == [[2.5, 1.5], [0, 1]]
    assert [part.tolist() for part in (~(x > 0)).nonzero()] == [[0, 1], [1, 0]] and round(x[0, 0]) == 2
    assert x.sort() is None and x.tolist() == [[-1.5, 2.5], [0, 1]]


def test_the_two_kinds_share_memory_and_gradients():
    classic = mx.nd.array([1, 2])
    classic.attach_grad()
    with mx.autograd.record():
        x = classic.as_np_ndarray()
        back = (x * x).as_nd_ndarray()
    back.backward()
    x[0] = 7
    assert type(back) is mx.nd.NDArray and classic.asnumpy().tolist() == [7, 2] and x.grad.tolist() == [2, 4]
    assert type(classic + x) is type(mx.nd.relu(x)) is type(npx.relu(classic)) is np.ndarray


def test_conversions_inside_a_graph_pass_gradients():
    block, x = (
        hybridized(lambda F, x: (x.as_nd_ndarray().square().as_np_ndarray(), x.as_nd_ndarray())),
        np.array([1, 2]),
    )
    x.attach_grad()
    with mx.autograd.record():
        block(x + 1)
        results = replayed(block, x)
    mx.autograd.backward(list(results))
    assert list(map(type, results)) == [np.ndarray, mx.nd.NDArray] and x.grad.tolist() == [3, 5]
    assert type(mx.nd.array(x)) is mx.nd.NDArray


def test_numpys_numbers_do_not_widen():
    x = np.ones(2, "float16")
    assert (onp.sqrt(4) * x).dtype == (x / onp.float64(2)).dtype == (onp.int64(2) - x).dtype == "float16"


def test_a_graph_is_specific_to_the_kind_of_array():
    block = hybridized(lambda F, x: x[0] > 0)
    for x in (mx.nd.ones(2), np.ones(2)) * 2:
        block(x)
    assert repr(replayed(block, np.ones(3))) == "array(True)"
    assert replayed(block, mx.nd.ones(3)).asnumpy().tolist() == [1.0]


def test_numpys_functions_take_our_arrays():
    x = np.array([1, 2, 4])
    x.attach_grad()
    with mx.autograd.record():
        total = onp.sum(onp.concatenate([onp.multiply(x, x), onp.ones(3, "float32") * x]))
        with pytest.raises(ValueError, match="no gradient flows"):
            onp.add.accumulate(x)
    total.backward()
    assert x.grad.tolist() == [3, 5, 9] and repr(onp.add.accumulate(x)) == "array([1., 3., 7.])"
    host = before = onp.zeros(3)
    host += x
    assert host is before and host.tolist() == [1, 2, 4]
    onp.put(x, [0], [9])
    assert x.tolist() == [9, 2, 4] and onp.allclose(x, [9, 2, 4])


def test_switches(numpy_mode):
    seen = []
    thread = threading.Thread(target=lambda: seen.append(mx.is_np_array()))
    thread.start()
    thread.join()
    with mx.np_array(False), mx.np_shape(False):
        seen += [npx.is_np_array(), npx.is_np_shape()]
    assert seen == [False] * 3 and npx.is_np_array() and npx.is_np_shape()
    for wrong in (lambda: npx.set_np(shape=False), lambda: mx.set_np_shape(False)):
        with pytest.raises(ValueError, match="need NumPy's shapes"):
            wrong()


def test_numpys_shapes_on_classic_arrays_and_symbols():
    x = mx.sym.var("x").as_np_ndarray()
    with mx.np_shape():
        assert mx.nd.zeros(()).shape == mx.nd.ones(3)[0].shape == ()
        assert [(x * 2).infer_shape_partial(x=shape)[1] for shape in [(-1, 2), (0, 2), (), None]] == [
            [(-1, 2)],
            [(0, 2)],
            [()],
            [None],
        ]
    assert mx.nd.ones(3)[0].shape == (1,)


def test_symbols_run_and_differentiate_in_an_executor():
    x = mx.sym.var("x").as_np_ndarray()
    executor = ((x[-1] + mx.sym.np.ones(2)) ** 2).sum().simple_bind(mx.cpu(), x=(2, 2))
    assert executor.forward(True, x=np.array([[0, 0], [1, 2]]))[0].asnumpy() == 13
    executor.backward()
    assert executor.grad_dict["x"].asnumpy().tolist() == [[0, 0], [4, 6]]


def test_files(tmp_path):
    arrays = {"number": np.array(2), "empty": np.zeros((0, 3)), "mask": np.array([1, 0], "bool")}
    npx.save(tmp_path / "a", arrays)
    assert repr(npx.load(tmp_path / "a")) == repr(arrays)
    npx.save(tmp_path / "a", np.ones(1))
    assert (tmp_path / "a").read_bytes()[24:28] == b"\xca\xfa\x93\xf9"  # the only record that MXNet's npx.load reads


def test_samplers():
    npx.random.seed(1)
    first = npx.random.normal_n()
    npx.random.seed(1)
    assert first.shape == () and first == npx.random.normal_n()
    centres = np.array([0, 10])
    centres.attach_grad()
    with mx.autograd.record():
        normal = npx.random.normal_n(centres, 2, batch_shape=4000)
    normal.backward()
    assert centres.grad.tolist() == [4000, 4000]
    uniform, coins = npx.random.uniform_n(-2, centres, 4000), npx.random.bernoulli(logit=centres, size=(4000, 2))
    measured = [
        normal.mean(0),
        normal.std(0),
        uniform.mean(0),
        coins.mean(0) * 5,
        npx.random.bernoulli(0.2, size=(4000, 2)).mean(0) * 5,
    ]
    onp.testing.assert_allclose(np.stack(measured).asnumpy(), [[0, 10], [2, 2], [-1, 4], [2.5, 5], [1, 1]], atol=0.2)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: npx.random.bernoulli(1.5), "between 0 and 1"),
        (lambda: npx.random.bernoulli(0.5, 0.5), "either prob or logit"),
        (lambda: npx.random.normal_n(0, -1), "scale"),
        (lambda: npx.constraint_check(np.zeros(2) > 0, "not positive"), "not positive"),
        (lambda: npx.reshape(np.zeros((2, 3)), (-3, -1)), "drops an axis of size 1"),
        (lambda: npx.reshape(np.zeros((2, 3)), (0, -1)), "does not fit"),
        (lambda: npx.sofmax, "Did you mean 'softmax'"),
        (lambda: mx.sym.var("x").as_np_ndarray() + np.ones(1), "Make it a variable"),
    ],
)
def test_mistakes(call, says):
    with pytest.raises(mx.MXNetError, match=says):
        call()
