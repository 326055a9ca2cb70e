"""Puts an estimator of GluonTS through the sweep's stages. The same code runs on MXNet and on regluon."""

import functools
import inspect
import itertools
import pathlib
import tempfile

import gluonts.mx
import mxnet as mx
import numpy as np
import pandas as pd
import sweep_networks as networks
from gluonts.dataset.common import ListDataset
from gluonts.env import env
from gluonts.model.predictor import Predictor
from gluonts.mx.block.encoder import HierarchicalCausalConv1DEncoder
from gluonts.mx.model.canonical._estimator import MLPForecasterEstimator
from gluonts.mx.model.seq2seq import _seq2seq_estimator as seq2seq
from gluonts.mx.model.tpp.deeptpp import _estimator as deeptpp

# DeepTPP's estimator forgets two arguments without which it cannot make a batch.
deeptpp.batchify = functools.partial(deeptpp.batchify, variable_length=True)
deeptpp.ContinuousTimeInstanceSplitter = functools.partial(
    deeptpp.ContinuousTimeInstanceSplitter, freq=pd.offsets.Hour()
)

DRAWS = 400
ELSEWHERE = {"MLPForecaster": MLPForecasterEstimator}
ELSEWHERE |= {f"{kind}2QR": getattr(seq2seq, f"{kind}2QRForecaster") for kind in ("MLP", "RNN", "CNN")}

# Each estimator gets those of these that it takes.
SMALL = {"freq": "D", "prediction_length": 3, "context_length": 6, "batch_size": 2, "num_parallel_samples": DRAWS}
SMALL |= {"dropout_rate": 0.0, "num_cells": 8, "num_layers": 2, "lags_seq": [1, 2, 7], "target_dim": 3, "rank": 2}
DECODER = {"cardinality": [1], "embedding_dimension": 2, "decoder_mlp_layer": [4], "decoder_mlp_static_dim": 4}
DECODER |= {"context_length": 3}
STACKS = {"num_stacks": 2, "widths": [8], "stack_types": ["T", "S"], "expansion_coefficient_lengths": [3]}
OWN = {
    "DeepState": {"cardinality": [2], "past_length": 8},
    "DeepVARHierarchical": {"S": np.array([[1, 1], [1, 0], [0, 1]]), "CRPS_weight": 0.0, "likelihood_weight": 1.0},
    "GaussianProcess": {"cardinality": 1},
    "GPVAR": {"shuffle_target_dim": False},
    "LSTNet": {"num_series": 3, "skip_size": 2, "ar_window": 2, "channels": 4, "kernel_size": 2},
    "NBEATS": STACKS,
    "NBEATSEnsemble": {"meta_context_length": [6], "meta_loss_function": ["MAPE"], "meta_bagging_size": 2, **STACKS},
    "Seq2Seq": DECODER,
    "MLP2QR": {"encoder_mlp_layer": [4], **DECODER},
    "RNN2QR": {"encoder_rnn_layer": 1, "encoder_rnn_num_hidden": 4, **DECODER},
    "CNN2QR": DECODER,
    "DeepTPP": {"prediction_interval_length": 2.0, "context_interval_length": 4.0, "num_marks": 3, "freq": "h"},
    "WaveNet": {"num_bins": 16, "dilation_depth": 2, "train_window_length": 12, "seasonality": 7},
}
MULTIVARIATE = ("DeepVAR", "DeepVARHierarchical", "GPVAR", "LSTNet")


def estimator_of(name):
    kind = ELSEWHERE.get(name) or getattr(gluonts.mx, f"{name}Estimator")
    taken = inspect.signature(kind.__init__).parameters
    options = {key: value for key, value in SMALL.items() if key in taken} | OWN.get(name, {})
    if name == "Seq2Seq":
        options["encoder"] = HierarchicalCausalConv1DEncoder([1, 2], [2, 2], [4, 4], use_residual=False)
    hybridize = name != "DeepTPP"  # which refuses
    trainer = gluonts.mx.Trainer(epochs=1, num_batches_per_epoch=2, hybridize=hybridize, add_default_callbacks=False)
    return kind(trainer=trainer, **options)


