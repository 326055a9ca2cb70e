"""Objects to pickle, each with a way to use it. `archive.py` has them pickled, and checks the result."""

import collections
import importlib.util
import logging
import pathlib
import random
import tempfile
from typing import Any, NamedTuple

import numpy as np

from gluon import observe
from gluon.block_cases import FAMILIES

PACKAGE = "regluon" if importlib.util.find_spec("regluon") else "mxnet"
mx = importlib.import_module(PACKAGE)
gluon, nn, transforms = mx.gluon, mx.gluon.nn, mx.gluon.data.vision.transforms


class Case(NamedTuple):
    make: Any
    use: Any  # gives numbers, strings and arrays, in nested lists
    numpy_mode: bool = False
    large: bool = False  # left out of the fixtures


CASES = {}


def numbers(*shape, salt=""):
    return mx.nd.array(observe.normal(f"pickles{salt}", shape))


# Arrays and Symbols.


def _of_array(x):
    return [type(x).__name__, str(x.context), x.stype, np.dtype(x.dtype).name, x.shape, x, x.astype("float32") * 2]


for _dtype in ("float16", "float32", "float64", "uint8", "int8", "int32", "int64", "bool"):
    CASES[f"array {_dtype}"] = Case(lambda dtype=_dtype: mx.nd.array([[0, 1, 1]], dtype=dtype), _of_array)
    CASES[f"np array {_dtype}"] = Case(lambda dtype=_dtype: mx.np.array([[0, 1, 1]], dtype=dtype), _of_array)
for _stype in ("csr", "row_sparse"):
    CASES[_stype] = Case(lambda stype=_stype: mx.nd.array([[0, 0], [0, 3]]).astype("float64").tostype(stype), _of_array)
    CASES[f"empty {_stype}"] = Case(lambda stype=_stype: mx.nd.sparse.zeros(stype, (2, 3)), _of_array)
for _kind, _number in (("cpu", 2), ("cpu_pinned", 0), ("cpu_shared", 0)):
    CASES[f"array on {_kind}"] = Case(
        lambda at=(_kind, _number): numbers(2).as_in_context(mx.Context(*at)), lambda x: [x.shape, x.asnumpy()]
    )
CASES["np scalar"] = Case(lambda: mx.np.array(3.5), _of_array, numpy_mode=True)
CASES["np scalar, classic mode"] = Case(lambda: mx.np.array(3.5), lambda x: [x.shape, x.asnumpy()])
CASES["np without elements"] = Case(lambda: mx.np.zeros((0, 2)), lambda x: x.shape, numpy_mode=True)
CASES["one array twice"] = Case(lambda: [numbers(2)] * 2, lambda pair: pair[0] is pair[1])
CASES["contexts"] = Case(lambda: {mx.gpu(1): 1, mx.cpu(): 2}, lambda table: [repr(table), table[mx.gpu(1)]])


def _graph():
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), mx.sym.var("w", lr_mult=2), num_hidden=2, name="fc")
    return mx.sym.Group([mx.sym.BatchNorm(hidden, name="bn"), hidden * 2])


def _of_symbol(symbol):
    bound = symbol.simple_bind(mx.cpu(), data=(2, 3))
    for name, array in (bound.arg_dict | bound.aux_dict).items():
        array[:] = abs(numbers(*array.shape, salt=name))
    return [symbol.list_inputs(), symbol.attr_dict()["w"]["__lr_mult__"], bound.forward()]


CASES["symbol"] = Case(_graph, _of_symbol)


# Parameters.


def _of_parameter(param):
    copies = zip(param.list_ctx(), param.list_data(), strict=True)
    grads = [] if param.grad_req in (None, "null") else [[grad.stype, grad] for grad in param.list_grad()]
    return [param.name, param.shape, param.lr_mult, [[str(ctx), str(x.context), x] for ctx, x in copies], grads]


def _parameter(ctx=None, gradient=False, **options):
    param = gluon.Parameter("p_weight", shape=(3, 2), lr_mult=3, **options)
    param.initialize(mx.init.Constant(2), ctx)
    if gradient:
        numbers(3, 2).tostype(param.grad().stype).copyto(param.grad())
    return param


