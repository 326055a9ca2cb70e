import json
import math
import pickle

import numpy as np
import pytest

import regluon as mx
from metric.metric_cases import CASES, GOLDEN, observe
from regluon import metric

LABELS, SCORES = mx.nd.array([0, 1, 1, 0]), mx.nd.array([[0.3, 0.7], [0.1, 0.9], [0.6, 0.4], [0.8, 0.2]])


@pytest.mark.parametrize(("case", "expected"), list(zip(CASES, json.loads(GOLDEN.read_text()), strict=True)), ids=str)
def test_matches_mxnet(case, expected):
    seen = observe(mx, *case)
    assert [name for name, _ in seen] == [name for name, _ in expected]
    assert [value for _, value in seen] == pytest.approx([value for _, value in expected], rel=1e-5)
    assert {type(value) for _, value in seen} == {float}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_configuration_makes_the_same_metric_and_reset_forgets(case):
    made = metric.create(case[0], **case[1])
    config = json.loads(json.dumps(made.get_config()))
    assert observe(mx, config, {}, case[2]) == observe(mx, pickle.loads(pickle.dumps(made)), {}, case[2])
    observe(mx, made, {}, case[2])
    made.reset()
    assert all(math.isnan(value) for _, value in made.get_name_value() + made.get_global_name_value())


def test_a_subclass_that_sums_float32_gives_a_python_float():
    @metric.register
    @metric.alias("mean-score")
    class MeanScore(metric.EvalMetric):
        def __init__(self):
            super().__init__("score")

        def update(self, labels, preds):
            labels, preds = metric.check_label_shapes(labels, preds, wrap=True)
            self.sum_metric += preds[0].asnumpy().sum()
            self.num_inst += len(labels[0])

    made = metric.create(["meanscore", "mean-score"])
    made.update(LABELS, SCORES)
    assert json.dumps(made.get_global()) == '[["score", "score"], [1.0, 1.0]]'
    assert str(made.get_metric(0)) == "EvalMetric: {'score': 1.0}"


def test_functions_become_metrics():
    def hits(label, pred):
        return (pred.argmax(1) == label).sum(), len(label)

    made = metric.create([hits, metric.np(lambda label, pred: label.sum(), allow_extra_outputs=True)])
    made.update(LABELS, SCORES)
    made.get_metric(1).update([LABELS * 2], [SCORES, SCORES])
    assert made.get() == (["hits", "custom(<lambda>)"], [0.5, 3.0])


def test_update_dict_chooses_by_name():
    made = metric.CompositeEvalMetric([metric.Accuracy(output_names=["b"]), metric.Loss(output_names=["a"])])
    made.update_dict({"y": LABELS}, {"a": LABELS + 1, "b": SCORES})
    assert made.get()[1] == [0.5, 1.5]
    with pytest.raises(KeyError, match="needs the output 'b'"):
        made.update_dict({"y": LABELS}, {"a": SCORES})


@pytest.mark.parametrize(("shape", "axis"), [((2, 2, 2), -1), ((4, 2), -1), ((2, 2, 2), 1)])
def test_perplexity_takes_time_and_batch_axes(shape, axis):
    made = metric.Perplexity(None, axis)
    made.update(LABELS.reshape(2, 2), SCORES.reshape(shape).swapaxes(axis, -1))
    assert made.get()[1] == pytest.approx((0.3 * 0.9 * 0.4 * 0.8) ** -0.25)


def test_micro_correlation_is_that_of_all_samples_even_far_from_zero():
    x, noise = np.random.RandomState(0).randn(2, 30)
    made = metric.PearsonCorrelation(average="micro")
    for part in (slice(10), slice(10, 17), slice(17, 30)):
        if part.start == 10:
            made.reset_local()
        made.update(x[part] + 1e8, (x + noise)[part])
    assert made.get()[1] == pytest.approx(np.corrcoef(x[10:], (x + noise)[10:])[0, 1])
    assert made.get_global()[1] == pytest.approx(np.corrcoef(x, x + noise)[0, 1])


def test_top_k_may_be_one_or_more_than_the_classes():
    made = metric.CompositeEvalMetric([metric.TopKAccuracy(), metric.TopKAccuracy(5)])
    made.update(LABELS, SCORES)
    assert made.get()[1] == [0.5, 1.0]


def test_half_precision_losses_do_not_overflow():
    made = metric.Loss()
    made.update(None, mx.nd.full((100,), 1000, dtype="float16"))
    assert made.get()[1] == 1000


@pytest.mark.parametrize(
    ("name", "labels", "preds", "message"),
    [
        ("acc", SCORES, LABELS, "labels as the first argument"),
        ("acc", LABELS[:3], SCORES, r"shape \(3,\) do not fit predictions of shape \(4, 2\)"),
        ("acc", [LABELS, LABELS], [SCORES], r"2 array\(s\) of labels and 1 of predictions"),
        ("acc", [0, 1], SCORES, "array or a list of arrays, got int"),
        ("f1", mx.nd.arange(4), SCORES, "two classes, and the labels hold 4"),
        ("mcc", LABELS, LABELS, r"\(batch, 2\)"),
        ("pcc", LABELS - 1, SCORES, "the class -1"),
        ("ce", LABELS * 3, SCORES, "label 3, but only 2 classes"),
        ("mse", LABELS.reshape(1, 4), LABELS, "one shape"),
        ("pearsonr", LABELS, SCORES, "one shape"),
        ("acuracy", LABELS, SCORES, "Did you mean 'accuracy'"),
    ],
)
def test_bad_input_is_explained(name, labels, preds, message):
    with pytest.raises(mx.MXNetError, match=message):
        metric.create(name).update(labels, preds)


def test_a_bad_index_is_refused():
    with pytest.raises(IndexError, match="holds 1 metric"):
        metric.create(["acc"]).get_metric(3)
