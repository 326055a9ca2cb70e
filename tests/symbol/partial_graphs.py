"""Random graphs whose inputs' shapes are partly hidden, and what shape inference makes of each value in them.

To record MXNet's answers for the tests, or to compare many more graphs with it:

$MXNET_PYTHON tests/symbol/partial_graphs.py record tests/symbol/golden/partial_graphs.json 100
$MXNET_PYTHON tests/symbol/partial_graphs.py record /tmp/graphs.json 4000
python tests/symbol/partial_graphs.py compare /tmp/graphs.json
"""

import collections
import json
import math
import os
import random
import sys

MODES = ("classic", "np_shape", "numpy")  # the second has the classic operators, and -1 for an open size
CLASSIC, NUMPY = [], []


class Builder:
    """Grows a graph. A step takes a symbol and its true shape, and gives a new symbol, or None if they do not suit."""

    def __init__(self, mx, mode, seed):
        self.mx, self.mode, self.rng = mx, mode, random.Random(f"{mode} {seed}")
        self.shapes = {}
        self.pool = []

    def size(self):
        return self.rng.choice((1, 2, 2, 3, 4, 4, 6))

    def sizes(self, count):
        return tuple(self.size() for _ in range(count))

    def flip(self):
        return self.rng.random() < 0.5

    def axis(self, shape, extra=0):
        return self.rng.randrange(-len(shape) - extra, len(shape) + extra)

    def new(self, shape):
        self.shapes[name := f"v{len(self.shapes)}"] = tuple(shape)
        variable = self.mx.sym.var(name)
        return variable.as_np_ndarray() if self.mode == "numpy" else variable

    def any(self, shape):
        """An earlier value of this shape, which closes a cycle, or a new variable."""
        earlier = [symbol for symbol, own in self.pool if own == tuple(shape)]
        return self.rng.choice(earlier) if earlier and self.rng.random() < 0.3 else self.new(shape)

    def shuffled(self, *items):
        return self.rng.sample(items, len(items))

    def build(self):
        shape = self.sizes(self.rng.choice((1, 2, 2, 3, 3, 4, 4)))
        self.pool.append((self.new(shape), shape))
        F, steps = (self.mx.sym.np, NUMPY) if self.mode == "numpy" else (self.mx.sym, CLASSIC)
        wanted = self.rng.randint(2, 8)
        while len(self.pool) < wanted:
            x, shape = self.pool[-1] if self.rng.random() < 0.8 else self.rng.choice(self.pool)
            if (result := self.rng.choice(steps)(self, F, x, shape)) is None:
                continue
            shape = self.true_shapes(result)[0]
            if self.rng.random() < 0.4:  # a sum is what brings sizes in from further on
                other = self.any(shape).as_nd_ndarray()
                result = self.mx.sym.elemwise_add(*self.shuffled(result.as_nd_ndarray(), other))
                result = result.as_np_ndarray() if self.mode == "numpy" else result
            self.pool.append((result, shape))
        return self.mx.sym.Group([symbol.as_nd_ndarray() for symbol, _ in self.pool]).get_internals()

    def true_shapes(self, symbol):
        return symbol.infer_shape(**{name: self.shapes[name] for name in symbol.list_inputs() if name in self.shapes})[
            1
        ]

    def hidden(self, graph):
        """Some of the variables' shapes, weights' included, with some of their sizes."""
        given, open_size = {}, 0 if self.mode == "classic" else -1
        truth = dict(zip(graph.list_outputs(), self.true_shapes(graph), strict=True))
        for name in graph.list_arguments():
            if self.rng.random() < (0.85 if name in self.shapes else 0.3):
                odds = self.rng.choice((0, 0, 0.3, 0.6))
                given[name] = tuple(open_size if self.rng.random() < odds else size for size in truth[name])
        return given


def step(*tables, ranks=range(1, 6)):
    def register(function):
        for table in tables:
            table.append(lambda b, F, x, shape: function(b, F, x, shape) if len(shape) in ranks else None)

    return register


def replaced(shape, axis, size):
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def smaller(b, shape):
    """A shape that broadcasts to this one."""
    return tuple(1 if b.rng.random() < 0.3 else size for size in shape[b.rng.choice((0, 0, len(shape) - 1)) :])


@step(CLASSIC)
def elementwise(b, F, x, shape):
    return b.rng.choice((F.elemwise_add, F.elemwise_mul, F.maximum, F.add_n))(*b.shuffled(x, b.any(shape)))