def _waiting(values=None):
    param = gluon.Parameter("p_weight", shape=(3, 0), init="ones", allow_deferred_init=True)
    param.initialize()
    if values is not None:
        param.set_data(values)
    return param


def _finished(param):
    param.shape = (3, 2)
    param._finish_deferred_init()
    return _of_parameter(param)


def _initialized(param):
    param.initialize()
    return _of_parameter(param)


def _ready(thing):
    thing.initialize()
    return thing


def _dictionaries():
    first = gluon.ParameterDict("net_")
    first.get("weight", shape=(2,), init="ones")
    return _ready(first), gluon.ParameterDict("net_", shared=first)


CASES |= {
    "parameter": Case(_parameter, _of_parameter),
    "parameter with a gradient": Case(lambda: _parameter(gradient=True, grad_req="add"), _of_parameter),
    "parameter with a sparse gradient": Case(lambda: _parameter(gradient=True, grad_stype="row_sparse"), _of_parameter),
    "parameter on two contexts": Case(lambda: _parameter([mx.cpu(1), mx.cpu(2)]), _of_parameter),
    "frozen half parameter": Case(lambda: _parameter(grad_req="null", dtype="float16"), _of_parameter),
    "sparse parameter": Case(lambda: _parameter(stype="row_sparse"), lambda param: [param._stype, param.shape]),
    "deferred parameter": Case(_waiting, _finished),
    "deferred parameter with values": Case(lambda: _waiting(numbers(3, 2)), _finished),
    "new parameter": Case(lambda: gluon.Parameter("p", shape=(2,), init=mx.init.Constant(4)), _initialized),
    "constant": Case(lambda: _ready(gluon.Constant("c", [1, 2])), _of_parameter),
    "new constant": Case(lambda: gluon.Constant("c", [1, 2]), _initialized),
    "dictionaries": Case(_dictionaries, lambda two: [two[1].get("weight") is two[0]["net_weight"], repr(two[0])]),
}


# Blocks.


def _saved_and_loaded(block):
    with tempfile.TemporaryDirectory() as folder:
        block.save_parameters(f"{folder}/block.params")
        block.load_parameters(f"{folder}/block.params")


def _of_block(case):
    def use(block):
        facts = [block.name, observe.parameters_of(block), observe.run(case, block, observe.arrays_for(mx, case))]
        if case.gradients:
            facts.append(observe.differentiate(mx, case, block, observe.arrays_for(mx, case)))
        if block.collect_params().keys():
            _saved_and_loaded(block)
        if case.graph and PACKAGE == "regluon":  # MXNet's hybridized answers were not always its imperative ones
            block.hybridize()
        return [*facts, [observe.run(case, block, observe.arrays_for(mx, case, salt)) for salt in "abc"]]

    return use


_kinds = set()
for _family, _cases in FAMILIES.items():
    for _name, _case in _cases.items():
        _kind = _name.replace(",", "-").partition("-")[0]
        CASES[f"{_family}: {_name}"] = Case(
            lambda case=_case: observe.prepared(mx, case)[0], _of_block(_case), large=_kind in _kinds
        )
        _kinds.add(_kind)


def _network(make, *shape, large=False):
    def prepared():
        net = _ready(make())
        net(numbers(*shape))
        observe.seed_weights(mx, net)
        return net

    return Case(prepared, lambda net: net(numbers(*shape, salt="other")), large=large)


_ZOO = "alexnet densenet121 inceptionv3 mobilenet0.25 mobilenetv2_0.25 squeezenet1.0 vgg11_bn"
for _name in _ZOO.split() + [f"resnet{depth}_v{version}" for depth in (18, 50) for version in (1, 2)]:
    _side = 299 if _name == "inceptionv3" else 224 if _name.startswith(("dense", "squeeze")) else 64
    CASES[f"zoo: {_name}"] = _network(
        lambda name=_name: gluon.model_zoo.vision.get_model(name, classes=5), 1, 3, _side, _side, large=True
    )


