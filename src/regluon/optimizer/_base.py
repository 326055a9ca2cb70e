"""What every optimizer shares: learning rates, weight decay, step counts and master weights."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

import numpy as np

from .._core import checks
from .._core.catalogue import Catalogue
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UsageError, suggestion
from ..ndarray import NDArray
from ..ndarray._tape import outline

if TYPE_CHECKING:
    from ..symbol import Symbol

_catalogue: Catalogue[Optimizer] = Catalogue("optimizer")
_OTHER_SPELLINGS = {"lr": "learning_rate", "weight_decay": "wd", "eps": "epsilon", "epsilon": "eps"}

Index = int | str  # a weight's number or name


class Multipliers(Protocol):
    """What an optimizer reads of a Parameter."""

    lr_mult: float
    wd_mult: float


class Options(TypedDict, total=False):
    """The keywords that an optimizer passes on to the base class, besides the learning rate."""

    rescale_grad: float
    param_idx2name: dict[int, str] | None
    wd: float
    clip_gradient: float | None
    lr_scheduler: Callable[[int], float] | None
    sym: Symbol | None
    begin_num_update: int
    param_dict: Mapping[Any, Multipliers] | None
    multi_precision: bool


class OptionsWithRate(Options, total=False):
    learning_rate: float | None


class SchedulerInCharge(ArgumentError, UserWarning):
    """MXNet raised a UserWarning here, and programs catch that."""


class Retired(UnsupportedError, DeprecationWarning):
    """MXNet raised a DeprecationWarning here."""


class Optimizer:
    """The base of optimizers. A subclass defines `create_state` and `update`, for one weight at a time.

    One that sets `aggregate_num` is given tuples instead, of up to that many weights of one dtype.
    """

    opt_registry = _catalogue.entries
    _decaying: tuple[str, ...] = ("_weight", "_gamma")
    _master_last = False  # where the master weight stands in a state's pair; subclasses and files depend on that

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: dict[int, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Callable[[int], float] | None = None,
        sym: Symbol | None = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Any, Multipliers] | None = None,
    ) -> None:
        if lr_scheduler is not None and (not callable(lr_scheduler) or isinstance(lr_scheduler, type)):
            raise ArgumentTypeError(f"lr_scheduler must be a schedule or a function, got {lr_scheduler!r}.")
        if not isinstance(param_idx2name or {}, Mapping):
            raise UsageError(f"param_idx2name must be a dict from index to name, got {param_idx2name!r}.")
        self.rescale_grad, self.wd = self._number("rescale_grad", rescale_grad), self._number("wd", wd)
        self.clip_gradient = None if clip_gradient is None else self._number("clip_gradient", clip_gradient)
        self.lr = 0.01 if learning_rate is None else self._number("learning_rate", learning_rate)
        self.lr_scheduler = lr_scheduler
        if learning_rate is not None and hasattr(lr_scheduler, "base_lr"):
            lr_scheduler.base_lr = self.lr  # type: ignore[union-attr]
        self.begin_num_update = self.num_update = begin_num_update
        self.multi_precision, self.aggregate_num = multi_precision, 0
        self.idx2name: dict[Any, str] = dict(param_idx2name or {})
        self.param_dict = param_dict or {}
        self.sym_info: tuple[Any, ...] = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.allow_np_array = False
        self._all_index_update_counts: dict[int, dict[Any, int]] = {}
        self._set_current_context(0)
        self.set_lr_mult({})
        self.set_wd_mult({})

    def _number(self, name: str, value: float, least: float | None = None, most: float | None = None) -> float:
        return checks.number(self, name, value, least, most)

    def __getstate__(self) -> dict[str, object]:
        """A copy does not take the model along."""
        return vars(self) | {"param_dict": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"param_dict": {}, **state})

    @staticmethod
    def register(klass: type) -> type:
        """A class decorator that lets `create` and Trainer find an optimizer by its name."""
        return _catalogue.register(klass)

    @staticmethod
    def create_optimizer(name: str | Optimizer, **kwargs: object) -> Optimizer:
        """An optimizer by name, such as "sgd" or "adam"."""
        try:
            return _catalogue.create(name, **kwargs)
        except TypeError as error:
            unknown = re.search(r"unexpected keyword argument '(\w+)'", str(error))
            if unknown is None or unknown[1] not in kwargs:
                raise
            options = _options(_catalogue.entries.get(str(name).lower(), Optimizer))
            advice = suggestion(_OTHER_SPELLINGS.get(unknown[1], unknown[1]), options)
            raise UnknownOption(f"The optimizer {name!r} has no option {unknown[1]!r}.{advice}") from None

    # What a subclass defines.

    def create_state(self, index: Index, weight: NDArray) -> Any:
        """Whatever `update` needs to keep for one weight."""

    def update(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        """Change one weight in place."""
        raise UnsupportedError(f"{type(self).__name__} must define update().")

    # With multi_precision, a weight of 16 bits follows a float32 master copy.

    def _needs_master(self, weight: NDArray) -> bool:
        return self.multi_precision and outline(weight).element_size() == 2

    def create_state_multi_precision(self, index: Index, weight: NDArray) -> Any:
        if not self._needs_master(weight):
            return self.create_state(index, weight)
        master = weight.astype(np.float32)
        state = self.create_state(index, master)
        return (state, master) if self._master_last else (master, state)

    def update_multi_precision(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        self._through_master(self.update, index, weight, grad, state)

    def _through_master(self, update: Callable[..., None], index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Run `update` on one weight or on lists of them, or on their master copies if they have such."""
        several = isinstance(weight, (list, tuple))
        weights, grads, states = (weight, grad, state) if several else ([weight], [grad], [state])
        if not self._needs_master(weights[0]):
            update(index, weight, grad, state)
            return
        masters = [pair[self._master_last] for pair in states]
        wide = masters, [each.astype(np.float32) for each in grads], [pair[not self._master_last] for pair in states]
        update(index, *(column if several else column[0] for column in wide))
        for master, narrow in zip(masters, weights, strict=True):
            master.copyto(narrow)

    def _update_all(
        self,
        indices: list[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        singly: bool = False,
    ) -> None:
        """What an Updater calls. With `singly`, the result is as if there had been a call for each weight."""
        if self.aggregate_num <= 0:
            for row in zip(indices, weights, grads, states, strict=True):
                self.update_multi_precision(*row)
            return
        for group in by_dtype(indices, weights, grads, states, 1 if singly else self.aggregate_num):
            self.update_multi_precision(*group)

    # Rates and counts.

    @property
    def learning_rate(self) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise SchedulerInCharge("The learning rate comes from the lr_scheduler. Change that, or set it to None.")
        self.lr = self._number("the learning rate", lr)

    def set_lr_scale(self, args_lrscale: object) -> None:
        raise Retired("set_lr_scale is gone. Use set_lr_mult.")

    def _annotated(self, key: str) -> dict[Any, float]:
        annotations, arguments = self.sym_info or ({}, ())
        return {name: float(annotations[name][key]) for name in arguments if key in annotations.get(name, ())}

    def set_lr_mult(self, args_lr_mult: dict[Any, float]) -> None:
        """Scale the learning rate of some weights, given by index or by name."""
        self.lr_mult = self._annotated("__lr_mult__") | args_lr_mult

    def set_wd_mult(self, args_wd_mult: dict[Any, float]) -> None:
        """Scale the decay of some weights. Of those in `param_idx2name`, only *_weight and *_gamma decay by default."""
        exempt: dict[Any, float] = {name: 0.0 for name in self.idx2name.values() if not name.endswith(self._decaying)}
        self.wd_mult = exempt | self._annotated("__wd_mult__") | args_wd_mult

    def _multipliers(self, indices: Sequence[Index], name: str) -> list[float]:
        params, table = self.param_dict, getattr(self, name)
        return [
            getattr(params[index], name)
            if index in params
            else table.get(index, table.get(self.idx2name.get(index), 1.0))
            for index in indices
        ]

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        rate = self.learning_rate
        return [rate * multiplier for multiplier in self._multipliers(indices, "lr_mult")]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        return [self.wd * multiplier for multiplier in self._multipliers(indices, "wd_mult")]

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]

    def _set_current_context(self, device_id: int) -> None:
        """Each context's copy of a weight counts its own steps."""
        self._device_id = device_id
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    def _update_count(self, index: Any) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else [index]:
            counts[each] = count = counts.get(each, self.begin_num_update) + 1
            self.num_update = max(self.num_update, count)


class UnknownOption(UsageError, TypeError):
    """An optimizer was given an option that it does not have."""


def _options(kind: type) -> list[str]:
    constructors = (vars(base)["__init__"] for base in kind.__mro__[:-1] if "__init__" in vars(base))
    return [name for constructor in constructors for name in list(inspect.signature(constructor).parameters)[1:]]


def by_dtype(
    indices: Sequence[Index], weights: Sequence[NDArray], grads: Sequence[NDArray], states: Sequence[Any], limit: int
) -> Iterator[tuple[Any, ...]]:
    """The four columns, cut into groups of at most `limit` weights that have one dtype."""
    rows: dict[Any, list[Any]] = {}
    for row in zip(indices, weights, grads, states, strict=True):
        rows.setdefault(row[1].dtype, []).append(row)
    for alike in rows.values():
        for start in range(0, len(alike), limit):
            *columns, their_states = zip(*alike[start : start + limit], strict=True)
            yield *columns, list(their_states)


register, create = Optimizer.register, Optimizer.create_optimizer