@step(CLASSIC)
def unary(b, F, x, shape):
    kinds = (F.relu, F.zeros_like, F.BlockGrad, F.softmax, F.log_softmax, F.Dropout, F.LeakyReLU, F.MakeLoss, F.sort)
    return b.rng.choice((*kinds, lambda x: 2 * x, lambda x: F.reverse(x, 0), lambda x: F.Activation(x, "tanh")))(x)


@step(CLASSIC)
def broadcast(b, F, x, shape):
    other = [b.size() if size == 1 else size for size in shape] if b.flip() else smaller(b, shape)
    return b.rng.choice((F.broadcast_add, F.broadcast_mul, F.broadcast_greater))(*b.shuffled(x, b.any(other)))


@step(CLASSIC)
def grow(b, F, x, shape):
    grown, axis = tuple(b.size() if size == 1 else size for size in shape), b.rng.randrange(len(shape))
    return b.rng.choice((
        lambda: F.broadcast_to(x, shape=[new if old == 1 else 0 for old, new in zip(shape, grown, strict=True)]),
        lambda: F.broadcast_like(x, b.any(grown)),
        lambda: F.broadcast_axis(x, axis, 3) if shape[axis] == 1 else None,
        lambda: F.tile(x, [b.rng.randint(1, 2) for _ in range(b.rng.randint(1, 3))]),
        lambda: F.repeat(x, 2, b.rng.choice((axis, None))),
    ))()  # fmt: skip


@step(CLASSIC, NUMPY)
def concat(b, F, x, shape):
    axis = b.axis(shape)
    parts = b.shuffled(x, *(b.any(replaced(shape, axis, b.size())) for _ in range(b.rng.randint(1, 2))))
    return F.concatenate(parts, axis) if b.mode == "numpy" else F.concat(*parts, dim=axis)


@step(CLASSIC, NUMPY, ranks=(1, 2, 3))
def stack(b, F, x, shape):
    parts, axis = b.shuffled(x, b.any(shape)), b.axis(shape, 1)
    return F.stack(parts, axis) if b.mode == "numpy" else F.stack(*parts, axis=axis)


@step(CLASSIC)
def split(b, F, x, shape):
    axis = b.axis(shape)
    count = b.rng.choice([n for n in range(1, 7) if shape[axis] % n == 0])
    squeeze = count == shape[axis] and len(shape) > 1 and b.flip()
    return F.split(x, count, axis, squeeze_axis=squeeze)[b.rng.randrange(count)]


@step(CLASSIC)
def split_at(b, F, x, shape):
    axis = b.rng.randrange(len(shape))
    return F.split_v2(x, (1,), axis)[b.rng.randrange(2)] if shape[axis] > 1 else None


@step(CLASSIC, NUMPY)
def transpose(b, F, x, shape):
    if b.flip():
        return F.swapaxes(x, b.rng.randrange(len(shape)), b.rng.randrange(len(shape)))
    return F.transpose(x, axes=b.shuffled(*range(len(shape)))) if b.flip() else F.transpose(x)


@step(CLASSIC, NUMPY, ranks=(1, 2, 3, 4))
def axes(b, F, x, shape):
    if 1 in shape and len(shape) > 1 and b.flip():
        return F.squeeze(x, axis=shape.index(1))
    return F.expand_dims(x, axis=b.axis(shape, 1))


@step(CLASSIC)
def slices(b, F, x, shape):
    def bounds(size):
        begin = b.rng.randrange(size)
        end = b.rng.randint(begin + 1, size)
        return b.rng.choice((begin, begin - size)), b.rng.choice((end, end - size or None))

    axis = b.axis(shape)
    return b.rng.choice((
        lambda: F.slice_axis(x, axis, *bounds(shape[axis])),
        lambda: F.slice(x, *zip(*map(bounds, shape[: b.rng.randint(1, len(shape))]), strict=True)),
        lambda: F.slice_like(x, b.any([b.rng.randint(1, n) for n in shape]), axes=b.rng.choice(((), (axis,)))),
    ))()  # fmt: skip


@step(CLASSIC)
def where(b, F, x, shape):
    return F.where(b.any(shape if b.flip() else shape[:1]), *b.shuffled(x, b.any(shape)))


@step(CLASSIC, ranks=(1, 2, 3, 4))
def reshape(b, F, x, shape):
    codes = [(-1,), (0, -1), (-1, shape[-1]), shape[::-1], (-2, 1), (-4, -1, 1, -2), (-4, 1, shape[0], -2)]
    codes += [(-3, -2), (-1, 0), (shape[0], -1)] if len(shape) > 1 else []
    return b.rng.choice((
        lambda: F.reshape(x, b.rng.choice(codes)),
        lambda: F.reshape(x, b.rng.choice(codes)),
        lambda: F.reshape(x, (-1, 0), reverse=True),
        lambda: F.flatten(x),
        lambda: F.reshape_like(x, b.any((shape[-1], math.prod(shape[:-1])))),
    ))()  # fmt: skip