def doubled(*arguments):
    return arguments[-1] * 2


class Model(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.first = nn.Dense(3, "tanh", weight_initializer=mx.init.Constant(0.3))
            self.second = nn.Dense(3, params=self.first.params)
            self.offset = self.params.get_constant("offset", [[1, 2, 3]])
        self.second.owner = [self]  # a circle
        self.factor = 2

    def hybrid_forward(self, F, x, offset):
        return F.broadcast_add(self.second(self.first(x)), offset) * self.factor


class Restoring(Model):
    def __setstate__(self, state):
        self.__dict__ = state


class Wrapping(Model):
    def __getstate__(self):
        return "version 1", self.__dict__

    def __setstate__(self, state):
        self.__dict__.update(state[1])


class Watched(gluon.Block):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = nn.HybridLambda(doubled), []
        self.handle = self.layer.register_forward_hook(self.note)

    def note(self, block, inputs, output):
        self.seen.append(output)

    def forward(self, x):
        return self.layer(x)


def _of_watched(net):
    net(numbers(2))
    net.handle.detach()
    return [net(numbers(2)), net.seen]


def _of_model(net):
    with net.name_scope():
        later = nn.Dense(1)
    return [later.name, net.first.weight is net.second.weight, [net(numbers(2, 3, salt=salt)) for salt in "abc"]]


def _hybridized(net):
    net.hybridize(static_alloc=True)
    return net


def _step(net, trainer, contexts=None):
    with mx.autograd.record():
        losses = [net(numbers(2, 3).as_in_context(ctx)) ** 2 for ctx in contexts or [mx.cpu()]]
    mx.autograd.backward(losses)
    trainer.step(2)


def _trained(optimizer, steps=2, contexts=None, kvstore="device", **options):
    net = Model()
    net.initialize(ctx=contexts)
    net.first.bias.lr_mult = 0.5
    schedule = mx.lr_scheduler.FactorScheduler(2, 0.5)
    options |= {"learning_rate": 0.1, "lr_scheduler": schedule}
    trainer = gluon.Trainer(net.collect_params(), optimizer, options, kvstore)
    for _ in range(steps):
        _step(net, trainer, contexts)
    return net, trainer


def _trained_on(net, trainer):
    contexts = net.first.bias.list_ctx()
    for _ in range(3):
        _step(net, trainer, contexts)
    with tempfile.TemporaryDirectory() as folder:
        trainer.save_states(f"{folder}/states")
    return [trainer.learning_rate, net.first.weight.list_data(), net.first.bias.list_data()]


def _symbol_block():
    block = gluon.SymbolBlock([[*_graph()], mx.sym.var("data") + 1], mx.sym.var("data"))
    for name, shape in zip(_graph().list_inputs(), [0, (2, 3), *[(2,)] * 5], strict=True):
        if name != "data":
            block.params[name]._load_init(abs(numbers(*shape, salt=name)), mx.cpu())
    return block


def _imported():
    net = _hybridized(_ready(Model()))
    net(numbers(2, 3))
    with tempfile.TemporaryDirectory() as folder:
        net.export(f"{folder}/net")
        return gluon.SymbolBlock.imports(f"{folder}/net-symbol.json", "data", f"{folder}/net-0000.params")


def _in_numpy_mode():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(2, 2, activation="relu"), nn.Conv2DTranspose(2, 2), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(2))
    net.initialize(mx.init.Constant(0.1))
    return net


def _numpy_step(net):
    with mx.autograd.record():
        output = net(numbers(2, 1, 4, 4).as_np_ndarray())
    output.backward()
    return [type(output).__name__, output, type(net[4].weight.grad()).__name__, net[4].weight.grad()]


def _called_in_numpy_mode():
    net = _in_numpy_mode()
    net(mx.np.ones((1, 1, 4, 4)))
    return net


def _thrice(net):
    return [net(numbers(2, 3, salt=salt)) for salt in "abc"]


