"""regluon's own kernels against PyTorch's, in hybridized blocks, at each vector width that this machine can run."""

import functools
import platform
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import regluon as mx
from helpers import close, hybridized, kernels_of, replayed, sample
from regluon import autograd, nd
from regluon._compiler import alone, effects
from regluon._compiler.native import narrowing, products
from regluon._compiler.passes import regions
from regluon._native import library
from regluon.gluon import nn, rnn

pytestmark = pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")
quick = settings(max_examples=20, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
CHANNELS = st.sampled_from([1, 3, 8, 16, 17, 40, 70, 150])
ACTIVATIONS = [lambda x: x, nd.relu, lambda x: x.clip(-0.2, 0.3), nd.LeakyReLU, nd.tanh]


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@pytest.fixture(scope="module", params=["", "-mno-avx512f", "-mno-avx"], autouse=True)
def _vector_width(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if request.param:
            if platform.machine() != "x86_64":
                pytest.skip("these widths are x86's")
            library.compile_into(path := tmp_path_factory.mktemp("kernels") / "kernels.so", request.param, "-O1")
            patch.setattr(library, "kernels", library.open_library(path))
        patch.setattr(products, "beats_torch", lambda: True)
        patch.setattr(regions, "_WORTH_A_CALL", 0)
        patch.setattr(alone, "OPERATORS", ())  # so that the imperative block is torch's
        patch.setattr(torch, "get_num_threads", lambda: 3)  # shares that are not equal
        yield


def near(actual, expected):
    scale = max(np.abs(expected.asnumpy()).max(initial=0), 1e-3)
    close(actual / scale, expected / scale, 2e-5)


def gradients(function, arrays, block):
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        output = function(*arrays)
    output.backward(sample(*output.shape, seed=9))
    learned = [p.grad() for p in block.collect_params().values() if p.grad_req != "null"]
    return [output, *(grad.copy() for grad in (*(array.grad for array in arrays), *learned))]


def same_when_training(block, *shapes):
    arrays = [sample(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    gradients(block, [array * 2 for array in arrays], block)
    ours = gradients(lambda *inputs: replayed(block, *inputs), arrays, block)
    for actual, expected in zip(ours, gradients(lambda *inputs: block.body(nd, *inputs), arrays, block), strict=True):
        near(actual, expected)
    assert kernels_of(block)


@quick
@given(CHANNELS, CHANNELS, pairs(1, 4), pairs(1, 3), pairs(0, 3), pairs(1, 2), pairs(7, 20), st.data())
def test_any_convolution(channels, filters, kernel, stride, pad, dilate, size, data):
    kind, activation = data.draw(st.integers(0, 2)), data.draw(st.sampled_from(ACTIVATIONS))
    channels, filters, groups = [(channels, filters, 1), (channels,) * 3, (3 * channels, 3 * filters, 3)][kind]
    conv = nn.Conv2D(
        filters, kernel, stride, pad, dilate, groups, use_bias=data.draw(st.booleans()), bias_initializer="normal"
    )
    block = hybridized(lambda F, x: activation(conv(x) + conv(x * x)), conv=conv)
    block(sample(1, channels, 7, 7))
    near(replayed(block, x := sample(2, channels, *size)), block.body(nd, x))
    block.body = lambda F, x: conv(x * 2)
    same_when_training(block, (2, channels, *size))


@quick
@given(st.integers(9, 40), st.integers(1, 8), pairs(1, 50), st.sampled_from(ACTIVATIONS[:2]), st.booleans())
def test_a_convolution_of_the_input_to_a_few_planes(channels, filters, size, activation, use_bias):
    conv = nn.Conv2D(filters, 1, use_bias=use_bias, bias_initializer="normal")
    block = hybridized(lambda F, x: conv(activation(x)), conv=conv)
    block(sample(1, channels, 3, 3))
    x = sample(2, channels, *size)
    x[0, -1, 0, 0] = np.nan
    close(replayed(block, x), block.body(nd, x))
    assert kernels_of(block) == {"mix_planes"}


@quick
@given(CHANNELS, CHANNELS, pairs(2, 4), pairs(1, 3), pairs(0, 1), pairs(1, 2), pairs(2, 12), st.integers(1, 2))
def test_any_deconvolution(channels, filters, kernel, stride, pad, dilate, size, groups):
    extra = [step - 1 for step in stride]
    layer = nn.Conv2DTranspose(filters * groups, kernel, stride, pad, extra, dilate, groups, bias_initializer="normal")
    same_when_training(hybridized(lambda F, x: layer(x * 2), layer=layer), (2, channels * groups, *size))


@quick
@given(CHANNELS, CHANNELS, st.integers(1, 5), st.integers(1, 3), st.integers(0, 4), st.integers(10, 50))
def test_a_convolution_along_a_sequence(channels, filters, kernel, stride, pad, length):
    conv = nn.Conv1D(filters, kernel, stride, pad, dilation=2)
    same_when_training(hybridized(lambda F, x: conv(x * 2), conv=conv), (3, channels, length))


@quick
@given(
    st.sampled_from([16, 23, 64, 135]), st.sampled_from([16, 35, 80, 390]), pairs(0, 2), pairs(3, 30), st.integers(1, 5)
)
def test_winograd(channels, filters, pad, size, batch):
    conv, norm = nn.Conv2D(filters, 3, padding=pad, use_bias=False), nn.BatchNorm()
    block = hybridized(lambda F, x: norm(conv(x * 2)), conv=conv, norm=norm)
    block(sample(1, channels, 3, 3))
    near(replayed(block, x := sample(batch, channels, *size)), block.body(nd, x))
    same_when_training(block, (batch + 8, channels, *size))


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_what_is_not_finite_spreads_no_further_than_its_window(odd):
    conv = nn.Conv2D(16, 3, padding=1, in_channels=16)
    block, x = hybridized(lambda F, x: F.relu(conv(x) + x), conv=conv), sample(2, 16, 24, 24)
    block(x)
    x[1, 5, 9, 10] = odd
    close(replayed(block, x), block.body(nd, x))


def test_winograd_s_second_try_still_has_the_residual():
    conv, other = nn.Conv2D(16, 3, padding=1), nn.Conv2D(16, 1)
    block = hybridized(lambda F, x: conv(x) + other(x * 2), conv=conv, other=other)
    block(x := sample(1, 16, 24, 24))
    x[0, 5, 9, 10] = np.nan
    close(replayed(block, x), block.body(nd, x))


def test_the_data_s_gradient_through_a_dilated_convolution():
    conv = nn.Conv2D(5, (3, 2), padding=1, dilation=(2, 3))
    same_when_training(hybridized(lambda F, x: conv(x * 2), conv=conv), (2, 16, 9, 8))


@quick
@given(CHANNELS, pairs(1, 20), st.integers(2, 4), st.booleans(), st.booleans())
def test_batch_norm_in_training(channels, size, batch, frozen, scaled):
    conv = nn.Conv2D(channels, 1, use_bias=False, weight_initializer=mx.init.Uniform(1))
    starts = {f"{name}_initializer": mx.init.Uniform(1) for name in ("gamma", "beta", "running_mean")}
    norm = nn.BatchNorm(epsilon=0.1, use_global_stats=frozen, scale=scaled, **starts)
    block = hybridized(lambda F, x: norm(conv(x * 2)).tanh(), conv=conv, norm=norm)
    same_when_training(block, (batch, 3, *size))
    assert ("normalize" in kernels_of(block)) != frozen


@pytest.mark.parametrize("fill", [-100, -32768, 1e30])
def test_a_fill_for_missing_data_leaves_its_neighbours_alone(fill):
    conv, x = nn.Conv2D(40, 3, padding=1, in_channels=16), sample(2, 16, 30, 30)
    x[:, :, :, 22:] = fill
    block = hybridized(lambda F, x: conv(x * 1)[:, :, :, :21], conv=conv)
    block(x)
    near(replayed(block, x), block.body(nd, x))
    gradients(block, [x], block)
    ours = gradients(lambda x: replayed(block, x), [x], block)
    for actual, expected in zip(ours, gradients(lambda x: block.body(nd, x), [x], block), strict=True):
        near(actual, expected)


def test_a_window_of_zeros_gives_an_exact_zero():
    conv, x = nn.Conv2D(16, 3, use_bias=False), sample(2, 16, 32, 32)
    x[:, :, 9:22, 5:19] = 0
    block = hybridized(lambda F, x: conv(x) == 0, conv=conv)
    block(x)
    close(replayed(block, x), block.body(nd, x), 0)


@quick
@given(st.integers(1, 8), st.sampled_from([1, 7, 64, 131, 5000]), st.sampled_from([1, 3, 4, 50, 333]), st.data())
def test_a_dense_layer_on_few_rows(rows, depth, units, data):
    flatten, use_bias, strided = (data.draw(st.booleans()) for _ in range(3))
    dense = nn.Dense(units, flatten=flatten, use_bias=use_bias, bias_initializer="normal")
    block = hybridized(lambda F, x: dense(x.transpose((2, 1, 0)) if strided else x), dense=dense)
    shape = (depth, 1, rows) if strided else (rows, 1, depth)
    block(sample(*shape, seed=1))
    near(replayed(block, x := sample(*shape)), block.body(nd, x))
    assert "product" in kernels_of(block)


def test_a_dense_layer_over_a_long_axis():
    block, x = hybridized(lambda F, x: F.FullyConnected(x, x, num_hidden=2, no_bias=True)), nd.full((2, 500_000), 0.1)
    block(x)
    near(replayed(block, x), nd.full((2, 2), 5000))


def test_a_product_over_a_long_axis():
    block, x = hybridized(lambda F, x: F.dot(x, x, transpose_b=True)), nd.full((16, 512 * 512), 0.1)
    block(x)
    near(replayed(block, x), nd.full((16, 16), 512 * 512 * 0.01))
    assert "product" in kernels_of(block)


def test_an_exact_zero_stays_one_where_relu_learns():
    conv = nn.Conv2D(16, 3, in_channels=16)
    x = sample(4, 16, 24, 24) * (sample(4, 1, 24, 24, seed=1) > 0.9)
    block = hybridized(lambda F, x: F.relu(conv(x)), conv=conv)
    gradients(block, [x], block)
    near(gradients(block, [x], block)[-1], gradients(lambda x: block.body(nd, x), [x], block)[-1])


def test_gradients_of_gradients():
    conv, norm, dense = nn.Conv2D(16, 3, use_bias=False), nn.BatchNorm(), nn.Dense(16, in_units=16 * 36)
    block, found = hybridized(lambda F, x: dense(norm(conv(x * 1)).tanh()), conv=conv, norm=norm, dense=dense), []
    for function in (block, block, lambda x: block.body(nd, x)):
        (x := sample(16, 16, 8, 8)).attach_grad()
        with autograd.record():
            penalty = autograd.grad(function(x), [x], create_graph=True)[0].square()
        penalty.backward()
        found.append([conv.weight.grad().copy(), dense.weight.grad().copy(), x.grad])
    for actual, expected in zip(*found[1:], strict=True):
        near(actual, expected)


@pytest.mark.parametrize("shape", [(16, 16), (2, 16, 8, 8)])
def test_a_gradient_that_torch_knows_to_be_zero(shape):
    layer = nn.Dense(16) if len(shape) == 2 else nn.Conv2D(1, 3)
    block, found = hybridized(lambda F, x: layer(x).abs(), layer=layer), []
    for function in (block, block, lambda x: block.body(nd, x)):
        (x := sample(*shape)).attach_grad()
        with autograd.record():
            penalty = autograd.grad(function(x), [x], create_graph=True)[0].square()
        penalty.backward()
        found.append(layer.weight.grad().copy())
    near(*found[1:])


def test_a_convolution_that_counts_is_exact():
    count = nn.Conv2D(16, 3, padding=1, use_bias=False, weight_initializer="ones")
    block, mask = hybridized(lambda F, x: count(x) == 0, count=count), (sample(1, 1, 32, 32) > 0.8).tile((1, 16, 1, 1))
    block(mask)
    close(replayed(block, mask), block.body(nd, mask))


def test_under_torch_s_autocast():
    dense = nn.Dense(8)
    block, x = hybridized(lambda F, x: (dense(x) * 2).tanh(), dense=dense), sample(40, 4)
    block(x)
    with torch.autocast("cpu"):
        assert torch.equal(replayed(block, x)._data, block.body(nd, x)._data)


@quick
@given(CHANNELS, pairs(2, 4), pairs(1, 3), pairs(0, 1), pairs(4, 30), st.data())
def test_pooling(channels, kernel, stride, pad, size, data):
    options = {
        "pool_type": data.draw(st.sampled_from(["max", "max", "avg", "sum"])),
        "pooling_convention": data.draw(st.sampled_from(["valid", "full"])),
        "count_include_pad": data.draw(st.booleans()),
    }
    block = hybridized(lambda F, x: F.Pooling(x * 2, kernel=kernel, stride=stride, pad=pad, **options))
    block(sample(1, channels, 4, 4))
    (x := sample(2, channels, *size))[1, 0, 1, 2] = np.nan
    close(replayed(block, x), block.body(nd, x))
    same_when_training(block, (2, channels, *size))


ROWWISE = {
    "softmax": lambda x, axis: nd.softmax(x, axis=axis, temperature=0.5),
    "log_softmax": lambda x, axis: nd.log_softmax(x, axis=axis),
    "LayerNorm": lambda x, axis: nd.LayerNorm(x, *[x.mean(axis, exclude=True) + 1] * 2, axis=axis, eps=0.1),
    "sum": lambda x, axis: x.sum(axis) * x.mean((axis, (axis + 2) % 3)).sum(),
    "max": lambda x, axis: x.max(axis),
    "joined": lambda x, axis: nd.concat(x.swapaxes(0, 2)[::-2].swapaxes(0, 2), x, dim=2).repeat(2, axis),
}


@quick
@given(st.tuples(*[st.sampled_from([2, 3, 9, 33, 70])] * 3), st.integers(0, 2), st.permutations(range(3)))
def test_along_any_axis_of_any_layout(shape, axis, order):
    for function in ROWWISE.values():
        same_when_training(hybridized(lambda F, x, f=function: f((x * 2).transpose(tuple(order)), axis)), shape)


def test_a_cell_over_many_steps_and_other_lengths():
    cell, table = mx.gluon.rnn.GRUCell(20, input_size=5), nn.Embedding(7, 5)
    block = hybridized(
        lambda F, x: cell.unroll(9, table(x * 3.5 + 3.5), merge_outputs=True)[0].pick(x + 1), cell=cell, table=table
    )
    for batch in (1, 4, 37):
        same_when_training(block, (batch, 9))


@quick
@given(
    st.tuples(*[st.sampled_from([16, 17, 50, 64, 130, 400])] * 3),
    st.booleans(),
    st.booleans(),
    st.sampled_from([(), (2,), (2, 2)]),
)
def test_matrix_products(sizes, left, right, batch):
    rows, depth, columns = sizes
    multiply = nd.batch_dot if batch else nd.dot
    block = hybridized(lambda F, a, b: multiply(a, b, transpose_a=left, transpose_b=right).sum(axis=-2))
    same_when_training(
        block,
        batch + ((depth, rows) if left else (rows, depth)),
        batch + ((columns, depth) if right else (depth, columns)),
    )
    dense = nn.Dense(columns, flatten=left, bias_initializer="normal")
    same_when_training(hybridized(lambda F, x: dense(x), dense=dense), (rows, *batch, depth))


@quick
@given(st.sampled_from([1, 3, 20]), pairs(1, 40), pairs(1, 700), st.booleans(), st.booleans())
def test_resizing(channels, size, target, corners, after_convolution):
    conv = nn.Conv2D(channels, 1, in_channels=channels)

    def body(F, x, like):
        source = conv(x) if after_convolution else x
        return F.contrib.BilinearResize2D(source, height=like.shape[0], width=like.shape[1], align_corners=corners)

    block = hybridized(body, conv=conv)
    block(sample(1, channels, 2, 2), sample(3, 3))
    near(replayed(block, x := sample(2, channels, *size), like := sample(*target)), body(nd, x, like))
    assert "resize" in kernels_of(block)
    x[0, 0, -1, -1] = np.nan
    close(replayed(block, x, like := sample(size[0], target[1])), body(nd, x, like), 1e-4)


@quick
@given(st.sampled_from([1, 5, 16, 37]), st.sampled_from([1, 6, 7, 20]), st.integers(1, 2), st.booleans(), st.data())
def test_recurrent_layers(units, batch, layers, both_ways, data):
    kind = data.draw(st.sampled_from([rnn.LSTM, rnn.GRU, rnn.RNN, functools.partial(rnn.RNN, activation="tanh")]))
    layer = kind(units, layers, bidirectional=both_ways, input_size=3, h2h_bias_initializer="normal")

    def body(F, x, *states):
        output, last = layer(x * 2, list(states))
        return F.concat(*(each.reshape(-1) for each in (output, *last)), dim=0)

    block, states = hybridized(body, layer=layer), [info["shape"] for info in layer.state_info(batch)]
    for steps in (4, 1, 9):
        same_when_training(block, (steps, batch, 3), *states)
    assert "recur" in kernels_of(block)
    arrays = [sample(*shape) for shape in [(5, batch, 3), *states]]
    block(*arrays)
    near(replayed(block, *arrays), body(nd, *arrays))


@quick
@given(st.sampled_from([1, 9, 700]), st.sampled_from([-1, 1, 30]), st.booleans(), st.integers(0, 99))
def test_suppression_with_ties_and_nan(count, topk, force, seed):
    def body(F, rows, chances, offsets):
        options = {"overlap_thresh": 0.25, "topk": topk, "id_index": 0, "background_id": 0, "force_suppress": force}
        anchors = rows[:1, :, 2:] / 8
        found = F.contrib.MultiBoxDetection(
            chances, offsets, anchors, threshold=0.3, nms_topk=topk, force_suppress=force
        )
        return F.concat(F.contrib.box_nms(rows, **options), found)

    rows = (sample(2, count, 6, seed=seed) * 2 + nd.array([2, 1, 2, 2, 5, 5])).round()
    arrays = rows, (sample(2, 4, count, seed=seed) * 4).round() / 4, nd.zeros((2, 4 * count))
    rows[1, count // 2, seed % 6] = arrays[1][0, 2, count // 3] = np.nan
    block = hybridized(body)
    block(*arrays)
    close(replayed(block, *arrays), body(nd, *arrays))
    assert {"survivors", "detections"} <= kernels_of(block)


CUTS = {
    "first": lambda F, y: F.slice_axis(y, axis=1, begin=0, end=1),
    "last": lambda F, y: y[:, -1],
    "turned": lambda F, y: F.slice(y.transpose((1, 0, 2)), begin=(1, 0, 0), end=(3, None, None)),
    "swapped": lambda F, y: y.swapaxes(2, 1)[..., -2:],
    "of the batch": lambda F, y: y[1:],
    "two": lambda F, y: y[:, :1] + y[:, 1:2],
    "of the units": lambda F, y: y[..., :2],
    "and the whole": lambda F, y: y[:, :1] + y,
}


@pytest.mark.parametrize("name", CUTS)
def test_rows_that_a_slice_drops_are_not_computed(name, monkeypatch):
    def body(F, x, shift):
        x = F.batch_dot(F.batch_dot(x, x, transpose_b=True).softmax(), x)
        return CUTS[name](F, norm(x + dense(F.LeakyReLU(x * shift + x[:, :1], act_type="gelu")))) * 2

    dense, norm = nn.Dense(5, flatten=False), nn.LayerNorm()
    block, operand = hybridized(body, dense=dense, norm=norm), mock.Mock(wraps=narrowing._bounds)
    monkeypatch.setattr(narrowing, "_bounds", operand)
    block(sample(2, 4, 5), sample(4, 5))
    for shape, other in [((3, 4, 5), (4, 5)), ((2, 7, 5), (1, 5)), ((2, 3, 5), (3, 1))]:
        near(replayed(block, *(arrays := [sample(*shape), sample(*other)])), body(nd, *arrays))
    assert operand.called == (name not in ("two", "of the units", "and the whole"))


@pytest.mark.parametrize("kernel", [1, 3])
def test_a_weight_s_gradient_on_a_large_flat_picture(kernel):
    conv, x = nn.Conv2D(3, kernel, in_channels=3), nd.full((2, 3, 400, 400), 0.1)
    block = hybridized(lambda F, x: conv(x), conv=conv)
    for _ in range(2):
        with autograd.record():
            output = block(x)
        output.backward(nd.full(output.shape, 0.3))
    near(conv.weight.grad(), nd.full(conv.weight.shape, 0.03 * output[:, 0].size))
    assert kernels_of(block)


def test_a_variance_that_overflows_is_not_taken_for_zero():
    norm = nn.LayerNorm()
    block = hybridized(lambda F, x: norm(x), norm=norm)
    block(sample(2, 4))
    close(replayed(block, nd.array([[1e30, -1e30, 1e30, -1e30]])), [[1, -1, 1, -1]])


EDGES = [0, -0.0, 1e-45, 1e-20, 1e-4, 0.3, 1, 9.9, 20, 87, 88.7, 89, 103, 200, 3e38, np.inf, np.nan]
STEPS = {
    **{name: getattr(nd, name) for name in ("abs", "sqrt", "exp", "tanh", "sigmoid", "relu", "reciprocal", "square")},
    "numbers": lambda x: 2 / (1 - (-x * 3 + 1) / 7 - 0.5) ** 2,
    "limits": lambda x: nd.minimum(nd.maximum(x.clip(-90, 95), -20), 1),
    "leaky": nd.LeakyReLU,
    "log": nd.log,
    "log1p": nd.log1p,
    "rsqrt": nd.rsqrt,
    "softsign": nd.softsign,
    "softrelu": lambda x: nd.Activation(x, "softrelu"),
    "pairs": lambda x: nd.maximum(x / (x + x * x), nd.minimum(x - x.abs(), x)),
}


@pytest.mark.parametrize("name", STEPS)
def test_elementwise_chains_over_the_whole_range(name):
    block = hybridized(lambda F, x: STEPS[name](x * 1))
    block(sample(3))
    x = nd.array(np.concatenate([EDGES, np.negative(EDGES), np.linspace(-30, 30, 40_001)]))
    np.testing.assert_allclose(replayed(block, x).asnumpy(), block.body(nd, x).asnumpy(), rtol=1e-6, atol=2e-38)
    assert kernels_of(block) == {"map"}


@pytest.mark.parametrize("name", ["erf", "gelu", "elu", "selu"])
def test_functions_that_pass_through_zero(name):
    block = hybridized(lambda F, x: F.erf(x * 1) if name == "erf" else F.LeakyReLU(x * 1, act_type=name))
    block(sample(3))
    x = nd.array(np.concatenate([EDGES[:-3], np.negative(EDGES[:-2]), [np.nan], np.linspace(-30, 30, 40_001)]))
    close(replayed(block, x), block.body(nd, x), 1e-6)
    small = nd.array(np.outer([1, -1], np.geomspace(1e-30, 1, 3000)).ravel())
    np.testing.assert_allclose(replayed(block, small).asnumpy(), block.body(nd, small).asnumpy(), rtol=3e-6)


def test_a_chain_takes_numbers_that_change():
    block = hybridized(lambda F, x, k: (k / (x * k - k) / k + k) * (k - x))
    for k in (2.0, 3.0, 0.1, -1e30):
        near(block(x := sample(50), k), block.body(nd, x, k))
    assert kernels_of(block) == {"map"} and "number5" in block.explain()


def test_a_chain_whose_inputs_come_to_broadcast():
    block = hybridized(lambda F, x, y: (x.T * y).tanh() + y)
    block(sample(3, 3), sample(3, 3))
    for shapes in (((4, 4), (4, 4)), ((1, 5), (5, 2)), ((0, 2), (2, 0))):
        close(replayed(block, *(arrays := [sample(*shape) for shape in shapes])), block.body(nd, *arrays))


def test_a_chain_whose_inputs_lie_differently():
    conv = nn.Conv2D(3, 1)
    block = hybridized(lambda F, x, y: (x * y.T).tanh() + (conv(x) * x).tanh(), conv=conv)
    block(sample(3, 3, 3, 3), sample(3, 3, 3, 3))
    close(replayed(block, x := sample(2, 3, 4, 5), y := sample(5, 4, 3, 2)), block.body(nd, x, y))


def test_without_a_compiler_the_reason_is_kept(monkeypatch, tmp_path):
    for name in ("kernels", "problem", "_builder", "in_use"):
        monkeypatch.setattr(library, name, None)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("REGLUON_CACHE", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    assert not library.wait() and "no C compiler" in library.problem and not list(tmp_path.iterdir())


def test_compiling_looks_at_a_shared_batch_norm_s_uses_once_each():
    def looks(steps):
        norm = nn.BatchNorm()
        block = hybridized(lambda F, x: functools.reduce(lambda y, _: norm(y), range(steps), x), norm=norm)
        with autograd.record(), mock.patch.object(effects, "written_by", wraps=effects.written_by) as written_by:
            block(sample(4, 3))
            replayed(block, sample(4, 3))
        return written_by.call_count

    assert looks(40) <= 11 * looks(4)


def test_the_backward_pass_sees_a_write_to_a_returned_slice_that_is_a_copy():
    def body(F, x):
        part = (x * 2)[:, :, ::2]
        return part, conv(part)

    def gradient(call):
        with autograd.record():
            part, output = call(sample(2, 3, 4, 4))
        part[:] = 5
        output.backward()
        return conv.weight.grad().copy()

    conv = nn.Conv2D(2, 1)
    block = hybridized(body, conv=conv)
    gradient(block)
    close(gradient(lambda x: replayed(block, x)), gradient(lambda x: body(nd, x)))


def test_the_backward_pass_sees_a_write_to_an_output_that_a_later_region_reads():
    def body(F, x):
        factor = F.exp(x) + 1
        return factor, factor * F.tanh(F.sin(F.tanh(x) * 2 + 1) * 3)  # the sine is torch's, and parts two regions

    def gradient(call):
        x = sample(2, 3, 4)
        x.attach_grad()
        with autograd.record():
            factor, output = call(x)
        factor[:] = 5
        output.backward()
        return x.grad

    block = hybridized(body)
    gradient(block)
    close(gradient(lambda x: replayed(block, x)), gradient(lambda x: body(nd, x)))
