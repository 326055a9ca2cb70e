"""Puts a network through the sweep's stages. The same code runs on MXNet and on regluon."""

import contextlib
import functools
import importlib
import re
import tempfile
import zlib
from unittest import mock

import mxnet as mx
import numpy as np
import sweep_recorder

leaves = sweep_recorder.part("arrays").leaves
NOISE = np.random.RandomState(0).uniform(-1, 1, 1_000_003).astype("float32")
MOST_VALUES = 20_000  # of one output; of a larger one, evenly spread values are kept


def noise(name, shape):
    return np.resize(NOISE[zlib.crc32(name.encode()) % 100_000 :][: int(np.prod(shape))], shape)


class ByName(mx.init.Initializer):
    """The same weights on both sides, of a size that neither fades nor explodes through a deep network."""

    def __call__(self, name, array):
        self._init_weight(name, array)

    def _init_weight(self, name, array):
        values = noise(name, array.shape)
        if name.endswith("index"):
            values = np.arange(array.size)
        elif name.endswith("mask"):
            values = values > 0
        elif name.startswith("ssd") and "_expand_" in name and name.endswith("gamma"):
            values = np.ones_like(values)  # they are fixed, and MXNet would overwrite them with 1
        elif name.endswith(("gamma", "var")):
            values = 0.9 + 0.1 * values
        elif name.endswith("beta"):  # keeps most units on, so that rounding errors grow slowly
            values = 0.5 + 0.1 * values
        else:
            values *= (3 * array.shape[0] / array.size) ** 0.5 if array.ndim > 1 else 0.1
            values *= 0.1 if "_rpn" in name else 1  # or all proposals leave the image, and tie
        array[:] = mx.nd.array(values, dtype=array.dtype)


def fill(net):
    for name, parameter in net.collect_params().items():
        free = parameter._differentiable or name.endswith(("mean", "var", "gamma", "beta", "index", "mask"))
        fixed = isinstance(parameter, mx.gluon.Constant) or not free  # such as anchors
        parameter.initialize(None if fixed else ByName(), force_reinit=True)


def make_repeatable(block):
    """Without dropout, and with a last pooling that takes whatever size a small input leaves."""
    if isinstance(block, mx.gluon.nn.Dropout):
        block._rate = 0
    if isinstance(block, mx.gluon.nn.AvgPool2D):
        options = block._kwargs
        options["global_pool"] |= min(options["kernel"]) >= 7 and not any(options["pad"])


def some_of(array, most):
    values = array.asnumpy()
    return values if values.size <= most else values.ravel()[np.linspace(0, values.size - 1, most).astype(int)]


def keep_outputs(answer, result):
    answer.keep("shapes", [np.array(leaf.shape) for leaf in leaves(result)])
    answer.keep("outputs", [some_of(leaf, MOST_VALUES) for leaf in leaves(result)])


def replays(net):
    return net._cache.replays


def second_call(answer, net, other, call):
    """The result of a hybridized call, which here must be a replay of what other data recorded."""
    if not hasattr(net, "_cache"):
        return call()
    other()
    before = replays(net)
    result = call()
    if replays(net) == before:  # a first call may only fill the block's caches
        result = call()
    if replays(net) == before:
        answer.fallbacks[answer.current] = "no graph served the call"
    return result


def imperative(answer, net, inputs):
    with answer.stage("imperative"):
        net.hybridize(False)
        keep_outputs(answer, net(*inputs))
        answer.parameters = [[name, list(map(int, p.shape or ()))] for name, p in net.collect_params().items()]


def hybridized(answer, net, inputs, others):
    with answer.stage("hybridized"):
        net.hybridize()
        keep_outputs(answer, second_call(answer, net, lambda: net(*others), lambda: net(*inputs)))


def train(answer, net, inputs, others, train_mode=True, loss=None, ignored="$^"):
    """One step of SGD: hybridized, unless that fails or MXNet is asked again."""
    parameters = [p for p in net.collect_params().values() if not p._deferred_init]

    def forward(arguments):
        with mx.autograd.record(train_mode=train_mode):
            return net(*arguments)

    def restore():
        for parameter, values in statistics:
            parameter.set_data(values)

    def rehearse():
        forward(others)
        restore()

    def step(result):
        with mx.autograd.record():
            heads = [x for x in leaves(result) if x.dtype in (np.float32, np.float64)]
            total = loss(heads) if loss else sum((x * mx.nd.array(noise("head", x.shape))).sum() for x in heads)
        total.backward(train_mode=train_mode)
        mx.gluon.Trainer(parameters, "sgd", {"learning_rate": 1.0}).step(1, ignore_stale_grad=True)
        keep_outputs(answer, result)
        pairs = zip(parameters, before, strict=True)
        answer.keep("changes", [(some_of(p.data(), 32) - old) * (not re.search(ignored, p.name)) for p, old in pairs])

    with answer.stage("hybridized training"):
        if answer.without_mkldnn:  # MXNet updates only the statistics that its backward pass reaches
            inputs[0].attach_grad()
        statistics = [(p, p.data().copy()) for p in parameters if p.grad_req == "null"]
        before = [some_of(p.data(), 32) for p in parameters]
        net.hybridize()
        result = second_call(answer, net, rehearse, lambda: forward(inputs))
        if not answer.without_mkldnn:
            step(result)
    if "hybridized training" in answer.errors or answer.without_mkldnn:
        with answer.stage("imperative training"):
            net.hybridize(False)
            restore()
            step(forward(inputs))


