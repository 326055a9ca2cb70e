import json

import numpy as np
import pytest

import regluon as mx
from helpers import close, hybridized, reimported, replayed, sample
from regluon import autograd, gluon, nd
from regluon._core.dtypes import name_of
from regluon._ops.precision import LossScale
from regluon.contrib import amp
from regluon.gluon import nn
from regluon.ndarray._interceptors import Stage, install, installed

halves = pytest.mark.parametrize("half", ["float16", "bfloat16"])
TOLERANCE = {"float16": 5e-3, "bfloat16": 5e-2}


@pytest.fixture(autouse=True)
def _turned_off_afterwards(monkeypatch):
    monkeypatch.setattr(amp.amp, "_amp_initialized", False)
    monkeypatch.setattr(LossScale, "factor", 1.0)


def kind(array):
    return name_of(array._data.dtype)


class Net(gluon.HybridBlock):
    def __init__(self):
        super().__init__(prefix="net_")
        with self.name_scope():
            self.conv, self.norm, self.slope = nn.Conv2D(3, 3, padding=1), nn.BatchNorm(), nn.PReLU()
            self.rnn, self.dense = gluon.rnn.LSTM(4, layout="NTC"), nn.Dense(4)
        self.initialize(mx.init.Uniform(0.3))

    def hybrid_forward(self, F, x):
        x = self.slope(self.norm(self.conv(x)).relu() + x)
        return self.dense(self.rnn(x.reshape((0, 0, -1))))


@halves
def test_each_operator_gets_its_precision_on_every_path(half):
    amp.init(half)
    x = sample(2, 2)
    low = x.astype(half)
    calls = [
        (lambda: nd.FullyConnected(x, x, num_hidden=2, no_bias=True), half),
        (lambda: nd.FullyConnected(*[x.astype("float64")] * 2, num_hidden=2, no_bias=True), "float64"),
        (lambda: nd.exp(low), "float32"),
        (lambda: low**2, "float32"),
        (lambda: low.sum(), "float32"),
        (lambda: low + low, half),
        (lambda: low + x, "float32"),
        (lambda: nd.concat(low, x), "float32"),
        (lambda: nd.take(low, nd.zeros(1)), half),
        (lambda: nd.Activation(low, "relu"), half),
        (lambda: nd.Activation(low, "softrelu"), "float32"),
        (lambda: nd.exp(low, out=low.copy()), half),
        (lambda: x.astype("int32").sum(), "int32"),
        (lambda: low.as_np_ndarray() ** 2, "float32"),
        (lambda: low.as_np_ndarray().sum(), "float32"),
        (lambda: mx.np.power(*[low.as_np_ndarray()] * 2), "float32"),
    ]
    for call, expected in calls:
        for scope in (autograd.pause, autograd.pause, autograd.record):  # a repeated call takes a shortcut
            with scope():
                assert kind(call()) == expected


def test_positions_survive_bfloat16():
    amp.init("bfloat16")
    assert nd.one_hot(nd.array([1001]), 2000).astype("bfloat16").argmax(axis=1).asscalar() == 1001
    assert nd.take(nd.one_hot(nd.array([1001]), 2000)[0].astype("bfloat16"), nd.array([1001])).asscalar() == 1


def test_lists_can_be_replaced_and_edited(monkeypatch):
    x = sample(2, 2)
    amp.init(target_precision_ops=["dot", "exp"], conditional_fp32_ops=[("Activation", "act_type", ["tanh"])])
    assert [kind(y) for y in (nd.dot(x, x), x.exp(), nd.Activation(x.exp(), "tanh"))] == ["float16"] * 2 + ["float32"]
    assert kind(nd.FullyConnected(x, x, num_hidden=2, no_bias=True)) == "float32"
    monkeypatch.setattr(amp.lists.symbol_fp16, "FP32_FUNCS", list(amp.list_fp32_ops("float16")))
    amp.list_fp32_ops(np.float16).remove("topk")
    amp.init()
    assert kind(nd.topk(x.astype("float16"), ret_typ="value")) == "float16" and amp.amp._amp_initialized


