"""The Estimator's loop, and the computation on one batch."""

from __future__ import annotations

import copy
import logging
import string
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .... import autograd, metric
from ...._core import checks
from ...._core.errors import ArgumentError, warn
from ....context import Context, cpu, gpu, num_gpus
from ....metric import EvalMetric
from ....ndarray import NDArray
from ..._parameter import context_list
from ..._types import Init
from ...block import Block
from ...loss import Loss, SoftmaxCrossEntropyLoss
from ...parameter import ParameterDict
from ...trainer import Trainer
from ...utils import split_and_load
from ._checkpoints import CheckpointHandler
from ._events import EventHandler, Handlers, announce, list_of
from ._handlers import EarlyStoppingHandler, GradientUpdateHandler, MetricHandler, StoppingHandler, ValidationHandler
from ._logging import LoggingHandler
from ._metrics import Metrics, single_metrics

Processed = tuple[Any, Any, Any, Any]  # the data, labels, predictions and losses
_Kind = TypeVar("_Kind")


class BatchProcessor:
    """Computes on one (data, label) batch. Subclass it for networks with other inputs or outputs.

    Both methods return the data, labels, predictions and losses, each as a list with an array for each context.
    """

    def _get_data_and_label(
        self, batch: object, ctx: list[Context], batch_axis: int = 0
    ) -> tuple[list[NDArray], list[NDArray]]:
        if not isinstance(batch, list | tuple) or len(batch) < 2:
            raise ArgumentError(
                f"The Estimator takes batches of (data, label), as a DataLoader gives them, got a "
                f"{type(batch).__name__}. For other batches, pass a subclass of BatchProcessor."
            )
        return split_and_load(batch[0], ctx, batch_axis), split_and_load(batch[1], ctx, batch_axis)

    def fit_batch(self, estimator: Estimator, train_batch: object, batch_axis: int = 0) -> Processed:
        """The forward and the backward pass. The GradientUpdateHandler steps the trainer."""
        data, labels = self._get_data_and_label(train_batch, estimator.context, batch_axis)
        with autograd.record():
            predictions = list(map(estimator.net, data))
            losses = list(map(estimator.loss, predictions, labels))
        autograd.backward(losses)
        return data, labels, predictions, losses

    def evaluate_batch(self, estimator: Estimator, val_batch: object, batch_axis: int = 0) -> Processed:
        """The forward pass of `val_net` and `val_loss`."""
        data, labels = self._get_data_and_label(val_batch, estimator.context, batch_axis)
        predictions = list(map(estimator.val_net, data))
        return data, labels, predictions, list(map(estimator.val_loss, predictions, labels))


def _instance(name: str, value: object, kind: type[_Kind]) -> _Kind:
    if not isinstance(value, kind):
        raise ArgumentError(f"Estimator: {name} must be a {kind.__name__}, got {value!r}.")
    return value


