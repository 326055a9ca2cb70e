"""Random block programs, each run through a random sequence of calls and changes in three ways.

    python tests/hybrid/programs.py COUNT [FIRST_SEED]

Imperative, interpreted and optimised runs must agree in everything that can be observed: results, which
of them share memory, errors, weights, gradients, stale-gradient flags and the random number generator.
"""

import contextlib
import itertools
import math
import os
import random
import re
import sys
import textwrap
import traceback
import warnings
from collections import Counter
from unittest import mock

import numpy as np
import torch
from tqdm import tqdm

import regluon as mx
from regluon._compiler.interpreter import interpret
from regluon._compiler.native import library, products
from regluon._core.writes import shares_memory
from regluon._hybrid import replay
from regluon.ndarray import _structure

TOLERANCE = 1e-4  # of the largest magnitude in an array, or of 1

# A, B and C stand for arrays with the input's shape, (batch, 3, height, width); so does each result here.
SAME_SHAPE = [
    *("A + B", "A - B", "A * B", "A / (B * B + 1)", "F.elemwise_add(A, B)", "F.maximum(A, B)", "-A", "A * 2", "1 - A"),
    *("A / 3 + 1", "F.relu(A)", "F.tanh(A)", "F.sigmoid(A)", "F.abs(A)", "A.clip(-0.5, 0.5)", "F.square(F.tanh(A))"),
    *("F.Activation(A, act_type='relu')", "F.LeakyReLU(A, act_type='elu')", "F.LeakyReLU(A)", "mx.sym.tanh(A)"),
    "A.max(axis=1, keepdims=True) + (A - A.max(axis=1, keepdims=True)).exp().sum(axis=1, keepdims=True).log() + B",
    *("F.softmax(A, axis=1)", "F.log_softmax(F.tanh(A))", "F.where(x > 0, A, B)", "A * (y < 0)", "F.add_n(A, B, C)"),
    *("self.conv(A)", "self.norm(self.conv(A))", "F.relu(self.norm(self.conv(A)))", "F.relu(self.conv(A) + B)"),
    *("B + self.conv(A)", "self.conv(A).clip(0, 1)", "self.norm(A)", "self.expand(self.shrink(A))", "self.inner(A, B)"),
    *("self.dense(A.transpose((0, 2, 3, 1))).transpose((0, 3, 1, 2))", "self.conv(A) + B.mean(axis=0, keepdims=True)"),
    *("A * w", "A + F.exp(w) * 2", "A + self.buffer", "A * self.k", "A * SETTINGS['scale']", "A * self.ks[0]", "A * t"),
    *("A / (t * t + 1)", "A if mask is None else A * mask", "A + F.array([1, 2, 3]).reshape(1, 3, 1, 1)"),
    *("A.copy()", "A.detach()", "F.stop_gradient(A)", "F.identity(A)", "A[:]", "A[...]", "A[::-1]", "A[:, [2, 0, 1]]"),
    *(
        "A.reshape(-1).reshape(B.shape)",
        "F.reshape(A, (0, -1)).reshape_like(B)",
        "A.T.T",
        "A.astype('float64').astype(A.dtype)",
    ),
    *("A + A[0]", "A * B[-1:, :, :1]", "A + B[:, SIZE % 3][:, None]", "F.concat(*A.split(3, axis=1)[::-1], dim=1)"),
    *(
        "A / SIZE",
        "A + np.sqrt(SIZE)",
        "A * math.log(SIZE)",
        "A * (SIZE % 3 - 1)",
        "A + F.arange(B.shape[3], dtype=A.dtype)",
    ),
    *("A + F.ones(B.shape, dtype=A.dtype)", "A + F.zeros((0, 3, 0, 0), dtype=A.dtype)", "A + F.zeros_like(B)"),
    *("A + F.random_uniform(dtype=A.dtype)", "A * F.random.normal(shape=(B.shape[0], 3, 1, 1), dtype=A.dtype)"),
    *("F.Dropout(A, p=0.4)", "F.LeakyReLU(A, act_type='rrelu')", "A + F.random.uniform_like(B)", "Doubling()(A)"),
    "F.contrib.cond(x.sum() > 0, lambda: A * 2, lambda: F.Dropout(self.conv(B)))",
    "F.contrib.cond(y[0, 0, 0, 0] > 0, lambda: A, lambda: self.norm(B) / SIZE)",
    "F.contrib.foreach(lambda row, s: (F.tanh(row * s + w[0]), s + row), A, B[0])[0]",
    "F.contrib.while_loop(lambda n, s: n < y.max() * 3, "
    "lambda n, s: ([], [n + 1, F.tanh(s + B)]), [y.max() * 0, A], 3)[1][1]",
    *("self.expand(self.shrink(F.relu(x * 2)))", "F.Pooling(self.conv(A), kernel=(3, 3), pad=(1, 1))"),
    "self.norm(F.UpSampling(self.conv(A), scale=2, sample_type='nearest'))[:, :, 1::2, ::2]",
    "self.norm(F.contrib.BilinearResize2D(A, height=B.shape[2] * 2, width=B.shape[3] * 2))[:, :, 1::2, ::2]",
]
# Some programs have larger images, and arrays V and W with 17 channels, as regluon's own kernels want them.
WIDE = [
    *("self.up(A)", "self.wide(V)", "self.wide_norm(self.wide(V))", "F.relu(self.wide(V) + W)", "self.each(V) + W"),
    *("F.LeakyReLU(self.each(V))", "F.relu(self.up(A) + V)", "self.wide(V) + W[:1, :, :1]", "F.tanh(V) * W - V"),
    *("F.Pooling(V, kernel=(3, 3), pad=(1, 1))", "F.tanh(self.mix(V.swapaxes(1, 3))).swapaxes(1, 3)", "V[:]"),
    "F.contrib.BilinearResize2D(F.Pooling(V, kernel=(2, 2), stride=(2, 2)), height=W.shape[2], width=W.shape[3])",
    "F.batch_dot(F.batch_dot(F.tanh(V).reshape(0, 0, -1), W.reshape(0, 0, -1), transpose_b=True).tanh(), "
    "V.reshape(0, 0, -1), transpose_a=True).reshape_like(V) / 17",
]
WIDE_LAYERS = """
        self.up, self.down, self.mix = nn.Conv2D(17, 1), nn.Conv2D(3, 1), nn.Dense(17, flatten=False)
        self.wide, self.wide_norm = nn.Conv2D(17, 3, padding=1, use_bias=False), nn.BatchNorm(epsilon=0.1)
        self.each = nn.Conv2D(17, 3, padding=1, groups=17)"""
