"""Fit a mixture of two Gaussians by gradient descent, indexing the parameters with brackets."""

import numpy as np

import regluon as mx
from regluon import autograd, gluon, nd


class RowLogSumExp(mx.operator.CustomOp):
    """How this had to be written for MXNet. It still works; F.logsumexp makes it needless."""

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], np.logaddexp.reduce(in_data[0].asnumpy(), axis=1))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], nd.softmax(in_data[0], axis=1) * out_grad[0].expand_dims(1))


@mx.operator.register("row_log_sum_exp")
class RowLogSumExpProp(mx.operator.CustomOpProp):
    def infer_shape(self, in_shape):
        return in_shape, [in_shape[0][:1]], []

    def create_operator(self, ctx, shapes, dtypes):
        return RowLogSumExp()


class Mixture(gluon.HybridBlock):
    def __init__(self, custom):
        super().__init__()
        self.custom = custom
        self.logit = self.params.get("logit", shape=2, init="zeros")
        self.mean = self.params.get("mean", shape=2, init=mx.init.Constant([-1, 1]))
        self.variance = self.params.get("variance", shape=2, init="ones")

    def hybrid_forward(self, F, x, logit, mean, variance):
        """Each point's negative log-likelihood."""
        parts = [-((x - mean[i]) ** 2) / (2 * variance[i]) - F.log(2 * np.pi * variance[i]) / 2 for i in range(2)]
        joint = F.stack(*parts, axis=1) + F.log_softmax(logit)
        return -(F.Custom(joint, op_type="row_log_sum_exp") if self.custom else F.logsumexp(joint, axis=1))


rng = np.random.RandomState(0)
points = nd.array(np.r_[rng.normal(-3, 0.7, 300), rng.normal(2, 1.2, 700)])
print("drawn from  shares [0.3 0.7]  means [-3 2]  deviations [0.7 1.2]")
for custom in (False, True):
    model = Mixture(custom)
    model.initialize()
    model.hybridize(strict=True)
    trainer = gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 0.03})
    for _ in range(400):
        with autograd.record():
            loss = model(points)
        loss.backward()
        trainer.step(len(points))
    found = model.logit.data().softmax(), model.mean.data(), model.variance.data().sqrt()
    print("{:11} shares {}  means {}  deviations {}".format(
        "F.Custom" if custom else "F.logsumexp", *(x.asnumpy().round(2) for x in found)
    ))  # fmt: skip
