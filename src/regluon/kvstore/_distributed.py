"""The stores that several processes share. Each worker holds every value, so there are no servers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from typing import Any

import torch

from .._core.context import device_of
from .._core.errors import warn
from .._core.writes import overwrite
from .._distributed import group
from ..ndarray import NDArray
from ..optimizer import Updater
from ._base import Key, Keys, Values, grouped
from ._buckets import Gradients, Reducer
from ._local import KVStore

Copies = list[list[NDArray]]  # for each weight, its array on each context


class DistributedStore(KVStore):
    """Every worker makes the same calls of `init` and `push`, with the same keys in the same order."""

    def __init__(self, handle: str) -> None:
        super().__init__(handle)
        self._workers = group.join()

    @property
    def rank(self) -> int:
        return self._workers.rank if self._workers else 0

    @property
    def local_rank(self) -> int:
        """This worker's number on its machine, by which it chooses a GPU."""
        return self._workers.local_rank if self._workers else 0

    @property
    def num_workers(self) -> int:
        return self._workers.size if self._workers else 1

    def init(self, key: Keys, value: Values) -> None:
        self._agree("init", key, value)
        super().init(key, value)

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        self._agree("push", key, value)
        super().push(key, value, priority)
        if self._workers:
            values = [[self._values[each]] for each in grouped("push", key, value)]
            follow_first(self._workers, values, self._arrays, self._dump_states, self._load_states)

    def _arrays(self) -> Copies:
        return [[array] for array in self._values.values()]

    def _dump_states(self) -> bytes:
        return self._updater.get_states(dump_optimizer=True) if isinstance(self._updater, Updater) else b""

    def _load_states(self, content: bytes) -> None:
        if content and isinstance(self._updater, Updater):
            self._updater.set_states(content)

    def _agree(self, call: str, key: Keys, value: Values) -> None:
        if self._workers:
            groups = grouped(call, key, value)
            self._workers.agree(
                (call, [(each, arrays[0].shape, arrays[0].dtype) for each, arrays in groups.items()]),
                f"are not making the same call of {call}. Each must give the same keys, shapes and dtypes, in order.",
            )

    def _initial(self, key: Key, value: NDArray) -> NDArray:
        if not self._workers:
            return super()._initial(key, value)
        return _like(value, self._workers.first(value._data))

    def _reduce(self, key: Key, arrays: list[NDArray], like: NDArray) -> NDArray:
        total = super()._reduce(key, arrays, like)
        return _like(total, self._workers.sum(total._data)) if self._workers else total

    def _barrier(self) -> None:
        if self._workers:
            self._workers.barrier()


def share(channel: group.Channel, weights: Copies) -> None:
    """Give every copy of each weight the first worker's values."""
    tensors = [[copy._data for copy in copies] for copies in weights]
    channel.share(tensors)
    for copies, values in zip(weights, tensors, strict=True):
        _settle_sparse(copies, values)


def follow_first(
    channel: group.Channel,
    weights: Copies,
    everything: Callable[[], Copies],
    dump_states: Callable[[], bytes],
    load_states: Callable[[bytes], None],
) -> None:
    """After an update: if any worker's `weights` differ from the first's, all take its arrays and its optimizer.

    So the first worker stands for MXNet's server, whatever one worker alone has loaded, set or drawn.
    """
    dissenters = channel.dissenters(group.checksum([copies[0]._data for copies in weights]))
    if not dissenters:
        return
    share(channel, everything())
    states = channel.first_bytes(b"" if channel.rank else dump_states())
    if channel.rank:
        load_states(states)
    if channel.rank in dissenters:
        warn(
            f"Worker {channel.rank} had other weights than worker 0 after an update, and has taken that one's weights "
            "and optimizer. To spare the copying, load and set the same on all workers."
        )


def _like(model: NDArray, values: torch.Tensor) -> NDArray:
    if model.stype == "default":
        return type(model)(values, model.context)
    return NDArray(values, model.context).tostype(model.stype)


class Team:
    """What a Trainer or a Module does with its counterparts on the other workers. It takes up none of the keys."""

    def __init__(self, store: DistributedStore, workers: group.Workers) -> None:
        self._store = store
        self.channel = workers.channel()
        self.reducer = Reducer(self.channel)

    @staticmethod
    def of(store: object) -> Team | None:
        return Team(store, store._workers) if isinstance(store, DistributedStore) and store._workers else None

    def who_has(self, flags: list[bool]) -> tuple[list[bool], list[bool]]:
        """For each of this worker's flags, whether the first has set it, and whether all have."""
        channel = self.channel
        channel.agree(len(flags), "have different parameters. Build the same network on each.")
        counts = channel.sum(torch.tensor([[flag and not channel.rank, flag] for flag in [*flags, True]]).long())[:-1]
        return counts[:, 0].bool().tolist(), (counts[:, 1] == channel.size).tolist()

    def share(self, weights: Copies) -> None:
        share(self.channel, weights)

    def hand_down(self, number: int, copies: list[NDArray]) -> None:
        """The same for one weight, which the workers get at different times."""
        tensors = [copy._data for copy in copies]
        self.channel.hand_down(number, tensors)
        _settle_sparse(copies, tensors)

    def sum(self, grads: Gradients, used: Collection[Hashable], scale: float) -> tuple[dict[Any, NDArray], float]:
        """The sums for the weights that any worker has used, good until the next pass; and the first's `scale`."""
        sent, store = grads, self._store
        if (threshold := store._threshold) is not None:
            sent = {
                key: [store._compressed(((id(self), key), at), x, threshold) for at, x in enumerate(copies)]  # type: ignore[arg-type]
                if key in used
                else copies
                for key, copies in grads.items()
            }
        sums, scale = self.reducer.sum(sent, used, scale)
        return {key: _like(grads[key][0], _beside(grads[key][0], total)) for key, total in sums.items()}, scale


def _beside(array: NDArray, values: torch.Tensor) -> torch.Tensor:
    return values.to(device_of(array.context))


def _settle_sparse(copies: list[NDArray], tensors: list[torch.Tensor]) -> None:
    """A sparse array's tensor is only a copy."""
    for copy, tensor in zip(copies, tensors, strict=True):
        if copy.stype != "default":
            assign(copy, _like(copy, tensor))


def assign(target: NDArray, source: NDArray) -> None:
    if target.stype == "default":
        overwrite(target._data, source._data)
    else:
        source.copyto(target)
