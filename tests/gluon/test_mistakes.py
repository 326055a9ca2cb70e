"""Ordinary mistakes get a short error that names the way out."""

import numpy as np
import pytest

import regluon as mx
from helpers import sample
from regluon import gluon, nd
from regluon.gluon import nn


def ready(block):
    block.initialize()
    return block


class WithoutF(nn.HybridBlock):
    def hybrid_forward(self, x):
        return x


class NotHybrid(nn.Block):
    def hybrid_forward(self, F, x):
        return x


class WithoutItsParameter(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.scale = self.params.get("weight", shape=(2,))

    def hybrid_forward(self, F, x):
        return x * self.scale


def load_an_export_under_other_names():
    net = ready(nn.HybridSequential())
    net.add(ready(nn.Dense(2)))
    net.optimize_for(sample(1, 3))
    other = nn.HybridSequential()
    other.add(nn.Dense(2))
    other.load_parameters(net.export("model")[1])


MISTAKES = {
    "Conv2D has no argument 'stride'. Did you mean 'strides'?": lambda: nn.Conv2D(3, 3, stride=2),
    "Did you mean 'activation'?": lambda: nn.Dense(3, activaton="relu"),
    "LSTM has no argument 'batch_first'": lambda: gluon.rnn.LSTM(3, batch_first=True),
    "Its first argument must be F": lambda: WithoutF()(sample(2)),
    "derive from HybridBlock": lambda: NotHybrid()(sample(2)),
    "define hybrid_forward(self, F, x, scale)": lambda: ready(WithoutItsParameter())(sample(2)),
    "block(inputs, states)": lambda: ready(gluon.rnn.LSTMCell(3))(sample(2, 3)),
    "Call it: Dense(...)": lambda: nn.Sequential().add(nn.Dense),
    "call its add()": lambda: nn.Sequential(nn.Dense(2)),
    "weight.set_data()": lambda: setattr(nn.Dense(2), "weight", sample(2, 2)),
    "Its data() is the array": lambda: nd.dot(sample(2, 2), nn.Dense(2).weight),
    "Call it: Xavier()": lambda: nn.Dense(2).initialize(mx.init.Xavier),
    "as ctx=": lambda: nn.Dense(2).initialize(mx.cpu()),
    "a dict like {'learning_rate': 0.1}": lambda: gluon.Trainer([], "adam", 0.1),
    "add a batch axis": lambda: ready(nn.Conv2D(2, 3))(sample(3, 8, 8)),
    "channels belong on axis 1": lambda: ready(nn.Conv2D(2, 3, in_channels=3))(sample(1, 8, 8, 3)),
    "for data with 5 features": lambda: ready(nn.Dense(2, in_units=5))(sample(1, 6)),
    "sparse_label=False": lambda: gluon.loss.SoftmaxCELoss()(sample(4, 3), sample(4, 3)),
    "one value for each predicted value": lambda: gluon.loss.L2Loss()(sample(4, 3), sample(4)),
    "SoftmaxCrossEntropyLoss()(pred, label)": lambda: gluon.loss.SoftmaxCELoss(sample(4, 3), sample(4)),
    "L2Loss()(pred, label)": lambda: gluon.loss.L2Loss(sample(4), sample(4)),
    "the shape as one tuple": lambda: nd.zeros(2, 3),
    "Did you mean 'dim'?": lambda: nd.concat(sample(2), sample(2), axis=0),
    "Did you mean 'axis'?": lambda: sample(2).sum(dim=0),
    "reshape: cannot fit": lambda: sample(2, 3).reshape(4, 2),
    "SymbolBlock.imports": load_an_export_under_other_names,
}


@pytest.mark.parametrize("advice", MISTAKES)
def test_the_error_names_the_way_out(advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mx.MXNetError) as caught:
        MISTAKES[advice]()
    assert advice in str(caught.value)
    assert len(str(caught.value).splitlines()) <= 4


def test_a_type_error_in_the_users_own_code_stays_as_it_is():
    with pytest.raises(TypeError, match="has no len") as caught:
        nn.HybridLambda(lambda F, x: len(np.float32(1)))(sample(2))
    assert type(caught.value) is TypeError