CASES |= {
    "new model": Case(Model, lambda net: _of_model(_ready(net))),
    "deferred model": Case(lambda: _ready(Model()), _of_model),
    "hybridized model": Case(lambda: _hybridized(_ready(Model())), _of_model),
    "model that restores itself": Case(lambda: _ready(Restoring()), _of_model),
    "model with a state of its own": Case(lambda: _ready(Wrapping()), _of_model),
    "child before its parent": Case(lambda: _ready(Model()).second, lambda child: _of_model(child.owner[0])),
    "hooks": Case(Watched, _of_watched),
    "lambda": Case(lambda: nn.Lambda(doubled), _thrice),
    "trained model": Case(
        lambda: _trained("adam")[0], lambda net: _trained_on(net, gluon.Trainer(net.collect_params(), "sgd"))
    ),
    "trainer before its model": Case(lambda: _trained("adam")[::-1], lambda pair: _trained_on(*pair[::-1])),
    "new trainer": Case(lambda: _trained("adam", steps=0), lambda pair: _trained_on(*pair)),
    "trainer on cpu(1)": Case(lambda: _trained("adam", contexts=[mx.cpu(1)]), lambda pair: _trained_on(*pair)),
    "trainer on two contexts": Case(
        lambda: _trained("adam", contexts=[mx.cpu(2), mx.cpu(0)], kvstore=None), lambda pair: _trained_on(*pair)
    ),
    "symbol block": Case(_symbol_block, _thrice),
    "imported block": Case(_imported, _thrice),
    "sparse embedding": Case(lambda: _ready(gluon.contrib.nn.SparseEmbedding(4, 2)), lambda net: net.weight.shape),
    "deferred, NumPy mode": Case(_in_numpy_mode, _numpy_step, numpy_mode=True),
    "called, NumPy mode": Case(_called_in_numpy_mode, _numpy_step, numpy_mode=True),
    "projected LSTM": Case(lambda: gluon.rnn.LSTM(3, projection_size=2), lambda net: net.state_info(2)[0]["shape"]),
}
_OPTIMIZERS = "sgd nag adam adamax nadam adagrad adadelta rmsprop ftrl ftml signum lamb lars lbsgd"
for _name in _OPTIMIZERS.split():
    _options = {"momentum": 0.5} if _name in ("sgd", "nag", "lars", "lbsgd") else {}
    CASES[f"training with {_name}"] = Case(
        lambda name=_name, options=_options: _trained(name, **options),
        lambda pair: _trained_on(*pair),
        large=_name not in ("sgd", "nadam"),
    )


# Initializers, schedules and metrics.


def _filled(init):
    values = mx.nd.zeros((4, 4) if isinstance(init, mx.init.Initializer) else (4,))
    init(mx.init.InitDesc("a_weight"), values)
    return [init.dumps(), bool(values.asnumpy().any())] if isinstance(init, mx.init.Initializer) else values


def _updated(updater):
    weight = numbers(3)
    for _ in range(2):
        updater(0, numbers(3, salt="grad"), weight)
    return weight


def _used_updater():
    updater = mx.optimizer.get_updater(mx.optimizer.Adam(0.1))
    _updated(updater)
    return updater


CASES["initializers"] = Case(
    lambda: [
        *[mx.init.create(name) for name in ["zero", "one", "uniform", "normal", "orthogonal", "xavier", "msraprelu"]],
        mx.init.Constant(2),
        mx.init.Mixed([".*bias", ".*"], [mx.init.Zero(), mx.init.One()]),
        mx.init.Load({"a_weight": numbers(4)}),
    ],
    lambda inits: [*map(_filled, inits)],
)
CASES["schedules"] = Case(
    lambda: [
        mx.lr_scheduler.FactorScheduler(2, 0.5, warmup_steps=2),
        mx.lr_scheduler.MultiFactorScheduler([2, 5], 0.5),
        mx.lr_scheduler.PolyScheduler(6),
        mx.lr_scheduler.CosineScheduler(6),
    ],
    lambda schedules: [[schedule(step) for step in range(8)] for schedule in schedules],
)
CASES["updater"] = Case(_used_updater, _updated)
CASES["optimizer"] = Case(lambda: _used_updater().optimizer, lambda it: _updated(mx.optimizer.get_updater(it)))


