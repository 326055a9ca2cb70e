"""SequentialModule: modules in a chain, each fed the outputs of the one before."""

from __future__ import annotations

import copy
import logging
from typing import Any, Self

from .._core.errors import ArgumentTypeError, UsageError, suggestion
from .._frontend.argument_types import ArrayLike
from ..initializer import Uniform
from ..io import DataDesc
from ..metric import EvalMetric
from ._checkpoints import Arrays
from ._types import (
    GradReq,
    Init,
    InputShapes,
    Logger,
    OptimizerLike,
    Options,
    OutputShapes,
    Store,
    Values,
    Watcher,
)
from .base_module import DEFAULT_RATE, BaseModule


class SequentialModule(BaseModule):
    """A chain of modules. One Module with the whole graph is faster; a chain can include a PythonModule."""

    META_TAKE_LABELS = "take_labels"
    META_AUTO_WIRING = "auto_wiring"

    def __init__(self, logger: Logger = logging) -> None:
        super().__init__(logger)
        self._modules: list[BaseModule] = []
        self._metas: list[dict[str, bool]] = []
        self._label_shapes: InputShapes | None = None

    def add(self, module: BaseModule, **kwargs: bool) -> Self:
        """Append a module. With `take_labels` it gets the labels; with `auto_wiring` its data may have any names."""
        if not isinstance(module, BaseModule):
            raise ArgumentTypeError(f"add takes a module, got {type(module).__name__}.")
        options = (self.META_TAKE_LABELS, self.META_AUTO_WIRING)
        for key in kwargs.keys() - options:
            raise UsageError(f"add has no option {key!r}.{suggestion(key, options)}")
        self._modules.append(module)
        self._metas.append(kwargs)
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    @property
    def data_names(self) -> list[str]:
        return self._modules[0].data_names if self._modules else []

    @property
    def output_names(self) -> list[str]:
        return self._modules[-1].output_names if self._modules else []

    @property
    def data_shapes(self) -> Any:
        self._require("data_shapes")
        return self._modules[0].data_shapes

    @property
    def label_shapes(self) -> Any:
        self._require("label_shapes")
        return self._label_shapes

    @property
    def output_shapes(self) -> OutputShapes:
        self._require("output_shapes")
        return self._modules[-1].output_shapes

    def _label_takers(self) -> list[BaseModule]:
        return [m for m, meta in zip(self._modules, self._metas, strict=True) if meta.get(self.META_TAKE_LABELS)]

    def _wired(self, position: int, shapes: Any) -> Any:
        """The shapes that reach a module, under the names that it expects."""
        if not self._metas[position].get(self.META_AUTO_WIRING):
            return shapes
        names = self._modules[position].data_names
        if len(names) != len(shapes):
            raise UsageError(f"Module {position} takes the data {names}, and would be given {len(shapes)} arrays.")
        return [
            DataDesc(name, desc.shape, desc.dtype, desc.layout) if isinstance(desc, DataDesc) else (name, desc[1])
            for name, desc in zip(names, shapes, strict=True)
        ]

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
        if self._declines_bind(force_rebind, for_training, inputs_need_grad):
            return
        if not self._modules or shared_module is not None:
            raise UsageError("A SequentialModule needs at least one module, from add(), and takes no shared_module.")
        self.binded, shapes, takers = False, data_shapes, self._label_takers()
        for position, module in enumerate(self._modules):
            module.bind(
                data_shapes=self._wired(position, shapes),
                label_shapes=label_shapes if module in takers else None,
                for_training=for_training,
                inputs_need_grad=inputs_need_grad if position == 0 else for_training,
                force_rebind=module.binded,
                grad_req=grad_req,
            )
            shapes = module.output_shapes
        self._label_shapes = label_shapes if takers else None
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[Arrays, Arrays]:
        self._require("get_params", "params_initialized")
        return self._pooled_params()

    def _pooled_params(self) -> tuple[Arrays, Arrays]:
        pools: tuple[Arrays, Arrays] = {}, {}
        for module in self._modules:
            for pool, own in zip(pools, module.get_params(), strict=True):
                for name in pool.keys() & own.keys():
                    raise UsageError(
                        f"Two modules of the chain have a weight named {name!r}. Rename one of the layers."
                    )
                pool.update(own)
        return pools

    def init_params(
        self,
        initializer: Init = Uniform(0.01),
        arg_params: Values | None = None,
        aux_params: Values | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        self._require("init_params or set_params")
        if self.params_initialized and not force_init:
            return
        before = [(module, copy.deepcopy(module.get_params())) for module in self._modules if module.params_initialized]
        blank = [module for module in self._modules if not module.params_initialized]
        try:
            for module in self._modules if force_init else blank:
                module.init_params(
                    initializer=initializer,
                    arg_params=arg_params,
                    aux_params=aux_params,
                    allow_missing=allow_missing,
                    force_init=force_init,
                    allow_extra=allow_extra,
                )
            self._pooled_params()
        except Exception:  # a later module refused, so the earlier ones are put back
            for module, params in before:
                module.set_params(*params)
            for module in blank:
                module.params_initialized = False
            raise
        self.params_initialized = True

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: OptimizerLike = "sgd",
        optimizer_params: Options = DEFAULT_RATE,
        force_init: bool = False,
    ) -> None:
        if self._declines_optimizer(force_init):
            return
        for module in self._modules:
            module.init_optimizer(
                kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params, force_init=force_init
            )
        self.optimizer_initialized = True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._require("forward", "params_initialized")
        self._modules[0].forward(data_batch, is_train=is_train)
        for position, module in enumerate(self._modules[1:], start=1):
            source, batch = self._modules[position - 1], copy.copy(data_batch)
            batch.data = source.get_outputs()
            shapes = [DataDesc(name, x.shape, x.dtype) for name, x in zip(source.output_names, batch.data, strict=True)]
            batch.provide_data = self._wired(position, shapes)
            module.forward(batch, is_train=is_train)

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        self._require("backward", "params_initialized", "for_training")
        for module in reversed(self._modules[1:]):
            module.backward(out_grads=out_grads)
            out_grads = module.get_input_grads()
        self._modules[0].backward(out_grads=out_grads)

    def update(self) -> None:
        self._require("update", "params_initialized", "optimizer_initialized")
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_outputs", "params_initialized")
        return self._modules[-1].get_outputs(merge_multi_context=merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_input_grads", "params_initialized", "inputs_need_grad")
        return self._modules[0].get_input_grads(merge_multi_context=merge_multi_context)

    def update_metric(self, eval_metric: EvalMetric, labels: ArrayLike | None, pre_sliced: bool = False) -> None:
        self._require("update_metric", "params_initialized")
        for module in self._label_takers():
            module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Watcher) -> None:
        self._require("install_monitor")
        for module in self._modules:
            module.install_monitor(mon)