@step(CLASSIC, NUMPY, ranks=(2, 3, 4, 5))
def reduce(b, F, x, shape):
    name, axis = b.rng.choice(("sum", "mean", "max", "prod", "argmax")), b.axis(shape)
    if b.mode == "numpy":
        return F.argmax(x, axis) if name == "argmax" else getattr(x, name)(axis=axis, keepdims=b.flip())
    if name != "argmax" and b.flip():
        return getattr(F, name)(x, axis=axis, keepdims=b.flip(), exclude=True) if b.flip() else F.sum(x, keepdims=True)
    return getattr(F, name)(x, axis=axis, keepdims=b.flip())


@step(CLASSIC, ranks=(2, 3))
def dot(b, F, x, shape):
    first, second = b.flip(), b.flip()
    other = (shape[0 if first else -1], b.size())
    return F.dot(x, b.any(other[::-1] if second else other), transpose_a=first, transpose_b=second)


@step(CLASSIC, ranks=(3,))
def batch_dot(b, F, x, shape):
    first, second = b.flip(), b.flip()
    matrix = (shape[1 if first else 2], b.size())
    other = b.any((shape[0], *(matrix[::-1] if second else matrix)))
    return b.rng.choice((F.batch_dot, F.linalg.gemm2))(x, other, transpose_a=first, transpose_b=second)


@step(CLASSIC, CLASSIC, ranks=(2, 3, 4))
def dense(b, F, x, shape):
    return F.FullyConnected(x, num_hidden=b.size(), flatten=b.flip(), no_bias=b.flip())