def _scored(metric, salt=""):
    scores = numbers(9, 2, salt=salt).softmax()
    labels = numbers(9, salt=salt + "labels") > 0
    is_regression = isinstance(metric, (mx.metric.MAE, mx.metric.MSE, mx.metric.RMSE, mx.metric.PearsonCorrelation))
    metric.update([labels], [scores[:, 0] if is_regression else scores])
    return metric


def _of_metric(metric):
    return [metric.get(), _scored(metric, "more").get(), metric.get_global()]


def mean_score(label, pred):
    return pred[:, 0].mean()


for _name in ["acc", "f1", "mcc", "pcc", "mae", "mse", "rmse", "ce", "nll_loss", "pearsonr", "loss"]:
    CASES[f"metric {_name}"] = Case(lambda name=_name: _scored(mx.metric.create(name)), _of_metric)
for _name in ("f1", "mcc"):
    CASES[f"metric {_name}, micro"] = Case(lambda n=_name: _scored(mx.metric.create(n, average="micro")), _of_metric)
CASES |= {
    "metric pearsonr, micro": Case(
        lambda: _scored(mx.metric.PearsonCorrelation(average="micro")), lambda metric: _of_metric(metric)[:2]
    ),
    "several metrics": Case(
        lambda: _scored(mx.metric.create([mx.metric.Perplexity(None), mx.metric.TopKAccuracy(2), mean_score])),
        _of_metric,
    ),
}


# Data.


def _picture():
    return mx.nd.array(np.arange(8 * 8 * 3).reshape(8, 8, 3), dtype="uint8")


def _shape_of_result(transform):
    return transform(_picture().astype("float32")).shape


def is_even(sample):
    return sample[1] % 2 == 0


def _table():
    return gluon.data.ArrayDataset(numbers(5, 2), mx.nd.arange(5))


def _samples(dataset):
    return [dataset[index] for index in range(len(dataset))]


def _record_dataset():
    """In the current folder, under a name that holds wherever that is."""
    writer = mx.recordio.MXIndexedRecordIO("records.idx", "records.rec", "w")
    for key in range(3):
        writer.write_idx(key, b"record %d" % key)
    writer.close()
    return gluon.data.RecordFileDataset("records.rec")


def _rolling(batches, again):
    iterator = mx.io.NDArrayIter(np.arange(5.0), np.arange(5.0), 2, shuffle=True, last_batch_handle="roll_over")
    for _ in range(batches):
        next(iterator, None)
    if again:
        iterator.reset()
    return iterator


def _epochs(iterator):
    first = [[batch.data, batch.label] for batch in iterator]
    iterator.reset()
    return [first, [batch.data for batch in iterator]]


def _embedding():
    text = importlib.import_module(f"{PACKAGE}.contrib.text")
    pathlib.Path("vectors.txt").write_text("a 1 2\nb 3 4\n")
    return text.vocab.Vocabulary(collections.Counter("aab")), text.embedding.CustomEmbedding("vectors.txt")


def _feed_forward():
    head = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), name="softmax")
    return mx.model.FeedForward(head, arg_params={"fc_weight": numbers(2, 3), "fc_bias": numbers(2)}, aux_params={})


def _loaded_module():
    model = _feed_forward()
    mx.model.save_checkpoint("checkpoint", 1, model.symbol, model.arg_params, {})
    return mx.mod.Module.load("checkpoint", 1, logger=logging.getLogger())


def _of_module(module):
    module.bind([("data", (2, 3))], [("softmax_label", (2,))], for_training=False)
    module.forward(mx.io.DataBatch([numbers(2, 3)]))
    return module.get_outputs()


def _fitted_module(module=None):
    module = module or mx.mod.Module(_feed_forward().symbol)
    batches = mx.io.NDArrayIter(numbers(4, 3), mx.nd.array([0, 1, 1, 0]), 2)
    module.fit(batches, num_epoch=1, initializer=mx.init.One(), optimizer_params={"momentum": 0.5})
    return module