OTHER_SHAPE = [
    *("A[0]", "A[:1]", "A[:, 1]", "A[-1, 1:]", "A[:, :, : SIZE]", "A[1]", "A[0, 0, 0, 0]", "A.reshape(0, -1)", "A.T"),
    *("A.flatten()", "A.squeeze()", "A.sum()", "A.mean(axis=(2, 3))", "A.max(axis=1)", "A.split(3, axis=1)[1]", "w"),
    *(
        "w * 2",
        "w[0]",
        "self.buffer",
        "F.ones(2)",
        "A.reshape(A.shape[0] * 3, -1)[SIZE % 3]",
        "F.tile(A, (1, 1, SIZE, 1))",
    ),
    *("F.contrib.BilinearResize2D(A, height=SIZE * 2, width=SIZE)", "F.Pooling(A, kernel=(SIZE, 1), pool_type='avg')"),
    *(
        "F.contrib.boolean_mask(A, x[:, 0, 0, 0] > 0)",
        "F.concat(A, F.zeros((*A.shape[:3], SIZE - 1), dtype=A.dtype), dim=3)",
    ),
    *("self.shrink(A)", "F.take(A, y[0, 0, 0, :1] * 3, mode='raise')"),
]
SIZES = [
    *("A.shape[0]", "A.shape[2]", "x.shape[3]", "len(A)", "(A.shape[2] + 1) // 2", "min(A.shape[2], x.shape[3])"),
    *(
        "max(A.shape[0], 2)",
        "x.shape[0] * 2 - 1",
        "math.ceil(x.shape[3] / 2)",
        "n",
        "int(np.prod(x.shape[2:])) % 4 + 1",
    ),
]
CONDITIONS = [
    *("SIZE > 2", "SIZE % 2", "A.shape[2] == B.shape[3]", "mx.autograd.is_training()", "mx.autograd.is_recording()"),
    *("self.flag", "t > 1", "x is y", "A.squeeze().ndim == 4", "len(F.contrib.boolean_mask(A, y[:, 0, 0, 0] > 0)) > 1"),
]
WRITES = [
    *("A += B", "A *= 0.5", "A[0] = 1", "A[:, 1] = B[:, 0]", "A[:] = B", "A[0][1:] = t", "A.reshape(-1)[: SIZE] = 0"),
    *("F.tanh(B, out=A)", "self.buffer[:] = A.mean(axis=(0, 2, 3), keepdims=True)", "self.w.set_data(w * 0.9)"),
]
SCOPES = ["pause()", "pause(train_mode=True)", "train_mode()", "predict_mode()", "record()"]
UNCOMPILABLE = ["A * float(x.max().asscalar())", "A + np.random.rand()"]

