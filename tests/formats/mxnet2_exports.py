"""Small exports of MXNet 2.0, with its answers.

To record them again, run this file with an interpreter that has `mxnet==2.0.0b1` and `numpy==1.23.5`.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy

ARCHIVE = Path(__file__).parent / "fixtures" / "mxnet-2.0.0b1-exports.zip"
DATA = numpy.random.RandomState(0).uniform(-2, 2, (2, 4, 4, 4)).astype("float32")

# Each is an expression in `x`, which holds DATA; `m` is one 4x4 matrix of it, and `ids` are four indices.
FORMULAS = """
    x.sum(1); x.sum(); x.mean((1, 2), keepdims=True); x.max(1); x.min(-1); np.amax(x, 0); np.amin(x)
    x.std(1); x.var(1); np.cumsum(x, 1); np.any(x > 1, 1); np.all(x > -1, 1); x.argmax(1); x.argmin(); np.average(x, 1)
    np.dot(m, m); x @ x; np.tensordot(x, m, 1); np.einsum('abcd,de->abce', x, m); np.outer(m, m); np.trace(m)
    x.transpose(0, 2, 3, 1); m.T; x.swapaxes(1, 2); np.moveaxis(x, 1, -1); np.rollaxis(x, 2)
    np.rollaxis(x, 0, 3); np.rollaxis(x, -1, -3); np.rollaxis(x, -4, -1); x.reshape(2, -1); x.flatten()
    np.expand_dims(x, 1); np.squeeze(x[:1], 0); np.broadcast_to(m, (3, 4, 4)); np.tile(m, (2, 1)); np.repeat(m, 2, 1)
    np.repeat(m, 2); np.roll(x, 1, 2); np.flip(x, 1); np.rot90(m); x.copy(); np.atleast_3d(m); np.ravel(x)
    np.concatenate([x, x], -1); np.concatenate([m, m], None); np.concatenate([x, x]); np.stack([x, x], 1)
    np.hstack([m, m])
    np.vstack([m, m]); np.dstack([m, m]); np.split(x, 2, 1)[1]; np.split(x, [1, 3], 1)[1]; np.array_split(x, 3, 1)[2]
    np.hsplit(m, 2)[1]; np.diag(m); np.diagonal(m); np.tril(m); np.triu(m, 1); np.diff(m); np.sort(x); np.argsort(x)
    np.pad(m, ((1, 2), (0, 1))); np.pad(x, ((0, 0), (0, 0), (1, 1), (2, 2)), 'reflect')
    np.pad(m, ((1, 1), (0, 2)), constant_values=3); np.pad(m, ((2, 1), (1, 1)), 'symmetric')
    x[0]; x[:, 1:3]; x[:, -1]; x[:, :, ::-1]; m[ids, ids]; np.take(x, ids, 1)
    x + 1; 2 - x; x * x; 1 / x; x ** 2; 2 ** x; x % 0.7; -x; abs(x); np.maximum(x, 0); np.minimum(x, m)
    np.clip(x, -1, 1)
    np.logaddexp(x, m); np.sqrt(abs(x)); np.exp(x); np.tanh(x); np.sign(x)
    np.around(x, 1); np.floor(x); np.square(x); np.reciprocal(x); np.arctan2(x, m); np.log1p(abs(x)); np.nan_to_num(x)
    x.max() * m; x[0, 0, 0, 0]; np.expand_dims(x.mean(), 0); np.stack([x.max(), x.min()])
    np.where(x > 0, x, m); np.where(x > 0, x, -1); np.where(x > 0, 1.5, x); np.where(x > 0, 1, 0); x == m; x <= 0.5
    np.logical_and(x > 0, m > 0); np.logical_or(x > 0, m > 0); np.logical_xor(x > 0, m > 0); np.logical_not(x > 0)
    (x > 0) * x; (x > 0) & (m > 0); x.astype('float64'); x.astype('int32'); ids * 2; ids / 2; ids + m; np.isnan(x)
    np.zeros_like(x); np.ones_like(x); np.full_like(x, 3); x + np.zeros((4,)); x + np.ones((4, 1))
    x + np.full((4,), 2.5)
    x + np.arange(4); x + np.linspace(0, 1, 4); x + np.eye(4); x * np.tri(4); np.linalg.norm(x, axis=1)
    np.linalg.inv(m)
    npx.relu(x); npx.sigmoid(x); npx.softmax(x, axis=1); npx.log_softmax(x); npx.erf(x)
    npx.leaky_relu(x, act_type='elu')
    npx.activation(x, 'mish'); npx.activation(x, 'log_sigmoid'); npx.activation(x, 'softrelu'); npx.stop_gradient(x)
    npx.masked_softmax(x, x > 1); npx.masked_softmax(x, x[:, :1] > 0, axis=2, temperature=2.0)
    npx.masked_log_softmax(x, x > 1); npx.topk(x, k=2); npx.pick(m, ids); npx.one_hot(ids, 5); npx.batch_flatten(x)
    npx.arange_like(x, axis=1); npx.reshape(x, (-2, -5, -2)); npx.slice_like(x, x[:, :2]); npx.broadcast_like(x[:1], x)
    npx.sequence_mask(m, ids + 1, use_sequence_length=True); npx.norm(x, axis=1); npx.shape_array(x)
    npx.batch_dot(x, x)
    npx.gather_nd(m, np.stack([ids, ids])); npx.dropout(x, 0.5); npx.smooth_l1(x, scalar=1)
