import os

import numpy as np
import pytest

import regluon as mx
from helpers import close, replays
from regluon.gluon import loss, nn
from regluon.gluon.contrib import estimator as est

X, Y = np.random.RandomState(0).randn(6, 3), np.arange(6) % 2
DATA = [(mx.nd.array(X[n : n + 2]), mx.nd.array(Y[n : n + 2])) for n in (0, 2, 4)]


def made(optimizer="sgd", hybrid=False, ctx=None, **options):
    net = nn.HybridSequential()
    net.add(nn.Dense(2))
    net.initialize(mx.init.One(), ctx)
    net.hybridize(hybrid)
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.1})
    return est.Estimator(net, loss.SoftmaxCELoss(), trainer=trainer, **options)


def weight(estimator):
    return estimator.net[0].weight.list_data()[0]


@pytest.mark.parametrize("options", [{}, {"hybrid": True}, {"ctx": [mx.cpu(0), mx.cpu(1)]}], ids=str)
def test_an_epoch_gives_mxnets_weights_and_metrics(options, capsys):
    estimator = made(**options)
    estimator.fit(DATA, DATA, epochs=1, event_handlers=est.LoggingHandler(2, estimator.train_metrics))
    close(weight(estimator), [[1.0124981, 0.92392755, 1.0236219], [0.98750144, 1.0760723, 0.9763781]])
    log = capsys.readouterr().out
    assert "training accuracy: 0.3333, training softmaxcrossentropyloss: 0.6948" in log
    assert "validation accuracy: 0.8333, validation softmaxcrossentropyloss: 0.6510" in log
    assert "[Epoch 0][Batch 2][Samples 6]" in log
    assert "[Batch 1]" not in log
    assert replays(estimator.net) == (4 if "hybrid" in options else 0)