SOURCE = """
class Doubling(mx.autograd.Function):
    def forward(self, x):
        return x * 2

    def backward(self, head):
        return head * 3


class Base(nn.HybridBlock):
    def __init__(self, inner=None):
        super().__init__()
        self.conv, self.norm = nn.Conv2D(3, 3, padding=1), nn.BatchNorm(epsilon=0.1, momentum=0.5)
        self.shrink, self.expand, self.dense = nn.Conv2D(2, 1), nn.Conv2D(3, 1), nn.Dense(3, flatten=False)
        self.w = self.params.get("w", shape=(1, 3, 1, 1))
        self.buffer, self.k, self.ks, self.flag, self.inner = mx.nd.ones((1, 3, 1, 1)), 2, [0.5], False, inner{layers}


class Inner(Base):
    def hybrid_forward(self, F, x, y, w, t=0.5, n=2, mask=None):
{inner}


class Outer(Base):
    def hybrid_forward(self, F, x, y, t, n, w, mask=None):
{outer}
"""


class Writer:
    """Writes the body of a hybrid_forward."""

    def __init__(self, rng, outer, wide=False):
        self.rng, self.names, self.others, self.outer = rng, ["x", "y"], [], outer
        self.wide, self.wide_vocabulary = [], rng.sample(WIDE, rng.choice((2, 6))) if wide else []
        # A small vocabulary makes the repeats and neighbours that passes look for more likely.
        self.vocabulary = [
            entry for entry in rng.sample(SAME_SHAPE, rng.choice((4, 12, 40))) if outer or "inner" not in entry
        ]

    def fill(self, template):
        while "SIZE" in template:
            template = template.replace("SIZE", f"({self.rng.choice(SIZES)})", 1)
        for slot in "ABC":
            name = self.rng.choice(self.names[-2:] if self.rng.random() < 0.6 else self.names)
            template = SLOTS[slot].sub(name, template)
        for slot in "VW" if self.wide else "":
            template = SLOTS[slot].sub(self.rng.choice(self.wide[-1:] + self.wide), template)
        return template

    def expression(self):
        return self.fill(self.rng.choice(UNCOMPILABLE if self.rng.random() < 0.004 else self.vocabulary))

    def wide_statements(self):
        lines = []
        for _ in range(self.rng.randint(2, 4)):
            expression = self.fill(self.rng.choice(self.wide_vocabulary) if self.wide else WIDE[0])
            self.wide.append(f"v{len(self.names) + len(self.others)}")
            self.others.append(self.wide[-1])
            lines.append(f"{self.wide[-1]} = {expression}")
        self.names.append(f"v{len(self.names) + len(self.others)}")
        return "\n".join([*lines, f"{self.names[-1]} = self.down({self.wide[-1]})"])

    def statement(self):
        if self.wide_vocabulary and (not self.wide or self.rng.random() < 0.3):
            return self.wide_statements()
        rng, new, kind = self.rng, f"v{len(self.names) + len(self.others)}", self.rng.random()
        if kind < 0.1:
            write = self.fill(rng.choice(WRITES))
            return f"with mx.autograd.pause():\n    {write}" if rng.random() < 0.7 else write
        if kind < 0.22:
            self.others.append(new)
            return f"{new} = {self.fill(rng.choice(OTHER_SHAPE))}"
        line = f"{new} = {self.expression()}"
        if kind < 0.32:
            line = f"if {self.fill(rng.choice(CONDITIONS))}:\n    {line}\nelse:\n    {new} = {self.expression()}"
        elif kind < 0.39:
            line = f"with mx.autograd.{rng.choice(SCOPES)}:\n    {line}"
        elif kind < 0.42:
            line += f"\nfor i in range({self.fill('SIZE')}):\n    {new} = F.tanh({new}) + i"
        elif kind < 0.45:
            line = f"{new} = F.zeros_like(x.detach())\n{new}[:] = {self.expression()}"
        self.names.append(new)
        return line

    def body(self, length):
        lines = [self.statement() for _ in range(length)]
        result = self.names[-1]
        if self.rng.random() < 0.6:  # or most programs would be mostly dead code
            text = "\n".join(lines)
            result = " + ".join(
                [name for name in self.names[2:-1] if len(re.findall(rf"\b{name}\b", text)) == 1] + [result]
            )
        if self.outer:
            more = [self.rng.choice(self.names + self.others * 2) for _ in range(self.rng.randrange(4))]
            result = self.rng.choice([", ".join([result, *more]), f"{{'a': {result}, 'b': [{', '.join(more)}]}}"])
            result += self.fill(", SIZE") * (self.rng.random() < 0.1)
        return textwrap.indent("\n".join([*lines, f"return {result}"]), " " * 8)


