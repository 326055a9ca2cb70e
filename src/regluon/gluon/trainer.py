"""Trainer: applies an optimizer to a set of parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import optimizer as optimizers
from .._core.errors import ArgumentError, UnsupportedError, UsageError
from .._core.modes import not_compilable, state
from ..ndarray import NDArray
from .parameter import Parameter, ParameterDict

__all__ = ["Trainer"]

# Within one process these all mean the same: sum each gradient over the contexts.
_LOCAL_STORES = (None, False, "local", "device", "nccl", "local_allreduce_cpu", "local_allreduce_device")


class StaleGradient(UsageError, UserWarning):
    """MXNet raised a UserWarning here, and programs catch that."""


class Trainer:
    """Updates parameters from their gradients. `optimizer` is a name with `optimizer_params`, or an Optimizer."""

    def __init__(
        self,
        params: Any,
        optimizer: Any,
        optimizer_params: dict[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Any = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        if isinstance(params, (Mapping, ParameterDict)):
            params = [params[name] for name in sorted(params.keys())]
        if not isinstance(params, (list, tuple)) or not all(isinstance(param, Parameter) for param in params):
            raise ArgumentError(
                f"Trainer takes a dict or list of Parameters, as from collect_params(); got {type(params).__name__}."
            )
        if kvstore not in _LOCAL_STORES or compression_params:
            raise UnsupportedError("Distributed stores and compression are not supported. Use kvstore='device'.")
        self._params: list[Parameter] = list(dict.fromkeys(params))
        self._optimizer = optimizers.create(optimizer, **(optimizer_params or {}))
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._scale = self._optimizer.rescale_grad
        self._sums_gradients = bool(kvstore)
        self._updaters: list[optimizers.Updater] = []  # one for each of a parameter's copies

    @property
    def optimizer(self) -> optimizers.Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients over the contexts, divide them by `batch_size`, and update the parameters."""
        self._apply(batch_size, ignore_stale_grad, sum_first=True)

    def allreduce_grads(self) -> None:
        """The first half of `step`, for when the summed gradients are to be clipped or read before `update`."""
        for param in self._params:
            if len(param._arrays) > 1 and param._learns and self._sums_gradients:
                first, *others = param.list_grad()
                for grad in others:
                    first += grad.as_in_context(first.context)
                for grad in others:
                    first.copyto(grad)

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`."""
        self._apply(batch_size, ignore_stale_grad, sum_first=False)

    def _apply(self, batch_size: float, ignore_stale_grad: bool, sum_first: bool) -> None:
        not_compilable("it takes a training step")
        if not batch_size > 0:
            raise ArgumentError(f"batch_size must be positive, got {batch_size}.")
        copies = self._due(ignore_stale_grad)
        recording, state.recording = state.recording, False
        try:
            if sum_first and len(copies) > 1:
                self.allreduce_grads()
            self._optimizer.rescale_grad = self._scale / batch_size
            self._updaters += [optimizers.Updater(self._optimizer) for _ in copies[len(self._updaters) :]]
            for updater, due in zip(self._updaters, copies, strict=False):
                leaves: list[Any] = [weight._step for weight in due.values()]
                updater(list(due), [leaf.grad for leaf in leaves], list(due.values()))
                for leaf in leaves:
                    leaf.fresh = False
        finally:
            state.recording = recording

    def _due(self, ignore_stale_grad: bool) -> list[dict[int, NDArray]]:
        """The weights to update, by copy and by index. It raises before anything has changed."""
        copies: list[dict[int, NDArray]] = []
        for index, param in enumerate(self._params):
            if param._grad_req == "null" or (not param._arrays and ignore_stale_grad and param._deferred_init):
                continue
            arrays = [weight for weight in param._arrays.values() or param.list_data() if weight._step is not None]
            fresh = [weight._step.fresh for weight in arrays]  # type: ignore[union-attr]
            if not ignore_stale_grad and not all(fresh):
                raise StaleGradient(
                    f"The gradient of {param.name!r} on {arrays[fresh.index(False)].context} has not been updated by "
                    "backward() since the last step. If the model rightly uses only some of its parameters, "
                    "pass ignore_stale_grad=True to skip the others."
                )
            # Once the gradients are summed, every copy must take the step, or the copies would drift apart.
            for copy, weight in enumerate(arrays):
                if copy == len(copies):
                    copies.append({})
                if fresh[copy] or (self._sums_gradients and any(fresh)):
                    copies[copy][index] = weight
        return copies
