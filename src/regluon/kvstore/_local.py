"""The store of one process, over any number of contexts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .. import autograd
from .._core import checks
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UsageError, suggestion
from .._formats import files
from ..ndarray import NDArray
from ..ndarray.sparse._arrays import wrap
from ..ndarray.sparse._forms import warn_once
from ..ndarray.sparse._selection import only_rows
from ..optimizer import Optimizer, Updater
from ..optimizer._updater import parse
from ._base import Key, Keys, KVStoreBase, Values, grouped, summed


class KVStore(KVStoreBase):
    """Arrays by key. `create` makes one. `priority` is a hint for a scheduler, and calls here run in order.

    A store over several processes overrides `_reduce`, `_initial`, `_barrier`, `rank` and `num_workers`.
    """

    def __init__(self, handle: str = "local") -> None:
        self._type = handle
        self._values: dict[Key, NDArray] = {}
        self._updater: Callable[[Any, NDArray, NDArray], object] | None = None
        self._threshold: float | None = None  # of gradient compression
        self._residuals: dict[tuple[Key, int], NDArray] = {}

    @property
    def type(self) -> str:
        return self._type

    @property
    def rank(self) -> int:
        return 0

    @property
    def num_workers(self) -> int:
        return 1

    def is_capable(self, capability: str) -> bool:
        checks.choice("is_capable", "capability", str(capability).lower(), [self.OPTIMIZER])
        return True

    # Values.

    def init(self, key: Keys, value: Values) -> None:
        """Give each key its first value, which is copied."""
        groups = grouped("init", key, value)
        for each, arrays in groups.items():
            if each in self._values or len(arrays) > 1:
                raise ArgumentError(f"init: key {each!r} can be given one first value only. Use push to change it.")
        with autograd.pause():
            self._values |= {each: self._initial(each, arrays[0]) for each, arrays in groups.items()}

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        """Sum each key's arrays. The sum replaces the stored value, or goes to the updater if there is one."""
        groups = self._known("push", key, value)
        with autograd.pause():
            totals = {each: self._reduce(each, arrays, self._values[each]) for each, arrays in groups.items()}
            if self._updater is None:
                self._values |= totals
            elif type(self._updater) is Updater and len({total.context for total in totals.values()}) == 1:
                stored = [self._values[each] for each in totals]
                self._updater._apply(list(totals), list(totals.values()), stored, singly=True)
            else:
                for each, total in totals.items():
                    self._updater(each, total, self._values[each])

    def pull(self, key: Keys, out: Values | None = None, priority: int = 0, ignore_sparse: bool = True) -> None:
        """Copy each key's value to its arrays in `out`: with `ignore_sparse`, only to the dense ones."""
        groups = self._known("pull", key, out)
        with autograd.pause():
            for each, targets in groups.items():
                for target in targets:
                    if ignore_sparse and target.stype != "default":
                        warn_once("pull", "pull skips sparse arrays. Use row_sparse_pull, or pass ignore_sparse=False.")
                    elif target is not self._values[each]:
                        self._values[each].copyto(target)

    def pushpull(self, key: Keys, value: Values, out: Values | None = None, priority: int = 0) -> None:
        """`push`, and then `pull` to `out`, or else back to `value`."""
        if out is not None:
            self._known("pushpull", key, out)
        self.push(key, value, priority)
        self.pull(key, value if out is None else out, priority, ignore_sparse=False)

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        """`init`, and then `pull`."""
        targets = grouped("broadcast", key, out)
        for each, arrays in grouped("broadcast", key, value).items():
            _expect_shapes("broadcast", each, targets[each], arrays[0])
        self.init(key, value)
        self.pull(key, out, priority, ignore_sparse=False)

    def row_sparse_pull(self, key: Any, out: Any = None, priority: int = 0, row_ids: Values | None = None) -> None:
        """Fill the row-sparse arrays in `out` with just the rows `row_ids`: one array for all, or one for each."""
        self._known("row_sparse_pull", key, out)
        keys, outs = (key, out) if isinstance(key, (list, tuple)) else ([key], [out])
        wanted: list[tuple[int, Key, NDArray]] = []
        for place, (each, group) in enumerate(zip(keys, outs, strict=True)):
            wanted += [(place, each, target) for target in (group if isinstance(group, (list, tuple)) else [group])]
        if any(target.stype != "row_sparse" for _, _, target in wanted):
            raise ArgumentTypeError("row_sparse_pull: out must hold row_sparse arrays. For others, use pull.")
        given = _flattened(row_ids)
        if len(given) not in (1, len(keys), len(wanted)) or not all(isinstance(ids, NDArray) for ids in given):
            raise UsageError(
                f"row_sparse_pull: row_ids must be an NDArray, or one for each of the {len(wanted)} in out."
            )
        if len(given) != len(wanted):
            given = [given[place % len(given)] for place, _, _ in wanted]
        found = [only_rows(self._values[each], ids) for (_, each, _), ids in zip(wanted, given, strict=True)]
        with autograd.pause():
            for (_, each, target), rows in zip(wanted, found, strict=True):
                wrap(rows, self._values[each].context).copyto(target)

    def _known(self, call: str, key: Keys, value: object) -> dict[Key, list[NDArray]]:
        groups = grouped(call, key, value)
        for each, arrays in groups.items():
            if each not in self._values:
                advice = suggestion(each, map(str, self._values)) if isinstance(each, str) else ""
                raise ArgumentError(f"{call}: the store has no key {each!r}. Call init first.{advice}")
            _expect_shapes(call, each, arrays, self._values[each])
        return groups

    def _borrow(self, values: dict[Key, NDArray], updater: Updater | None) -> None:
        """Work on a trainer's own arrays, so that the store needs no copies and never holds outdated ones."""
        self._values, self._updater = self._values | values, updater

    def _initial(self, key: Key, value: NDArray) -> NDArray:
        return value.copy()

    def _reduce(self, key: Key, arrays: list[NDArray], like: NDArray) -> NDArray:
        """A new array with the sum, of the context and dtype of `like`."""
        arrays = [array.astype(like.dtype, copy=False) for array in arrays]
        if self._threshold is not None and all(array.stype == "default" for array in arrays):
            arrays = [self._compressed((key, place), array, self._threshold) for place, array in enumerate(arrays)]
        return summed(arrays, like)

    def _barrier(self) -> None:
        """Wait for the other workers, of which there are none."""

    # Compression.

    def set_gradient_compression(self, compression_params: Mapping[str, Any]) -> None:
        """With `{"type": "2bit", "threshold": t}`, each pushed element counts as t, -t or 0; the rest waits."""
        if not isinstance(compression_params, Mapping) or set(compression_params) - {"type", "threshold"}:
            raise ArgumentError(f"Compression takes a dict with 'type' and 'threshold', got {compression_params!r}.")
        if "device" not in self._type and "dist" not in self._type:
            raise UnsupportedError(f"A {self._type!r} store does not compress gradients. Use kvstore='device'.")
        checks.choice("Compression", "type", compression_params.get("type"), ["2bit"])
        threshold = compression_params.get("threshold", 0.5)
        if not checks.number("Compression", "threshold", threshold) > 0:
            raise ArgumentError(f"Compression: threshold must be positive, got {threshold}.")
        self._threshold = float(threshold)

    def _compressed(self, source: tuple[Key, int], grad: NDArray, threshold: float) -> NDArray:
        owed = grad + self._residuals[source].as_in_context(grad.context) if source in self._residuals else grad
        sent = ((owed >= threshold) - (owed <= -threshold)) * threshold
        self._residuals[source] = owed - sent
        return sent

    # Updates.

    def set_optimizer(self, optimizer: Optimizer) -> None:
        self._set_updater(Updater(optimizer))

    def _set_updater(self, updater: Callable[[Any, NDArray, NDArray], object]) -> None:
        """From now on, a push calls `updater(key, sum, stored)`, which changes `stored` in place."""
        if not callable(updater):
            raise ArgumentTypeError(f"An updater is a function of (key, pushed, stored), got {updater!r}.")
        self._updater = updater

    def _stateful_updater(self) -> Updater:
        if not isinstance(self._updater, Updater):
            raise UsageError("The store has no optimizer, and so no states. Call set_optimizer first.")
        return self._updater

    def save_optimizer_states(self, fname: files.Path, dump_optimizer: bool = False) -> None:
        data = self._stateful_updater().get_states(dump_optimizer)
        with files.writing(fname) as file:
            file.write(data)

    def load_optimizer_states(self, fname: files.Path) -> None:
        updater = self._stateful_updater()
        with files.reading(fname) as file:
            data = file.read()
        updater._restore(parse(data, str(fname)), str(fname), self._values)


def _flattened(nested: object) -> list[Any]:
    return [leaf for item in nested for leaf in _flattened(item)] if isinstance(nested, (list, tuple)) else [nested]


def _expect_shapes(call: str, key: Key, arrays: list[NDArray], stored: NDArray) -> None:
    for array in arrays:
        if array.shape != stored.shape:
            raise ArgumentError(f"{call}: key {key!r} has shape {stored.shape}, and an array for it {array.shape}.")
