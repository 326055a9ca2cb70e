"""Blocks and saved models as PyTorch source."""

import ast
import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch

import regluon as mx
from helpers import close, sample
from interop.sources import Lambda, chain, from_symbol, imported, ported, ready, same, style_faults, tensors
from regluon._cli import main
from regluon._core.errors import UnsupportedError
from regluon.gluon import nn, rnn
from regluon.interop._source import table

safetensors = pytest.importorskip("safetensors")


def classes_in(text):
    return [node.name for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]


def flattened(block, folder, *examples):
    """The block as the graph that `export` writes."""
    block.hybridize()
    block(*examples)
    names = ["data"] if len(examples) == 1 else [f"data{at}" for at in range(len(examples))]
    graph, weights = block.export(str(folder / "flat"))
    return mx.gluon.SymbolBlock.imports(graph, names, weights)


def small_resnet():
    vision = mx.gluon.model_zoo.vision
    return ready(vision.ResNetV1(vision.BottleneckV1, [3, 4, 6, 3], [4, 8, 16, 32, 64], classes=5))


@pytest.mark.parametrize("is_flat", [False, True])
def test_a_resnet_is_a_page(tmp_path, is_flat):
    net, x = small_resnet(), sample(2, 3, 32, 32)
    model, text = ported(tmp_path, flattened(net, tmp_path, x) if is_flat else net, x)
    same(model, net, sample(3, 3, 48, 40, seed=1))
    assert len(classes_in(text)) == 2 and len(text.splitlines()) < 100 and "(N, 5)" in text
    assert isinstance(model.stage1[0].conv1 if is_flat else model.features[4][0].body[0], torch.nn.Conv2d)
    assert style_faults(tmp_path) == ""


