"""Writes random block programs, and the calls and changes to put each through. `programs.py` runs them."""

import random
import re
import textwrap

# A, B and C stand for arrays with the input's shape, (batch, 3, height, width); so does each result here.
SAME_SHAPE = [
    *("A + B", "A - B", "A * B", "A / (B * B + 1)", "F.elemwise_add(A, B)", "F.maximum(A, B)", "-A", "A * 2", "1 - A"),
    *("A / 3 + 1", "F.relu(A)", "F.tanh(A)", "F.sigmoid(A)", "F.abs(A)", "A.clip(-0.5, 0.5)", "F.square(F.tanh(A))"),
    *("F.Activation(A, act_type='relu')", "F.LeakyReLU(A, act_type='elu')", "F.LeakyReLU(A)", "mx.sym.tanh(A)"),
    "A.max(axis=1, keepdims=True) + (A - A.max(axis=1, keepdims=True)).exp().sum(axis=1, keepdims=True).log() + B",
    "B * (lambda top: top + (A - top).exp().sum(axis=1, keepdims=True).log())(A.max(axis=1, keepdims=True))",
    *("F.softmax(A, axis=1)", "F.log_softmax(F.tanh(A))", "F.where(x > 0, A, B)", "A * (y < 0)", "F.add_n(A, B, C)"),
    *("self.conv(A)", "self.norm(self.conv(A))", "F.relu(self.norm(self.conv(A)))", "F.relu(self.conv(A) + B)"),
    *("B + self.conv(A)", "self.conv(A).clip(0, 1)", "self.norm(A)", "self.expand(self.shrink(A))", "self.inner(A, B)"),
    *("self.dense(A.transpose((0, 2, 3, 1))).transpose((0, 3, 1, 2))", "self.conv(A) + B.mean(axis=0, keepdims=True)"),
    *("A * w", "A + F.exp(w) * 2", "A + self.buffer", "A * self.k", "A * SETTINGS['scale']", "A * self.ks[0]", "A * t"),
    *(
        "A / (t * t + 1)",
        "A if mask is None else A * mask",
        "A + F.array([1, 2, 3], dtype=A.dtype).reshape(1, 3, 1, 1)",
    ),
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
SAME_SHAPE += [
    *("self.instance(self.conv(A))", "self.group(self.conv(A))", "self.tower(A)", "self.tower(A) + self.tower(B)"),
    *("F.L2Normalization(self.conv(A), mode='spatial')", "A + self.conv(B).norm(axis=(2, 3), keepdims=True) / 9"),
    "A + F.Pooling(self.conv(B), global_pool=True, pool_type='avg')",
    "self.cell(A.mean(axis=(2, 3)), [B[:, :, 0, 0]])[0].reshape(0, 0, 1, 1) + A",
]
# What the native regions say in their own terms.
SAME_SHAPE += [
    *("F.LeakyReLU(A, act_type='gelu')", "F.LeakyReLU(A, act_type='selu')", "self.prelu(A)", "F.hard_sigmoid(A * 3)"),
    *("F.Activation(A, act_type='softrelu')", "F.softsign(A)", "F.erf(A)", "F.log1p(F.abs(A))", "F.rsqrt(A * A + 1)"),
    *("F.sqrt(F.exp(-A * A) + 1)", "F.log(F.sigmoid(A) + 1)", "F.reciprocal(F.abs(A) + 1)", "2 / (A * A + 1)"),
    *("F.tanh(A) ** 3", "F.minimum(A, B)", "F.maximum(A, 0.25)", "A * (x >= y) + (x != 0) * (y <= t)", "self.layer(A)"),
    *("self.grow(self.halve(A)).slice_like(A)", "self.grouped(F.concat(A, B, dim=1))", "self.apart(A)"),
    *("self.line(A.reshape(0, 0, -1)).reshape_like(A)", "self.spread(A)", "F.stack(A, B, axis=2).mean(axis=2)"),
    "F.Pooling(A, kernel=(3, 2), pad=(1, 1), pool_type='avg', count_include_pad=False).slice_axis(3, 1, None)",
    "F.Pooling(F.Pad(A, 'constant', (0, 0, 0, 0, 2, 1, 0, 1)), kernel=(3, 2), pool_type='sum').slice_axis(2, 0, -1)",
    "A + F.Pooling(B, kernel=(2, 2), pad=(1, 1), stride=(2, 2), pool_type='avg', pooling_convention='full').mean()",
    *("A + self.words(x[:, 0] * 4 + 2).transpose((0, 3, 1, 2))", "A * F.pick(B, y[:, 0] * 3, axis=1, keepdims=True)"),
    *("A + F.pick(F.log_softmax(A, axis=1), y[:, 0] * 3, axis=1, keepdims=True)",) * 2,
    *(
        "A + recur(F.tanh(B), w, 'gru', 3)",
        "A * recur(F.tanh(B), w, 'lstm', 4)",
        "A - recur(F.tanh(B), w, 'rnn_tanh', 1)",
    ),
    *(
        "A + self.layer(F.tanh(A) * B)[:, -1].mean()",
        "A * F.slice_axis((F.exp(-A * A) + x).swapaxes(1, 2), 2, 0, 1).sum()",
    ),
    "A + detect(F.zeros_like(x) + F.arange(3, dtype=x.dtype).reshape(1, 3, 1, 1))",
    *("F.take(A * 1, y[:, 0, 0, 0] * 2 + 1)", "A.repeat(2, axis=3).slice((None,) * 4, (None,) * 4, (1, 1, 1, -2))"),
    "F.softmax(A, (x[..., 0] * 3 + 2).astype('int32'), use_length=True, temperature=2.0)",
    *("F.contrib.div_sqrt_dim(A)", "A + F.dot(B[:, :, 0, 0], B[:, :, -1, 0], transpose_a=True).mean() / 3"),
    "A + attend(F.tanh(B).transpose((3, 0, 2, 1)).reshape(0, 0, -1)).mean(axis=(0, 2)).reshape(-1, 1, 1, 1)",
]
# Python that reads, changes or keeps something.
STATEFUL = [
    *("A * self.count()", "A + next(self.numbers)", "A + np.random.rand()", "A * random.random()", "A * GAIN.get()"),
    *("A * float(x.max().asscalar() > 0.9)", "A * setting('scale')", "A + len(self.log)", "A * schedule(self.calls)"),
    *("A * float(os.environ['REGLUON_TEST_GAIN'])", "A + len(json.dumps(B.shape))", "A * (type(SIZE) is int)"),
    *(
        "A * (type(B) is type(x))",
        "self.remember(A)",
        "A + self.kept.mean()",
        "self.note(A, SIZE)",
        "tagged(A) * A.tag",
    ),
    *(
        "A + in_thread(lambda: B.copy())",
        "A + torch.rand(1).item()",
        "A * float(self.norm.running_var.data().sum() > 3)",
    ),
    *("attempt(lambda: A + B[:, :, :2], B)", "attempt(lambda: F.take(A, y[0, 0, 0, :1] * 2, mode='raise') + A, B)"),
    *("attempt(lambda: A[2] + B, A)", "A + SHARED.astype(A.dtype)", "A + changed_after(SHARED.astype(A.dtype))"),
    *("A * len(self.table)", "A + self.tower._children['0'].bias.data().sum()", "A * eval('self.k')"),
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
        "F.ones(2, dtype=A.dtype)",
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

SOURCE = """
GAIN, SHARED = contextvars.ContextVar("gain", default=1), mx.nd.from_dlpack(OUTSIDE := torch.ones(1))
schedule = mx.lr_scheduler.CosineScheduler(50, base_lr=1.0)
Boxed = dataclasses.make_dataclass("Boxed", ["content"])


def setting(name):
    return SETTINGS[name]


def tagged(x):
    x.tag = 2
    return x


def attempt(action, otherwise):
    try:
        return action()
    except mx.MXNetError as error:
        print(str(error).split(",")[0])
        return otherwise


def in_thread(action):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


def changed_after(x):
    OUTSIDE.add_(0.25)
    return x


def attend(qkv):
    weights = mx.nd.contrib.interleaved_matmul_selfatt_qk(qkv, heads=1).softmax()
    return mx.nd.contrib.interleaved_matmul_selfatt_valatt(qkv, weights, heads=1)


def recur(x, w, mode, gates):
    steps = x.reshape(0, 0, -1).transpose((2, 0, 1))
    weights = mx.nd.sin(mx.nd.arange(48 * gates, dtype=w.dtype) + w.sum()) / 2
    states = [steps[:1].repeat(2, axis=0)] * (2 if mode == "lstm" else 1)
    options = dict(state_size=3, num_layers=1, bidirectional=True, mode=mode, state_outputs=True)
    found, *last = mx.nd.RNN(steps, weights, *states, **options)
    return (found[:, :, :3] - found[:, :, 3:] + last[-1][1:]).transpose((1, 2, 0)).reshape_like(x)


def detect(x):
    anchors = mx.nd.contrib.MultiBoxPrior(x, sizes=(0.83,), clip=True)
    chances = (x.reshape(0, 0, -1) + anchors.sum(axis=2, keepdims=True).swapaxes(1, 2) * 0).softmax(axis=1)
    rows = mx.nd.contrib.MultiBoxDetection(chances, chances[:, 0].repeat(4, axis=1) * 0, anchors, nms_threshold=0.413)
    return mx.nd.contrib.box_nms(rows, overlap_thresh=0.171).mean()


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
        self.instance, self.group, self.cell = nn.InstanceNorm(), nn.GroupNorm(), mx.gluon.rnn.GRUCell(3)
        self.prelu, self.layer, self.words = nn.PReLU(), nn.LayerNorm(1, 0.1), nn.Embedding(5, 3)
        self.halve, self.grow = nn.Conv2D(4, 3, 2, 1), nn.Conv2DTranspose(3, 4, 2, 1)
        self.grouped, self.apart = nn.Conv2D(3, 3, 1, 2, 2, groups=3), nn.Conv2D(3, 3, 1, 1, groups=3)
        self.line, self.spread = nn.Conv1D(3, 3, padding=1), nn.Conv2DTranspose(3, 3, 1, 1, groups=3)
        self.tower = nn.HybridSequential()
        self.tower.add(nn.Conv2D(3, 3, padding=1, in_channels=3), nn.BatchNorm(epsilon=0.1), nn.Dropout(0.2))
        self.tower.add(nn.Activation("tanh"))
        self.calls, self.numbers, self.log, self.table = 0, itertools.cycle([0, 0.5, 2]), [], [[0]] * 3
        self.kept = self.buffer * 0

    def count(self):
        self.calls += 1
        return min(1, self.calls / 4)

    def remember(self, x):
        self.kept = x.detach()
        return x

    def note(self, x, size):
        self.log.append(size)
        print(x.shape, size)
        return x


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
        self.vocabulary += rng.sample(STATEFUL, rng.choice((0, 1, len(self.vocabulary) // 2)))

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
        return self.fill(self.rng.choice(self.vocabulary))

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
            if self.rng.random() < 0.1:
                result += self.fill(", SIZE")
            if self.rng.random() < 0.1:
                result = f"Boxed(({result}))"
        return textwrap.indent("\n".join([*lines, f"return {result}"]), " " * 8)


SLOTS = {slot: re.compile(rf"\b{slot}\b") for slot in "ABCVW"}
MODES = ["pause()", "pause()", "train_mode()", "record()", "record()", "record(train_mode=False)"]
HARD_DATA = ["flat", "fill", "offset", "range"]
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
    *("GAIN.set(3)", "schedule.final_lr = 0.5", "os.environ['REGLUON_TEST_GAIN'] = '2'", "net.table.append(0)"),
    *(
        "net.tower._children['1']._kwargs['use_global_stats'] = True",
        "net.tower._children['2']._rate = 0",
        "net.tower.add(nn.ELU())",
    ),
    *(
        "vars(net.tower._children['3'])['_act_type'] = 'relu'",
        "net.tower._children['0'] = net.tower._children.pop('0')",
    ),
    *(
        "net.tower._children['0'].register_forward_hook(lambda *call: print(call[2].shape))",
        "net.tower._children['0'].weight.data()[:] *= 2",
    ),
    "net.tower._children['0'].register_forward_pre_hook(lambda block, inputs: net.log.append(0))",
    "net.tower._children['0'].initialize(mx.init.Uniform(0.3), force_reinit=True)",
    "to_float64()",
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
    more = 100 if seed % 50 == 49 else 8 if wide else 0  # long enough for a careless sum to show
    shapes = [(rng.randint(1, 3), 3, rng.randint(1, 4) + more, rng.randint(2, 4) + more) for _ in range(3)]
    modes, steps = rng.sample(MODES, 2), []
    data = ["even", rng.choice(HARD_DATA) if more or rng.random() < 0.3 else "even"]
    for _ in range(5 if more > 8 else 11):
        if steps and rng.random() < 0.2:
            steps.append(rng.choice(CHANGES))
        call = {
            "shape": rng.choice(shapes[:1] * 2 + shapes),
            "mode": rng.choice(modes[:1] * 6 + modes),
            "seed": rng.randrange(1 << 30),
            "data": "flat" if more > 8 else rng.choice(data),
        }
        call |= {"t": rng.choice((*[0.5] * 8, 1.5, -2.0)), "n": rng.choice((*[2] * 9, 3)), "head": rng.randrange(4)}
        if call["mode"] == "pause()" and rng.random() < 0.12:
            call["data"] = rng.choice(("nan", "overflow"))
        chances = {"mask": 0.03, "same": 0.03, "leaf": 0.6, "written": 0.1}
        steps.append(call | {name: rng.random() < chance for name, chance in chances.items()})
    return source, steps


def values_for(step, rng):
    """An input, of the kind that the step names."""
    values, kind = rng.uniform(-1, 1, step["shape"]), step["data"]
    height, width = step["shape"][2:]
    if kind == "flat":  # something on a white ground
        values[:, :, (height + 7) // 8 :] = 1
    elif kind == "fill":  # for missing data
        values[..., (2 * width + 1) // 3 :] = -32768
    elif kind == "offset":
        values += 100
    elif kind == "range":
        values *= 10 ** rng.uniform(-4, 4, (len(values), 1, height, width))
    elif kind != "even":
        values[-1, 1, -1, -1] = {"nan": float("nan"), "overflow": 1e25}[kind]
    return values.astype("float32")