def test_handlers_run_by_priority_and_batches_are_counted_across_epochs():
    seen = []

    class Spy(est.TrainBegin, est.BatchEnd, est.EpochEnd):
        def __init__(self, priority):
            self.priority = priority

        def batch_end(self, estimator, *args, **kwargs):
            assert set(kwargs) == {"batch", "pred", "label", "loss"}
            seen.append(estimator.train_metrics[0].num_inst)

    validations = []
    validator = est.ValidationHandler(DATA, lambda **kwargs: validations.append(len(seen) // 2), 2, 3)
    made().fit(DATA, batches=4, event_handlers=[Spy(0), Spy(-1500), validator])
    assert seen == [0, 2, 2, 4, 4, 6, 0, 2]
    assert validations == [2, 4]


def test_own_gradient_handler_and_batch_processor_replace_the_usual():
    class Frozen(est.GradientUpdateHandler):
        def batch_end(self, estimator, *args, **kwargs):
            pass

    class Swapped(est.BatchProcessor):
        def fit_batch(self, estimator, train_batch, batch_axis=0):
            return super().fit_batch(estimator, train_batch[::-1], batch_axis)

    estimator, stopper = made(batch_processor=Swapped()), est.StoppingHandler(max_batch=4)
    estimator.fit([batch[::-1] for batch in DATA], epochs=5, event_handlers=[Frozen(), stopper])
    close(weight(estimator), np.ones((2, 3)))
    assert stopper.current_batch == 4


def test_defaults_and_metrics_that_serve_twice():
    net, metrics = nn.Dense(1, in_units=3), mx.metric.create(["mse", "loss"])
    with pytest.warns(UserWarning, match="no trainer"):
        estimator = est.Estimator(net, loss.L2Loss(), metrics, metrics, mx.init.Constant(2), val_loss=loss.L1Loss())
    estimator.evaluate(DATA)
    errors = 2 * X.sum(1) - Y
    expected = {"validation mse": np.square(errors).mean(), "validation loss": np.abs(errors).mean()}
    assert dict(each.get() for each in estimator.val_metrics) == pytest.approx(expected)
    assert [(each.name, each.num_inst) for each in estimator.train_metrics] == [
        ("training mse", 0),
        ("training loss", 0),
    ]


class Scripted(mx.metric.EvalMetric):
    def __init__(self, name, values):
        super().__init__(name)
        self.values, self.epochs = values, -2

    def reset(self):
        self.epochs = getattr(self, "epochs", 0) + 1

    def update(self, labels, preds):
        pass

    def get(self):
        return self.name, self.values[self.epochs + 1]


@pytest.mark.parametrize(
    ("name", "values", "options", "epochs"),
    [
        ("acc", [1, 1, 2, 3], {}, 2),
        ("loss", [3, 2, 1, 2], {}, 4),
        ("loss", [3, 2, 1, 2], {"mode": "max"}, 2),
        ("error", [3, 2, 1.95, 1.91, 1], {"patience": 2, "min_delta": 0.1}, 4),
        ("f1", [1, 2, 3, 4], {"baseline": 2.5, "patience": 2}, 2),
    ],
)
def test_early_stopping(name, values, options, epochs):
    monitor = Scripted(name, values)
    stopper = est.EarlyStoppingHandler(monitor, **options)
    made(train_metrics=monitor).fit(DATA, epochs=9, event_handlers=stopper)
    assert (stopper.current_epoch, stopper.stopped_epoch) == (epochs, epochs - 1)


@pytest.mark.parametrize(
    ("first", "whole", "periods", "kept"),
    [
        ({"epochs": 2}, {"epochs": 4}, {}, ["epoch1batch6", "epoch3batch12"]),
        ({"batches": 7}, {"batches": 9}, {"batch_period": 3, "epoch_period": None}, ["epoch1batch5", "epoch2batch8"]),
    ],
)
def test_a_resumed_run_equals_an_uninterrupted_one(first, whole, periods, kept, tmp_path):
    steady = made("adam")
    steady.fit(DATA, **whole)
    for length in (first, whole):
        resumed = made("adam", hybrid=True)
        handler = est.CheckpointHandler(tmp_path, max_checkpoints=1, resume_from_checkpoint=True, **periods)
        resumed.fit(DATA, event_handlers=handler, **length)
        (tmp_path / "model-epoch8batch80.params").touch()  # a save that was cut short
    close(weight(resumed), weight(steady), 1e-6)
    names = [f"model-{name}.{part}" for name in kept for part in ("params", "states")]
    assert sorted(os.listdir(tmp_path)) == [*names, "model-epoch8batch80.params", "model-symbol.json"]
    with pytest.raises(ValueError, match="already reached"):
        resumed.fit(DATA, event_handlers=handler, **whole)


def test_the_best_checkpoint_outlasts_a_resumed_run(tmp_path):
    for epochs, values in ((3, [2, 1, 3]), (4, [1.5])):
        monitor = Scripted("loss", values)
        handler = est.CheckpointHandler(tmp_path, monitor=monitor, save_best=True, resume_from_checkpoint=True)
        made(train_metrics=monitor).fit(DATA, epochs=epochs, event_handlers=handler)
        assert (tmp_path / "model-best.params").read_bytes() == (tmp_path / "model-epoch1batch6.params").read_bytes()
        assert (tmp_path / "model-best.json").read_text() == '{"version": 1, "metric": "training loss", "value": 1.0}'


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: made().fit(DATA), "either epochs or batches"),
        (lambda: made().fit(iter(DATA), batches=5), "gave no batch"),
        (lambda: made().fit([DATA[0][0]], epochs=1), r"batches of \(data, label\)"),
        (lambda: made().fit(DATA, epochs=1, event_handlers=[print]), "takes one EventHandler"),
        (lambda: made().fit(DATA, epochs=1, event_handlers=est.EarlyStoppingHandler(mx.metric.F1())), "never updates"),
        (lambda: made(train_metrics="acc"), "takes one EvalMetric"),
        (lambda: est.Estimator(nn.Dense(1), len), "loss must be a Loss"),
        (lambda: est.EarlyStoppingHandler("accuracy"), "monitor must be one of"),
        (lambda: est.LoggingHandler("batch"), "'epoch' or a number"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()
