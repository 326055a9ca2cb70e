"""Checkpoints, and FeedForward, the model class that came before Module."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import metric
from ._core import checks
from ._core.context import CPU
from ._core.errors import ArgumentError, ArgumentTypeError, UsageError
from ._formats.files import Path
from .initializer import Uniform
from .io import NDArrayIter
from .metric._base import MetricLike
from .module import BaseModule, BucketingModule, Module
from .module._batches import as_arrays, batches
from .module._checkpoints import Arrays, load_checkpoint, load_params, save_checkpoint
from .module._events import BatchEndParam, Callbacks, LogValidationMetricsCallback
from .module._labels import head_labels
from .module._types import (
    Batch,
    Contexts,
    Hooks,
    Init,
    Logger,
    OptimizerLike,
    Source,
    Store,
    TrainingData,
    Watcher,
)
from .ndarray import NDArray
from .symbol import Symbol

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]


class FeedForward:
    """A symbol with its weights, trained and run on iterators or NumPy arrays. `kwargs` go to the optimizer.

    `symbol` may also be a function from a bucket key to a symbol.
    """

    def __init__(
        self,
        symbol: Symbol | Callable[[Any], Symbol],
        ctx: Contexts = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: OptimizerLike = "sgd",
        initializer: Init = Uniform(0.01),
        numpy_batch_size: int = 128,
        arg_params: Arrays | None = None,
        aux_params: Arrays | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        if not callable(symbol):
            raise ArgumentTypeError(f"FeedForward takes a Symbol, got {type(symbol).__name__}.")
        self.symbol: Any = symbol if isinstance(symbol, Symbol) else None
        self.sym_gen: Any = None if isinstance(symbol, Symbol) else symbol
        self.ctx = list(ctx) if isinstance(ctx, (list, tuple)) else [ctx or CPU]
        self.num_epoch, self.begin_epoch = num_epoch, begin_epoch
        self.epoch_size = None if epoch_size is None else checks.count(self, "epoch_size", epoch_size)
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.numpy_batch_size = checks.count(self, "numpy_batch_size", numpy_batch_size)
        self.arg_params, self.aux_params, self.allow_extra_params = arg_params, aux_params, allow_extra_params
        if allow_extra_params and self.symbol is not None:
            known = set(self.symbol.list_inputs())
            self.arg_params, self.aux_params = (
                given and {name: x for name, x in given.items() if name in known} for given in (arg_params, aux_params)
            )
        self._predictor: Any = None
        self._made_from: tuple[list[Any], list[Any]] = [], []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predictor": None, "_made_from": ([], [])}

    def _iterator(self, x: Source | NDArray | np.ndarray, y: NDArray | np.ndarray | None, training: bool) -> Any:
        if not isinstance(x, (np.ndarray, NDArray)):
            if not hasattr(x, "provide_data"):
                raise ArgumentTypeError(f"X must be an array or a data iterator, got {type(x).__name__}.")
            return x
        if y is None and training:
            raise ArgumentError("To train on an array X, give its labels as y.")
        if y is not None and len(y) != len(x):
            raise ArgumentError(f"X has {len(x)} rows, and y has {len(y)}.")
        y = np.zeros(len(x)) if y is None else y.reshape(-1) if y.shape[1:] == (1,) else y
        names = head_labels(self.symbol) if self.symbol is not None else []
        return NDArrayIter(
            x,
            y,
            min(len(x), self.numpy_batch_size),
            shuffle=training,
            last_batch_handle="roll_over" if training else "pad",
            label_name=names[0] if len(names) == 1 else "softmax_label",
        )

    def _module(self, data: Any, labels: Any, **options: Any) -> BaseModule:
        names = [desc[0] for desc in data.provide_data], [desc[0] for desc in labels or ()]
        if self.sym_gen is None or not hasattr(data, "default_bucket_key"):
            return Module(self.symbol, *names, **options)
        generate = self.sym_gen
        module = BucketingModule(lambda key: (generate(key), *names), data.default_bucket_key, **options)
        self.symbol = module.symbol
        return module

    def _ready(self, data: TrainingData) -> BaseModule:
        """A module for prediction, with the present weights. It is kept, so that its graph is compiled once."""
        if self.arg_params is None:
            raise UsageError("The model has no weights. Call fit, or create it with FeedForward.load or arg_params.")
        inputs = [self.ctx[0], *((desc[0], getattr(desc, "dtype", None)) for desc in data.provide_data)]
        parts = [self.symbol, *self.arg_params.values(), *(self.aux_params or {}).values()]
        if inputs != self._made_from[0] or list(map(id, parts)) != list(map(id, self._made_from[1])):
            module = self._module(data, None, context=self.ctx[0])
            module.bind(data.provide_data, for_training=False)
            module.set_params(self.arg_params, self.aux_params or {})
            self._predictor, self._made_from = module, (inputs, parts)
        return self._predictor

    def predict(
        self,
        X: Source | NDArray | np.ndarray,
        num_batch: int | None = None,
        return_data: bool = False,
        reset: bool = True,
    ) -> Any:
        """The output as a NumPy array, or a list if there are several; with `return_data`, the data and labels too."""
        data = self._iterator(X, None, training=False)
        rows = []
        for outputs, _, batch in self._ready(data).iter_predict(data, num_batch, reset):
            inputs = [batch.data, batch.label] if return_data else []
            unpadded = ([x.asnumpy()[: len(x) - (batch.pad or 0)] for x in as_arrays(group)] for group in inputs)
            rows.append([[x.asnumpy() for x in outputs], *unpadded])
        if not rows:
            raise ArgumentError("X has no batches left. Pass reset=True.")
        groups = [[np.concatenate(parts) for parts in zip(*group, strict=True)] for group in zip(*rows, strict=True)]
        results = tuple(group[0] if len(group) == 1 else group for group in groups)
        return results if return_data else results[0]

    def score(
        self,
        X: Source | NDArray | np.ndarray,
        eval_metric: MetricLike = "acc",
        num_batch: int | None = None,
        batch_end_callback: Hooks = None,
        reset: bool = True,
    ) -> Any:
        """The metric's value over an iterator with labels."""
        data, eval_metric = self._iterator(X, None, training=False), metric.create(eval_metric)
        self._ready(data).score(data, eval_metric, num_batch, batch_end_callback, reset=reset)
        return eval_metric.get()[1]

    def fit(
        self,
        X: Source | NDArray | np.ndarray,
        y: NDArray | np.ndarray | None = None,
        eval_data: Any = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: Hooks = None,
        batch_end_callback: Hooks = None,
        kvstore: Store = "local",
        logger: Logger | None = None,
        work_load_list: Sequence[float] | None = None,
        monitor: Watcher | None = None,
        eval_end_callback: Hooks = LogValidationMetricsCallback(),
        eval_batch_end_callback: Hooks = None,
    ) -> None:
        """Train on an iterator, or on arrays X and y. `eval_data` is an iterator or a pair of arrays."""
        epochs = range(self.begin_epoch, checks.count(self, "num_epoch", self.num_epoch, least=0))
        after_batch = Callbacks("batch_end_callback", batch_end_callback)
        after_epoch = Callbacks("epoch_end_callback", epoch_end_callback)
        train_data, eval_metric, logger = self._iterator(X, y, True), metric.create(eval_metric), logger or logging
        if isinstance(eval_data, (tuple, list)) and len(eval_data) == 2:
            x, labels = (np.array(each) if isinstance(each, list) else each for each in eval_data)
            eval_data = self._iterator(x, labels, training=True)

        options = {"logger": logger, "context": self.ctx, "work_load_list": work_load_list}
        module = self._module(train_data, train_data.provide_label, **options)
        module.bind(train_data.provide_data, train_data.provide_label)
        module.init_params(self.initializer, self.arg_params, self.aux_params, allow_missing=True)
        module.init_optimizer(kvstore, self.optimizer, self.kwargs)
        if monitor is not None:
            module.install_monitor(monitor)
        self.arg_params, self.aux_params = module.get_params()
        logger.info("Start training with %s", self.ctx)
        endless = _round_and_round(train_data)
        for epoch in epochs:
            tic = time.time()
            eval_metric.reset()
            stream = itertools.islice(endless, self.epoch_size) if self.epoch_size else batches(train_data, None, True)
            for nbatch, data_batch in enumerate(stream, start=1):
                module._train_on(data_batch, eval_metric, monitor)
                after_batch(BatchEndParam(epoch, nbatch, eval_metric, locals()))
            logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - tic)
            module.get_params()  # which brings arg_params and aux_params up to date
            self._made_from = [], []
            after_epoch(epoch, self.symbol, self.arg_params, self.aux_params)
            if eval_data is not None:
                module.score(eval_data, eval_metric, None, eval_batch_end_callback, eval_end_callback, epoch=epoch)

    def save(self, prefix: Path, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint, by default as that of epoch `num_epoch`."""
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None or self.arg_params is None:
            raise UsageError("To be saved, a model needs weights, and an epoch or a num_epoch.")
        save_checkpoint(prefix, epoch, self.symbol, self.arg_params, self.aux_params or {}, remove_amp_cast)

    @staticmethod
    def load(prefix: Path, epoch: int, ctx: Contexts = None, **kwargs: Any) -> FeedForward:
        """A model from a checkpoint, to predict with or to train on from that epoch."""
        symbol, args, auxs = load_checkpoint(prefix, epoch)
        kwargs.setdefault("begin_epoch", epoch)
        return FeedForward(symbol, ctx, arg_params=args, aux_params=auxs, **kwargs)

    @staticmethod
    def create(
        symbol: Symbol | Callable[[Any], Symbol],
        X: Source | NDArray | np.ndarray,
        y: NDArray | np.ndarray | None = None,
        ctx: Contexts = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: OptimizerLike = "sgd",
        initializer: Init = Uniform(0.01),
        eval_data: Any = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: Hooks = None,
        batch_end_callback: Hooks = None,
        kvstore: Store = "local",
        logger: Logger | None = None,
        work_load_list: Sequence[float] | None = None,
        eval_end_callback: Hooks = LogValidationMetricsCallback(),
        eval_batch_end_callback: Hooks = None,
        **kwargs: Any,
    ) -> FeedForward:
        """Make a model and fit it."""
        model = FeedForward(symbol, ctx, num_epoch, epoch_size, optimizer, initializer, **kwargs)
        training = eval_data, eval_metric, epoch_end_callback, batch_end_callback, kvstore, logger, work_load_list
        model.fit(X, y, *training, None, eval_end_callback, eval_batch_end_callback)
        return model


def _round_and_round(data: Source) -> Iterator[Batch]:
    while True:
        batch = None
        for batch in batches(data, None, reset=True):
            yield batch
        if batch is None:
            raise ArgumentError("The training data has no batches.")