@step(CLASSIC, CLASSIC, ranks=(3, 4))
def windows(b, F, x, shape):
    kernel = [b.rng.randint(1, min(size, 3)) for size in shape[2:]]
    window = {"kernel": kernel, "stride": [b.rng.choice((1, 1, 2)) for _ in kernel]}
    window["pad"] = [b.rng.randint(0, width // 3) for width in kernel]
    groups = 2 if shape[1] % 2 == 0 and b.flip() else 1
    return b.rng.choice((
        lambda: F.Convolution(x, num_filter=groups * b.size(), num_group=groups, **window),
        lambda: F.Convolution(x, num_filter=b.size(), no_bias=True, **window),
        lambda: F.Deconvolution(x, num_filter=groups * b.size(), num_group=groups, **window),
        lambda: F.Pooling(x, pooling_convention=b.rng.choice(("valid", "full")), **window),
        lambda: F.Pooling(x, global_pool=True, kernel=kernel),
    ))()  # fmt: skip


@step(CLASSIC, ranks=(4,))
def images(b, F, x, shape):
    return b.rng.choice((
        lambda: F.pad(x, mode="constant", pad_width=(0, 0, 0, 0, 1, 0, 2, 1)),
        lambda: F.UpSampling(x, scale=2, sample_type="nearest"),
        lambda: F.contrib.AdaptiveAvgPooling2D(x, output_size=2),
        lambda: F.depth_to_space(x, 2) if shape[1] % 4 == 0 else None,
    ))()  # fmt: skip


@step(CLASSIC, ranks=(3, 4))
def normalize(b, F, x, shape):
    return b.rng.choice((
        lambda: F.BatchNorm(x, axis=b.rng.choice((1, -1))),
        lambda: F.LayerNorm(x, axis=b.axis(shape)),
        lambda: F.InstanceNorm(x),
        lambda: F.L2Normalization(x),
        lambda: F.LeakyReLU(x, act_type="prelu"),
    ))()  # fmt: skip


@step(CLASSIC, ranks=(2, 3))
def look_up(b, F, x, shape):
    return b.rng.choice((
        lambda: F.Embedding(x, input_dim=5, output_dim=b.size()),
        lambda: F.one_hot(x, b.size()),
        lambda: F.take(x, b.any(b.sizes(b.rng.randint(1, 2))), axis=b.axis(shape)),
        lambda: F.pick(x, b.any(shape[:-1]), keepdims=b.flip()),
        lambda: F.topk(x, axis=b.axis(shape)),
    ))()  # fmt: skip


@step(CLASSIC, ranks=(3,))
def sequences(b, F, x, shape):
    if b.flip():
        kind = b.rng.choice((F.SequenceMask, F.SequenceLast, F.SequenceReverse))
        return kind(x, b.any(shape[1:2]), use_sequence_length=True)
    mode, layers = b.rng.choice(("lstm", "gru")), b.rng.randint(1, 2)
    outputs = F.RNN(x, mode=mode, state_size=b.size(), num_layers=layers, bidirectional=b.flip(), state_outputs=True)
    return outputs[b.rng.randrange(2)]


@step(CLASSIC, ranks=(2,))
def heads(b, F, x, shape):
    return b.rng.choice((F.SoftmaxOutput, F.LinearRegressionOutput, F.LogisticRegressionOutput, F.SVMOutput))(x)


@step(NUMPY, NUMPY)
def numpy_elementwise(b, F, x, shape):
    if b.flip():
        return b.rng.choice((F.add, F.multiply, F.maximum))(*b.shuffled(x, b.any(smaller(b, shape))))
    return F.tanh(x) if b.flip() else F.where(b.any(shape), x, b.any(smaller(b, shape)))


@step(NUMPY, NUMPY, ranks=(2, 3))
def numpy_products(b, F, x, shape):
    return b.rng.choice((F.dot, F.matmul, lambda *pair: F.tensordot(*pair, 1)))(x, b.any((shape[-1], b.size())))


@step(NUMPY)
def numpy_reshape(b, F, x, shape):
    return b.rng.choice((
        lambda: x.reshape(b.rng.choice(((-1,), (-1, shape[-1]), shape[::-1]))),
        lambda: F.tile(x, (2, 1)),
        lambda: F.split(x, 2, 0)[1] if shape[0] % 2 == 0 else None,
    ))()  # fmt: skip


def observe(mx, mode, seed):
    """Each value's name, its true shape, and what inference finds: None for a shape or a size that stays open."""
    with mx.util.np_shape(mode != "classic"), mx.name.NameManager():
        builder = Builder(mx, mode, seed)
        graph = builder.build()
        given, truth = builder.hidden(graph), builder.true_shapes(graph)
        try:
            shapes = graph.infer_shape_partial(**given)[1]
        except mx.MXNetError:
            return graph.list_outputs(), [list(shape) for shape in truth], None
    found = [[size if size > 0 else None for size in shape] if shape else None for shape in shapes]
    return graph.list_outputs(), [list(shape) for shape in truth], found


def facts(found):
    """All that is claimed: each rank by its value, and each size by its value and axis."""
    ranks = {(at, None): len(shape) for at, shape in enumerate(found) if shape}
    return ranks | {(at, axis): n for at, shape in enumerate(found) for axis, n in enumerate(shape or ()) if n}


def judge(mx, mode, seed, recorded):
    """Counts for one graph, and the names of the values on which regluon is wrong or knows less than MXNet."""
    names, truth, found = observe(mx, mode, seed)
    if found is None or (recorded and truth != recorded[0]):
        return collections.Counter(graphs=1, failed=1), ["the whole graph"]
    right, ours, theirs = facts(truth), facts(found), facts(recorded[1] or ()) if recorded else {}
    counts = collections.Counter(graphs=1, facts=len(right), ours=len(ours))
    if not theirs.items() <= right.items():
        counts["MXNet was wrong"], theirs = 1, {}
    elif not recorded or recorded[1] is None:
        counts["MXNet failed"] = 1
    else:
        counts.update({"compared": 1, "theirs": len(theirs), "ours where compared": len(ours)})
    wrong, missed = ours.items() - right.items(), theirs.items() - ours.items()
    if mode == "numpy" and missed and any(name.startswith("where") for name in names):
        # MXNet takes np.where's open operands to be no larger than the others, which need not be so.
        counts["MXNet guessed"], missed = len(missed), set()
    counts.update(wrong=len(wrong), missed=len(missed))
    return counts, sorted({names[at] for (at, _), _ in wrong | missed})


def _recorded(mx, mode, seed):
    """In a process of its own, since MXNet crashes on some. Then the answer is None."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, json.dumps(observe(mx, mode, seed)[1:]).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        text = answer.read()
    os.waitpid(child, 0)
    return json.loads(text or "null")


if __name__ == "__main__":
    if sys.argv[1] == "record":
        import mxnet

        answers = {mode: [_recorded(mxnet, mode, seed) for seed in range(int(sys.argv[3]))] for mode in MODES}
        with open(sys.argv[2], "w") as file:
            json.dump(answers, file, separators=(",", ":"))
    else:
        import regluon

        with open(sys.argv[2]) as file:
            answers = json.load(file)
        for mode in MODES:
            totals = collections.Counter()
            for seed, recorded in enumerate(answers[mode]):
                counts, names = judge(regluon, mode, seed, recorded)
                totals.update(counts)
                if names:
                    print(mode, seed, *names)
            print(mode, dict(totals))
