"""Programs that need the alias, which changes a whole process. test_aliased.py runs them in one of its own."""

import importlib.util
import json
import pathlib
import warnings

import mxnet as mx
import numpy as np
import pytest
from mxnet.gluon import nn

from helpers import close, hybridized, replayed, replays, sample

HERE = pathlib.Path(__file__).parent


def library(name):
    """Skips only if the library is absent. One that is there must import."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        pytest.skip(f"{name} is not installed")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return importlib.import_module(name)


def test_mxnets_module_paths_import():
    for path in (HERE / "mxnet_modules.txt").read_text().split():
        module = importlib.import_module(f"mxnet.{path}")
        assert module.__name__ in ("mxnet.ndarray", "mxnet.symbol") or module.__name__.startswith("regluon."), path
    with pytest.raises(ImportError):  # by which GluonCV tells MXNet 1 from 2
        importlib.import_module("mxnet.gluon.metric")


def test_blocks_can_tell_the_mode_by_its_name():
    block = hybridized(lambda F, x: x * {"mxnet.ndarray": 2, "mxnet.symbol": 3}[F.__name__])
    block(sample(2))
    close(replayed(block, x := sample(3)), x * 2)
    close(block(mx.sym.var("x")).eval(x=x)[0], x * 3)


def test_the_loaders_private_names_are_on_its_module():
    from mxnet.gluon.data import dataloader

    assert dataloader._MultiWorkerIter.__name__ == "_MultiWorkerIter" and not hasattr(dataloader, "_nothing")


def test_a_parameters_private_lists():
    parameter = mx.gluon.Parameter("p", shape=(1,))
    assert parameter._data is parameter._grad is parameter._ctx_list is parameter._ctx_map is parameter._trainer is None
    parameter.initialize(ctx=[mx.cpu(1), mx.cpu(2)])
    assert parameter._ctx_map == [[], [None, 0, 1]] and parameter._ctx_list == [mx.cpu(1), mx.cpu(2)]
    assert parameter._check_and_get(parameter._data, mx.cpu(2)) is parameter.data(mx.cpu(2))
    assert parameter._check_and_get(parameter._grad, mx.cpu(2)) is parameter.grad(mx.cpu(2))
    assert parameter._check_and_get(parameter._data, list)[0] is parameter.data(mx.cpu(1))


def test_a_weight_put_into_a_parameters_list_is_used_and_differentiated():
    dense, x, source = nn.Dense(1, in_units=2, use_bias=False), sample(3, 2), sample(1, 2, seed=1)
    dense.initialize()
    dense.hybridize()
    source.attach_grad()
    for scale in (2, 3, 4):
        with mx.autograd.record():
            dense.weight._data[0] = source * scale
            dense(x).backward()
        close(source.grad, x.sum(axis=0, keepdims=True) * scale)


def test_formats_and_the_cached_graph(tmp_path):
    block, x = hybridized(lambda F, a, pair: (a + 1, (pair[0] + 1, [pair[1] * 2]))), sample(2)
    assert block._in_format is block._out_format is None and block._cached_graph == ()
    block(x, [x + 1, x + 2])
    assert (block._in_format, block._out_format) == ([0, [0, 0]], [0, [0, [0]]])
    inputs, graph = block._cached_graph
    assert [variable.name for variable in inputs] == ["data0", "data1", "data2"] and len(graph) == 3
    loaded = mx.gluon.SymbolBlock(graph, inputs)
    loaded._in_format, loaded._out_format = block._in_format, block._out_format
    _, (_, (last,)) = loaded(x, [x, x * 5])
    close(last, x * 10)


def test_gluoncv_detects_trains_and_exports(tmp_path):
    gluoncv = library("gluoncv")
    net = gluoncv.model_zoo.get_model("yolo3_mobilenet0.25_custom", classes=["red", "green"], pretrained_base=False)
    net.initialize()
    image, boxes, ids = sample(1, 3, 64, 64), mx.nd.array([[[8, 8, 40, 48]]]), mx.nd.array([[[1]]])
    with mx.autograd.train_mode():
        _, anchors, offsets, maps = net(image)[:4]
    generator = gluoncv.model_zoo.yolo.yolo_target.YOLOV3PrefetchTargetGenerator(2)
    targets = generator(image, maps, anchors, offsets, boxes, ids, None)
    net.hybridize()
    trainer, losses = mx.gluon.Trainer(net.collect_params(), "adam"), []
    for _ in range(4):
        with mx.autograd.record():
            losses.append(mx.nd.add_n(*net(image, boxes, *targets)))
        losses[-1].backward()
        trainer.step(1)
    assert min(losses[1:]) < 0.8 * losses[0] and replays(net) == 3
    scores = net(image)[1]
    symbol_file, params_file = net.export(tmp_path / "net")
    close(mx.gluon.SymbolBlock.imports(symbol_file, ["data"], params_file)(image)[1], scores, 1e-4)


def test_gluoncv2_builds_a_model_that_needs_numpys_old_names():
    net = library("gluoncv2.model_provider").get_model("regnetx002")
    net.initialize(mx.init.MSRAPrelu())
    x = sample(1, 3, 224, 224)
    expected = net(x)
    assert sum(p.data().size for p in net.collect_params().values() if p.grad_req != "null") == 2684792
    net.hybridize()
    net(x * 2)
    close(replayed(net, x) / expected.abs().max(), expected / expected.abs().max(), 1e-4)


def test_gluonts_trains_and_ships_a_predictor(tmp_path):
    models, common = library("gluonts.mx"), library("gluonts.dataset.common")
    series = common.ListDataset([{"start": "2021-01-04", "target": 5 + np.sin(np.arange(60))}], freq="D")
    trainer = models.Trainer(epochs=2, num_batches_per_epoch=10, learning_rate=0.04)
    estimator = models.DeepAREstimator("D", 2, trainer, num_layers=1, num_cells=8, lags_seq=[1, 2], batch_size=8)
    estimator.train(series).as_symbol_block_predictor(dataset=series).serialize(tmp_path)
    assert json.loads((tmp_path / "parameters.json").read_text())["ctx"]["class"] == "mxnet.context.Context"
    (forecast,) = library("gluonts.model.predictor").Predictor.deserialize(tmp_path).predict(series)
    assert forecast.samples.shape == (100, 2) and np.abs(forecast.mean - 5).max() < 1.5


@pytest.mark.parametrize("name", ["DeepAREstimator", "TemporalFusionTransformerEstimator"])
def test_gluonts_forecasters_leave_as_symbols_and_as_onnx(name, tmp_path):
    """The first draws from Student's t, and the second has None among its outputs."""
    models, common, runtime = library("gluonts.mx"), library("gluonts.dataset.common"), library("onnxruntime")
    series = common.ListDataset([{"start": "2021-01-04", "target": 5 + np.sin(np.arange(60))}], freq="D")
    trainer = models.Trainer(epochs=1, num_batches_per_epoch=1)
    sizes = {"num_parallel_samples": 2000, "num_layers": 1} if name == "DeepAREstimator" else {"hidden_dim": 4}
    predictor = getattr(models, name)(freq="D", prediction_length=2, trainer=trainer, **sizes).train(series)
    batches = []
    predictor.prediction_net.register_forward_pre_hook(lambda block, inputs: batches.append(inputs))
    (expected,) = predictor.predict(series)
    (forecast,) = predictor.as_symbol_block_predictor(dataset=series).predict(series)
    path = mx.onnx.export_block(predictor.prediction_net, tmp_path / "m.onnx", *batches[0], dynamic=False)
    session = runtime.InferenceSession(path)
    found = session.run(None, {x.name: y.asnumpy() for x, y in zip(session.get_inputs(), batches[0], strict=True)})[0]
    median = np.median(found[0], 0) if name == "DeepAREstimator" else found[0, :, found.shape[2] // 2]
    spread = expected.quantile(0.9) - expected.quantile(0.1)
    for other in (forecast.quantile(0.5), median):
        assert (np.abs(other - expected.quantile(0.5)) < 0.1 * np.abs(spread)).all()


@pytest.mark.parametrize("initialized_first", [False, True])
def test_gluonnlp_drops_weights_afresh_and_still_trains_them(initialized_first):
    apply_weight_drop, lstm = library("gluonnlp.model.utils").apply_weight_drop, mx.gluon.rnn.LSTM(4)
    steps = [lambda: apply_weight_drop(lstm, ".*h2h_weight", 0.5), lstm.initialize]
    for step in reversed(steps) if initialized_first else steps:
        step()
    lstm.hybridize()
    x, trainer = sample(5, 2, 3), mx.gluon.Trainer(lstm.collect_params(), "sgd", {"learning_rate": 1})
    lstm(x)
    (weight,) = lstm.collect_params(".*h2h_weight").values()
    masks = []
    for _ in range(3):
        before = weight.data().copy()
        with mx.autograd.record():
            lstm(x).sum().backward()
        masks.append(weight.grad().asnumpy() != 0)
        trainer.step(1)
        close(weight.data(), before - weight.grad())
    assert replays(lstm) == 3 and 0.25 < masks[2].mean() < 0.75 and (masks[1] != masks[2]).any()


@pytest.mark.filterwarnings("ignore:.*already.*initialized")  # it initializes twice, on MXNet too
def test_mxfusion_infers_the_weights_of_a_gluon_block():
    mxfusion, inference = library("mxfusion"), library("mxfusion.inference")
    Normal = library("mxfusion.components.distributions").Normal
    dense = nn.Dense(1, in_units=1, use_bias=False)
    dense.initialize()
    model = mxfusion.Model()
    model.f = library("mxfusion.components.functions").MXFusionGluonFunction(dense, num_outputs=1, broadcastable=False)
    model.x = mxfusion.Variable(shape=(20, 1))
    model.mean = model.f(model.x)
    (weight,) = model.mean.factor.parameters.values()
    weight.set_prior(Normal(mean=mx.nd.zeros((1, 1)), variance=mx.nd.ones((1, 1)) * 100))
    model.y = Normal.define_variable(mean=model.mean, variance=mx.nd.full((20, 1), 0.1), shape=(20, 1))
    algorithm = inference.MAP(model=model, observed=[model.x, model.y])
    fit, x = inference.GradBasedInference(inference_algorithm=algorithm), sample(20, 1)
    fit.run(x=x, y=3 * x, learning_rate=0.2, max_iter=100)
    close(fit.params[algorithm.posterior[weight].factor.location], [[3]], 0.05)


def test_gluoncvs_int8_model_takes_the_float_models_weights(tmp_path):
    zoo = library("gluoncv").model_zoo
    net, small = zoo.get_model("mobilenet1.0", prefix="mobilenet0_"), zoo.get_model("mobilenet1.0_int8")
    net.initialize(mx.init.Xavier(magnitude=6))
    net.hybridize()
    net(sample(1, 3, 32, 32))
    small.collect_params().load(net.export(tmp_path / "float")[1])
    small(sample(1, 3, 32, 32))
    expected = net(x := sample(2, 3, 32, 32, seed=1))
    close(replayed(small, x) / expected.abs().max(), expected / expected.abs().max(), 1e-4)