def test_it_needs_no_regluon_and_goes_everywhere(tmp_path):
    def body(F, x, conv, norm, dense):
        x = F.Pooling(norm(conv(x)), kernel=(3, 3), stride=(2, 2), pooling_convention="full")
        steps = F.arange(x.shape[2]).reshape(1, 1, -1, 1) + F.zeros((1, 4, 1, 1))
        return dense((x + steps * (x > 0)).astype("float32").mean(axis=(2, 3)))

    net = ready(Lambda(body, conv=nn.Conv2D(4, 3), norm=nn.BatchNorm(), dense=nn.Dense(2)))
    names = mx.interop.export_source(net, tmp_path / "net.py", sample(2, 3, 9, 9))
    assert sorted(names) == sorted(str(path) for path in tmp_path.iterdir()) and len(names) == 2
    script = (
        "import sys; sys.modules['regluon'] = None; import net, torch; print(net.load()(torch.ones(5, 3, 8, 8)).shape)"
    )
    assert (
        "[5, 2]"
        in subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    )
    model, (x,) = imported(tmp_path / "net.py").load(), tensors(other := sample(3, 3, 13, 11, seed=1))
    close(torch.compile(model, backend="eager", fullgraph=True)(x).detach().numpy(), net(other))
    program = torch.export.export(model, (torch.zeros(2, 3, 13, 11),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    close(program.module()(x).detach().numpy(), net(other))
    assert model.double()(x.double()).dtype is torch.float64
    assert model.to("meta")(x.double().to("meta")).is_meta


def test_training_follows_the_original(tmp_path):
    net = chain(nn.Dense(8, in_units=4), nn.BatchNorm(momentum=0.8, scale=False), nn.Dropout(0.5), nn.Dense(2))
    net[0].collect_params().setattr("grad_req", "null")
    net[3].bias.lr_mult = 0
    model, _ = ported(tmp_path, net, sample(6, 4))
    assert [name for name, p in model.named_parameters() if p.requires_grad] == ["1.bias", "3.weight"]
    (x,) = tensors(sample(64, 4, seed=1))
    assert not model.train()(x).equal(model(x))
    expected = model[0](x).mean(0) * (1 - 0.8**2)
    close(model[1].running_mean.numpy(), expected.numpy())


def test_the_export_leaves_the_block_and_the_seeds_alone(tmp_path):
    net, x = chain(nn.Dense(3), nn.BatchNorm(), nn.Dropout(0.5)), sample(4, 2)
    with mx.autograd.record():
        loss = net(x).square()
    loss.backward()

    def state():
        parameters = net.collect_params().values()
        arrays = [p.data() for p in parameters] + [p.grad() for p in parameters if p.grad_req != "null"]
        return [array.asnumpy().tolist() for array in arrays], torch.get_rng_state().tolist()

    before = state()
    mx.interop.export_source(net, tmp_path / "net.py", x)
    assert state() == before


class Detector(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.heads = nn.HybridSequential()
        self.heads.add(*(nn.Conv2D(5, 3, strides=2) for _ in range(3)))

    def hybrid_forward(self, F, x):
        found = []
        for head in self.heads:
            x = head(x)
            found.append(x.transpose((0, 2, 3, 1)).reshape(0, -1, 5))
        raw = F.concat(*found, dim=1)
        if mx.autograd.is_training():
            return raw
        corner = raw[:, :, 1:3]
        rows = F.concat(F.sigmoid(raw[:, :, :1]), corner, corner + raw[:, :, 3:].exp(), dim=2)
        return F.contrib.box_nms(rows, 0.6, score_index=0, coord_start=1, topk=40)


def test_a_detector_keeps_its_branch_for_training(tmp_path):
    net = ready(Detector())
    model, text = ported(tmp_path, net, sample(1, 3, 20, 20))
    same(model, net, x := sample(2, 3, 24, 20, seed=1))
    assert "for head in self.heads:" in text and "if self.training:\n            return raw" in text
    program = torch.export.export(model, tuple(tensors(x)))
    close(program.module()(*tensors(x)).detach().numpy(), net(x))
    with mx.autograd.train_mode():
        same(model.train(), net, x)


def test_a_branch_on_recording_counts_as_training(tmp_path):
    net = ready(
        Lambda(lambda F, x, dense: dense(x) if mx.autograd.is_recording() else dense(x).softmax(), dense=nn.Dense(3))
    )
    with pytest.warns(UserWarning, match="Gradients were not compared"):
        model, _ = ported(tmp_path, net, sample(2, 4))
    same(model, net, x := sample(3, 4, seed=1))
    close(model.train()(*tensors(x)).detach().numpy(), net.dense(x))


def test_a_backbone_that_always_predicts(tmp_path):
    def body(F, x, backbone):
        with mx.autograd.predict_mode():
            return backbone(x)

    net = Lambda(body, backbone=chain(nn.Dense(3), nn.BatchNorm(), nn.Dropout(0.5)))
    model, _ = ported(tmp_path, net, sample(4, 2))
    same(model.train(), net, sample(5, 2, seed=1))


class LanguageModel(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.encoder, self.rnn = nn.Embedding(11, 6), rnn.LSTM(6, 2, dropout=0.3)
        self.decoder = nn.Dense(11, in_units=6, flatten=False, params=self.encoder.params)

    def hybrid_forward(self, F, words, state):
        output, state = self.rnn(self.encoder(words), state)
        return self.decoder(output), state


def test_a_language_model_with_tied_weights(tmp_path):
    net = ready(LanguageModel())
    model, _ = ported(tmp_path, net, mx.nd.zeros((5, 3)), net.rnn.begin_state(3))
    assert model.decoder.weight is model.encoder.weight and isinstance(model.rnn, torch.nn.LSTM)
    words, state = mx.nd.array([[-1, 3], [12, 7]]), [sample(2, 2, 6), sample(2, 2, 6, seed=1)]
    scores, (h, c) = model(torch.tensor([[-1, 3], [12, 7]]), tensors(*state))
    want, last = net(words, state)
    for ours, theirs in zip((scores, h, c), (want, *last), strict=True):
        close(ours.detach().numpy(), theirs)
    with safetensors.safe_open(next(tmp_path.glob("*.safetensors")), "pt") as file:
        assert json.loads(file.metadata()["mxnet_names"])["decoder.bias"] == [net.decoder.bias.name]


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: rnn.LSTMCell(4),
        lambda: rnn.GRUCell(4),
        lambda: rnn.RNNCell(4, "relu"),
        lambda: rnn.LSTMCell(4, activation="softsign"),
        lambda: rnn.BidirectionalCell(rnn.LSTMCell(4), rnn.GRUCell(3)),
    ],
)
def test_unrolled_steps_become_a_loop(tmp_path, make, is_flat):
    net = ready(Lambda(lambda F, x, cell: cell.unroll(20, x, merge_outputs=True)[0], cell=make()))
    x = sample(2, 20, 3)
    model, text = ported(tmp_path, flattened(net, tmp_path, x) if is_flat else net, x)
    same(model, net, sample(3, 20, 3, seed=1))
    assert " in " in text and len(text.splitlines()) < 70


def test_a_hand_made_lstm_gets_torchs_order_of_gates(tmp_path):
    weights = [mx.sym.var(f"l0_{name}") for name in ("i2h_weight", "i2h_bias", "h2h_weight", "h2h_bias")]
    h, c = mx.sym.var("h"), mx.sym.var("c")
    for row in mx.sym.split(mx.sym.var("data"), 6, axis=1, squeeze_axis=True):
        gates = mx.sym.FullyConnected(row, *weights[:2], num_hidden=12) + mx.sym.FullyConnected(
            h, *weights[2:], num_hidden=12
        )
        output, candidate, admit, keep = mx.sym.split(gates, 4)
        c = mx.sym.sigmoid(keep) * c + mx.sym.sigmoid(admit) * mx.sym.tanh(candidate)
        h = mx.sym.sigmoid(output) * mx.sym.tanh(c)
    net = from_symbol(h, data=(2, 6, 5), h=(2, 3), c=(2, 3))
    model, text = ported(tmp_path, net, sample(2, 6, 5), sample(2, 3), sample(2, 3, seed=1))
    same(model, net, sample(4, 6, 5, seed=2), sample(4, 3, seed=3), sample(4, 3, seed=4))
    assert isinstance(model.l0, torch.nn.LSTMCell) and text.count("self.l0(") == 1 and "order of gates" in text


def test_a_step_that_is_picked_by_number_keeps_its_length(tmp_path):
    net = Lambda(lambda F, x: F.split(x, 8, axis=1, squeeze_axis=True)[7] * 2)
    model, _ = ported(tmp_path, net, sample(2, 8, 3))
    with pytest.raises(ValueError, match="another size"):
        model(torch.zeros(2, 9, 3))


def test_a_decision_on_a_size_is_checked(tmp_path):
    model, _ = ported(tmp_path, Lambda(lambda F, x: x * 2 if x.shape[1] > 4 else -x), sample(1, 8))
    assert model(torch.ones(3, 6)).unique().tolist() == [2]
    with pytest.raises(ValueError, match="another size"):
        model(torch.ones(1, 2))


def test_numpy_mode(tmp_path):
    def body(F, x, dense):
        y = mx.np.concatenate([dense(x) ** 2, mx.np.where(x > 0, x, 1 - x)], axis=-1)
        y = mx.npx.reshape(y, (-2, -6, 2, -1)).transpose(0, 2, 1) @ mx.np.ones((2, 3))
        return mx.npx.softmax(y.sum(axis=1) / y.std()), y.mean(), y[0, ::-1].argmax(axis=0)

    with mx.util.np_shape(), mx.util.np_array():
        net = ready(Lambda(body, dense=nn.Dense(4)))
        model, _ = ported(tmp_path, net, sample(2, 4).as_np_ndarray())
        same(model, net, sample(3, 4, seed=1).as_np_ndarray())


@pytest.mark.parametrize(
    ("name", "options", "mults"),
    [
        ("sgd", {"momentum": 0.9, "wd": 0.1}, False),
        ("sgd", {"momentum": 0.9, "wd": 0.1}, True),
        ("adam", {"wd": 0.01}, True),
    ],
)
def test_training_goes_on_with_the_optimizers_states(tmp_path, name, options, mults):
    net, x = chain(rnn.GRU(3, layout="NTC"), nn.Dense(2)), sample(4, 5, 2)
    if mults:
        net[1].bias.wd_mult, net[1].weight.lr_mult = 0, 2
    trainer = mx.gluon.Trainer(net.collect_params(), name, {"learning_rate": 0.05, **options})

    def step():
        with mx.autograd.record():
            loss = (net(x) - 1).square().sum(axis=1)
        loss.backward()
        trainer.step(len(x))

    for _ in range(3):
        step()
    mx.interop.export_source(net, tmp_path / "net.py", x, trainer=trainer)
    module = imported(tmp_path / "net.py")
    optimizer = module.load_optimizer(model := module.load().train())
    for _ in range(3):
        step()
        optimizer.zero_grad()
        (model(*tensors(x)) - 1).square().sum(1).mean().backward()
        optimizer.step()
    same(model.eval(), net, x)
    assert style_faults(tmp_path) == ""


def test_a_modules_optimizer_comes_along_too(tmp_path):
    graph = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax")
    x, y = sample(6, 4), mx.nd.array([0, 1, 2, 0, 1, 2])
    trained = mx.mod.Module(graph)
    trained.fit(
        mx.io.NDArrayIter(x, y, 6), num_epoch=3, optimizer_params={"learning_rate": 0.1, "momentum": 0.9, "wd": 0.1}
    )
    trained.save_checkpoint(str(tmp_path / "net"), 3)
    net = mx.gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0003.params")
    mx.interop.export_source(net, tmp_path / "net.py", x, trainer=trained)
    module = imported(tmp_path / "net.py")
    optimizer = module.load_optimizer(model := module.load())
    assert "SoftmaxOutput" in module.Model.__doc__ and "F.cross_entropy" in module.Model.__doc__
    torch.nn.functional.cross_entropy(model.fc(*tensors(x)), tensors(y)[0].long()).backward()
    optimizer.step()
    trained.forward_backward(mx.io.DataBatch([x], [y]))
    trained.update()
    close(model.fc.weight.detach().numpy(), trained.get_params()[0]["fc_weight"])
    close(model.fc.bias.detach().numpy(), trained.get_params()[0]["fc_bias"])


def test_other_optimizers_are_refused(tmp_path):
    net = chain(nn.Dense(2, in_units=2))
    with pytest.raises(UnsupportedError, match="SGD and Adam.*RMSProp"):
        ported(tmp_path, net, sample(1, 2), trainer=mx.gluon.Trainer(net.collect_params(), "rmsprop"))


def test_what_cannot_be_written_is_named_all_at_once(tmp_path):
    x = mx.sym.var("data")
    pooled = mx.sym.Pooling(x, kernel=(2, 2), pool_type="lp", p_value=2, name="soft")
    net = from_symbol(mx.sym.Correlation(pooled, pooled, name="match") + 1, data=(1, 2, 6, 6))
    with pytest.raises(UnsupportedError, match=r"(?s)Pooling with pool_type='lp'.*'soft'.*Correlation.*'match'"):
        ported(tmp_path, net, sample(1, 2, 6, 6))
    with pytest.raises(UnsupportedError, match="reads an array's values"):
        ported(tmp_path, Lambda(lambda F, x: x * x.sum().asscalar()), sample(2))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spelling", "where"), [("F.relu({})", "output 0"), ("torch.tanh({}).detach()", "the gradient of '.*weight'")]
)
def test_a_wrong_source_is_not_kept(tmp_path, monkeypatch, spelling, where):
    (tmp_path / "net.py").write_text("mine")
    monkeypatch.setitem(table.SPELLINGS, "Activation", lambda use, x: spelling.format(x))
    with pytest.raises(mx.MXNetError, match=f"differs from the original in {where}"):
        mx.interop.export_source(chain(nn.Dense(4, "tanh")), tmp_path / "net.py", mx.nd.zeros((2, 3)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_names_stay_names(tmp_path):
    names = [
        'a"""\nimport os #',
        "class",
        "forward",
        "training",
        "0",
        "$0 {x}",
        "né",
        "__init__",
        "torch",
        "F",
        "x" * 300,
    ]
    graph = mx.sym.var("self")
    for name in names:
        graph = mx.sym.FullyConnected(graph, num_hidden=3, name=name) * graph
    net = from_symbol(mx.sym.Group([mx.sym.relu(graph, name=names[0] + "\\"), graph]), self=(2, 3))
    model, text = ported(tmp_path, net, sample(2, 3))
    same(model, net, sample(4, 3, seed=1))
    assert "import os" not in text and text.isascii() and len(list(model.parameters())) == 2 * len(names)
    key = "$0'\"\n{}"
    model, _ = ported(tmp_path, Lambda(lambda F, x: {key: x + 1, "none": None}), sample(2))
    assert list(model(torch.ones(2))) == [key, "none"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("net.txt", mx.nd.ones(2)), "ends in .py"),
        (("net.py",), "example inputs"),
        (("net.py", np.ones(2)), "as NDArrays"),
        (("net.py", torch.ones(2)), "as NDArrays"),
        (("no/net.py", mx.nd.ones(2)), "no.net"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mx.MXNetError, match=message):
        mx.interop.export_source(Lambda(lambda F, x: x + 1), *arguments)


def test_the_command_converts_a_training_graph(tmp_path, capsys):
    scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, flatten=False, name="fc")
    loss = mx.sym.MakeLoss(mx.sym.CTCLoss(scores, mx.sym.var("label")))
    graph = mx.sym.Group([mx.sym.BlockGrad(mx.sym.softmax(scores, name="prob")), loss])
    mx.model.save_checkpoint(str(tmp_path / "ocr"), 1, graph, {"fc_weight": sample(4, 3), "fc_bias": sample(4)}, {})
    with warnings.catch_warnings(action="error"):
        assert (
            main(["convert", str(tmp_path / "ocr"), "--input", "data=5,2,3", "-o", str(tmp_path / "reader.v2.py")]) == 0
        )
    said = capsys.readouterr().out
    assert "reader.v2.safetensors" in said and "gradient" in said and "data=any,any,3. Outputs: prob." in said
    model = imported(tmp_path / "reader.v2.py").load()
    assert "F.ctc_loss" in model.__doc__ and model(torch.ones(7, 1, 3)).requires_grad


class Tree(nn.HybridBlock):
    def __init__(self, depth, gated):
        super().__init__()
        self.inner = Tree(depth - 1, not gated) if depth else nn.Dense(3)
        self.gate = Lambda(lambda F, x, dense: x * dense(x), dense=nn.Dense(3)) if gated else None

    def hybrid_forward(self, F, x):
        y = self.inner(x)
        return x + (self.gate(y) if self.gate else y)


@pytest.mark.parametrize(("depth", "count"), [(0, 3), (2, 5)])
def test_variants_of_a_block_share_a_class_unless_they_nest(tmp_path, depth, count):
    net = chain(Tree(depth, True), Tree(depth, False), Tree(0, False))
    model, text = ported(tmp_path, net, sample(2, 3))
    same(model, net, sample(4, 3, seed=1))
    assert count <= len(classes_in(text)) <= count + depth


def test_a_batch_size_that_only_numbers_the_rows_is_opened(tmp_path):
    def neighbours(batch):
        data = mx.sym.var("data")
        rows = mx.sym.arange(batch).reshape((-1, 1)).tile((1, 2))
        return from_symbol(mx.sym.gather_nd(data, mx.sym.stack(rows, data.topk(k=2))), data=(batch, 5))

    model, _ = ported(tmp_path, neighbours(1), sample(1, 5))
    same(model, neighbours(3), sample(3, 5, seed=1))


@pytest.mark.parametrize("folder", ["net.py", "net.safetensors"])
def test_a_file_that_cannot_be_written_spares_the_other(tmp_path, folder):
    (tmp_path / folder).mkdir()
    (other := tmp_path / ({"net.py", "net.safetensors"} - {folder}).pop()).write_text("mine")
    with pytest.raises(mx.MXNetError, match="is a folder"):
        mx.interop.export_source(chain(nn.Dense(2)), tmp_path / "net.py", sample(2, 3))
    assert other.read_text() == "mine"


def test_a_model_that_draws_is_compared_too(tmp_path, monkeypatch):
    mean = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
    graph = mx.sym.tanh(mean + mean * mx.sym.random_normal(1, 2, shape=(0, 3)))
    mx.model.save_checkpoint(str(tmp_path / "vae"), 1, graph, {"fc_weight": sample(3, 4), "fc_bias": sample(3)}, {})
    words = ["convert", str(tmp_path / "vae"), "--input", "data=2,4", "-o", str(tmp_path / "vae.py")]
    assert main(words) == 0
    model, x = imported(tmp_path / "vae.py").load(), torch.ones(50, 4)
    assert not model(x).equal(model(x))
    monkeypatch.setitem(table.SPELLINGS, "tanh", lambda use, x: x)
    with pytest.raises(mx.MXNetError, match="differs from the original"):
        ported(tmp_path, from_symbol(graph, data=(2, 4)), sample(2, 4))


def test_numpys_draws_and_choices(tmp_path):
    def body(F, x):
        noise = mx.np.random.normal(3, 0.1, size=x.shape) + mx.np.random.uniform(1, 1.5, size=x.shape)
        return mx.np.where(x > 0, 2.0, x) + mx.np.where(x > 0, x, -1e9), noise

    with mx.util.np_shape(), mx.util.np_array():
        model, text = ported(tmp_path, Lambda(body), sample(2, 4).as_np_ndarray())
    chosen, noise = model(torch.tensor([[1.0, -2.0]]).expand(5000, 2))
    assert chosen[0].tolist() == [3, -1e9] and abs(noise.mean() - 4.25) < 0.02 and "-1e9" in text


def test_a_loss_of_one_score_for_each_sample(tmp_path):
    net = Lambda(lambda F, x, loss: loss(x[:, 0], x[:, 1] > 0), loss=mx.gluon.loss.SigmoidBCELoss())
    same(ported(tmp_path, net, sample(3, 2))[0], net, sample(5, 2, seed=1))


def test_results_that_are_no_arrays(tmp_path):
    model, _ = ported(tmp_path, Lambda(lambda F, x: (x + 1, np.float32(0.5), np.int64(3), x.dtype)), sample(2))
    assert model(torch.ones(2))[1:3] == (0.5, 3)


def test_another_default_dtype_is_left_alone(tmp_path):
    net = nn.Dense(2, in_units=3)
    net.initialize()
    torch.set_default_dtype(torch.float64)
    try:
        mx.interop.export_source(net, tmp_path / "model.py", sample(2, 3))
        assert torch.get_default_dtype() is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    same(imported(tmp_path / "model.py").load(), net, sample(5, 3, seed=1))