def member_of(name):
    estimator = estimator_of(name)
    return getattr(estimator, "estimators", [estimator])[0]


def series_for(name):
    rng = np.random.RandomState(0)
    if name == "DeepTPP":
        start = pd.Timestamp("2021-01-04")
        events = [np.stack([rng.uniform(0.2, 0.8, 40), rng.randint(3, size=40)]) for _ in range(2)]
        return [{"target": target, "start": start, "end": start + pd.Timedelta(hours=30)} for target in events]
    values = 3 + np.sin(np.arange(40) / 7 * 2 * np.pi) + rng.uniform(size=(2, 3, 40))
    values[:, 0] = values[:, 1] + values[:, 2]
    if name == "DeepRenewalProcess":
        values = rng.poisson(1, values.shape)
    entries = [
        {"start": "2021-01-04", "target": v if name in MULTIVARIATE else v[1], "feat_static_cat": [0]} for v in values
    ]
    return ListDataset(entries, freq="D", one_dim_target=name not in MULTIVARIATE)


def keep_forecasts(answer, predictor, series):
    """Samples are compared by their distribution, as the two sides draw different numbers."""
    for number, forecast in enumerate(predictor.predict(series, num_samples=DRAWS)):
        if hasattr(forecast, "valid_length"):  # events, of which only the first is sure to exist
            samples = np.asarray(forecast.samples)[:, 0] * (np.asarray(forecast.valid_length) > 0)[:, None]
        else:
            samples = getattr(forecast, "samples", None)
        random = samples is not None and len(samples) == DRAWS
        values = forecast.forecast_array if samples is None else samples
        answer.keep("samples" if random else "outputs", [np.array(values)], first=number)


def run(answer, name):
    series = series_for(name)
    with answer.stage("trained"), tempfile.TemporaryDirectory() as folder:
        trained = estimator_of(name).train(series)
        if name not in ("MLPForecaster", "DeepTPP"):  # GluonTS cannot save those
            trained.serialize(pathlib.Path(folder))
            trained = Predictor.deserialize(pathlib.Path(folder))
        answer.keep("shapes", [np.array(len(list(trained.predict(series))))])
    with answer.stage("built"), env._let(max_idle_transforms=100):
        estimator = member_of(name)
        np.random.seed(0)
        transformation = estimator.create_transformation()
        batches = list(itertools.islice(estimator.create_training_data_loader(transformation.apply(series)), 2))
        for batch in batches if name.endswith(("Seq2Seq", "2QR")) else ():
            batch["past_target"] = batch["past_target"].expand_dims(-1)  # their encoders want what their loaders lack
        inputs, others = (list(batch.values()) for batch in batches)
    if "built" in answer.errors:
        return

    def fresh():
        """Some networks cache arrays, with which MXNet cannot hybridize them afterwards."""
        with mx.name.NameManager():
            net = member_of(name).create_training_network()
        net.apply(networks.make_repeatable)
        networks.fill(net)
        return net

    def predictor():
        net = fresh()
        net(*inputs)
        return member_of(name).create_predictor(transformation, net)

    networks.imperative(answer, fresh(), inputs)
    networks.hybridized(answer, net := fresh(), inputs, others)
    if "hybridized" in answer.errors:
        with answer.stage("sized"):
            (net := fresh())(*inputs)
    networks.train(answer, net, inputs, others, loss=lambda outputs: outputs[0].mean())
    with answer.stage("forecast"):
        keep_forecasts(answer, predictor(), series)
    with answer.stage("hybridized forecast"):
        compiled = predictor()
        compiled.prediction_net.hybridize()
        calls = lambda: list(compiled.predict(series)), lambda: keep_forecasts(answer, compiled, series)
        networks.second_call(answer, compiled.prediction_net, *calls)
    with answer.stage("exported"), tempfile.TemporaryDirectory() as folder:
        predictor().as_symbol_block_predictor(dataset=series).serialize(pathlib.Path(folder))
        keep_forecasts(answer, Predictor.deserialize(pathlib.Path(folder)), series)