"""
LAYERS = """
    nn.Dense(2); nn.Conv2D(2, 3, padding=1, groups=2); nn.Conv2DTranspose(2, 2, 2); nn.BatchNorm(); nn.LayerNorm()
    nn.GroupNorm(2); nn.InstanceNorm(); nn.MaxPool2D(); nn.AvgPool2D(3, 2, 1, ceil_mode=True); nn.GlobalMaxPool2D()
    nn.PReLU(); nn.GELU(); nn.SiLU(); nn.SELU(); nn.Swish(); nn.ReflectionPad2D(1); nn.PixelShuffle2D(2); nn.Flatten()
    nn.DeformableConvolution(2, 1); nn.BatchNormReLU()
"""
SEQUENCES = "rnn.LSTM(2, bidirectional=True); rnn.GRU(2, 2, layout='NTC'); rnn.RNN(2); nn.Conv1D(2, 2)"


def each(cases):
    return [case.strip() for line in cases.strip().splitlines() for case in line.split(";")]


def record():
    from mxnet import gluon, np, npx

    npx.set_np()
    npx.random.seed(0)
    names = {"np": np, "npx": npx, "nn": gluon.nn, "rnn": gluon.rnn}

    class Case(gluon.HybridBlock):
        def __init__(self, text):
            super().__init__()
            self.text = text
            if text in each(LAYERS + SEQUENCES):
                self.layer = eval(text, names)  # noqa: S307  (the text is above)
                self.text = "layer(x[0])" if text in each(SEQUENCES) else "layer(x)"

        def forward(self, x):
            parts = {"x": x, "m": x[0, 0], "ids": x[0, 0].argmax(1), "layer": getattr(self, "layer", None)}
            return eval(self.text, names | parts)  # noqa: S307  (the text is above)

    cases = {}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for text in each(FORMULAS + LAYERS.lstrip() + SEQUENCES):
            try:
                net = Case(text)
                net.initialize()
                net(np.array(DATA))
                for weight in net.collect_params().values():
                    weight.set_data(np.random.uniform(0.1, 1, weight.shape))
                net.hybridize()
                answer = net(np.array(DATA)).asnumpy()
                graph, weights = net.export(f"{folder}/net")
            except Exception as error:
                print(f"MXNet fails on {text}: {str(error).strip()[-90:]!r}")
                continue
            cases[text] = {
                "graph": json.loads(Path(graph).read_text()),
                "weights": Path(weights).read_bytes().hex() if net.collect_params() else None,
                "answer": [answer.dtype.name, answer.shape, [float(f"{value:.6g}") for value in answer.ravel() * 1]],
            }
        archive.writestr("cases.json", json.dumps(cases))


def recorded():
    with zipfile.ZipFile(ARCHIVE) as archive:
        return json.loads(archive.read("cases.json"))


if __name__ == "__main__":
    record()
