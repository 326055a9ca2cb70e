"""export_block: open sizes, pinned sizes, indexing, writes, loops and branches."""

import math
import sys

import numpy as np
import pytest

import regluon as mx
from helpers import Lambda, close, sample
from regluon.gluon import nn, rnn
from regluon.onnx import _files

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
onnxruntime.set_default_logger_severity(4)


class Exported:
    """A block's file. Calling it runs both on random inputs of some shapes, and compares them."""

    def __init__(self, block, path, *shapes, **options):
        self.block = block if isinstance(block, mx.gluon.Block) else Lambda(block)
        self.block.initialize(mx.init.Uniform(0.5))
        self.path = mx.onnx.export_block(self.block, path, *(sample(*shape) for shape in shapes), **options)
        onnx.checker.check_model(self.path, full_check=True)
        self.session = onnxruntime.InferenceSession(self.path)
        self.shapes = [x.shape for x in self.session.get_inputs()]

    def run(self, *arrays):
        return self.session.run(
            None, {x.name: y.asnumpy() for x, y in zip(self.session.get_inputs(), arrays, strict=True)}
        )

    def __call__(self, *shapes, seed=1):
        arrays = [sample(*shape, seed=seed + position) for position, shape in enumerate(shapes)]
        actual, expected = self.run(*arrays), self.block(*arrays)
        for got, wanted in zip(actual, expected if isinstance(expected, (list, tuple)) else [expected], strict=True):
            close(got, wanted, 1e-4)
        return actual


@pytest.fixture
def export(tmp_path):
    return lambda block, *shapes, **options: Exported(block, tmp_path / "model.onnx", *shapes, **options)


