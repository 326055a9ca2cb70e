"""Of `mxnet.model`: the steps of an update, which detectors' own copies of Module call."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ... import kvstore as kvstores
from ...module._events import Callbacks
from ...module._types import Hooks
from ...ndarray import NDArray

__all__ = ["_create_kvstore", "_initialize_kvstore", "_multiple_callbacks"]
__all__ += ["_update_params", "_update_params_on_kvstore", "_update_params_on_kvstore_nccl"]

Copies = Sequence[Sequence[Any]]  # for each parameter, an array on each context; None for a gradient that is not kept


def _create_kvstore(
    kvstore: str | kvstores.KVStoreBase | None, num_device: int, arg_params: Mapping[str, NDArray]
) -> tuple[kvstores.KVStoreBase | None, bool]:
    """The store, or None where nothing is to be summed; and whether it should run the optimizer."""
    if kvstore is None or (isinstance(kvstore, str) and num_device == 1 and "dist" not in kvstore):
        return None, False
    store = kvstore if isinstance(kvstore, kvstores.KVStoreBase) else kvstores.create(kvstore)
    return store, store.is_capable(store.OPTIMIZER) and os.environ.get("MXNET_UPDATE_ON_KVSTORE") != "0"


def _initialize_kvstore(
    kvstore: kvstores.KVStore,
    param_arrays: Copies,
    arg_params: Mapping[str, NDArray],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    for name, copies in zip(param_names, param_arrays, strict=True):
        kvstore.init(name, arg_params[name])
        if update_on_kvstore and arg_params[name].stype == "default":
            kvstore.pull(name, list(copies))


def _learning(weights: Copies, grads: Copies) -> Iterator[tuple[int, list[NDArray], list[NDArray]]]:
    return ((index, list(weights[index]), list(own)) for index, own in enumerate(grads) if own[0] is not None)


def _update_params_on_kvstore(
    param_arrays: Copies, grad_arrays: Copies, kvstore: kvstores.KVStoreBase, param_names: Sequence[str]
) -> None:
    for index, weights, grads in _learning(param_arrays, grad_arrays):
        kvstore.pushpull(param_names[index], grads, weights)


_update_params_on_kvstore_nccl = _update_params_on_kvstore


def _update_params(
    param_arrays: Copies,
    grad_arrays: Copies,
    updater: Callable[..., None],
    num_device: int,
    kvstore: kvstores.KVStoreBase | None = None,
    param_names: Sequence[str] | None = None,
) -> None:
    """Each copy of a weight has an index of its own in the updater."""
    for index, weights, grads in _learning(param_arrays, grad_arrays):
        if kvstore:
            kvstore.pushpull(param_names[index] if param_names else index, grads, grads)
        for copy, weight in enumerate(weights):
            updater(index * num_device + copy, grads[copy], weight)


def _multiple_callbacks(callbacks: Hooks, *args: object) -> None:
    Callbacks("callbacks", callbacks)(*args)
