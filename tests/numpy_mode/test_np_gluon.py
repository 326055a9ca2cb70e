"""Gluon, data, images and metrics in NumPy mode. Each must give what it gives classically, as mx.np arrays."""

import random

import numpy as onp
import pytest

import regluon as mx
from helpers import close, replayed, sample
from regluon import gluon, np, npx
from regluon.gluon import loss, nn, rnn
from regluon.gluon.data.vision import transforms
from regluon.ndarray._structure import flatten, map_arrays


def in_both_modes(program):
    """Run `program(convert)` classically and in NumPy mode, from the same seeds, and compare."""
    results = []
    for run, convert in ((program, lambda x: x), (mx.use_np(program), mx.nd.NDArray.as_np_ndarray)):
        mx.random.seed(0), random.seed(0), onp.random.seed(0)
        results.append(flatten(run(lambda value, convert=convert: map_arrays(convert, value)))[0])
    assert results[0]
    for classic, ours in zip(*results, strict=True):
        assert type(ours) is np.ndarray and ours.dtype == classic.dtype
        close(ours, classic)


IMAGES, ROWS, STEPS, SIGNS = sample(2, 4, 4, 4), sample(3, 4), sample(3, 2, 4), mx.nd.array([1, -1, 1])
POSITIVE = abs(sample(3, 4, seed=1))
PLAIN = "BatchNorm InstanceNorm LayerNorm GroupNorm Flatten AvgPool2D GlobalMaxPool2D PReLU SELU GELU Swish"
LOSSES = "L1 L2 Huber Hinge SquaredHinge Logistic SigmoidBCE KLDiv SDML"
BLOCKS = {
    "Dense": (lambda: nn.Dense(2, "relu"), ROWS),
    "Dropout": (lambda: nn.Dropout(0), ROWS),
    "Embedding": (lambda: nn.Embedding(3, 2), mx.nd.array([2, 0])),
    "Lambda": (lambda: nn.HybridLambda("tanh"), ROWS),
    "Conv2D": (lambda: nn.Conv2D(2, 3), IMAGES),
    "Conv1DTranspose": (lambda: nn.Conv1DTranspose(2, 2), STEPS),
    "ReflectionPad2D": (lambda: nn.ReflectionPad2D(1), IMAGES),
    "PixelShuffle2D": (lambda: gluon.contrib.nn.PixelShuffle2D(2), IMAGES),
    "DeformableConvolution": (lambda: gluon.contrib.cnn.ModulatedDeformableConvolution(2, (3, 3)), IMAGES),
    "ELU": (nn.ELU, ROWS),
    **{name: (getattr(nn, name), IMAGES) for name in PLAIN.split()},
    **{
        name: (lambda name=name: getattr(rnn, name)(3, 2, bidirectional=True), STEPS) for name in ("RNN", "GRU", "LSTM")
    },
    **{name: (getattr(loss, f"{name}Loss"), ROWS, POSITIVE) for name in LOSSES.split()},
    "Poisson": (lambda: loss.PoissonNLLLoss(compute_full=True), ROWS, POSITIVE * 3),
    "SoftmaxCE": (loss.SoftmaxCELoss, ROWS, mx.nd.array([0, 3, 1]), POSITIVE[:, :1]),
    "Triplet": (loss.TripletLoss, ROWS, POSITIVE, POSITIVE * 2),
    "Cosine": (loss.CosineEmbeddingLoss, ROWS, POSITIVE, SIGNS),
    "CTC": (loss.CTCLoss, STEPS, mx.nd.array([[0], [1], [2]])),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_blocks_with_gradients(name):
    def program(convert):
        block, inputs = BLOCKS[name][0](), convert([x.copy() for x in BLOCKS[name][1:]])
        block.initialize()
        block.hybridize()
        inputs[0].attach_grad()
        with mx.autograd.record():
            for _ in range(2):  # the first call may only size the weights
                block(*[x[::-1] for x in inputs])
            result = replayed(block, *inputs)
        result.backward()
        learned = [p for p in block.collect_params().values() if p.grad_req != "null"]
        return result, inputs[0].grad, [(p.data(), p.grad()) for p in learned]

    in_both_modes(program)


@pytest.mark.parametrize(
    "make",
    [
        lambda: rnn.RNNCell(4),
        lambda: rnn.ResidualCell(rnn.GRUCell(4)),
        lambda: rnn.ZoneoutCell(rnn.LSTMCell(4), 0.5, 0.5),
        lambda: rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.GRUCell(2)),
        lambda: gluon.contrib.rnn.VariationalDropoutCell(gluon.contrib.rnn.LSTMPCell(4, 2), 0.5, 0.5, 0.5),
    ],
)
def test_cells(make):
    def program(convert):
        cell = make()
        cell.initialize()
        with mx.autograd.train_mode():
            return cell.unroll(2, convert(STEPS), valid_length=convert(mx.nd.array([1, 2, 1]))), cell.begin_state(
                batch_size=3
            )

    in_both_modes(program)