def sequential(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def test_a_decoder_doubles_any_size(export):
    double = Lambda(lambda F, x: F.contrib.BilinearResize2D(x, height=x.shape[2] * 2, width=x.shape[3] * 2))
    model = export(sequential(nn.Conv2D(3, 1), double, nn.BatchNorm()), (2, 5, 6, 6))
    assert model.shapes == [["data_0", 5, "data_2", "data_3"]]
    assert model((3, 5, 7, 11))[0].shape == (3, 3, 14, 22)


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_a_window_follows_the_input(export, kind):
    def quadrants(F, x):
        window = (x.shape[2] // 2, x.shape[3] // 2)
        return F.Pooling(x, kernel=window, stride=window, pool_type=kind)

    model = export(sequential(nn.Conv2D(4, 3), Lambda(quadrants), nn.Dense(7)), (5, 3, 18, 18))
    for shape in [(5, 3, 18, 18), (2, 3, 10, 34), (1, 3, 21, 9)]:
        model(shape)


def test_zero_padding_is_kept_before_a_maximum(export):
    def body(F, x):
        return F.Pooling(F.pad(x - 2, mode="constant", pad_width=(0, 0, 0, 0, 1, 1, 1, 1)), kernel=(3, 3))

    assert export(body, (1, 1, 4, 4), dynamic=False)((1, 1, 4, 4))[0].max() == 0


def write_to_a_row(F, x):
    y = x * 2
    row, flat = y[1], y.reshape(-1)
    row[1:] = 7
    flat += 1
    return y, row, flat


def add_to_a_column(F, x):
    y = x.copy()
    y[:, 0] += 5
    y[-1, ::2] = y[0, ::2]
    return y


def write_to_the_input(F, x):
    x *= 2
    x[0] = 1
    return x + 1


def write_at_indices(F, x):
    y = F.zeros(x.shape)
    y[F.array([0, 2]), :, F.array([1, 0])] = x[:2, :, 0]
    return y


SIZED = {
    "arithmetic": lambda F, x: x * (x.shape[0] % 3 - x.shape[1] // -2) / x.shape[2] ** 0.5 + math.ceil(x.shape[1] / 4),
    "numpy on sizes": lambda F, x: x / np.sqrt(x.shape[-1]) * round(x.shape[1] / 2),
    "reshape": lambda F, x: x.reshape(x.shape[0] * x.shape[1], -1).reshape((-4, -1, x.shape[1], -2)).reshape(0, -3),
    "creation": lambda F, x: (
        F.arange(x.shape[1]),
        F.ones((x.shape[0], 2)),
        F.eye(x.shape[2]),
        F.linspace(0, 1, x.shape[0]),
    ),
    "slices": lambda F, x: (x[:, : x.shape[1] // 2], x[::-1, -9::-2], x[x.shape[0] - 1], x[..., None, -1], x[1, 2, 0]),
    "index arrays": lambda F, x: (x[:, F.array([1, -1])], x[[0, 1], :, [1, 0]], x[:, [[0], [2]], [1, 0]], x[1, :, [0]]),
    "tile and repeat": lambda F, x: F.repeat(F.tile(x, (x.shape[1], 1)), repeats=x.shape[0], axis=0),
    "topk": lambda F, x: F.topk(x, axis=1, k=x.shape[1] - 1, ret_typ="both"),
    "logsumexp": lambda F, x: F.logsumexp(x * 500, axis=1),
    "sizes and inputs as results": lambda F, x: (x, x.shape[1] * 2, 3, x),
    "sized by values": lambda F, x: (
        y := F.contrib.boolean_mask(x, x[:, 0, 0] > -0.5),
        F.ones(y.shape[0]) * y.shape[0],
    ),
    **{f.__name__: f for f in (write_to_a_row, add_to_a_column, write_to_the_input, write_at_indices)},
}


@pytest.mark.parametrize("name", SIZED)
def test_every_axis_stays_open(export, name):
    model = export(SIZED[name], (3, 4, 2))
    model((3, 4, 2)), model((5, 7, 6))


def test_a_write_to_a_slice_that_is_a_view_only_at_some_sizes(export):
    def body(F, x):
        y = x + 0
        y[:, 1][:] = 9
        return y

    for shape in [(1, 3), (2, 3)]:
        with pytest.warns(UserWarning, match="fixes axis 0"):
            assert (9 in export(body, shape)(shape)[0]) == (shape[0] == 1)


def test_python_that_acts_on_a_size_fixes_just_that_axis(export):
    def rows(F, x):
        return sum(x[:, :, row] for row in range(x.shape[2]))

    with pytest.warns(UserWarning, match=rf"axis 2 of data at 6.*test_blocks.py:{rows.__code__.co_firstlineno + 1}\)"):
        model = export(sequential(nn.Conv2D(2, 3), nn.MaxPool2D(), Lambda(rows)), (1, 3, 6, 8))
    assert model.shapes == [["data_0", 3, 6, "data_3"]]
    model((2, 3, 6, 12))
    with pytest.raises(Exception, match="invalid dimensions"):
        model.run(sample(1, 3, 8, 8))


def test_an_attribute_that_onnx_needs_constant_fixes_its_axis(export):
    with pytest.warns(UserWarning, match="axis 1 of data at 4.*LeakyReLU"):
        model = export(lambda F, x: F.LeakyReLU(x, slope=1 / x.shape[1]), (2, 4))
    model((5, 4))


def test_a_check_on_a_size_that_a_weight_fixes_is_silent(export):
    checked = Lambda(lambda F, x: x + 1 if x.shape[1] == 4 else x)
    export(sequential(checked, nn.Conv1D(4, 1), nn.MaxPool1D(), checked), (1, 4, 6))((2, 4, 9))


def test_sizes_that_must_agree_stay_open_and_are_checked(export):
    model = export(lambda F, x, y: x + y if x.shape[0] == y.shape[0] else x - y, (2, 3), (2, 3))
    model((5, 3), (5, 3))
    with pytest.raises(Exception, match="fail a check on sizes"):
        model.run(sample(5, 3), sample(1, 3))


def test_a_check_inside_a_loop(export):
    def body(F, x):
        return F.contrib.foreach(lambda row, _: (row * 2 if row.shape[0] > 2 else row, []), x, [])[0]

    with pytest.warns(UserWarning, match="decides something"):
        model = export(body, (2, 4))
    model((5, 3))
    with pytest.raises(Exception, match="fail a check on sizes"):
        model.run(sample(2, 2))


def test_squeeze_never_keeps_an_axis_that_the_block_drops(export):
    with pytest.warns(UserWarning, match="fixes axis 1 of data at 1"):
        model = export(lambda F, x: x.squeeze(), (2, 1, 3))
    model((4, 1, 2))
    with pytest.raises(Exception, match="squeeze without an axis"):
        model.run(sample(1, 1, 2))


def test_named_axes_and_names(export):
    options = {"dynamic": [("batch", 3), ("batch", None)], "input_names": ["x", "y"], "output_names": "joined"}
    model = export(lambda F, x, y: F.concat(x, y), (2, 3), (2, 4), **options)
    assert model.shapes == [["batch", 3], ["batch", "y_1"]]
    assert [(x.name, x.shape[0]) for x in model.session.get_outputs()] == [("joined", "batch")]
    model((4, 3), (4, 1))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: rnn.LSTM(4, 2, bidirectional=True, layout="NTC"),
        lambda: rnn.GRU(4, 2),
        lambda: rnn.RNN(4),
        lambda: rnn.LSTM(4, projection_size=2, bidirectional=True),
    ],
)
def test_recurrent_layers_take_any_length_and_batch(export, layer):
    export(layer(), (5, 2, 3))((7, 4, 3))


def test_foreach(export):
    def scan(F, x):
        def step(row, states):
            total = F.tanh(net.dense(row) + states[0])
            return [total * x.shape[0], row.sum()], [total, F.concat(states[1], row)]

        outputs, states = F.contrib.foreach(step, x, [F.zeros((x.shape[1], 4)), x[0]])
        return *outputs, *states

    net = Lambda(scan, dense=nn.Dense(4))
    export(net, (3, 2, 5))((6, 3, 5))


def test_while_loop(export):
    def grow(F, x):
        outputs, states = F.contrib.while_loop(
            lambda y: y.abs().sum() < 20, lambda y: (y + 1, y * 2), x, max_iterations=6
        )
        return outputs, *(states if isinstance(states, list) else [states])

    model = export(grow, (2, 3))
    assert not model((4, 3))[0][-1].any()
    assert model((1, 1), seed=0)[0].all()
    outputs, state = model.run(mx.nd.ones((5, 5)))
    close(outputs, np.zeros((6, 5, 5))), close(state, np.ones((5, 5)))


def test_cond(export):
    model = export(lambda F, x: F.contrib.cond(x.sum() > 0, lambda: x[:1] * 2, lambda: x).sum(axis=1), (2, 3))
    assert {len(model((4, 2), seed=seed)[0]) for seed in range(6)} == {1, 4}


def test_random_numbers_have_their_distribution(export):
    def draw(F, x):
        return F.random.normal(3, 2, x.shape), F.random.uniform_like(x, 1, 5), F.Dropout(x * 0 + 1, 0.25, "always")

    normal, uniform, kept = export(draw, (2,)).run(sample(20000))
    close([normal.mean(), normal.std(), uniform.min(), uniform.max()], [3, 2, 1, 5], 0.05)
    close([kept.mean(), (kept == 0).mean()], [1, 0.25], 0.03)


def test_each_row_of_draws_has_its_own_parameters(export):
    def draw(F, x):
        return F.sample_normal(x, x * x, shape=5000), F.sample_uniform(x, x * 3, shape=5000)

    normal, uniform = export(draw, (2,)).run(mx.nd.array([0.5, 1, 1.2]))
    close([normal.mean(1), normal.std(1)], [[0.5, 1, 1.2], [0.25, 1, 1.44]], 0.07)
    close([uniform.min(1), uniform.max(1)], [[0.5, 1, 1.2], [1.5, 3, 3.6]], 0.02)


def test_numpy_examples_and_plain_arguments(tmp_path):
    block, ids = Lambda(lambda F, x, ids, factor: F.take(x, ids) * factor), np.array([1, 0, 1])
    path = mx.onnx.export_block(block, tmp_path / "model.onnx", np.ones((2, 2)), ids, 3)
    (output,) = onnxruntime.InferenceSession(path).run(None, {"data0": np.eye(2, dtype="float32"), "data1": ids})
    close(output, np.eye(2)[ids] * 3)


def test_bfloat16_is_refused(tmp_path):
    with pytest.raises(NotImplementedError, match="bfloat16 cannot be exported"):
        mx.onnx.export_block(Lambda(lambda F, x: x.astype("bfloat16") * 2), tmp_path / "model.onnx", sample(2))


@pytest.mark.parametrize("name", ["resnet18_v2", "mobilenetv2_0.25", "squeezenet1.1"])
def test_the_model_zoo(export, name):
    net = mx.gluon.model_zoo.vision.get_model(name, classes=5)
    net.initialize(mx.init.Xavier(magnitude=4))
    net.initialize = lambda init: None
    model = export(net, (1, 3, 224, 224))
    model((2, 3, 224, 224) if name.startswith("squeeze") else (2, 3, 40, 56))
    weights = {weight.name for weight in onnx.load(model.path).graph.initializer}
    assert {name for name in net.collect_params() if name.endswith("weight")} <= weights


def test_unsupported_operators_are_named_together_and_the_old_file_stays(tmp_path):
    def body(F, x):
        F.linalg.inverse(x)  # unused
        return F.contrib.cond(x.sum(), lambda: F.gammaln(x), lambda: x) + F.erfinv(x)

    (path := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(NotImplementedError, match="no conversion for erfinv, gammaln\\."):
        mx.onnx.export_block(Lambda(body), path, sample(2, 2))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_block_with_state_is_refused_and_unchanged(tmp_path):
    def body(F, x):
        total[:] += x
        return total * 2

    total = mx.nd.zeros(2)
    with pytest.raises(NotImplementedError, match=r"test_blocks.py:\d+.*writes to a parameter"):
        mx.onnx.export_block(Lambda(body), tmp_path / "model.onnx", sample(2))
    close(total, [0, 0])


def test_a_block_that_reads_values_is_refused(export):
    with pytest.raises(mx.MXNetError, match=r"cannot be exported, because .*test_blocks.py"):
        export(lambda F, x: x * x.sum().asscalar(), (2,))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dynamic": [(None, 4)]}, r"must be \[\(2, 3\)\]"),
        ({"dynamic": [("n", "n")]}, "one size"),
        ({"input_names": ["a", "b"]}, "must hold 1 name"),
        ({"output_names": ["data"]}, "different names"),
    ],
)
def test_bad_options(export, options, message):
    with pytest.raises(ValueError, match=message):
        export(lambda F, x: x + 1, (2, 3), **options)


def test_float64_without_a_kernel_is_announced(tmp_path):
    with pytest.warns(UserWarning, match="no float64 form of erf"):
        mx.onnx.export_block(Lambda(lambda F, x: F.erf(x)), tmp_path / "model.onnx", sample(2, dtype="float64"))


def test_large_weights_go_to_a_file_beside_the_model(export, monkeypatch, tmp_path):
    monkeypatch.setattr(_files, "LARGEST_FILE", 10_000)
    export(sequential(nn.Dense(100), nn.Dense(30)), (2, 50))((3, 50))
    sizes = {file.name: file.stat().st_size for file in tmp_path.iterdir()}
    assert sizes.keys() == {"model.onnx", "model.onnx.data"} and sizes["model.onnx"] < 10_000


def test_a_missing_extra_says_how_to_install_it(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"pip install 'regluon\[onnx\]'"):
        export(lambda F, x: x, (2,))
    assert "Convolution" in mx.onnx.get_operator_support()