CASES |= {
    "transforms": Case(
        lambda: transforms.Compose(
            [
                transforms.CropResize(0, 0, 6, 6, 6, 1),
                transforms.Resize(3, interpolation=0),
                transforms.CenterCrop(2),
                transforms.ToTensor(),
                transforms.Normalize((0.1, 0.2, 0.3), 2),
                doubled,
                transforms.Rotate(90),
                transforms.RandomApply(transforms.Cast("float64"), 1),
            ]
        ),
        lambda transform: [transform(_picture()) for _ in range(3)],
    ),
    "random transforms": Case(
        lambda: [
            *[getattr(transforms, f"Random{name}")(0.2) for name in ["Brightness", "Contrast", "Saturation", "Hue"]],
            *[transforms.RandomColorJitter(0.1, 0.1), transforms.RandomLighting(0.1), transforms.RandomResizedCrop(3)],
            *[transforms.RandomFlipLeftRight(), transforms.RandomFlipTopBottom(), transforms.RandomRotation((1, 9))],
        ],
        lambda each: [*map(_shape_of_result, each)],
    ),
    "augmenters": Case(
        lambda: mx.image.CreateAugmenter((3, 4, 4), 6, True, True, True, True, True, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1),
        lambda each: [*map(_shape_of_result, each)],
    ),
    "data sets": Case(
        lambda: [
            *[_table(), _table().filter(is_even), _table().take(2), _table().shard(2, 1)],
            *[_table().transform_first(doubled), _table().transform(doubled, lazy=False)],
            _table().sample(gluon.contrib.data.IntervalSampler(5, 2)),
        ],
        lambda datasets: [*map(_samples, datasets)],
    ),
    "samplers": Case(
        lambda: [
            gluon.data.BatchSampler(gluon.data.SequentialSampler(5), 2, "rollover"),
            gluon.data.RandomSampler(4),
            gluon.data.FilterSampler(is_even, _table()),
        ],
        lambda samplers: [sorted(sampler) for sampler in samplers * 2],
    ),
    "loader": Case(lambda: gluon.data.DataLoader(gluon.data.SimpleDataset([1, 2, 3]), 2, batchify_fn=sum), list),
    "record data set": Case(_record_dataset, lambda dataset: [record.decode() for record in _samples(dataset)]),
    "batch": Case(
        lambda: mx.io.DataBatch([numbers(2)], pad=1, provide_data=[mx.io.DataDesc("x", (2,), "int32", "N")]),
        lambda batch: [batch.data, batch.pad, repr(batch.provide_data)],
    ),
    "iterator": Case(lambda: _rolling(1, False), _epochs),
    "iterator after an epoch": Case(lambda: _rolling(3, False), lambda it: [it.reset(), _epochs(it)]),
    "iterator before an epoch": Case(lambda: _rolling(3, True), _epochs),
    "text": Case(_embedding, lambda two: [two[0].to_indices(["b", "z"]), two[1].get_vecs_by_tokens(["b", "z"])]),
    "feed forward": Case(_feed_forward, lambda model: model.predict(numbers(4, 3).asnumpy())),
    "module": Case(_loaded_module, _of_module),
    # MXNet could pickle neither of these.
    "fitted module": Case(_fitted_module, lambda module: _fitted_module(module).get_params()[0]["fc_weight"]),
    "executor": Case(
        lambda: (mx.sym.var("x") * 2).bind(mx.cpu(), {"x": numbers(2)}, {"x": numbers(2)}),
        lambda bound: [bound.forward(True), bound.backward(numbers(2)), bound.grad_arrays],
    ),
    "symbolic cell": Case(
        lambda: mx.rnn.LSTMCell(2),
        lambda cell: cell.unroll(2, mx.sym.var("data"), merge_outputs=True)[0].list_arguments(),
    ),
}


def plain(value):
    if isinstance(value, mx.nd.NDArray):
        value = value.asnumpy()
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.4g}")
    if isinstance(value, dict):
        value = list(value.items())
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def observed(case, thing):
    random.seed(0)
    np.random.seed(0)
    return plain(case.use(thing))