@pytest.mark.parametrize("optimizer", sorted(set(mx.optimizer.Optimizer.opt_registry) - {"test"}))
def test_training_on_two_contexts(optimizer, tmp_path):
    def program(convert):
        net, contexts = nn.Dense(2, use_bias=False), [mx.cpu(0), mx.cpu(1)]
        net.initialize(mx.init.Orthogonal(), contexts)
        trainer = gluon.Trainer(net.collect_params(), optimizer)
        for _ in range(2):
            parts = gluon.utils.split_and_load(sample(4, 3).asnumpy(), contexts)
            with mx.autograd.record():
                losses = [(net(part) ** 2).sum() for part in parts]
            mx.autograd.backward(losses)
            gluon.utils.clip_global_norm(net.weight.list_grad(), 0.1)
            trainer.step(4)
        net.save_parameters(tmp_path / "weights")
        again = nn.Dense(2, use_bias=False)
        again.load_parameters(tmp_path / "weights")
        return parts, net.weight.list_data(), net.weight.list_grad(), again.weight.data()

    in_both_modes(program)


def test_parameters(numpy_mode):
    assert nn.Dense(3).weight.shape == (3, -1) and repr(nn.Dense(3)) == "Dense(-1 -> 3, linear)"
    scale = gluon.Parameter("scale", shape=())
    scale.initialize(mx.init.Constant(3))
    with mx.autograd.record():
        square = scale.data() ** 2
    square.backward()
    gluon.Trainer([scale], "adam", {"learning_rate": 1}).step(1)
    assert repr(scale.grad()) == "array(6.)" and abs(scale.data() - 2) < 1e-4
    assert type(gluon.Constant("c", [1]).value) is np.ndarray
    assert [gluon.utils.shape_is_known(shape) for shape in [(), (0, 2), (-1, 2), None]] == [True, True, False, False]


def test_a_users_optimizer_gets_classic_arrays_and_an_operator_the_modes(numpy_mode):
    seen = []

    class Watching(mx.optimizer.Optimizer):
        def update(self, index, weight, grad, state):
            seen.extend(map(type, (weight, grad)))

    class Double(mx.autograd.Function):
        def forward(self, x):
            seen.append(type(x))
            return x * 2

        def backward(self, grad):
            return grad * 2

    net = nn.Dense(1, use_bias=False)
    net.initialize()
    with mx.autograd.record():
        result = Double()(net(np.ones((1, 1))).sum())
    result.backward()
    gluon.Trainer(net.collect_params(), Watching()).step(1)
    assert seen == [np.ndarray, mx.nd.NDArray, mx.nd.NDArray] and net.weight.grad().tolist() == [[2]]


def test_use_np_on_a_class(tmp_path):
    @mx.test_utils.use_np
    class Net(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense, self.scale = nn.Dense(2), self.params.get("scale", shape=(), init="ones")

        def hybrid_forward(self, F, x, scale):
            assert mx.is_np_array()
            return F.npx.softmax(self.dense(x.reshape(x.shape[0], -1)) * scale).sum()

    net = Net()
    net.initialize()
    net.hybridize()
    net(np.ones((2, 2, 2)))
    assert repr(replayed(net, np.zeros((3, 2, 2)))) == "array(3.)"
    assert type(net.dense.weight.data()) is np.ndarray and not mx.is_np_array()
    graph, weights = net.export(tmp_path / "net")
    assert repr(gluon.SymbolBlock.imports(graph, "data", weights)(np.zeros((5, 2, 2)))) == "array(5.)"


def test_gradients_are_dense_and_of_the_mode(numpy_mode):
    table = nn.Embedding(3, 1, sparse_grad=True, weight_initializer="ones")
    table.initialize()
    with mx.autograd.record():
        rows = table(np.array([2, 2]))
        (slopes,) = mx.autograd.grad((rows * rows).sum(), [table.weight.data()], retain_graph=True)
    rows.backward()
    gluon.Trainer(table.collect_params(), "sgd", {"learning_rate": 1, "wd": 1}).step(1)
    assert table.weight.grad().stype == "default" and table.weight.data().tolist() == [[0], [0], [-2]]
    assert slopes.asnumpy().tolist() == [[0], [0], [4]]
    x = np.array(3)
    x.attach_grad()
    with mx.autograd.record():
        assert repr(mx.autograd.grad(x * x, [x])) == "[array(6.)]"


def test_loops(numpy_mode):
    def body(F, x):
        return F.contrib.foreach(lambda row, total: (row > total, total + row.sum()), x, F.np.zeros(()))

    block = nn.HybridLambda(body)
    block.hybridize()
    block(np.ones((2, 2)))
    assert repr(replayed(block, np.array([[1, 2], [4, 3], [0, 0]]))) == repr(
        body(mx.nd, np.array([[1, 2], [4, 3], [0, 0]]))
    )
    block(np.zeros(3))
    assert repr(replayed(block, np.array([1, 2]))) == "(array([ True,  True]), array(3.))"


PICTURES = mx.nd.array(onp.random.RandomState(0).randint(0, 256, (4, 64, 64, 3)), dtype="uint8")


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 1}, {"num_workers": 1, "thread_pool": True}, {"pin_memory": True}]
)
def test_loaders(options):
    def program(convert):
        dataset = gluon.data.ArrayDataset(convert(PICTURES), convert(mx.nd.arange(4)), [1, 2, 3, 4])
        sources = dataset, dataset.transform_first(transforms.ToTensor()), gluon.data.SimpleDataset(PICTURES)
        return [list(gluon.data.DataLoader(source, 3, **options)) for source in sources]

    in_both_modes(program)


