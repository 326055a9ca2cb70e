"""BaseModule: the training, scoring and prediction loops, written against the few methods that a module defines."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .. import metric
from .._core import checks
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UsageError
from .._formats.files import Path
from .._frontend.argument_types import ArrayLike
from ..initializer import Uniform
from ..io import DataBatch
from ..metric import EvalMetric
from ..metric._base import MetricLike
from ..ndarray import NDArray
from ._batches import as_arrays, batches, joined, labels_of, output_axes, part
from ._checkpoints import Arrays, read_weights, write_weights
from ._events import BatchEndParam, Callbacks, log_scores
from ._types import (
    Batch,
    Batches,
    GradReq,
    Hooks,
    Init,
    InputShapes,
    Logger,
    OptimizerLike,
    Options,
    OutputShapes,
    RowIds,
    Source,
    Store,
    TrainingData,
    Values,
    Watcher,
)

DEFAULT_RATE = (("learning_rate", 0.01),)
_STEPS = {
    "binded": "call bind(data_shapes, label_shapes)",
    "params_initialized": "call init_params() or set_params()",
    "optimizer_initialized": "call init_optimizer()",
    "for_training": "bind with for_training=True",
    "inputs_need_grad": "bind with inputs_need_grad=True",
}


class BaseModule:
    """The base of modules. A module is bound to shapes, given weights, and then run or trained."""

    def __init__(self, logger: Logger = logging) -> None:
        self.logger = logger
        self.binded = self.params_initialized = self.optimizer_initialized = False
        self.for_training = self.inputs_need_grad = False
        self._symbol: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """The default logger is the `logging` module, which can be neither copied nor pickled."""
        return {name: value for name, value in vars(self).items() if value is not logging}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"logger": logging, **state})

    @property
    def symbol(self) -> Any:
        return self._symbol

    def _require(self, action: str, *flags: str) -> None:
        for flag in ("binded", *flags):
            if not getattr(self, flag):
                raise UsageError(f"Before {type(self).__name__}.{action}, {_STEPS[flag]}.")

    def _declines_bind(self, force_rebind: bool, for_training: bool, inputs_need_grad: bool) -> bool:
        if inputs_need_grad and not for_training:
            raise UsageError("inputs_need_grad=True needs for_training=True.")
        if self.binded and not force_rebind:
            self.logger.warning("The module is bound already. To bind it again, pass force_rebind=True.")
        return self.binded and not force_rebind

    def _declines_optimizer(self, force_init: bool) -> bool:
        self._require("init_optimizer", "params_initialized")
        if self.optimizer_initialized and not force_init:
            self.logger.warning("The module keeps its optimizer. To replace it, use init_optimizer(force_init=True).")
        return self.optimizer_initialized and not force_init

    # Loops.

    def forward_backward(self, data_batch: Batches) -> None:
        """Compute the gradients for a batch."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def _measure(self, eval_metric: EvalMetric, batch: Batches) -> None:
        labels, pre_sliced = labels_of(batch)
        if pre_sliced:
            self.update_metric(eval_metric, labels, pre_sliced=True)
        else:  # older subclasses do not take the keyword
            self.update_metric(eval_metric, labels)

    def _predictions(
        self, action: str, source: Source, limit: int | None, reset: bool, row_ids: RowIds
    ) -> Iterator[Batch]:
        self._require(action, "params_initialized")
        for batch in batches(source, limit, reset):
            self.prepare(batch, sparse_row_id_fn=row_ids)
            self.forward(batch, is_train=False)
            yield batch

    def score(
        self,
        eval_data: Source,
        eval_metric: MetricLike,
        num_batch: int | None = None,
        batch_end_callback: Hooks = None,
        score_end_callback: Hooks = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: RowIds = None,
    ) -> list[tuple[str, float]]:
        """The metric's names and values over `eval_data`. As in MXNet, a last batch's padding counts too."""
        after_batch = Callbacks("batch_end_callback", batch_end_callback)
        after_all = Callbacks("score_end_callback", score_end_callback)
        eval_metric = metric.create(eval_metric)
        eval_metric.reset()
        nbatch = -1
        for nbatch, eval_batch in enumerate(self._predictions("score", eval_data, num_batch, reset, sparse_row_id_fn)):
            self._measure(eval_metric, eval_batch)
            after_batch(BatchEndParam(epoch, nbatch, eval_metric, locals()))
        after_all(BatchEndParam(epoch, nbatch + 1, eval_metric, locals()))
        return list(eval_metric.get_name_value())

    def _output_axes(self, count: int) -> list[int]:
        axes = [] if self.symbol is None else output_axes(self.symbol)
        return axes if len(axes) == count else [0] * count

    def iter_predict(
        self, eval_data: Source, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: RowIds = None
    ) -> Iterator[tuple[list[NDArray], int, Any]]:
        """For each batch: its outputs without the padding, its number, and the batch."""
        for nbatch, batch in enumerate(self._predictions("predict", eval_data, num_batch, reset, sparse_row_id_fn)):
            outputs = self.get_outputs()
            if pad := getattr(batch, "pad", None):
                outputs = [
                    part(x, axis, slice(0, x.shape[axis] - pad)) if x.shape[axis] > pad else x
                    for x, axis in zip(outputs, self._output_axes(len(outputs)), strict=True)
                ]
            yield [x.copy() for x in outputs], nbatch, batch

    def predict(
        self,
        eval_data: Source | NDArray | np.ndarray,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: RowIds = None,
    ) -> Any:
        """The outputs for all of `eval_data`, or a list of them by batch. For a plain array, its first output."""
        if isinstance(eval_data, (NDArray, np.ndarray)):
            outputs, _, _ = next(self.iter_predict([DataBatch(as_arrays(eval_data))]))
            return outputs[0]
        found = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)]
        if not found or not merge_batches:
            return found
        axes = [max(axis, 0) for axis in self._output_axes(len(found[0]))]
        forms = {tuple(x.shape[:i] + x.shape[i + 1 :] for x, i in zip(each, axes, strict=False)) for each in found}
        if len(forms) > 1 or len(set(map(len, found))) > 1:
            raise UsageError("The batches' outputs have different shapes. Call predict with merge_batches=False.")
        merged = list(map(joined, zip(*found, strict=True), axes))
        return merged if always_output_list or len(merged) > 1 else merged[0]

    def fit(
        self,
        train_data: TrainingData,
        eval_data: Source | None = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: Hooks = None,
        batch_end_callback: Hooks = None,
        kvstore: Store = "local",
        optimizer: OptimizerLike = "sgd",
        optimizer_params: Options = DEFAULT_RATE,
        eval_end_callback: Hooks = None,
        eval_batch_end_callback: Hooks = None,
        initializer: Init = Uniform(0.01),
        arg_params: Values | None = None,
        aux_params: Values | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: MetricLike | None = None,
        monitor: Watcher | None = None,
        sparse_row_id_fn: RowIds = None,
    ) -> None:
        """Train from `begin_epoch` up to `num_epoch`, first binding and initializing whatever is not yet."""
        epochs = range(begin_epoch, checks.count("fit", "num_epoch", num_epoch, least=0))
        if not hasattr(train_data, "provide_data"):
            raise ArgumentTypeError(
                f"fit takes an iterator such as mx.io.NDArrayIter, got {type(train_data).__name__}. "
                "A DataLoader becomes one through mx.contrib.io.DataLoaderIter."
            )
        after_batch = Callbacks("batch_end_callback", batch_end_callback)
        after_epoch = Callbacks("epoch_end_callback", epoch_end_callback)
        Callbacks("eval_end_callback", eval_end_callback)
        Callbacks("eval_batch_end_callback", eval_batch_end_callback)
        eval_metric = metric.create(eval_metric)
        validation_metric = eval_metric if validation_metric is None else metric.create(validation_metric)

        if force_rebind or not (self.binded and self.for_training):
            self.bind(
                data_shapes=train_data.provide_data,
                label_shapes=train_data.provide_label,
                for_training=True,
                force_rebind=self.binded,
            )
        if monitor is not None:
            self.install_monitor(monitor)
        if force_init or not self.params_initialized or arg_params or aux_params:
            self.init_params(
                initializer=initializer,
                arg_params=arg_params,
                aux_params=aux_params,
                allow_missing=allow_missing,
                force_init=force_init,
            )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)

        for epoch in epochs:
            tic = time.time()
            eval_metric.reset()
            scores = []
            self._before_epoch(epoch, train_data)
            steps = self._steps(train_data, eval_metric, monitor, sparse_row_id_fn)
            for nbatch, data_batch, end_of_batch in steps:  # noqa: B007  (callbacks find the batch in `locals`)
                if end_of_batch:  # before a callback can reset the metric
                    scores = eval_metric.get_global_name_value()
                after_batch(BatchEndParam(epoch, nbatch, eval_metric, locals()))
            log_scores(self.logger, epoch, "Train", scores)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - tic)
            arg_params, aux_params = self.get_params()
            self.set_params(arg_params, aux_params)  # each context goes on from the average
            after_epoch(epoch, self.symbol, arg_params, aux_params)
            if eval_data is not None:
                scores = self.score(
                    eval_data,
                    validation_metric,
                    batch_end_callback=eval_batch_end_callback,
                    score_end_callback=eval_end_callback,
                    epoch=epoch,
                )
                log_scores(self.logger, epoch, "Validation", scores)
            train_data.reset()

    def _before_epoch(self, epoch: int, source: TrainingData) -> None:
        """For a subclass that makes a pass of its own over the data."""

    def _steps(
        self, source: Source, eval_metric: EvalMetric, monitor: Watcher | None, row_ids: RowIds
    ) -> Iterator[tuple[int, Batch, bool]]:
        """Train for one pass. After each step: its number, its batch, and whether it was the last."""
        stream = batches(source, None, reset=False)
        if (batch := next(stream, None)) is None:  # predict or score may have left it at its end
            stream = batches(source, None, reset=True)
            if (batch := next(stream, None)) is None:
                raise ArgumentError("The training data has no batches.")
        count = 0
        while batch is not None:
            self._train_on(batch, eval_metric, monitor, row_ids)
            following = next(stream, None)  # not sooner, since an iterator may reuse its arrays
            yield count, batch, following is None
            batch, count = following, count + 1

    def _train_on(
        self, batch: Batches, eval_metric: EvalMetric, monitor: Watcher | None, row_ids: RowIds = None
    ) -> None:
        self.prepare(batch, sparse_row_id_fn=row_ids)
        if monitor is not None:
            monitor.tic()
        self.forward_backward(batch)
        self.update()
        self._measure(eval_metric, batch)
        if monitor is not None:
            monitor.toc_print()

    def prepare(self, data_batch: Batches, sparse_row_id_fn: RowIds = None) -> None:
        """Get ready for a batch. Every row of every weight is always at hand, so no row ids are needed."""
        self._require("prepare")

    # Weights.

    def set_params(
        self,
        arg_params: Values | None,
        aux_params: Values | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy values into the weights."""
        self.init_params(
            initializer=None,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
            allow_extra=allow_extra,
        )

    def save_params(self, fname: Path) -> None:
        write_weights(fname, *self.get_params())

    def load_params(self, fname: Path) -> None:
        """Take all the weights from a file, or none if it does not fit."""
        self.set_params(*read_weights(fname, self.symbol))

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays of `state_names`."""
        self._require("get_states", "params_initialized")
        return []

    def set_states(self, states: Sequence[ArrayLike] | None = None, value: float | None = None) -> None:
        """Fill the arrays of `state_names`, from a list like that of `get_states` or with one number."""
        self._require("set_states", "params_initialized")
        if states or value:
            raise UsageError(f"{type(self).__name__} has no states to set.")

    # What a subclass defines.

    def _undefined(self, name: str) -> NoReturn:
        raise UnsupportedError(f"{type(self).__name__} must define {name}.")

    @property
    def data_names(self) -> list[str]:
        self._undefined("data_names")

    @property
    def output_names(self) -> list[str]:
        self._undefined("output_names")

    @property
    def data_shapes(self) -> Any:
        self._undefined("data_shapes")

    @property
    def label_shapes(self) -> Any:
        self._undefined("label_shapes")

    @property
    def output_shapes(self) -> OutputShapes:
        self._undefined("output_shapes")

    def bind(
        self,
        data_shapes: InputShapes,
        label_shapes: InputShapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: BaseModule | None = None,
        grad_req: GradReq = "write",
    ) -> None:
        """Make the arrays, given lists of DataDescs or (name, shape) pairs. `shared_module` lends its weights."""
        self._undefined("bind")

    def init_params(
        self,
        initializer: Init = Uniform(0.01),
        arg_params: Values | None = None,
        aux_params: Values | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Fill the weights from the dicts. `initializer` stands in for a dict, and with `allow_missing` for a key."""
        self._undefined("init_params")

    def get_params(self) -> tuple[Arrays, Arrays]:
        """The arguments and the auxiliary states, on the CPU. Later calls write into the same arrays."""
        self._undefined("get_params")

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: OptimizerLike = "sgd",
        optimizer_params: Options = DEFAULT_RATE,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer. Given by name, it divides gradients by the batch size."""
        self._undefined("init_optimizer")

    def forward(self, data_batch: Batches, is_train: bool | None = None) -> None:
        """Compute the outputs, for any batch shape that suits the weights. `is_train` defaults to `for_training`."""
        self._undefined("forward")

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        """Compute the gradients. Outputs that are not losses need `out_grads`."""
        self._undefined("backward")

    def update(self) -> None:
        """Apply the optimizer to the last gradients."""
        self._undefined("update")

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The last outputs: for each an array or, unmerged, a list with one for each context."""
        self._undefined("get_outputs")

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data, arranged like `get_outputs`."""
        self._undefined("get_input_grads")

    def update_metric(self, eval_metric: EvalMetric, labels: ArrayLike | None, pre_sliced: bool = False) -> None:
        """Add the last outputs to a metric. With `pre_sliced`, `labels` has a list for each context."""
        self._undefined("update_metric")

    def install_monitor(self, mon: Watcher) -> None:
        """Let a `Monitor` watch the executors."""
        self._undefined("install_monitor")
