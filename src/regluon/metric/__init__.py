"""Metrics: `update` one with each batch's labels and predictions, then `get` its name and value."""

import numpy

from .. import ndarray  # GluonTS reaches it through this module
from ._base import CompositeEvalMetric, CustomMetric, EvalMetric, alias, create, np, register
from ._batches import check_label_shapes
from ._classification import F1, MCC, PCC, Accuracy, TopKAccuracy
from ._likelihood import Caffe, CrossEntropy, Loss, NegativeLogLikelihood, Perplexity, Torch
from ._regression import MAE, MSE, RMSE, PearsonCorrelation

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "Caffe",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
    "Loss",
    "NegativeLogLikelihood",
    "PearsonCorrelation",
    "Perplexity",
    "TopKAccuracy",
    "Torch",
    "alias",
    "check_label_shapes",
    "create",
    "np",
    "register",
]
