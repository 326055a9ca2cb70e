"""Updater: an optimizer together with the states of the weights that it moves."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

from .._core.context import Context
from .._core.errors import ArgumentTypeError, FormatError, UsageError
from ..ndarray import NDArray
from ..ndarray._numpy import ndarray
from . import _mxnet_states, _states_file
from ._base import Index, Optimizer
from ._revival import Revival, twin
from ._states_file import Record, Unsaved, attributes, damaged, parsing


class Updater:
    """Applies an optimizer to weights that have numbers or names, and keeps their states."""

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ArgumentTypeError(f"Updater takes an Optimizer, got {optimizer!r}. Use mx.optimizer.create().")
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}
        self.states_synced: dict[
            Index, Context | bool
        ] = {}  # where each state is; false until a loaded one has met its weight
        self.aggregate_updates = optimizer.aggregate_num > 0
        self._copy: int | None = None  # which table counts its steps, if not that of the weights' device
        self._loaded_counts: dict[Index, int] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Update one weight or, given three lists, several on one context."""
        several = isinstance(index, (list, tuple))
        indices, grads, weights = (list(index), list(grad), list(weight)) if several else ([index], [grad], [weight])
        if not len(indices) == len(grads) == len(weights):
            raise UsageError(f"Got {len(indices)} indices, {len(grads)} gradients and {len(weights)} weights.")
        if not all(isinstance(array, NDArray) for array in (*grads, *weights)):
            raise ArgumentTypeError("An updater takes an index, a gradient and a weight; the last two are NDArrays.")
        self._apply(indices, grads, weights)

    def _apply(self, indices: list[Any], grads: list[NDArray], weights: list[NDArray], singly: bool = False) -> None:
        if not indices:
            return
        if ndarray in map(type, weights):  # optimizers are written for classic arrays, in NumPy mode too
            grads, weights = ([array.as_nd_ndarray() for array in arrays] for arrays in (grads, weights))
        self.optimizer._set_current_context(weights[0].context.device_id if self._copy is None else self._copy)
        synced = self.states_synced
        for each, array in zip(indices, weights, strict=True):
            if synced.get(each) is not array._ctx or each not in self.states:
                self._meet(each, array)
        self.optimizer._update_all(indices, weights, grads, [self.states[each] for each in indices], singly)

    def _meet(self, index: Index, weight: NDArray) -> None:
        if index in self.states:
            state = self.states[index]
            if not self.states_synced.get(index):
                state = fitted(self.optimizer, index, weight, state, "The loaded file")
            self.states[index] = self.sync_state_context(state, weight.context)
        else:
            self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        if index in self._loaded_counts:  # they may have been counted on another device
            self.optimizer._index_update_count[index] = self._loaded_counts.pop(index)
        self.states_synced[index] = weight._ctx

    def sync_state_context(self, state: object, context: Context) -> Any:
        """The state, with its arrays on `context`."""
        return _with_arrays(state, lambda array: array.as_in_context(context))

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states as bytes. With `dump_optimizer` they include the options, the step counts and the schedule."""
        return _states_file.dumps(self._contents(dump_optimizer))

    def set_states(self, states: bytes) -> None:
        """Take the states from what `get_states` returned, here or in MXNet. A failure changes nothing."""
        if not isinstance(states, (bytes, bytearray, memoryview)):
            raise ArgumentTypeError(f"set_states takes the bytes from get_states(), got {type(states).__name__}.")
        name = "The data given to set_states"
        self._restore(parse(bytes(states), name), name)

    def _contents(self, dump_optimizer: bool) -> dict[str, object]:
        return {"states": self.states, **({"optimizer": self.optimizer} if dump_optimizer else {})}

    def _restore(self, contents: dict[str, Any], name: str, weights: Mapping[Any, NDArray] | None = None) -> None:
        """Take a file's contents, if the states fit those of their `weights` that are known already."""
        states, optimizer, counts = dict(contents["states"]), self.optimizer, {}
        trial, revival = optimizer, Revival(name)
        if "optimizer" in contents:
            with parsing(name):
                trial = Revival(name, in_place=False)(contents["optimizer"], optimizer)
                if not isinstance(trial, Optimizer):
                    raise damaged(name, f"it has a {type(trial).__name__} in place of the optimizer")
                trial.param_dict, counts = optimizer.param_dict, _highest_counts(trial)
                optimizer = revival(contents["optimizer"], optimizer)
        for index, weight in (weights or {}).items():
            if index in states:
                states[index] = fitted(trial, index, weight, states[index], name)
        revival.commit()
        optimizer.param_dict = self.optimizer.param_dict
        self.aggregate_updates = optimizer.aggregate_num > 0
        self._take(optimizer, states, counts)

    def _take(self, optimizer: Optimizer, states: dict[Any, Any], counts: dict[Index, int]) -> None:
        self.optimizer, self.states, self._loaded_counts = optimizer, states, counts
        self.states_synced = dict.fromkeys(states, False)

    def _follow(self, other: Updater) -> None:
        """Start from where another stands, for a further copy of the same weights."""
        states = {index: _with_arrays(state, NDArray.copy) for index, state in other.states.items()}
        self._take(other.optimizer, states, other._loaded_counts | _highest_counts(other.optimizer))


