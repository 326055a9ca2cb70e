"""What the recordings cannot show about layers and losses: randomness, containers, errors and MXNet's own faults."""

import numpy as np
import pytest

import regluon as mx
from regluon import nd
from regluon.gluon import loss, nn


def test_dropout_shares_its_mask_along_axes():
    with mx.autograd.train_mode():
        y = nn.Dropout(0.75, axes=(1,))(nd.ones((2000, 3))).asnumpy()
    assert set(y.ravel()) == {0, 4}
    assert (y == y[:, :1]).all()
    assert y.mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("kind", [nn.Sequential, nn.HybridSequential])
def test_a_container_is_like_a_list(kind):
    net, layers = kind(), [nn.Dense(units) for units in (1, 2, 3)]
    net.add(*layers)
    assert (len(net), list(net), net[-1]) == (3, layers, layers[2])
    assert (type(net[1:]), list(net[1:]), net[1:].prefix) == (kind, layers[1:], net.prefix)
    with pytest.raises(IndexError, match="has 3 blocks"):
        net[3]


def test_lambdas_take_functions():
    x = nd.array([1, 2])
    assert nn.Lambda(lambda a, b: a * b)(x, x).asnumpy().tolist() == [1, 4]
    assert nn.HybridLambda(lambda F, a: F.square(a))(x).asnumpy().tolist() == [1, 4]


@pytest.mark.parametrize(("dtype", "kept"), [("float16", np.float32), ("float64", np.float64)])
def test_batch_norm_keeps_its_precision(dtype, kept):
    layer = nn.BatchNorm(in_channels=2)
    layer.initialize()
    layer.cast(dtype)
    assert layer.running_var.data().dtype == kept
    assert layer(nd.ones((3, 2), dtype=dtype)).dtype == np.dtype(dtype)


@pytest.mark.parametrize(
    ("layer", "shape", "weight"),
    [
        (lambda: nn.PReLU(in_channels=0), (2, 3, 4), (3,)),
        (lambda: nn.Conv2DTranspose(4, 3, groups=2), (1, 6, 3, 3), (6, 2, 3, 3)),  # MXNet could not defer this one
        (lambda: nn.Conv3DTranspose(2, 1), (1, 3, 2, 2, 2), (3, 2, 1, 1, 1)),
    ],
)
def test_deferred_shapes(layer, shape, weight):
    block = layer()
    block.initialize()
    block(nd.ones(shape))
    assert next(iter(block.params.values())).shape == weight


@pytest.mark.parametrize("kind", [nn.Conv2D, nn.Conv2DTranspose])
def test_channels_last_convolution(kind):
    first, last = kind(2, (3, 2), in_channels=4), kind(2, (3, 2), in_channels=4, layout="NHWC")
    first.initialize()
    last.initialize()
    last.weight.set_data(first.weight.data().transpose(0, 2, 3, 1))
    x = nd.random.normal(shape=(1, 4, 5, 6))
    np.testing.assert_allclose(last(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2), first(x), atol=1e-6)


def test_full_poisson_loss_is_finite_at_a_count_of_zero():
    pred, counts = nd.zeros((1, 4)), nd.array([[0, 1, 2, 3]])
    extra = loss.PoissonNLLLoss(compute_full=True)(pred, counts) - loss.PoissonNLLLoss()(pred, counts)
    assert extra.asscalar() == pytest.approx((0.6518065 + 1.7640816) / 4)


def test_sdml_warns_that_it_ignores_weight():
    with pytest.warns(UserWarning, match="ignores weight"):
        loss.SDMLLoss(weight=2)


@pytest.mark.parametrize(
    ("block", "count"),
    [(loss.SDMLLoss, 2), (lambda: loss.PoissonNLLLoss(compute_full=True), 2), (loss.CosineEmbeddingLoss, 3)],
)
def test_losses_work_on_symbols(block, count):
    arrays = [nd.random.uniform(0, 3, (3, 2)), nd.random.uniform(0, 3, (3, 2)), nd.array([1, -1, 1])][:count]
    variables = [mx.sym.var(f"x{n}") for n in range(count)]
    graph = mx.gluon.SymbolBlock(block()(*variables), variables)
    np.testing.assert_allclose(graph(*arrays), block()(*arrays), rtol=1e-6)


def test_a_label_of_another_size_is_refused():
    with pytest.raises(mx.MXNetError, match="l2loss0"):
        loss.L2Loss()(nd.ones((2, 1)), nd.ones((2, 2)))  # MXNet used the first two values


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.Dense(2.5), "Dense: units must be an integer of at least 1, got 2.5"),
        (lambda: nn.Dense(3, 4), "Dense: activation must be one of"),
        (lambda: nn.Activation("rellu"), "Did you mean 'relu'"),
        (lambda: nn.Embedding(0, 3), "input_dim"),
        (lambda: nn.Dropout(1.5), "between 0 and 1"),
        (lambda: nn.LeakyReLU(-1), "alpha must be at least 0"),
        (lambda: nn.Conv2D(4, (3, 3, 3)), "kernel_size .* tuple of 2"),
        (lambda: nn.Conv2D(4, 3, strides=0), "strides"),
        (lambda: nn.Conv2D(4, 3, groups=3), "channels=4 must be a multiple of groups=3"),
        (lambda: nn.Conv2D(4, 3, groups=2, in_channels=3), "in_channels=3 must be a multiple"),
        (lambda: nn.Conv1D(4, 3, layout="NCHW"), "layout must be one of 'NCW'"),
        (lambda: nn.MaxPool2D(layout="NCW"), "layout"),
        (lambda: nn.BatchNorm(momentum=None), "momentum"),
        (lambda: nn.ReflectionPad2D((1, 1)), "tuple of 8"),
        (lambda: nn.HybridLambda("tahn"), "no function 'tahn'"),
        (lambda: nn.Lambda(3), "takes a function"),
        (lambda: loss.CTCLoss("NCT"), "layout"),
        (lambda: loss.LogisticLoss(label_format="unsigned"), "label_format"),
        (lambda: loss.L1Loss(weight="two")(nd.ones(2), nd.ones(2)), "weight must be a number"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()