SLOTS = {slot: re.compile(rf"\b{slot}\b") for slot in "ABCVW"}
MODES = ["pause()", "pause()", "train_mode()", "record()", "record()", "record(train_mode=False)"]
CHANGES = [
    *("net.k += 1", "net.flag = not net.flag", "net.ks[0] += 1", "SETTINGS['scale'] += 1", "net.inner.k -= 1"),
    *("net.buffer += 1", "net.buffer = net.buffer * 1", "net.w.set_data(net.w.data() + 1)", "net.w.data()[0, 1] = 3"),
    *("net.conv.weight.data()[1] *= -1", "net.norm.running_var.data()[:] = 2", "net.shrink.bias.data()[:] += 1"),
    *(
        "net.w.grad_req = 'null'",
        "net.collect_params().setattr('grad_req', 'add')",
        "net.conv.weight.reset_ctx(mx.cpu())",
    ),
    "net.conv.initialize(mx.init.Uniform(0.3), force_reinit=True)",
    "net.dense = nn.Dense(3, flatten=False, dtype=net.w.dtype); net.dense.initialize(mx.init.One())",
    "mx.gluon.Trainer(net.collect_params(), 'sgd', {'clip_gradient': 1}).step(1, ignore_stale_grad=True)",
    "net.cast('float64'); net.buffer = net.buffer.astype('float64'); net.inner.buffer = net.buffer + 1",
]


def generate(seed):
    """A program's source, and the steps to take with it: a call's description, or a change as source."""
    rng = random.Random(seed)
    wide = seed % 5 == 4
    source = SOURCE.format(
        layers=WIDE_LAYERS if wide else "",
        inner=Writer(rng, False).body(rng.randint(1, 3)),
        outer=Writer(rng, True, wide).body(rng.randint(1, 4) if wide else rng.randint(2, 9)),
    )
    more = 8 * wide
    shapes = [(rng.randint(1, 3), 3, rng.randint(1, 4) + more, rng.randint(2, 4) + more) for _ in range(3)]
    modes, steps = rng.sample(MODES, 2), []
    for _ in range(8):
        if steps and rng.random() < 0.25:
            steps.append(rng.choice(CHANGES))
        call = {
            "shape": rng.choice(shapes[:1] * 2 + shapes),
            "mode": rng.choice(modes[:1] * 6 + modes),
            "seed": rng.randrange(1 << 30),
        }
        call |= {"t": rng.choice((*[0.5] * 8, 1.5, -2.0)), "n": rng.choice((*[2] * 9, 3)), "head": rng.randrange(4)}
        call["nan"] = call["mode"] == "pause()" and rng.random() < 0.1
        steps.append(call | {name: rng.random() < 0.03 for name in ("mask", "same")} | {"leaf": rng.random() < 0.6})
    return source, steps


def call(net, step, seen):
    rng, dtype = np.random.RandomState(step["seed"]), net.w.dtype
    x, y, mask = (mx.nd.array(rng.uniform(-1, 1, step["shape"]), dtype=dtype) for _ in range(3))
    if step["nan"]:
        x[-1, 1, -1, -1] = math.nan
    y = x if step["same"] else y
    if step["leaf"]:
        x.attach_grad()
    try:
        with eval(f"mx.autograd.{step['mode']}"):  # noqa: S307
            results, layout = _structure.flatten(
                net(x, y, step["t"], step["n"], **({"mask": mask} if step["mask"] else {}))
            )
        arrays = [result for result in results if isinstance(result, mx.nd.NDArray)]
        seen += [layout, *(result.asnumpy() if isinstance(result, mx.nd.NDArray) else result for result in results)]
        held = [array for array in (x, y, net.buffer, net.w.data(), *arrays) if array.size]
        seen.append([shares_memory(a._data, b._data) for index, a in enumerate(held) for b in held[:index]])
        seen.append([array._data.is_contiguous() for array in arrays])
        for head in arrays[step["head"] % len(arrays) :][:2]:  # the second may find its computation used up
            with contextlib.suppress(mx.MXNetError):
                head.backward(mx.nd.array(rng.uniform(0, 1, head.shape), dtype=head.dtype))
                seen.append("differentiated")
        for array in arrays:  # must not reach anything that a later call uses, unless it does imperatively
            array *= 0.5
    finally:
        seen += [x.asnumpy(), y.asnumpy(), x.grad.asnumpy() if step["leaf"] else None]