@halves
def test_hybridized_training_is_the_same_and_near_float32(half):
    def run(call):
        with autograd.record():
            y = call(x)
            loss = (y**2).sum()
        loss.backward()
        return y, net.conv.weight.grad().copy()

    net, x = Net(), sample(2, 3, 4, 4)
    net.hybridize()
    exact = run(net)  # its graph must not serve once mixed precision is on
    amp.init(half)
    with autograd.record():
        net(sample(2, 3, 4, 4, seed=1))
    compiled = run(lambda x: replayed(net, x))
    net.hybridize(False)
    imperative = run(net)
    assert [kind(y) for y in compiled] == [kind(y) for y in imperative] == [half, "float32"]
    for results in zip(compiled, imperative, exact, strict=True):
        close(results[0], results[1], TOLERANCE[half] / 2)
        close(results[0], results[2], TOLERANCE[half])
    assert not np.array_equal(compiled[0], exact[0])


@halves
def test_predicts_hybridized_and_exports_float32(half, tmp_path, monkeypatch):
    net, x = Net(), sample(2, 3, 4, 4)
    exact = net(x)
    amp.init(half)
    expected = net(x)
    net.hybridize()
    net(sample(2, 3, 4, 4, seed=1))
    close(replayed(net, x), expected, TOLERANCE[half] / 2)
    loaded = reimported(net, tmp_path)
    install(Stage.CONVERSION, None)
    close(loaded(x), exact)


