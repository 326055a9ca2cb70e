"""The update step: sum the gradients over contexts and workers, and apply the optimizer to all weights in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import autograd, ndarray
from .. import kvstore as kvstores
from .. import optimizer as optimizers
from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError, warn
from ..kvstore._distributed import DistributedStore, Team, follow_first
from ..ndarray import NDArray
from ..optimizer._updater import parse
from ..symbol import Symbol
from ._types import (
    OptimizerLike,
    Options,
    Store,
)
from ._weights import Weights, listed


def _store(kvstore: Store, compression: Mapping[str, object] | None) -> Any:
    """The store that gradients have to pass through, or None where adding them up here comes to the same."""
    if not kvstore:
        if compression:
            raise ArgumentError("compression_params needs a kvstore, such as 'device'.")
        return None
    store: Any = kvstores.create(kvstore) if isinstance(kvstore, str) else kvstore
    if not hasattr(store, "pushpull"):
        raise ArgumentTypeError(f"kvstore must be a name such as 'local', a KVStore or None, got {kvstore!r}.")
    if compression:
        store.set_gradient_compression(compression)
    alone = type(store) in (kvstores.KVStore, DistributedStore) and store.num_workers == 1
    return None if alone and store._threshold is None else store


class Descent:
    """An optimizer with its states. It knows weights by name, so modules with different graphs can share it."""

    def __init__(
        self,
        symbol: Symbol,
        names: Sequence[str],
        weights: Weights,
        batch_size: int,
        contexts: int,
        optimizer: OptimizerLike,
        options: Options,
        kvstore: Store,
        compression: Mapping[str, object] | None,
    ) -> None:
        self.store = _store(kvstore, compression)
        # Without a kvstore nothing is summed, and each context's copy goes its own way.
        self._copies = 1 if kvstore else contexts
        self._first_index = {name: position * self._copies for position, name in enumerate(names)}
        idx2name = {first + copy: name for name, first in self._first_index.items() for copy in range(self._copies)}
        scale = 1 / (batch_size * (self.store.num_workers if self.store else 1))
        if isinstance(optimizer, str):
            settings = {"rescale_grad": scale, "sym": symbol, "param_idx2name": idx2name, **dict(options or ())}
            optimizer = optimizers.create(optimizer, **settings)
        elif not isinstance(optimizer, optimizers.Optimizer):
            raise ArgumentTypeError(f"optimizer must be a name such as 'sgd' or an Optimizer, got {optimizer!r}.")
        elif optimizer.rescale_grad != scale:
            warn(
                f"The optimizer has rescale_grad={optimizer.rescale_grad}, so it does not average over the batch. "
                f"For that, create it with rescale_grad={scale}, or give its name instead."
            )
        optimizer.idx2name = optimizer.idx2name or idx2name
        self.updater = optimizers.get_updater(optimizer)
        self._sums: dict[str, NDArray] = {}
        self.team = Team.of(self.store)
        if self.team:
            self.team.share(list(weights.copies.values()))
            weights.dirty = True
        elif self.store:
            for name in names:  # every worker starts from the first one's weights
                self.store.broadcast(name, weights.copies[name][0], out=weights.copies[name])
            weights.dirty = True

    def step(self, weights: Weights, names: Sequence[str], contexts: int) -> None:
        """Update the named weights from their gradients on the first `contexts` contexts."""
        if strangers := [name for name in names if name not in self._first_index]:
            raise ArgumentError(f"The optimizer was borrowed from a module that does not have {listed(strangers)}.")
        indices = [self._first_index[name] for name in names]
        copies = [weights.copies[name] for name in names]
        grads = [weights.grads(name)[:contexts] for name in names]
        weights.dirty = True
        with autograd.pause():
            if self._copies > 1:
                for copy in range(contexts):
                    self._apply([i + copy for i in indices], [g[copy] for g in grads], [w[copy] for w in copies])
                return
            if self.team:
                sums = self._summed_over_workers(self.team, weights, names, contexts)
            else:
                sums = dict(zip(names, self._summed(names, grads) if names else [], strict=True))
            copies = [weights.copies[name] for name in sums]
            self._apply([self._first_index[name] for name in sums], list(sums.values()), [w[0] for w in copies])
            for first, *others in copies:
                for other in others:
                    first.copyto(other)
            if self.team:
                self._follow_first(self.team, weights)

    def _follow_first(self, team: Team, weights: Weights) -> None:
        follow_first(
            team.channel,
            [weights.copies[name] for name in self._first_index],
            lambda: list(weights.copies.values()),
            lambda: self.updater.get_states(dump_optimizer=True),
            lambda content: self.restore(content, weights, "Worker 0's optimizer"),
        )

    def _summed_over_workers(
        self, team: Team, weights: Weights, names: Sequence[str], contexts: int
    ) -> dict[str, NDArray]:
        """Workers may be in different buckets of a BucketingModule, and so have used different weights."""
        optimizer = self.updater.optimizer
        known = {index: name for name, index in self._first_index.items() if name in weights._grads}
        grads: Any = {index: weights.grads(name)[:contexts] for index, name in known.items()}
        sums, optimizer.rescale_grad = team.sum(
            grads, {self._first_index[name] for name in names}, optimizer.rescale_grad
        )
        return {known[index]: sums[index] for index in sorted(sums)}

    def _apply(self, indices: list[int], grads: list[NDArray], weights: list[NDArray]) -> None:
        by_context: dict[Context, list[tuple[int, NDArray, NDArray]]] = {}  # there are several with group2ctxs
        for row in zip(indices, grads, weights, strict=True):
            by_context.setdefault(row[2].context, []).append(row)
        for rows in by_context.values():
            self.updater(*map(list, zip(*rows, strict=True)))

    def _summed(self, names: Sequence[str], grads: list[list[NDArray]]) -> list[NDArray]:
        if self.store is None:
            return [
                ndarray.add_n(first, *(x.as_in_context(first.context) for x in others)) if others else first
                for first, *others in grads
            ]
        for name, parts in zip(names, grads, strict=True):
            if name not in self._sums:
                self._sums[name] = ndarray.zeros_like(parts[0])
        sums = [self._sums[name] for name in names]
        self.store.pushpull(list(names), grads, out=sums)
        return sums

    def restore(self, content: bytes, weights: Weights, source: str) -> None:
        """Take the states from a file's bytes, unless they are another model's."""
        contents = parse(content, source)
        # After training on several contexts, MXNet's files go by name rather than by index.
        states = {self._first_index.get(key, key): state for key, state in contents["states"].items()}
        owners = {
            first + copy: weights.copies[name][copy]
            for name, first in self._first_index.items()
            for copy in range(self._copies)
        }
        for index in states.keys() - owners.keys():
            raise ArgumentError(f"{source} is for another model: it has a state for an unknown weight, {index!r}.")
        self.updater._restore(contents | {"states": states}, source, owners)
