"""Programs that run on regluon and on MXNet alike. `python cases.py`, on MXNet 1.9.1, records its answers."""

import itertools
import json
import operator
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
A = np.array([[0, 0.5, 0], [0, 0, 0], [0.75, 0, -0.25], [0, 0, 0]], "float32")
B = np.array([[0.125, -0.5, 0], [0, 1.5, 0], [0, 0, 0], [0, 0, 0]], "float32")
STYPES = {"c": "csr", "r": "row_sparse", "d": "default"}
CASES = {}  # each is a function of the package, and gives a list of arrays


def made(mx, values, kind):
    return mx.nd.array(values + 2 if kind == "d" else values).tostype(STYPES[kind])


def unary(name, function, kinds="cr"):
    for kind in kinds:
        CASES[f"{name} {kind}"] = lambda mx, kind=kind: [function(mx.nd, made(mx, A, kind))]


def binary(name, function, pairs):
    for pair in pairs.split():
        CASES[f"{name} {pair}"] = lambda mx, pair=pair: [function(mx.nd, made(mx, A, pair[0]), made(mx, B, pair[1]))]


UNARY = """abs arccos arcsin arcsinh arctan arctanh cbrt ceil cos degrees erf exp expm1 fix floor identity log1p
make_loss negative ones_like radians relu rint round sigmoid sign sin sinh square stop_gradient tan tanh trunc
zeros_like"""
for name in UNARY.split():
    unary(name, lambda nd, x, name=name: getattr(nd, name)(x))
for name, number in itertools.product(
    ["add", "sub", "mul", "truediv", "pow", "gt", "ge", "lt", "le", "eq", "ne"], (0, 2)
):
    if (name, number) != ("truediv", 0):
        unary(f"{name} {number}", lambda nd, x, name=name, number=number: getattr(operator, name)(x, number))
for name, axis, keepdims in itertools.product(("sum", "mean", "norm"), (None, 0, 1), (False, True)):
    unary(f"{name} {axis} {keepdims}", lambda nd, x, n=name, a=axis, k=keepdims: getattr(nd, n)(x, axis=a, keepdims=k))
unary("clip", lambda nd, x: x.clip(-0.1, 0.6))
unary("astype", lambda nd, x: (x * 4).astype("int32"))
unary("cast", lambda nd, x: nd.cast(x, "float64"))
unary("array", lambda nd, x: nd.array(x))
unary("T", lambda nd, x: x.T)
unary("out", lambda nd, x: nd.relu(nd.array(B), out=x))
unary("in place", lambda nd, x: operator.imul(operator.iadd(x, nd.array(B)), 2))
unary("scatter plus", lambda nd, x: nd._internal._scatter_plus_scalar(x, 1))
unary("scatter div", lambda nd, x: nd._internal._scatter_elemwise_div(x, nd.array(B + 1)), "r")
unary("row", lambda nd, x: x[-2], "c")
unary("rows", lambda nd, x: x[1:3], "c")
unary("slice", lambda nd, x: nd.slice(x, (0, 1), (3, 3)))
unary("take", lambda nd, x: nd.take(x, nd.array([2, 0, 9])))
unary("by a row", lambda nd, x: x * nd.array([[1, 2, 3]]))
unary("by a column", lambda nd, x: x / nd.array([[1], [2], [3], [4]]))
unary("getnnz", lambda nd, x: nd.contrib.getnnz(x), "c")
unary("getnnz of rows", lambda nd, x: nd.contrib.getnnz(x, axis=1), "c")
unary("retain", lambda nd, x: nd.sparse.retain(x, nd.array([1, 2])), "r")
unary("square sum", lambda nd, x: nd._internal._square_sum(x, axis=1, keepdims=True), "r")
unary("square sum down", lambda nd, x: nd._internal._square_sum(x, axis=0), "r")
unary("embedding", lambda nd, x: nd.Embedding(nd.array([[2, 1], [0, 2]]), x, input_dim=4, output_dim=3), "r")
for name in ("elemwise_add", "elemwise_sub", "elemwise_mul", "add_n", "broadcast_add", "broadcast_mul"):
    binary(name, lambda nd, x, y, name=name: getattr(nd, name)(x, y), "cc cr cd rc rr rd dc dr")
for name in ("add", "sub", "mul"):
    binary(f"sign {name}", lambda nd, x, y, name=name: getattr(operator, name)(x, y), "cc cr cd rc rr rd dc dr")
binary("concat", lambda nd, x, y: nd.concat(x, y, dim=0), "cc cd rr")
binary("where", lambda nd, x, y: nd.where(x, y, y * 2), "cd")


def product(mx, pair, flip_a, flip_b, stype=None):
    x, y = made(mx, A[:3], pair[0]), made(mx, B[:3], pair[1])
    return [mx.nd.sparse.dot(x, y, transpose_a=flip_a, transpose_b=flip_b, forward_stype=stype)]


