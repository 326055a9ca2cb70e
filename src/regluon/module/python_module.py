"""Modules that compute in Python, as links of a SequentialModule."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from .. import ndarray
from .._core.errors import ArgumentTypeError, UsageError
from .._frontend.argument_types import ArrayLike
from ..initializer import Uniform
from ..metric import EvalMetric
from ..ndarray import NDArray
from ._checkpoints import Arrays
from ._types import (
    Batches,
    GradReq,
    Init,
    InputShapes,
    Logger,
    OptimizerLike,
    Options,
    OutputShapes,
    RowIds,
    Store,
    Values,
    Watcher,
)
from .base_module import DEFAULT_RATE, BaseModule


class PythonModule(BaseModule):
    """The base of modules without weights. Define `_compute_output_shapes`, `forward`, `backward` and their getters."""

    def __init__(
        self,
        data_names: Iterable[str],
        label_names: Iterable[str] | None,
        output_names: Iterable[str],
        logger: Logger = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._output_names = list(data_names), list(output_names)
        self._label_names = None if label_names is None else list(label_names)
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._output_shapes: Any = None

    @property
    def data_names(self) -> list[str]:
        return self._data_names

    @property
    def output_names(self) -> list[str]:
        return self._output_names

    @property
    def data_shapes(self) -> Any:
        return self._data_shapes

    @property
    def label_shapes(self) -> Any:
        return self._label_shapes

    @property
    def output_shapes(self) -> OutputShapes:
        return self._output_shapes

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
        if self._declines_bind(force_rebind, for_training, inputs_need_grad):
            return
        if grad_req != "write":
            raise UsageError(f"{type(self).__name__} supports only grad_req='write', got {grad_req!r}.")
        for shapes, names in ((data_shapes, self._data_names), (label_shapes, self._label_names)):
            if shapes is not None and (given := [desc[0] for desc in shapes]) != (names or []):
                raise UsageError(f"{type(self).__name__} takes the inputs {names}, and was given shapes for {given}.")
        self._data_shapes, self._label_shapes = data_shapes, label_shapes
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self._output_shapes, self.binded = self._compute_output_shapes(), True

    def _compute_output_shapes(self) -> OutputShapes:
        """A (name, shape) pair for each output, from `data_shapes` and `label_shapes`."""
        self._undefined("_compute_output_shapes")

    def get_params(self) -> tuple[Arrays, Arrays]:
        return {}, {}

    def init_params(
        self,
        initializer: Init = Uniform(0.01),
        arg_params: Values | None = None,
        aux_params: Values | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        self.params_initialized = True

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: OptimizerLike = "sgd",
        optimizer_params: Options = DEFAULT_RATE,
        force_init: bool = False,
    ) -> None:
        self.optimizer_initialized = True

    def update(self) -> None:
        """There are no weights to update."""

    def prepare(self, data_batch: Batches, sparse_row_id_fn: RowIds = None) -> None:
        """There is nothing to get ready."""

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        if pre_sliced:
            raise UsageError(f"{type(self).__name__} runs on one context, so it takes no pre-sliced labels.")
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())


class PythonLossModule(PythonModule):
    """Passes scores through, and gives them the gradient `grad_func(scores, labels)`."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Iterable[str] = ("data",),
        label_names: Iterable[str] | None = ("softmax_label",),
        logger: Logger = logging,
        grad_func: Callable[[NDArray, NDArray], ArrayLike] | None = None,
    ) -> None:
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        if len(self._data_names) != 1 or len(self._label_names or ()) != 1:
            raise UsageError(f"PythonLossModule takes one data name and one label name, got {data_names, label_names}.")
        if grad_func is not None and not callable(grad_func):
            raise ArgumentTypeError(f"grad_func must be a function of scores and labels, got {grad_func!r}.")
        self._name, self._grad_func = name, grad_func
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Any = None

    def _compute_output_shapes(self) -> OutputShapes:
        return [(self._output_names[0], self._data_shapes[0][1])]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._scores, self._labels = data_batch.data[0], data_batch.label[0] if data_batch.label else None

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        self._require("backward", "for_training")
        if out_grads is not None:
            raise UsageError("A loss comes last in its chain, so its backward takes no out_grads.")
        self._backward_impl()

    def _backward_impl(self) -> None:
        """Set `_scores_grad` from `_scores` and `_labels`. A subclass may define this instead of giving `grad_func`."""
        if self._grad_func is None:
            self._undefined("_backward_impl, or be given a grad_func")
        grad = self._grad_func(self._scores, self._labels)
        like = self._scores
        self._scores_grad = grad if isinstance(grad, NDArray) else ndarray.array(grad, like.context, like.dtype)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]

    def install_monitor(self, mon: Watcher) -> None:
        """It has no executor to watch."""