def observe(source, steps, hybrid):
    """What each step left to be seen, and the network."""
    names = {"mx": mx, "nn": mx.gluon.nn, "np": np, "math": math, "SETTINGS": {"scale": 1.5}, "__name__": "program"}
    exec(source, names)  # noqa: S102
    mx.random.seed(0)
    np.random.seed(0)
    with mx.name.NameManager():
        net = names["net"] = names["Outer"](names["Inner"]())
        net.initialize(mx.init.Uniform(0.3))
        net.hybridize(hybrid)
        history = []
        for step in steps:
            history.append(seen := [])
            try:
                exec(step, names) if isinstance(step, str) else call(net, step, seen)  # noqa: S102
            except Exception as error:
                if not isinstance(error, mx.MXNetError):
                    error.add_note(f"at step {step} of\n{source[source.index('class Inner') :]}")
                    raise
                seen.append(
                    (type(error), error.blocks, error.location and error.location.line, str(error).split(",")[0])
                )
            for param in net.collect_params().values():
                for data in param._arrays.values():
                    seen += [
                        data.asnumpy(),
                        *((data.grad.asnumpy(), data._step.fresh) if data.grad is not None else ()),
                    ]
            seen += [
                net.buffer.asnumpy(),
                net.inner.buffer.asnumpy(),
                mx.nd.random.uniform().asscalar(),
                np.random.rand(),
            ]
    return history, net


class Interpreted:
    """Stands in for a compiled Program."""

    def __init__(self, graph, exact):
        self.graph = graph

    def __call__(self, inputs, captured):
        return interpret(self.graph, inputs, captured)

    def culprit(self, error):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code is interpret.__code__]
        return frames[0].f_locals["node"], frames[0].f_locals["tensors"]


def agree(a, b):
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        return type(a) is type(b) and a == b
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    scale = max(1, np.abs(np.nan_to_num(a, posinf=0, neginf=0)).max(initial=0))
    return a.tobytes() == b.tobytes() or np.allclose(a, b, rtol=0, atol=TOLERANCE * scale, equal_nan=True)


@contextlib.contextmanager
def kernels_for(seed):
    """Some programs run as on a machine without a C compiler; the others use each kernel, however small the work."""
    with (
        mock.patch.dict(os.environ, {"REGLUON_DISABLE": "native"} if seed % 4 == 3 else {}),
        mock.patch.multiple(products, beats_torch=lambda: True, _LEAST_WORK=1),
    ):
        yield


def check(seed, tally=None):
    """The first difference that a program shows, in words; or None."""
    source, steps = generate(seed)
    expected, _ = observe(source, steps, hybrid=False)
    for engine, program in (("interpreted", Interpreted), ("optimised", replay.Program)):
        with (
            mock.patch.object(replay, "Program", program),
            kernels_for(seed),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            actual, net = observe(source, steps, hybrid=True)
        problem = None
        for number, pair in reversed(list(enumerate(zip(expected, actual, strict=True)))):
            for index, (want, got) in reversed(list(enumerate(itertools.zip_longest(*pair)))):
                if not agree(want, got):
                    problem = f"step {number}, observation {index}: got\n{got!r}\nexpected\n{want!r}"
        unexpected = [
            str(w.message) for w in caught if not any(reason in str(w.message) for reason in EXPECTED_FALLBACKS)
        ]
        if problem or unexpected:
            listing = "\n".join(f"{number}: {step}" for number, step in enumerate(steps))
            return (
                f"seed {seed}, {engine}: {problem or unexpected[0]}\n{source[source.index('class Inner') :]}\n{listing}"
            )
    if tally is not None:
        tally.update(calls=sum(isinstance(step, dict) for step in steps), fallbacks=len(caught))
        tally.update(replayed=sum(entry.replays for entry in net._cache.entries))
    return None


EXPECTED_FALLBACKS = (
    "reads an array's values",
    "draws random numbers from Python",
    "puts a recorded value",
    "after a loop",
)


def main(count, first=0):
    torch.set_num_threads(1)
    library.wait()
    tally = Counter()
    for seed in tqdm(range(first, first + count), disable=None):
        try:
            problem = check(seed, tally)
        except Exception:
            problem = f"seed {seed} crashed\n{traceback.format_exc()}"
        if problem:
            tally["differences"] += 1
            print(problem, end="\n\n", flush=True)
    print(f"{count} programs, {tally['differences']} differences. {dict(tally)}")
    return int(tally["differences"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
