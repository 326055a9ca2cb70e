"""Trainer: applies an optimizer to a set of parameters."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .. import kvstore as kvstores
from .. import optimizer as optimizers
from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError, warn
from .._core.modes import state
from .._formats import files
from ..kvstore._base import KVStoreBase
from ..ndarray import NDArray
from ..ndarray._interceptors import not_compilable
from . import _trainer_states
from ._trainer_workers import Workers
from .parameter import Parameter, ParameterDict

__all__ = ["Trainer"]


class StaleGradient(UsageError, UserWarning):
    """MXNet raised a UserWarning here, and programs catch that."""


def _store_for(kvstore: str | KVStoreBase | None, compression_params: Mapping[str, object] | None) -> Any:
    if not isinstance(kvstore or "", (str, kvstores.KVStoreBase)):
        raise ArgumentTypeError(f"kvstore must be a name such as 'device', a store, or None; got {kvstore!r}.")
    store = kvstores.create(kvstore) if kvstore and isinstance(kvstore, str) else kvstore or None
    if compression_params and compression_params != {"type": "none"}:
        if kvstore != "local" and isinstance(store, kvstores.KVStore):
            store.set_gradient_compression(compression_params)
        else:
            warn(f"kvstore={kvstore!r} does not compress gradients, so compression_params is ignored. Use 'device'.")
    return store


class Trainer:
    """Updates parameters from their gradients. `optimizer` is a name with `optimizer_params`, or an Optimizer.

    Where parameters have copies on several contexts, the `kvstore` sums their gradients; None leaves them apart.
    With `update_on_kvstore` one copy is updated and the others take its values. Without, each is updated by itself.
    """

    def __init__(
        self,
        params: ParameterDict | Mapping[str, Parameter] | Sequence[Parameter],
        optimizer: str | optimizers.Optimizer,
        optimizer_params: dict[str, Any] | None = None,
        kvstore: str | KVStoreBase | None = "device",
        compression_params: Mapping[str, object] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        if isinstance(params, (Mapping, ParameterDict)):
            given: Sequence[Parameter] = list(params.values())
            params = [params[name] for name in sorted(params.keys())]
        else:
            given = params
        if not isinstance(params, (list, tuple)) or not all(isinstance(param, Parameter) for param in params):
            raise ArgumentError(
                f"Trainer takes a dict or list of Parameters, as from collect_params(); got {type(params).__name__}."
            )
        if not isinstance(optimizer_params or {}, Mapping):
            raise ArgumentTypeError(
                f"Trainer: optimizer_params must be a dict like {{'learning_rate': 0.1}}, got {optimizer_params!r}."
            )
        self._store = _store_for(kvstore, compression_params)
        if update_on_kvstore and not self._store_can_update():
            raise UsageError(f"kvstore={kvstore!r} cannot run an optimizer. Leave update_on_kvstore out.")
        self._kvstore_params = {"kvstore": kvstore, "update_on_kvstore": update_on_kvstore}
        self._compression_params = compression_params
        self._kvstore: Any = None  # the store, once there is work for it
        self._update_on_kvstore: bool | None = None
        self._kv_initialized = False
        self._shared: set[int] = set()  # the indices whose first values a store of its own kind has been given

        self._optimizer = optimizers.create(optimizer, **(optimizer_params or {}))
        self._updaters = [self._new_updater(0)]  # one for each copy that is updated by itself
        self._scale = self._optimizer.rescale_grad
        self._as_given: list[Parameter] = list(dict.fromkeys(given))
        self._number(list(dict.fromkeys(params)))
        self._checked: list[dict[int, NDArray]] | None = None  # what `_due` found for the step in progress
        self._workers = Workers.of(self._store, self._params)  # None, unless other processes take part

    def __setstate__(self, state: dict[str, object]) -> None:
        """An optimizer's copy leaves the parameters behind, and with them their `lr_mult` and `wd_mult`."""
        vars(self).update(state)
        self._optimizer.param_dict = dict(enumerate(self._params))

    def _number(self, params: list[Parameter]) -> None:
        self._params = params
        self._param2idx = {param.name: index for index, param in enumerate(params)}
        self._optimizer.param_dict = dict(enumerate(params))

    def _new_updater(self, copy: int) -> optimizers.Updater:
        updater = optimizers.Updater(self._optimizer)
        updater._copy = copy
        if copy:
            updater._follow(self._updaters[0])
        return updater

    @property
    def optimizer(self) -> optimizers.Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    @property
    def _contexts(self) -> list[Context]:
        return next((param.list_ctx() for param in self._params), [])

    # Steps.

    def step(self, batch_size: float | NDArray, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients over the contexts, divide them by `batch_size`, and update the parameters."""
        self._apply(batch_size, ignore_stale_grad, sum_first=True)

    def allreduce_grads(self) -> None:
        """The first half of `step`, for when the summed gradients are to be clipped or read before `update`."""
        not_compilable("it takes a training step")
        self._init_kvstore()
        self._leave_updates_to_copies("allreduce_grads")
        self._allreduce_grads()

    def update(self, batch_size: float | NDArray, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`."""
        self._apply(batch_size, ignore_stale_grad, sum_first=False)

    def _apply(self, batch_size: float | NDArray, ignore_stale_grad: bool, sum_first: bool) -> None:
        not_compilable("it takes a training step")
        if isinstance(batch_size, NDArray) and batch_size.size == 1:
            batch_size = batch_size.asscalar()
        if not hasattr(batch_size, "__float__") or isinstance(batch_size, NDArray) or not abs(batch_size) > 0:
            raise ArgumentError(f"batch_size must be a positive number, got {batch_size!r}.")
        if batch_size < 0:
            warn("batch_size is negative, so this step raises the loss.")
        recording, state.recording = state.recording, False
        try:
            self._checked = self._due(ignore_stale_grad)
            self._optimizer.rescale_grad = self._scale / float(batch_size)
            if len(self._checked) > 1 or not self._kv_initialized:
                self._init_kvstore()
            if sum_first:
                self._allreduce_grads()
            else:
                self._leave_updates_to_copies("update")
            self._update(ignore_stale_grad)
            if self._workers is not None:
                self._workers.after_update(self._dump_states, self._load_states)
        finally:
            state.recording, self._checked = recording, None

    def _allreduce_grads(self) -> None:
        """Subclasses replace this to sum over processes in a way of their own."""
        if self._workers is not None:
            self._optimizer.rescale_grad = self._workers.sum_gradients(self._optimizer.rescale_grad)
            self._checked = None  # other workers may have used other parameters
        elif self._kvstore is not None and not self._update_on_kvstore:
            self._exchange([index for index, param in enumerate(self._params) if param._learns and param._arrays])

    def _update(self, ignore_stale_grad: bool = False) -> None:
        copies = self._due(ignore_stale_grad) if self._checked is None else self._checked
        if self._update_on_kvstore:
            self._exchange(list(copies[0]) if copies else [])
        else:
            self._updaters += [self._new_updater(copy) for copy in range(len(self._updaters), len(copies))]
            for updater, due in zip(self._updaters, copies, strict=False):
                leaves: list[Any] = [weight._step for weight in due.values()]
                updater._apply(list(due), [leaf.grad for leaf in leaves], list(due.values()))
        for due in copies:
            for weight in due.values():
                weight._step.fresh = False  # type: ignore[union-attr]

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
                    "pass ignore_stale_grad=True to skip the others. Otherwise look for what cuts the way to the loss: "
                    "detach(), asnumpy(), or attach_grad() on a result."
                )
            # Once the gradients are summed, every copy must take the step, or the copies would drift apart.
            for copy, weight in enumerate(arrays):
                if copy == len(copies):
                    copies.append({})
                if fresh[copy] or (self._store is not None and any(fresh)):
                    copies[copy][index] = weight
        return copies

    # The store.

    def _store_can_update(self) -> bool:
        return self._store is not None and self._store.is_capable(kvstores.KVStoreBase.OPTIMIZER)

    def _store_is_local(self) -> bool:
        return isinstance(self._store, kvstores.KVStore) and self._store.num_workers == 1

    def _init_kvstore(self) -> None:
        """Put the store to work, unless it is a local one by name and no parameter has a second copy."""
        self._kv_initialized = True
        if self._store is None or self._kvstore is not None:
            return
        by_name, wanted = isinstance(self._kvstore_params["kvstore"], str), self._kvstore_params["update_on_kvstore"]
        if by_name and self._store_is_local() and all(len(param._arrays) < 2 for param in self._params):
            return
        if self._workers is not None:
            wanted = False
        elif wanted is None:
            # Sparse gradients are cheap to pass round, and whole weights are not.
            dense = not self._contains_sparse_grad
            wanted = dense and self._store_can_update() and os.environ.get("MXNET_UPDATE_ON_KVSTORE") != "0"
        self._kvstore, self._update_on_kvstore = self._store, bool(wanted)
        if wanted and not self._store_is_local():
            self._store.set_optimizer(self._optimizer)

    @property
    def _params_to_init(self) -> list[Parameter]:
        """Libraries look at this, and call `_init_params`, before they touch the optimizer's states."""
        if not self._kv_initialized:
            return list(self._params)
        return [param for param in self._params if param._deferred_init and self._kvstore is not None]

    def _init_params(self) -> None:
        """Let the store have the weights, and the updater if it is to run that."""
        self._init_kvstore()
        if self._kvstore is not None and self._store_is_local():
            firsts = {index: param.list_data()[0] for index, param in enumerate(self._params) if param._arrays}
            self._kvstore._borrow(firsts, self._updaters[0] if self._update_on_kvstore else None)

    def _reset_kvstore(self) -> None:
        self._kvstore, self._update_on_kvstore, self._kv_initialized = None, None, False

    @property
    def _distributed(self) -> bool | None:
        return self._store is not None and "dist" in self._store.type if self._kv_initialized else None

    @property
    def _contains_sparse_weight(self) -> bool:
        return any(param._stype != "default" for param in self._params)

    @property
    def _contains_sparse_grad(self) -> bool:
        return any(param._grad_stype != "default" for param in self._params)

    def _leave_updates_to_copies(self, call: str) -> None:
        if self._update_on_kvstore:
            if self._kvstore_params["update_on_kvstore"] or not self._store_is_local():
                raise UsageError(
                    f"{call}() is half a step, and the kvstore takes whole ones. Pass update_on_kvstore=False."
                )
            self._update_on_kvstore = False

    def _exchange(self, indices: list[int]) -> None:
        """Push these gradients, and pull their sums or else the updated weights."""
        store = self._kvstore
        grads = [self._params[index].list_grad() for index in indices]
        targets = [self._params[index].list_data() for index in indices] if self._update_on_kvstore else grads
        if self._store_is_local():
            firsts = {index: copies[0] for index, copies in zip(indices, targets, strict=True)}
            store._borrow(firsts, self._updaters[0] if self._update_on_kvstore else None)
            store.pushpull(indices, grads, targets)
            return
        for index, pushed, pulled in zip(indices, grads, targets, strict=True):
            if index not in self._shared:
                weights = self._params[index].list_data()
                store.broadcast(index, weights[0], weights)
                self._shared.add(index)
            store.pushpull(index, pushed, out=pulled, priority=-index)

    def _store_keeps_states(self) -> bool:
        self._init_kvstore()
        return bool(self._update_on_kvstore) and not self._store_is_local()

    # States.

    def save_states(self, fname: files.Path) -> None:
        """Write the optimizer's states, options, step counts and schedule. Save the parameters separately."""
        if self._store_keeps_states():
            self._kvstore.save_optimizer_states(fname, dump_optimizer=True)
            return
        content = self._dump_states()
        with files.writing(fname) as file:
            file.write(content)

    def _dump_states(self) -> bytes:
        residuals = self._store._residuals if self._store_is_local() else {}
        return _trainer_states.dumps(self._updaters[0], self._params, self._as_given, residuals)

    def load_states(self, fname: files.Path) -> None:
        """Continue from what `save_states` wrote, here or in MXNet. A failure changes nothing."""
        if self._store_keeps_states():
            self._kvstore.load_optimizer_states(fname)
            self._optimizer = getattr(getattr(self._kvstore, "_updater", None), "optimizer", self._optimizer)
            self._number(self._params)
            return
        with files.reading(fname) as file:
            self._load_states(file.read(), str(fname))

    def _load_states(self, content: bytes, name: str = "Worker 0's optimizer") -> None:
        params, residuals = _trainer_states.loads(content, name, self._updaters[0], self._params, self._as_given)
        self._optimizer = self._updaters[0].optimizer
        self._number(params)
        del self._updaters[1:]  # they are made again from the first
        if self._store_is_local():
            self._store._residuals = residuals
