"""What every optimizer shares: learning rates, weight decay, step counts and master weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.catalogue import Catalogue
from .._core.errors import ArgumentError, UnsupportedError, UsageError
from ..ndarray import NDArray

_catalogue: Catalogue[Optimizer] = Catalogue("optimizer")


class SchedulerInCharge(ArgumentError, UserWarning):
    """MXNet raised a UserWarning here, and programs catch that."""


class Optimizer:
    """The base of optimizers. A subclass defines `create_state` and `update`, for one weight at a time."""

    opt_registry = _catalogue.entries

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: dict[int, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Callable[[int], float] | None = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: dict[int, Any] | None = None,
    ) -> None:
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr, self.lr_scheduler = 0.01 if learning_rate is None else learning_rate, lr_scheduler
        if lr_scheduler is not None and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate  # type: ignore[attr-defined]
        self.begin_num_update = self.num_update = begin_num_update
        self.multi_precision, self.aggregate_num = multi_precision, 0
        self.idx2name, self.param_dict = dict(param_idx2name or {}), param_dict or {}
        self.sym_info: tuple[Any, ...] = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.allow_np_array = False
        self._all_index_update_counts: dict[int, dict[Any, int]] = {}
        self._set_current_context(0)
        self.set_lr_mult({})
        self.set_wd_mult({})

    @staticmethod
    def register(klass: type) -> type:
        """A class decorator that lets `create` and Trainer find an optimizer by its name."""
        return _catalogue.register(klass)

    @staticmethod
    def create_optimizer(name: Any, **kwargs: Any) -> Optimizer:
        """An optimizer by name, such as "sgd" or "adam"."""
        try:
            return _catalogue.create(name, **kwargs)
        except TypeError as error:
            if "unexpected keyword" not in str(error):
                raise
            raise UnknownOption(f"The optimizer {name!r} has no option {str(error).split()[-1]}.") from None

    # What a subclass defines.

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Whatever `update` needs to keep for one weight."""

    def update(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        """Change one weight in place."""
        raise UnsupportedError(f"{type(self).__name__} must define update().")

    # With multi_precision, a float16 weight follows a float32 master copy.

    def _needs_master(self, weight: NDArray) -> bool:
        return self.multi_precision and weight.dtype == np.float16

    def create_state_multi_precision(self, index: Any, weight: NDArray) -> Any:
        if not self._needs_master(weight):
            return self.create_state(index, weight)
        master = weight.astype(np.float32)
        return master, self.create_state(index, master)

    def update_multi_precision(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        if self._needs_master(weight):
            self.update(index, state[0], grad.astype(np.float32), state[1])
            state[0].copyto(weight)
        else:
            self.update(index, weight, grad, state)

    def _update_all(self, indices: list[Any], weights: list[NDArray], grads: list[NDArray], states: list[Any]) -> None:
        for row in zip(indices, weights, grads, states, strict=True):
            self.update_multi_precision(*row)

    # Rates and counts.

    @property
    def learning_rate(self) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise SchedulerInCharge("The learning rate comes from the lr_scheduler. Change that, or set it to None.")
        self.lr = lr

    def _annotated(self, key: str) -> dict[Any, float]:
        annotations, arguments = self.sym_info or ({}, ())
        return {name: float(annotations[name][key]) for name in arguments if key in annotations.get(name, ())}

    def set_lr_mult(self, args_lr_mult: dict[Any, float]) -> None:
        """Scale the learning rate of some weights, given by index or by name."""
        self.lr_mult = self._annotated("__lr_mult__") | args_lr_mult

    def set_wd_mult(self, args_wd_mult: dict[Any, float]) -> None:
        """Scale the decay of some weights. Of those in `param_idx2name`, only *_weight and *_gamma decay by default."""
        exempt: dict[Any, float] = {
            name: 0.0 for name in self.idx2name.values() if not name.endswith(("_weight", "_gamma"))
        }
        self.wd_mult = exempt | self._annotated("__wd_mult__") | args_wd_mult

    def _multipliers(self, indices: Sequence[Any], name: str) -> list[float]:
        params, table = self.param_dict, getattr(self, name)
        return [
            getattr(params[index], name)
            if index in params
            else table.get(index, table.get(self.idx2name.get(index), 1.0))
            for index in indices
        ]

    def _get_lrs(self, indices: Sequence[Any]) -> list[float]:
        rate = self.learning_rate
        return [rate * multiplier for multiplier in self._multipliers(indices, "lr_mult")]

    def _get_wds(self, indices: Sequence[Any]) -> list[float]:
        return [self.wd * multiplier for multiplier in self._multipliers(indices, "wd_mult")]

    def _get_lr(self, index: Any) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Any) -> float:
        return self._get_wds([index])[0]

    def _set_current_context(self, device_id: int) -> None:
        """Each context's copy of a weight counts its own steps."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    def _update_count(self, index: Any) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else [index]:
            counts[each] = count = counts.get(each, self.begin_num_update) + 1
            self.num_update = max(self.num_update, count)


class UnknownOption(UsageError, TypeError):
    """An optimizer was given an option that it does not have."""


register, create = Optimizer.register, Optimizer.create_optimizer