def get_updater(optimizer: Optimizer) -> Updater:
    """A function `updater(index, grad, weight)` that applies the optimizer."""
    return Updater(optimizer)


def parse(data: bytes, name: str) -> dict[str, Any]:
    """The contents of a states file of either format."""
    ours = bool(data) and _states_file.MAGIC.startswith(data[: len(_states_file.MAGIC)])
    contents = (_states_file if ours else _mxnet_states).loads(data, name)
    states = contents.get("states")
    if not isinstance(states, dict) or not all(isinstance(index, (Integral, str)) for index in states):
        raise damaged(name, "it holds no table of states")
    return contents


def _highest_counts(optimizer: Optimizer) -> dict[Index, int]:
    counts: dict[Index, int] = {}
    for table in (optimizer._index_update_count, *optimizer._all_index_update_counts.values()):
        counts |= {index: max(int(count), counts.get(index, 0)) for index, count in table.items()}
    return counts


def _with_arrays(state: Any, change: Callable[[NDArray], NDArray]) -> Any:
    """A state of the same build, with `change` applied to each array."""
    if isinstance(state, NDArray):
        return change(state)
    if isinstance(state, (list, tuple)):
        items = [_with_arrays(item, change) for item in state]
        return type(state)(*items) if hasattr(state, "_fields") else type(state)(items)
    if isinstance(state, dict):
        table = copy.copy(state)
        for key, item in state.items():
            table[key] = _with_arrays(item, change)
        return table
    if _states_file.belongs_to_program(state) or not (attrs := attributes(state)):
        return state
    result = twin(state)
    for name, item in attrs.items():
        object.__setattr__(result, name, _with_arrays(item, change))
    return result


def _leaves(state: object) -> Iterator[object]:
    if isinstance(state, (list, tuple, dict)):
        for item in state.values() if isinstance(state, dict) else state:
            yield from _leaves(item)
    else:
        yield state


def _layout(state: object) -> str:
    if isinstance(state, (list, tuple)):
        return f"[{', '.join(map(_layout, state))}]"
    return f"{state._data.dtype} {state.shape}".removeprefix("torch.") if isinstance(state, NDArray) else repr(state)


def _alike(state: object, model: object) -> bool:
    """None goes with anything: whether there is a velocity depends on the momentum at the first step."""
    if isinstance(model, (list, tuple)):
        return isinstance(state, (list, tuple)) and len(state) == len(model) and all(map(_alike, state, model))
    if state is None or model is None:
        return state is None or isinstance(state, NDArray)
    return _layout(state) == _layout(model)


def fitted(optimizer: Optimizer, index: Index, weight: NDArray, state: object, name: str) -> Any:
    """A loaded state, ready for this weight. A new state shows what to expect, and which classes it is made of."""
    with parsing(name):
        has_objects = any(isinstance(leaf, (Record, Unsaved)) for leaf in _leaves(state))
    # A user's create_state may have effects, and their states may grow, so it is called only if need be.
    makers = type(optimizer).create_state, type(optimizer).create_state_multi_precision
    if not has_objects and not all(maker.__module__.startswith(f"{__package__}.") for maker in makers):
        return state
    model = twin(optimizer).create_state_multi_precision(index, weight)
    if has_objects:
        return Revival(name, in_place=False)(state, model)
    if not _alike(state, model):
        owner = getattr(optimizer.param_dict.get(index), "name", optimizer.idx2name.get(index, index))
        raise FormatError(
            f"{name} does not fit: its state for weight {owner!r} is {_layout(state)}, and {type(optimizer).__name__} "
            f"needs {_layout(model)}. Load it with the model and the optimizer that it was saved from."
        )
    return state