for args in itertools.product(["cc", "cr", "cd", "rc", "rr", "rd", "dc", "dr"], (False, True), (False, True)):
    CASES[f"dot {args}"] = lambda mx, args=args: product(mx, *args)
for pair, flip, stype in itertools.product(("cd", "dc"), (False, True), STYPES.values()):
    CASES[f"dot {pair} {flip} as {stype}"] = lambda mx, a=(pair, flip, False, stype): product(mx, *a)


def product_gradient(mx, kind, stype, flip):
    x, w = made(mx, A[:3], "c"), made(mx, B[:3], kind)
    w.attach_grad(stype=stype)
    with mx.autograd.record():
        y = mx.nd.dot(x[:1] if not flip else x, w, transpose_a=flip)
    y.backward(mx.nd.arange(3 * len(y)).reshape((-1, 3)) + 1)
    return [y, w.grad]


for args in (("d", None, False), ("d", "row_sparse", False), ("r", None, False), ("d", None, True)):
    CASES[f"dot gradient {args}"] = lambda mx, args=args: product_gradient(mx, *args)


def trained_embedding(mx, name, options, contexts=1, hybridize=False, kind="Embedding"):
    """Later steps skip rows that earlier ones moved, which is where lazy updates differ."""
    places = [mx.cpu(number) for number in range(contexts)]
    if kind == "Embedding":
        net = mx.gluon.nn.Embedding(6, 3, sparse_grad=True)
    else:
        net = mx.gluon.contrib.nn.SparseEmbedding(6, 3)
    net.initialize(mx.init.Constant(mx.nd.array(np.cos(np.arange(18)).reshape(6, 3))), ctx=places)
    net.hybridize(hybridize)
    trainer = mx.gluon.Trainer(net.collect_params(), name, {"learning_rate": 0.25, **options})
    for rows in ([0, 2, 2, 5], [1, 2, 4, 1], [4, 0, 0, 4]):
        with mx.autograd.record():
            losses = [(net(mx.nd.array(rows[at::contexts], ctx)) - 0.5).square() for at, ctx in enumerate(places)]
        mx.autograd.backward(losses)
        trainer.step(4)
    return [net(mx.nd.arange(6, ctx=ctx)) for ctx in places] + net.weight.list_grad() * (kind == "Embedding")


OPTIMIZERS = [
    *((name, {"wd": 0.1}) for name in ["sgd", "nag", "adam", "ftrl", "lars", "lbsgd", "rmsprop", "signum", "nadam"]),
    *((name, {"wd": 0.1, "momentum": 0.9}) for name in ("sgd", "nag", "lars", "lbsgd")),
    *((name, {"wd": 0.1, "lazy_update": False}) for name in ("sgd", "adam")),
    *((name, {"clip_gradient": 0.2}) for name in ("sgd", "adam", "adagrad", "groupadagrad", "ftrl")),
    ("adam", {"wd": 0.3, "clip_gradient": 0.2}),
]
for args in OPTIMIZERS:
    CASES[f"embedding {args}"] = lambda mx, args=args: trained_embedding(mx, *args)
ADAM = "adam", {"wd": 0.1}
CASES["embedding hybridized"] = lambda mx: trained_embedding(mx, *ADAM, hybridize=True)
CASES["embedding on two contexts"] = lambda mx: trained_embedding(mx, *ADAM, contexts=2)
CASES["SparseEmbedding"] = lambda mx: trained_embedding(mx, *ADAM, kind="SparseEmbedding")
CASES["SparseEmbedding with Ftrl"] = lambda mx: trained_embedding(mx, "ftrl", {}, kind="SparseEmbedding")
CASES["SparseEmbedding on two contexts"] = lambda mx: trained_embedding(mx, *ADAM, 2, kind="SparseEmbedding")


def updated(mx, name, states, options):
    weight, held = made(mx, A, "d"), [made(mx, A * 0, "d") for _ in range(states)]
    getattr(mx.nd.sparse, name)(weight, made(mx, B, "r"), *held, lr=0.5, rescale_grad=2, **options, out=weight)
    return [weight, *held]


for args in (
    ("sgd_update", 0, {"wd": 0.1}),
    ("sgd_update", 0, {"wd": 0.1, "lazy_update": False}),
    ("sgd_mom_update", 1, {"wd": 0.1, "momentum": 0.5}),
    ("sgd_mom_update", 1, {"wd": 0.1, "momentum": 0.5, "lazy_update": False}),
    ("adam_update", 2, {"wd": 0.1}),
    ("ftrl_update", 2, {"wd": 0.1}),
    ("adagrad_update", 1, {"clip_gradient": 1}),
):
    CASES[f"update {args}"] = lambda mx, args=args: updated(mx, *args)


def mixed(mx, name):
    updater = mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.25, wd=0.5, multi_precision=True))
    weight = made(mx, A, "d").astype("float16")
    for grad in (A, B):
        updater(0, made(mx, grad, "r").astype("float16"), weight)
    return [weight]


