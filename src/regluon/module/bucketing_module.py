"""BucketingModule: a graph for each length of sequence, all with the same weights."""

from __future__ import annotations

import logging
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from .. import ndarray
from .. import symbol as symbols
from .._core.context import CPU
from .._core.errors import ArgumentTypeError, FormatError, UsageError
from .._formats.files import Path
from .._frontend.argument_types import ArrayLike
from ..initializer import Uniform
from ..io import DataDesc
from ..metric import EvalMetric
from ..name import NameManager
from ..symbol import Symbol
from ._batches import as_arrays, resized
from ._checkpoints import Arrays, file_of, file_of_epoch, graph_file, load_params, saved_bytes, write_weights
from ._types import (
    Batches,
    Contexts,
    GradReq,
    Groups,
    Init,
    InputShapes,
    Logger,
    Names,
    OptimizerLike,
    Options,
    OutputShapes,
    RowIds,
    Store,
    Values,
    Watcher,
)
from .base_module import DEFAULT_RATE, BaseModule
from .module import Module

SymGen = Callable[[Any], tuple[Symbol, Names, Names]]  # from a bucket's key: its graph, data names and label names


class BucketingModule(BaseModule):
    """Runs each batch on the graph for its `bucket_key`.

    `sym_gen(key)` returns a symbol, its data names and its label names. The default bucket must have every weight.
    """

    def __init__(
        self,
        sym_gen: SymGen,
        default_bucket_key: Hashable | None = None,
        logger: Logger = logging,
        context: Contexts = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Names = None,
        state_names: Names = None,
        group2ctxs: Groups = None,
        compression_params: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(logger)
        if not callable(sym_gen) or isinstance(sym_gen, Symbol) or default_bucket_key is None:
            raise UsageError("BucketingModule needs a function sym_gen, and a default_bucket_key.")
        self._sym_gen, self._default_bucket_key = sym_gen, default_bucket_key
        self._context, self._work_load_list = context, work_load_list
        self._fixed_param_names, self._state_names = list(fixed_param_names or ()), state_names
        self._group2ctxs, self._compression_params = group2ctxs, compression_params
        self._buckets: dict[Hashable, Module] = {}
        self._monitor: Watcher | None = None
        self._last_run: Module | None = None
        self._grad_req: GradReq = "write"
        self._make_current(default_bucket_key, self._new_bucket(default_bucket_key))

    def _call_sym_gen(self, key: Hashable) -> tuple[Symbol, Names, Names]:
        with NameManager():  # so that unnamed layers have the same weights' names in every bucket
            made = self._sym_gen(key)
        if not isinstance(made, (tuple, list)) or len(made) != 3 or not isinstance(made[0], Symbol):
            raise ArgumentTypeError(f"sym_gen must return (symbol, data_names, label_names), got {made!r}.")
        return made

    def _new_bucket(self, key: Hashable, saved: Symbol | None = None) -> Module:
        symbol, data_names, label_names = self._call_sym_gen(key)
        symbol = symbol if saved is None else saved
        present = set(symbol.list_arguments())
        fixed = [name for name in self._fixed_param_names if name in present or key == self._default_bucket_key]
        return Module(
            symbol,
            data_names,
            label_names,
            self.logger,
            self._context,
            self._work_load_list,
            fixed,
            self._state_names,
            self._group2ctxs,
            self._compression_params,
        )

    def _make_current(self, key: Hashable, module: Module) -> None:
        self._curr_bucket_key = key
        self._curr_module = self._buckets[key] = module

    @property
    def _default(self) -> Module:
        return self._buckets[self._default_bucket_key]

    @property
    def symbol(self) -> Symbol:
        return self._curr_module.symbol

    @property
    def data_names(self) -> list[str]:
        return self._curr_module.data_names

    @property
    def output_names(self) -> list[str]:
        return self._curr_module.output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        return self._curr_module.data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        return self._curr_module.label_shapes

    @property
    def output_shapes(self) -> OutputShapes:
        return self._curr_module.output_shapes

    # Binding.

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
        """Bind the default bucket to these shapes. The others are bound when their first batch comes."""
        if self._declines_bind(force_rebind, for_training, inputs_need_grad):
            return
        lender = shared_module._default if isinstance(shared_module, BucketingModule) else shared_module
        self._default.bind(data_shapes, label_shapes, for_training, inputs_need_grad, True, lender, grad_req)
        for module in self._buckets.values():
            module.binded = module is self._default
        self._make_current(self._default_bucket_key, self._default)
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self._grad_req, self.params_initialized = grad_req, self._default.params_initialized
        self.optimizer_initialized = self._default.optimizer_initialized
        if self._monitor is not None:
            self._default.install_monitor(self._monitor)

    def _bound_bucket(self, key: Hashable, data_shapes: InputShapes, label_shapes: InputShapes | None) -> Module:
        module = self._buckets.get(key) or self._new_bucket(key)
        if not module.binded:
            self._require("switch_bucket", "params_initialized")
            requests = self._grad_req
            if isinstance(requests, Mapping):
                requests = {name: requests[name] for name in module.symbol.list_arguments() if name in requests}
            modes = self.for_training, self.inputs_need_grad
            module.bind(data_shapes, label_shapes, *modes, shared_module=self._default, grad_req=requests)
            if self._monitor is not None:
                module.install_monitor(self._monitor)
            self._buckets[key] = module
        return module

    def switch_bucket(
        self, bucket_key: Hashable, data_shapes: InputShapes, label_shapes: InputShapes | None = None
    ) -> None:
        """Make a bucket the current one, binding it if it is new."""
        self._require("switch_bucket")
        self._make_current(bucket_key, self._bound_bucket(bucket_key, data_shapes, label_shapes))

    def _bucket_of(self, batch: Batches) -> tuple[Any, Any, Any]:
        """A batch's key and shapes. What it does not say is as in the default bucket."""
        if isinstance(batch, list) and batch:
            raise ArgumentTypeError("BucketingModule takes one batch at a time, not a list of them.")
        key = getattr(batch, "bucket_key", None)
        key = self._default_bucket_key if key is None else key
        data, labels = getattr(batch, "provide_data", None), getattr(batch, "provide_label", None)
        if not data and not (key in self._buckets and self._buckets[key].binded):
            arrays, label_arrays = self._default._unpack(batch)
            data = [resized(desc, x.shape) for desc, x in zip(self._default.data_shapes, arrays, strict=True)]
            labels = [resized(desc, x.shape) for desc, x in zip(self._default._label_forms, label_arrays, strict=False)]
        return key, data, labels

    def prepare(self, data_batch: Batches, sparse_row_id_fn: RowIds = None) -> None:
        """Bind the batch's bucket, and leave the current one current."""
        self._require("prepare", "params_initialized")
        self._bound_bucket(*self._bucket_of(data_batch))

    def install_monitor(self, mon: Watcher) -> None:
        self._require("install_monitor")
        self._monitor = mon
        for module in self._buckets.values():
            if module.binded:
                module.install_monitor(mon)

    # The default bucket owns the weights and the optimizer.

    def get_params(self) -> tuple[Arrays, Arrays]:
        return self._default.get_params()

    def init_params(
        self,
        initializer: Init = Uniform(0.01),
        arg_params: Values | None = None,
        aux_params: Values | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        self._default.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
        self.params_initialized = True

    def set_params(
        self,
        arg_params: Values | None,
        aux_params: Values | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self._default.set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)
        self.params_initialized = True

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: OptimizerLike = "sgd",
        optimizer_params: Options = DEFAULT_RATE,
        force_init: bool = False,
    ) -> None:
        self._default.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)
        self.optimizer_initialized = True

    # The current bucket does the work.

    def forward(self, data_batch: Batches, is_train: bool | None = None) -> None:
        self._require("forward", "params_initialized")
        self.switch_bucket(*self._bucket_of(data_batch))
        if self._last_run is not None and self._last_run is not self._curr_module:
            self._last_run._exec_group.release()  # or memory would grow with the number of buckets
        self._last_run = self._curr_module
        self._curr_module.forward(data_batch, is_train)

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        self._curr_module.backward(out_grads)

    def update(self) -> None:
        self._curr_module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return self._curr_module.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return self._curr_module.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        return self._curr_module.get_states(merge_multi_context)

    def set_states(self, states: Sequence[ArrayLike] | None = None, value: float | None = None) -> None:
        self._curr_module.set_states(states, value)

    def update_metric(self, eval_metric: EvalMetric, labels: ArrayLike | None, pre_sliced: bool = False) -> None:
        self._curr_module.update_metric(eval_metric, labels, pre_sliced)

    # Files.

    def save_checkpoint(self, prefix: Path, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the weights, `PREFIX-KEY-symbol.json` for each bucket so far, and their keys as `PREFIX.buckets`."""
        if not all(isinstance(key, numbers.Integral) for key in self._buckets):
            raise UsageError(f"A checkpoint needs integer bucket keys, not {list(self._buckets)}. Use save_params.")
        others = {file_of(prefix, ".buckets"): saved_bytes(ndarray.array(list(self._buckets), CPU, "int32"))}
        for key, module in self._buckets.items():
            others |= graph_file(file_of(prefix, f"-{key}"), module.symbol, remove_amp_cast)
        write_weights(file_of_epoch(prefix, epoch), *self.get_params(), others)

    @staticmethod
    def load(
        prefix: Path, epoch: int, sym_gen: Any = None, default_bucket_key: Hashable | None = None, **kwargs: Any
    ) -> BucketingModule:
        """A module from what `save_checkpoint` wrote, which only needs binding."""
        stored = ndarray.load(path := file_of(prefix, ".buckets"))
        if not isinstance(stored, list) or len(stored) != 1 or stored[0].ndim != 1:
            raise FormatError(f"{path} does not hold a list of bucket keys.")
        graphs = {key: symbols.load(file_of(prefix, f"-{key}-symbol.json")) for key in map(int, stored[0].asnumpy())}
        return BucketingModule.load_dict(graphs, sym_gen, default_bucket_key, *load_params(prefix, epoch), **kwargs)

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Symbol] | None = None,
        sym_gen: Any = None,
        default_bucket_key: Hashable | None = None,
        arg_params: Values | None = None,
        aux_params: Values | None = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module from its weights and its buckets' symbols, by key. `sym_gen` makes any other bucket."""
        if not isinstance(sym_dict, Mapping) or arg_params is None:
            raise UsageError("load_dict needs sym_dict, a dict of symbols by bucket key, and arg_params.")
        model = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        model._buckets |= {key: model._new_bucket(key, symbol) for key, symbol in sym_dict.items()}
        model._make_current(default_bucket_key, default := model._default)
        default._arg_params, default._aux_params = (
            {name: as_arrays(x)[0].copyto(CPU) for name, x in given.items()} for given in (arg_params, aux_params or {})
        )
        model.params_initialized = default.params_initialized = True
        return model