def test_transforms_and_augmenters(tmp_path):
    def program(convert):
        steps = [transforms.RandomResizedCrop(20), transforms.CropResize(1, 1, 16, 16), transforms.CenterCrop(12)]
        steps += [
            transforms.Resize(8),
            transforms.RandomFlipLeftRight(),
            transforms.RandomColorJitter(0.2, 0.2, 0.2, 0.2),
        ]
        steps += [transforms.RandomLighting(0.1), transforms.ToTensor(), transforms.Normalize(0.5, 2)]
        steps += [transforms.RandomRotation((-20, 20)), transforms.Cast("float64")]
        (tmp_path / "class").mkdir(exist_ok=True)
        header = mx.recordio.IRHeader(0, 0, 0, 0)
        (tmp_path / "class/a.png").write_bytes(
            mx.recordio.unpack(mx.recordio.pack_img(header, PICTURES[0].asnumpy(), 3, ".png"))[1]
        )
        colours = dict.fromkeys(("brightness", "contrast", "saturation", "hue", "pca_noise", "rand_gray"), 0.9)
        common = {"path_root": str(tmp_path), "rand_mirror": True, "mean": True, "std": True, **colours}
        plain = mx.image.ImageIter(1, (3, 8, 8), imglist=[[1, "class/a.png"]], rand_crop=True, **common).next()
        boxes = [[[2, 5, 0, 0.1, 0.1, 0.9, 0.9], "class/a.png"]]
        detection = mx.image.ImageDetIter(1, (3, 8, 8), imglist=boxes, rand_crop=1, rand_pad=1, **common).next()
        read = mx.image.imread(tmp_path / "class/a.png"), gluon.data.vision.ImageFolderDataset(tmp_path)[0][0]
        return transforms.Compose(steps)(read[0]), read, plain.data, plain.label, detection.data, detection.label

    in_both_modes(program)


@pytest.mark.parametrize(
    "name",
    [
        "acc",
        "f1",
        "mcc",
        "pcc",
        "ce",
        "nll_loss",
        "perplexity",
        "top_k_accuracy",
        "mae",
        "mse",
        "rmse",
        "pearsonr",
        "loss",
    ],
)
def test_metrics(name):
    options = {"perplexity": {"ignore_label": None}, "top_k_accuracy": {"top_k": 2}}.get(name, {})
    labels, scores = mx.nd.array([0, 1, 1]), mx.nd.softmax(sample(3, 2))
    scores = scores[:, 0] if name in ("mae", "mse", "rmse", "pearsonr", "loss") else scores
    classic, ours = mx.metric.create(name, **options), mx.metric.create(name, **options)
    classic.update([labels], [scores])
    mx.use_np(ours.update)([labels.as_np_ndarray()], [scores.as_np_ndarray()])
    assert ours.get() == classic.get() and not npx.is_np_array()


def test_numpy_takes_over_where_an_operand_is_no_number():
    numbers, nothing = onp.broadcast_arrays(np.arange(2), None)  # as Matplotlib's bar() does
    assert numbers.tolist() == [0, 1] and nothing.tolist() == [None, None]