def export(answer, net, inputs):
    with answer.stage("exported"), tempfile.TemporaryDirectory() as folder:
        net.export(f"{folder}/net")
        names = ["data"] if len(inputs) == 1 else [f"data{number}" for number in range(len(inputs))]
        loaded = mx.gluon.SymbolBlock.imports(f"{folder}/net-symbol.json", names, f"{folder}/net-0000.params")
        keep_outputs(answer, loaded(*inputs))


@contextlib.contextmanager
def few_regions(zoo):
    """The zoo fixes how many regions an R-CNN looks at, and those thousands would take minutes."""

    def overriding(kind, **fewer):
        construct = kind.__init__
        return mock.patch.object(kind, "__init__", lambda *args, **kwargs: construct(*args, **{**kwargs, **fewer}))

    regions = {"rpn_test_pre_nms": 60, "rpn_test_post_nms": 4, "rpn_train_pre_nms": 60, "rpn_train_post_nms": 8}
    regions |= {"num_sample": 4, "max_num_gt": 1}
    with (
        overriding(zoo.FasterRCNN, **regions),
        overriding(zoo.DoubleHeadRCNN, **regions),
        overriding(zoo.MaskRCNN, rcnn_max_dets=4),
    ):
        yield


@contextlib.contextmanager
def without_shuffling():
    """An R-CNN samples its regions in the order of uniform draws."""
    with contextlib.ExitStack() as changes:
        for F in (mx.nd, mx.sym):
            ramp = functools.partial(lambda F, low, high, shape: F.arange(shape[0]) / shape[0], F)
            changes.enter_context(mock.patch.object(F.random, "uniform", ramp))
        yield


def zeroing_skipped_regions(F):
    """GluonCV's FPN wants zeros for regions in image -1. MXNet leaves their rows unwritten, and damages the first."""
    align = F.contrib.ROIAlign

    def zeroing(data, regions, *args, **kwargs):
        wanted = F.slice_axis(regions, axis=1, begin=0, end=1).reshape((-1,)) >= 0
        pooled = align(data, F.where(wanted, regions, F.zeros_like(regions)), *args, **kwargs)
        return F.where(wanted, pooled, F.zeros_like(pooled))

    return zeroing


if not hasattr(mx.gluon.Block, "explain"):  # the real MXNet
    mx.nd.contrib.ROIAlign, mx.sym.contrib.ROIAlign = map(zeroing_skipped_regions, (mx.nd, mx.sym))


def build(library, name, model):
    zoo = importlib.import_module({"gluoncv": "gluoncv.model_zoo", "gluoncv2": "gluoncv2.model_provider"}[library])
    with contextlib.ExitStack() as changes:
        if "rcnn" in name:
            changes.enter_context(few_regions(zoo))
        if name.endswith(("ucf101", "resnet18_v1b_kinetics400")):  # these take for granted that the backbone is trained
            changes.enter_context(mock.patch.object(mx.gluon.ParameterDict, "reset_ctx"))
            changes.enter_context(mock.patch.object(mx.gluon.Block, "load_parameters"))
            changes.enter_context(mock.patch("gluoncv.model_zoo.model_store.get_model_file"))
        net = getattr(zoo, model.maker)(**model.options) if model.maker else zoo.get_model(name, **model.options)
    net.apply(make_repeatable)
    fill(net)
    return net


def arrays(seed, described):
    return [mx.nd.array(noise(seed, given) if isinstance(given, tuple) else given) for given in described]


def run(answer, library, name, model):
    with answer.stage("built"):
        net = build(library, name, model)
    if answer.errors:
        return
    inputs, others = arrays("data", model.inputs), arrays("other data", model.inputs)
    targets = [x.abs() for x in arrays("targets", model.targets)]
    imperative(answer, net, inputs)
    hybridized(answer, net, inputs, others)
    if "imperative" in answer.errors and "hybridized" in answer.errors:
        return
    if model.exports and "hybridized" not in answer.errors:
        export(answer, net, inputs)
    if model.draws:
        with answer.stage("random training"), mx.autograd.record():
            net.hybridize()
            result = second_call(answer, net, lambda: net(*others), lambda: net(*inputs))
            answer.keep("shapes", [np.array(leaf.shape) for leaf in leaves(result)])
        fill(net)  # the running statistics have taken in the draws
    with without_shuffling() if "rcnn" in name else contextlib.nullcontext():
        train(answer, net, inputs + targets, others + targets, not model.draws, ignored=model.ignored)
