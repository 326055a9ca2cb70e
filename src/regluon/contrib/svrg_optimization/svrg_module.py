"""A Module whose gradients are corrected by those at a snapshot of its weights."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ... import ndarray as nd
from ..._core.context import CPU
from ..._core.errors import ArgumentError, ArgumentTypeError
from ..._frontend.argument_types import ArrayLike
from ...module import BaseModule, Module
from ...module._types import (
    Batches,
    Contexts,
    GradReq,
    Groups,
    InputShapes,
    Logger,
    Names,
    TrainingData,
)
from ...ndarray import NDArray
from ...symbol import Symbol


class SVRGModule(Module):
    """Steps along `g(weights, batch) - g(snapshot, batch) + the mean of g(snapshot) over all batches`.

    `fit` takes a snapshot every `update_freq` epochs. A loop of your own calls `update_full_grads` for that.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Names = ("data",),
        label_names: Names = ("softmax_label",),
        logger: Logger = logging,
        context: Contexts = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Names = None,
        state_names: Names = None,
        group2ctxs: Groups = None,
        compression_params: Mapping[str, object] | None = None,
        update_freq: int | None = None,
    ) -> None:
        if not isinstance(update_freq, int):
            raise ArgumentTypeError(f"SVRGModule needs update_freq, a number of epochs. Got {update_freq!r}.")
        if update_freq < 1:
            raise ArgumentError(f"SVRGModule: update_freq must be at least 1, got {update_freq}.")
        shared = data_names, label_names, logger, context, work_load_list, fixed_param_names, state_names, group2ctxs
        super().__init__(symbol, *shared, compression_params)
        self.update_freq = update_freq
        self._mod_aux = Module(symbol, *shared)  # at the snapshot
        self._param_dict: list[dict[str, NDArray]] = []  # for each context, the mean gradients at the snapshot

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
        super().bind(data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind, shared_module, grad_req)
        if for_training:
            self._mod_aux.bind(data_shapes, label_shapes, force_rebind=self._mod_aux.binded)

    def forward(self, data_batch: Batches, is_train: bool | None = None) -> None:
        super().forward(data_batch, is_train)
        if self._param_dict and (self.for_training if is_train is None else is_train):
            self._mod_aux.forward(data_batch, is_train=True)

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        super().backward(out_grads)
        if self._param_dict:
            self._mod_aux.backward(out_grads)

    def update(self) -> None:
        """Before the first snapshot, this is a plain step."""
        for own, snapshots, means in zip(_gradients(self), _gradients(self._mod_aux), self._param_dict, strict=False):
            for name, grad in own.items():
                (grad - snapshots[name] + means[name]).copyto(grad)
        super().update()

    def update_full_grads(self, train_data: Any) -> None:
        """Take a snapshot of the weights, and the mean of its gradients over one pass through `train_data`."""
        self._require("update_full_grads", "params_initialized", "for_training")
        self._mod_aux.set_params(*self.get_params())
        sums = [{name: nd.zeros_like(grad) for name, grad in grads.items()} for grads in _gradients(self._mod_aux)]
        batches = 0.0
        train_data.reset()
        for batch in train_data:
            self._mod_aux.forward_backward(batch)
            for totals, grads in zip(sums, _gradients(self._mod_aux), strict=True):
                totals.update({name: totals[name] + grad for name, grad in grads.items()})
            batches += 1 - (batch.pad or 0) / len(batch.data[0])
        if not batches:
            raise ArgumentError("The training data has no batches.")
        self._param_dict = [{name: total / batches for name, total in totals.items()} for totals in sums]

    def _before_epoch(self, epoch: int, source: TrainingData) -> None:
        if epoch % self.update_freq == 0 or not self._param_dict:
            self.update_full_grads(source)
            source.reset()


def _gradients(module: Module) -> list[dict[str, NDArray]]:
    """The weights' gradients, on each context."""
    group = module._exec_group
    return [
        {name: grads[name] for name in module._param_names if grads.get(name) is not None}
        for grads in (executor.grad_dict for executor in group.execs)
    ]