class Estimator:
    """Trains `net` to lower `loss`, and validates it, or `val_net` with `val_loss`.

    The metrics are by default the loss and, for softmax cross entropy, the accuracy. Their names get "training " or
    "validation " in front. `initializer` serves the parameters that have not been initialized.
    `context` is by default where the parameters are, or else the first GPU, or else the CPU.
    """

    logger: Any = None

    def __init__(
        self,
        net: Block,
        loss: Loss,
        train_metrics: Metrics = None,
        val_metrics: Metrics = None,
        initializer: Init = None,
        trainer: Trainer | None = None,
        context: Context | Sequence[Context] | None = None,
        val_net: Block | None = None,
        val_loss: Loss | None = None,
        batch_processor: BatchProcessor | None = None,
    ) -> None:
        self.net, self.loss = _instance("net", net, Block), _instance("loss", loss, Loss)
        self.val_net = net if val_net is None else val_net
        self.val_loss = loss if val_loss is None else _instance("val_loss", val_loss, Loss)
        self.batch_processor = _instance("batch_processor", batch_processor or BatchProcessor(), BatchProcessor)
        self._choose_metrics(single_metrics("train_metrics", train_metrics), single_metrics("val_metrics", val_metrics))
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))
        self._place_net(initializer, list_of(Context, "context", context))
        if trainer is None:
            warn("The Estimator got no trainer, so it uses SGD with a learning rate of 0.001.")
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
        self.trainer = _instance("trainer", trainer, Trainer)
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self.batch_axis = 0

    def _choose_metrics(self, training: list[EvalMetric], validation: list[EvalMetric]) -> None:
        if not training:
            training = [metric.Accuracy()] if isinstance(self.loss, SoftmaxCrossEntropyLoss) else []
            training.append(metric.Loss(self.loss.name.rstrip(string.digits)))
        self._train_metrics = training
        # A metric that served both would lose the training's numbers to the validation.
        self._val_metrics = [copy.deepcopy(each) if each in training else each for each in validation or training]
        for role, metrics in (("training ", self._train_metrics), ("validation ", self._val_metrics)):
            for each in metrics:
                if isinstance(each.name, str):
                    each.name = role + each.name.removeprefix("training ").removeprefix("validation ")

    def _place_net(self, initializer: Init, contexts: list[Context]) -> None:
        params, waiting = self.net.collect_params(), ParameterDict()
        waiting.update({name: param for name, param in params.items() if not (param._arrays or param._deferred_init)})
        placed = next((param.list_ctx() for name, param in params.items() if name not in waiting), None)
        self.context = context_list(contexts or placed or (gpu() if num_gpus() else cpu()))
        if initializer is not None and not waiting.keys():
            warn("The network is initialized already, so the Estimator's initializer is not used.")
        waiting.initialize(initializer, self.context)

    @property
    def train_metrics(self) -> list[EvalMetric]:
        return self._train_metrics

    @property
    def val_metrics(self) -> list[EvalMetric]:
        return self._val_metrics

    def fit(
        self,
        train_data: Iterable[object],
        val_data: Iterable[object] | None = None,
        epochs: int | None = None,
        event_handlers: Handlers = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train for a number of `epochs` or of `batches`, and validate on `val_data` after each epoch.

        A GradientUpdateHandler, MetricHandler, ValidationHandler and LoggingHandler are added unless one is given.
        """
        if bool(epochs) == bool(batches):
            raise ArgumentError(f"fit takes either epochs or batches, got epochs={epochs} and batches={batches}.")
        self.max_epoch = checks.count("fit", "epochs", epochs) if epochs else None
        self.max_batch = checks.count("fit", "batches", batches) if batches else None
        self.batch_axis = batch_axis
        usual = [GradientUpdateHandler(), MetricHandler(self.train_metrics), LoggingHandler(metrics=self.train_metrics)]
        if val_data is not None:
            usual.append(ValidationHandler(val_data, self.evaluate))
        given = list_of(EventHandler, "event_handlers", event_handlers)
        handlers = self._completed([*given, StoppingHandler()], usual)
        announce(handlers, "train_begin", self)
        while not self._epoch(handlers, train_data, self.batch_processor.fit_batch, batch_axis):
            pass
        announce(handlers, "train_end", self)

    def evaluate(self, val_data: Iterable[object], batch_axis: int = 0, event_handlers: Handlers = None) -> None:
        """Pass over the data once, and leave the results in `val_metrics`."""
        usual = [MetricHandler(self.val_metrics), LoggingHandler(metrics=self.val_metrics)]
        handlers = self._completed(list_of(EventHandler, "event_handlers", event_handlers), usual)
        for each in self.val_metrics:
            each.reset()
        self._epoch(handlers, val_data, self.batch_processor.evaluate_batch, batch_axis)

    def _completed(self, given: list[EventHandler], usual: Sequence[EventHandler]) -> list[EventHandler]:
        """The handlers in the order in which they run, with the usual ones of the kinds that are missing."""
        if not any(isinstance(handler, MetricHandler) for handler in given):
            for handler in given:
                self._check_reads_own_metrics(handler)
        added = [handler for handler in usual if not any(isinstance(own, type(handler)) for own in given)]
        return sorted(given + added, key=lambda handler: getattr(handler, "priority", 0))

    def _check_reads_own_metrics(self, handler: EventHandler) -> None:
        read: Sequence[EvalMetric | None] = []
        if isinstance(handler, LoggingHandler):
            read = handler.metrics
        elif isinstance(handler, CheckpointHandler | EarlyStoppingHandler):
            read = [handler.monitor]
        for each in read:
            if each is not None and each not in self.train_metrics + self.val_metrics:
                raise ArgumentError(
                    f"{type(handler).__name__} reads the metric {each.name!r}, which the Estimator never updates. "
                    "Give it one of estimator.train_metrics or estimator.val_metrics."
                )

    def _epoch(
        self, handlers: list[EventHandler], data: Iterable[object], process: Callable[..., Processed], axis: int
    ) -> bool:
        """Returns whether a handler asks to end the training."""
        announce(handlers, "epoch_begin", self)
        empty = True
        for batch in data:
            empty = False
            announce(handlers, "batch_begin", self, batch=batch)
            _, label, pred, loss = process(self, batch, axis)
            if announce(handlers, "batch_end", self, batch=batch, pred=pred, label=label, loss=loss):
                break
        if empty:
            raise ArgumentError(
                "The data gave no batch. Pass something that can be read once an epoch, like a DataLoader."
            )
        return announce(handlers, "epoch_end", self)