for name in ("sgd", "adam"):
    CASES[f"multi_precision {name}"] = lambda mx, name=name: mixed(mx, name)


def stored(mx, optimizer):
    store, outs = mx.kv.create(), [mx.nd.sparse.zeros("row_sparse", A.shape) for _ in range(2)]
    store.init("w", made(mx, A + 1, "r"))
    if optimizer:
        store.set_optimizer(mx.optimizer.create(optimizer, learning_rate=0.5, wd=0.1))
    store.push("w", [made(mx, A, "r"), made(mx, B, "r")])
    store.row_sparse_pull("w", out=outs, row_ids=[mx.nd.array([3, 1, 1]), mx.nd.array([[2], [0]])])
    return outs


for name in (None, "sgd", "adam", "ftrl"):
    CASES[f"store {name}"] = lambda mx, name=name: stored(mx, name)


def linear_model(mx, optimizer, factorized=False):
    sym, rows = mx.sym, np.random.RandomState(0).uniform(size=(12, 9)).astype("float32")
    x, w = sym.var("data", stype="csr"), sym.var("w_weight", stype="row_sparse", shape=(9, 1))
    score = sym.broadcast_add(sym.sparse.dot(x, w), sym.var("bias", shape=(1,)))
    if factorized:
        v = sym.var("v_weight", stype="row_sparse", shape=(9, 2))
        own = sym.dot(sym.square(x), sym._internal._square_sum(v, axis=1, keepdims=True))
        score = score + (sym.square(sym.dot(x, v)).sum(1, keepdims=True) - own) / 2
    module = mx.mod.Module(sym.LinearRegressionOutput(score, sym.var("label")), label_names=["label"])
    data = mx.nd.array(rows * (rows > 0.8)).tostype("csr")
    batches = [mx.io.DataBatch([data[at : at + 3]], [mx.nd.array(rows[at : at + 3, :1])]) for at in range(0, 12, 3)]
    module.bind([("data", (3, 9))], [("label", (3, 1))])
    module.init_params(mx.init.Mixed([".*"], [mx.init.Constant(0.25)]))
    module.init_optimizer(mx.kv.create(), optimizer, {"learning_rate": 0.1, "wd": 0 if factorized else 0.1})
    names = ["w_weight", "v_weight"][: 1 + factorized]
    outputs = []
    for batch in batches:
        module.prepare(batch, lambda batch: dict.fromkeys(names, batch.data[0].indices))
        module.forward_backward(batch)
        outputs.append(module.get_outputs()[0].copy())
        module.update()
    module.prepare(batch, lambda _: dict.fromkeys(names, mx.nd.arange(9)))
    return outputs + [module.get_params()[0][name].tostype("default") for name in names]


for args in (("sgd",), ("adam",), ("ftrl",), ("sgd", True)):
    CASES[f"module {args}"] = lambda mx, args=args: linear_model(mx, *args)


def bound(mx):
    x, w = mx.sym.var("x", stype="csr"), mx.sym.var("w", stype="row_sparse")
    executor = mx.sym.dot(x, w).simple_bind(mx.cpu(), {"w": "write"}, x=(1, 3), w=(3, 3))
    executor.arg_dict["w"][:] = B[:3]
    for row in (0, 2):
        executor.forward(True, x=made(mx, A, "c")[row])
        executor.backward(mx.nd.ones((1, 3)))
    return [*executor.arg_arrays, executor.grad_dict["w"], *executor.outputs]


CASES["executor"] = bound


def described(array):
    """MXNet leaves garbage after the last index of some CSR results, so those are compared by value alone."""
    rows = array.indices.asnumpy().tolist() if array.stype == "row_sparse" else None
    values = [float(f"{value:.7g}") for value in array.asnumpy().ravel()]
    return [array.stype, np.dtype(array.dtype).name, list(array.shape), rows, values]


def saved(mx):
    arrays = {"csr": made(mx, A, "c"), "dense": made(mx, A, "d"), "rows": made(mx, B, "r").astype("float16")}
    arrays["cube"] = mx.nd.sparse.row_sparse_array((np.arange(4).reshape(1, 2, 2), [1]), (3, 2, 2))
    return arrays | {f"empty {stype}": mx.nd.sparse.zeros(stype, (2, 3)) for stype in ("csr", "row_sparse")}


if __name__ == "__main__":
    import mxnet

    lines = [
        f"{json.dumps(name)}:{json.dumps(list(map(described, case(mxnet))), separators=(',', ':'))}"
        for name, case in CASES.items()
    ]
    (HERE / "golden.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    mxnet.nd.save(str(HERE / "from_mxnet.params"), saved(mxnet))
    updater = mxnet.optimizer.get_updater(mxnet.optimizer.AdaGrad())
    updater(0, made(mxnet, B, "r"), made(mxnet, A + 1, "r"))
    (HERE / "from_mxnet.states").write_bytes(updater.get_states())