def dense_with_trainer(ctx=None, rate=1.0):
    net = nn.Dense(1, in_units=1, use_bias=False)
    net.initialize(mx.init.Zero(), ctx=ctx)
    amp.init()
    amp.init_trainer(trainer := gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": rate}))
    return net, trainer


def scaled_pass(net, trainer, factor):
    with autograd.record():
        losses = [net(nd.ones((1, 1), ctx)).sum() * factor for ctx in net.weight.list_ctx()]
    with amp.scale_loss(losses, trainer) as scaled:
        autograd.backward(scaled)


def test_scaling_saves_a_gradient_that_float16_cannot_hold():
    net, trainer = dense_with_trainer()
    with autograd.record():
        loss = net(nd.ones((1, 1))).sum() * 2**-30
    loss.backward()
    assert net.weight.grad().asscalar() == 0
    scaled_pass(net, trainer, 2**-30)
    trainer.step(1)
    assert net.weight.data().asscalar() == -(2**-30)


@pytest.mark.parametrize("count", [1, 2])
def test_an_overflow_skips_the_step_and_the_scale_adapts(count):
    net, trainer = dense_with_trainer([mx.cpu(at) for at in range(count)])
    trainer._amp_loss_scaler._scale_seq_len, seen = 2, []
    for _ in range(5):
        scaled_pass(net, trainer, 2)
        trainer.step(count)
        seen.append((trainer._amp_loss_scaler.loss_scale, net.weight.list_data()[-1].asscalar()))
    assert seen == [(2**15, 0), (2**14, 0), (2**14, -2), (2**15, -4), (2**14, -4)]
    assert trainer.optimizer.num_update == 2


def test_unscale_gives_true_gradients_once():
    net, trainer = dense_with_trainer()
    scaled_pass(net, trainer, 0.25)
    amp.unscale(trainer)
    amp.unscale(trainer)
    assert net.weight.grad().asscalar() == 0.25
    trainer.step(1)
    assert net.weight.data().asscalar() == -0.25


def test_a_head_with_its_own_gradient_follows_the_scale():
    net, trainer = dense_with_trainer(rate=0.5)
    block = hybridized(lambda F, x, y: F.LinearRegressionOutput(x, y))
    for expected in (0.125, 0.1875):
        with autograd.record(), amp.scale_loss(block(net(nd.ones((1, 1))), nd.array([[0.25]])), trainer) as loss:
            loss.backward()
        trainer.step(1)
        assert net.weight.data().asscalar() == expected


def small_symbol():
    data = mx.sym.var("data")
    return mx.sym.FullyConnected(
        mx.sym.FullyConnected(data, num_hidden=3, name="a").relu() + data, num_hidden=2, name="b"
    )


def casts(symbol):
    return [node["name"] for node in json.loads(symbol.tojson(False))["nodes"] if node["op"] == "amp_cast"]


def test_convert_symbol_leaves_the_original_and_the_arguments():
    original = small_symbol()
    converted = amp.convert_symbol(original, excluded_sym_names=["b"])
    narrowed = [f"{name}_amp_cast_float16" for name in ("data", "a_weight", "a_bias")]
    assert casts(converted) == [*narrowed, "relu0_output_amp_cast_float32"] and not casts(original)
    assert converted.list_arguments() == original.list_arguments()
    assert converted.infer_shape(data=(5, 3)) == original.infer_shape(data=(5, 3))
    assert amp.convert_symbol(original).list_outputs() == ["b_output_amp_cast_float32_output"]


@halves
@pytest.mark.parametrize("cast_params", [False, True])
def test_convert_model_runs_in_a_module(half, cast_params):
    symbol, x = small_symbol(), sample(5, 3)
    args = {"a_weight": sample(3, 3), "a_bias": sample(3), "b_weight": sample(2, 3), "b_bias": sample(2)}
    converted, new_args, auxs = amp.convert_model(symbol, args, {}, half, cast_optional_params=cast_params)
    assert {kind(array) for array in new_args.values()} == {half if cast_params else "float32"}
    module = mx.mod.Module(converted, label_names=None)
    module.bind([("data", x.shape)], for_training=False)
    module.set_params(new_args, auxs)
    result, exact = module.predict(x), symbol.eval(data=x, **args)[0]
    close(result, exact, TOLERANCE[half])
    assert kind(result) == "float32" and not np.array_equal(result, exact)


@halves
def test_a_converted_block_does_what_init_does(half, tmp_path):
    net, x = Net(), sample(2, 3, 4, 4)
    net.hybridize()
    net(x)
    converted = amp.convert_hybrid_block(net, half, ctx=mx.cpu(1), cast_optional_params=True)
    kinds = {name: kind(param.data()) for name, param in converted.collect_params().items()}
    assert (kinds["net_conv0_weight"], kinds["net_batchnorm0_gamma"], kind(net.conv.weight.data())) == (
        half,
        *["float32"] * 2,
    )
    converted(sample(3, 3, 4, 4, seed=1).as_in_context(mx.cpu(1)))
    result = replayed(converted, x.as_in_context(mx.cpu(1)))
    files = converted.export(tmp_path / "model", remove_amp_cast=False)
    close(gluon.SymbolBlock.imports(files[0], "data", files[1])(x), result, TOLERANCE[half] / 2)
    amp.init(half)
    close(result, net(x), TOLERANCE[half] / 2)
    assert kind(result) == "float32"


def test_convert_bucketing_module_serves_new_buckets_too():
    def sym_gen(length):
        return mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, flatten=False, name="fc"), ["data"], None

    def predict(module):
        module.forward(mx.io.DataBatch([sample(2, 3, 4)], bucket_key=3, provide_data=[("data", (2, 3, 4))]))
        return module.get_outputs()[0]

    module = mx.mod.BucketingModule(sym_gen, 5)
    module.bind([("data", (2, 5, 4))], for_training=False)
    module.init_params(mx.init.Uniform(1))
    converted = amp.amp.convert_bucketing_module(module, cast_optional_params=True)
    converted.bind([("data", (2, 5, 4))], for_training=False)
    close(predict(converted), predict(module), 5e-3)
    assert kind(converted.get_params()[0]["fc_weight"]) == "float16" and casts(converted.symbol)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: amp.init("float32"), "'float16' or 'bfloat16'"),
        (lambda: amp.init(fp32_ops=["sofmax"]), "Did you mean 'softmax'"),
        (lambda: amp.init(fp32_ops="exp"), "a list of"),
        (lambda: amp.init(target_precision_ops=["exp"], fp32_ops=["exp"]), "cannot run both"),
        (lambda: amp.init(conditional_fp32_ops=[("Activation", "act", ["relu"])]), "no attribute 'act'"),
        (lambda: amp.init_trainer(gluon.Trainer([], "sgd")), r"amp.init\(\) before"),
        (lambda: amp.init_trainer(mx.optimizer.SGD()), "takes a gluon.Trainer"),
        (lambda: amp.unscale(gluon.Trainer([], "sgd")), "init_trainer"),
        (lambda: amp.convert_symbol(small_symbol(), excluded_sym_names=["c"]), "not in the graph"),
        (lambda: amp.convert_hybrid_block(nn.Dense(1)), "run the block once"),
    ],
)
def test_explains_mistakes(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()
    assert installed(Stage.CONVERSION) is None


def test_a_graph_from_before_init_does_not_serve_after_it():
    dense = nn.Dense(2)
    block, x = hybridized(lambda F, x: dense(x), dense=dense), sample(2, 3)
    block(x)
    assert kind(replayed(block, x)) == "float32"
    amp.init("bfloat16")
    assert kind(block(x)) == kind(replayed(block, x)) == "bfloat16"
