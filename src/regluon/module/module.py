"""Module: one Symbol, trained or run on one or more contexts."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from .. import initializer as initializers
from .._core import checks
from .._core.context import CPU, as_context
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError, suggestion, warn
from .._formats.files import Path, reading, writing
from .._frontend.argument_types import ArrayLike
from ..initializer import InitDesc, Uniform
from ..io import DataDesc
from ..metric import EvalMetric
from ..ndarray import NDArray
from ..symbol import Symbol
from ._batches import as_arrays, described, groups_by_context, joined, resized
from ._checkpoints import Arrays, file_of_epoch, graph_file, load_checkpoint, write_weights
from ._descent import Descent
from ._labels import head_labels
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
    Store,
    Values,
    Watcher,
)
from ._weights import Weights, check_complete, listed
from .base_module import DEFAULT_RATE, BaseModule
from .executor_group import DataParallelExecutorGroup, gradient_requests


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _delegated(holder: str, name: str) -> Any:
    """An attribute that scripts know on the module, and that lives on one of its parts."""

    def assign(self: Module, value: object) -> None:
        if getattr(self, holder) is not None:
            setattr(getattr(self, holder), name, value)
        elif value is not None:  # subclasses' constructors set them to None
            raise UsageError(f"The module has no {name} to replace yet. Call bind and init_optimizer first.")

    return property(lambda self: getattr(getattr(self, holder), name, None), assign)


class Module(BaseModule):
    """Runs a symbol. Its arguments are weights unless they are named as data, labels or states.

    With a list of contexts each batch is divided among them, in the proportions of `work_load_list`.
    """

    _arg_params, _aux_params = _delegated("_weights", "args"), _delegated("_weights", "auxs")
    _params_dirty = _delegated("_weights", "dirty")
    _updater, _kvstore = _delegated("_descent", "updater"), _delegated("_descent", "store")
    _optimizer = _delegated("_updater", "optimizer")
    _data_shapes, _label_shapes = _delegated("_exec_group", "data_shapes"), _delegated("_exec_group", "label_shapes")
    _update_on_kvstore = False
    _constant_labels: Mapping[str, NDArray] = {}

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
    ) -> None:
        super().__init__(logger)
        if not isinstance(symbol, Symbol):
            raise ArgumentTypeError(
                f"Module takes a Symbol, got {type(symbol).__name__}. For a HybridBlock, pass net(mx.sym.var('data'))."
            )
        self._symbol, self._compression_params = symbol, compression_params
        self._context = [as_context(each) for each in (context if isinstance(context, (list, tuple)) else [context])]
        loads = [1] * len(self._context) if work_load_list is None else work_load_list
        self._work_load_list = [checks.number(self, "each of work_load_list", load, least=0) for load in loads]
        if len(loads) != len(self._context) or not sum(loads):
            raise UsageError(f"work_load_list needs a share for each of the contexts {self._context}, got {loads}.")
        self._group2ctxs = groups_by_context(group2ctxs, len(self._context))

        self._data_names, self._label_names = _names(data_names), _names(label_names)
        self._state_names, self._fixed_param_names = _names(state_names), _names(fixed_param_names)
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        arguments = symbol.list_arguments()
        self._check_names(arguments)
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        self._unnamed_labels = [name for name in head_labels(symbol) if name not in inputs]
        self._param_names = [name for name in arguments if name not in inputs and name not in self._unnamed_labels]
        self._labels_never_given = set(self._unnamed_labels)

        self._weights = Weights()
        self._borrows = False
        self._exec_group: Any = None
        self._descent: Any = None
        self._label_forms: list[DataDesc] = []  # outlasts batches that have no labels
        self._preload_opt_states: str | None = None

    def _check_names(self, arguments: list[str]) -> None:
        known = set(arguments)
        for argument in ("data_names", "state_names", "fixed_param_names", "label_names"):
            for name in getattr(self, f"_{argument}"):
                if name in known or (argument, name) == ("label_names", "softmax_label"):
                    continue
                likely = [each for each in arguments if not each.endswith(("weight", "bias", "gamma", "beta"))]
                hint = suggestion(name, arguments) or f" Its inputs seem to be {listed(likely)}."
                message = f"{argument} has {name!r}, which is not an argument of the symbol.{hint}"
                if argument != "label_names":
                    raise ArgumentError(message)
                warn(message)

    # Names and shapes.

    @property
    def data_names(self) -> list[str]:
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        return self._output_names if self._exec_group is None else list(self._exec_group.output_names)

    @property
    def data_shapes(self) -> list[DataDesc]:
        self._require("data_shapes")
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        self._require("label_shapes")
        return self._label_shapes

    @property
    def output_shapes(self) -> OutputShapes:
        self._require("output_shapes")
        return self._exec_group.get_output_shapes()

    def _described(
        self, data_shapes: InputShapes, label_shapes: InputShapes | None, for_training: bool
    ) -> tuple[list[DataDesc], list[DataDesc]]:
        data = described("data_shapes", data_shapes, self._symbol)
        labels = described("label_shapes", label_shapes, self._symbol)
        if sorted(given := [desc.name for desc in data]) != sorted(self._data_names):
            raise ArgumentError(
                f"The data is named {given}, but the module has data_names={self._data_names}. "
                "Name them alike, in the Module or in the iterator."
            )
        given, arguments = [desc.name for desc in labels], set(self._symbol.list_arguments())
        wanted = [name for name in self._label_names + self._unnamed_labels if name in arguments]
        strays = set(given) - set(wanted)
        if strays & arguments or (strays and for_training and set(wanted) - set(given)):
            raise ArgumentError(
                f"The labels are named {given}, but the module's are {wanted}. "
                "Name them alike, with the Module's label_names and the iterator's label_name."
            )
        return data, labels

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
        lender = None if shared_module is None else self._checked_lender(shared_module)
        data, labels = self._described(data_shapes, label_shapes, for_training)
        fixed = set(self._fixed_param_names)
        learners = [name for name in self._param_names if name not in fixed]
        learners += self._data_names if inputs_need_grad else []
        loaded = {**self._constant_labels, **(self._arg_params or {})}
        weights = lender._weights if lender else self._weights.twin() if self._borrows else self._weights
        self._exec_group = DataParallelExecutorGroup(
            self._symbol,
            self._context,
            self._work_load_list,
            self._group2ctxs,
            data,
            labels,
            self._param_names,
            self._state_names,
            gradient_requests(self._symbol, grad_req if for_training else "null", learners),
            weights,
            keep_values=self.params_initialized,
            shared_group=lender._exec_group if lender else None,
        )
        self._weights, self._label_forms, self._grad_req = weights, labels, grad_req
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self._borrows = lender is not None
        self._take_constant_labels(loaded)
        if lender is not None:
            self.params_initialized = True
            if lender.optimizer_initialized:
                self.borrow_optimizer(lender)

    def _checked_lender(self, other: object) -> Module:
        if not (isinstance(other, Module) and other.binded and other.params_initialized):
            raise UsageError("shared_module must be a Module that is bound and has its weights.")
        if other._context[: len(self._context)] != self._context:
            raise UsageError(f"A module on {self._context} cannot share the weights of one on {other._context}.")
        return other

    def reshape(self, data_shapes: InputShapes, label_shapes: InputShapes | None = None) -> None:
        """Take inputs of other shapes. `forward` does this by itself when a batch needs it."""
        self._require("reshape")
        data, labels = self._described(data_shapes, label_shapes, self.for_training)
        self._exec_group.reshape(data, labels)
        self._label_forms = labels or self._label_forms

    # Weights.

    def get_params(self) -> tuple[Arrays, Arrays]:
        if not self.params_initialized:
            self._require("get_params", "params_initialized")
        self._weights.gather()
        return self._arg_params, self._aux_params

    def _sync_params_from_devices(self) -> None:
        self._weights.dirty = True
        self._weights.gather()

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
            warn("The module has its weights already, and keeps them. To replace them, pass force_init=True.")
            return
        fill: Any = initializers.create(initializer) if isinstance(initializer, str) else initializer
        values: dict[str, Any] = {}
        blanks = []
        groups = ("arg_params", arg_params, self._param_names), ("aux_params", aux_params, self._aux_names)
        for argument, given, names in groups:
            if not isinstance(given, Mapping | None):
                raise ArgumentTypeError(f"{argument} must be a dict of NDArrays, got {type(given).__name__}.")
            if not allow_missing and (given is not None or fill is None):
                check_complete(names, given or {}, argument)
            values |= {name: given[name] for name in names if given and name in given}
            blanks += [name for name in sorted(names) if name not in values and fill is not None]
        attrs = self._symbol.attr_dict() if blanks else {}
        for name in blanks:  # filled on the side, since an initializer may fail half way
            values[name] = self._weights.copies[name][0].copyto(CPU)
            fill(InitDesc(name, attrs.get(name)), values[name])
        self._weights.assign(values)
        self._take_constant_labels(arg_params or {})
        self.params_initialized = True

    def _take_constant_labels(self, given: Mapping[str, Any]) -> None:
        """To MXNet a label that nobody named was a weight, so programs set a fixed target that way."""
        group = self._exec_group
        for name in given.keys() & set(self._unnamed_labels):
            targets = [executor.arg_dict.get(name) for executor in group.execs]
            if all(target is not None and target.shape == getattr(given[name], "shape", None) for target in targets):
                group.feed([name], [-1], as_arrays(given[name]))
                self._labels_never_given.discard(name)
                self._constant_labels = {**self._constant_labels, name: given[name]}

    def set_params(
        self,
        arg_params: Values | None,
        aux_params: Values | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        # When names may be missing, an unknown name is the only sign of a misspelt one.
        if allow_missing and not allow_extra and isinstance(arg_params, Mapping | None):
            known = self._symbol.list_inputs()
            if extra := sorted({*(arg_params or ()), *(aux_params or ())} - set(known)):
                raise ArgumentError(
                    f"The symbol has no {listed(extra)}.{suggestion(extra[0], known)} "
                    "Pass allow_extra=True to skip what it does not have."
                )
        super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)

    # Running.

    def _unpack(self, batch: Any) -> tuple[list[NDArray], list[NDArray]]:
        group = self._exec_group
        if isinstance(batch, list) and batch and all(hasattr(each, "data") for each in batch):
            data, labels = (zip(*columns, strict=True) for columns in zip(*map(self._unpack, batch), strict=True))
            label_axes = group.label_layouts or [0] * len(self._label_names)
            return list(map(joined, data, group.data_layouts)), list(map(joined, labels, label_axes))
        if not hasattr(batch, "data") or hasattr(batch, "shape"):
            raise ArgumentTypeError(f"forward takes a batch, as in mx.io.DataBatch([x]); got {type(batch).__name__}.")
        arrays = as_arrays(batch.data)
        if len(arrays) != len(group.data_names):
            misfit = f"The module's data is {group.data_names}, and the batch has {len(arrays)} arrays."
            if len(arrays) < len(group.data_names):
                raise ArgumentError(misfit)
            warn(f"{misfit} It ignores the last {len(arrays) - len(group.data_names)}.")
            arrays = arrays[: len(group.data_names)]
        given = getattr(batch, "label", None)
        unlabelled = isinstance(given, (list, tuple)) and any(label is None for label in given)
        return arrays, [] if unlabelled else as_arrays(given)

    def forward(self, data_batch: Batches, is_train: bool | None = None) -> None:
        self._require("forward", "params_initialized")
        self._weights.expect_values()
        group, is_train = self._exec_group, self.for_training if is_train is None else is_train
        data, labels = self._unpack(data_batch)
        if labels and is_train and self.for_training and not self._label_forms:
            self._label_forms = [DataDesc(name, x.shape) for name, x in zip(self._label_names, labels, strict=False)]
        labels = labels[: len(self._label_forms)]
        if labels and len(labels) < len(self._label_forms) and is_train:
            wanted = [desc.name for desc in self._label_forms]
            raise ArgumentError(f"The module's labels are {wanted}, and the batch has {len(labels)}.")
        if _differ(data, group.data_shapes) or (labels and _differ(labels, group.label_shapes or [])):
            group.reshape(_forms(data, group.data_shapes), _forms(labels, self._label_forms), about_to_run=True)
        group.feed(group.data_names, group.data_layouts, data)
        if labels:
            group.feed(group.label_names, group.label_layouts, labels)
            self._labels_never_given.difference_update(group.label_names)
        group.forward_all(is_train)
        if is_train and self._aux_names:
            self._weights.dirty = True

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        self._require("backward", "params_initialized", "for_training")
        self._exec_group.backward(out_grads)
        if self._aux_names:
            self._weights.dirty = True

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_outputs", "params_initialized")
        return list(self._exec_group.get_outputs(merge_multi_context))

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_input_grads", "params_initialized", "inputs_need_grad")
        return list(self._exec_group.get_input_grads(merge_multi_context))

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_states", "params_initialized")
        return list(self._exec_group.get_states(merge_multi_context))

    def set_states(self, states: Sequence[ArrayLike] | None = None, value: float | None = None) -> None:
        self._require("set_states", "params_initialized")
        self._exec_group.set_states(states, value)

    def update_metric(self, eval_metric: EvalMetric, labels: ArrayLike | None, pre_sliced: bool = False) -> None:
        self._require("update_metric")
        self._exec_group.update_metric(eval_metric, labels, pre_sliced, self._label_names or self._unnamed_labels)

    def install_monitor(self, mon: Watcher) -> None:
        self._require("install_monitor")
        self._exec_group.install_monitor(mon)

    # Optimizing.

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: OptimizerLike = "sgd",
        optimizer_params: Options = DEFAULT_RATE,
        force_init: bool = False,
    ) -> None:
        if self._declines_optimizer(force_init):
            return
        model = self._symbol, self._param_names, self._weights, self._exec_group.batch_size, len(self._context)
        descent = Descent(*model, optimizer, optimizer_params, kvstore, self._compression_params)
        if self._preload_opt_states is not None:
            self._restore(descent, self._preload_opt_states)
        self._descent, self.optimizer_initialized, self._preload_opt_states = descent, True, None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Use another module's optimizer, with its states."""
        shared_module._require("borrow_optimizer", "optimizer_initialized")
        self._descent, self.optimizer_initialized = shared_module._descent, True

    def update(self) -> None:
        self._require("update", "params_initialized", "optimizer_initialized", "for_training")
        if self._labels_never_given:
            names = sorted(self._labels_never_given)
            raise UsageError(f"The symbol's labels have had no values. Create the Module with label_names={names}.")
        self._descent.step(self._weights, self._exec_group.learners, len(self._context))

    # Files.

    def save_checkpoint(
        self, prefix: Path, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        """Write `PREFIX-symbol.json`, `PREFIX-EPOCH.params` and, if asked, `PREFIX-EPOCH.states`."""
        path, states = file_of_epoch(prefix, epoch), file_of_epoch(prefix, epoch, "states")
        others = graph_file(prefix, self._symbol, remove_amp_cast)
        if save_optimizer_states:
            self._require("save_optimizer_states", "optimizer_initialized")
            others[states] = self._updater.get_states()
        write_weights(path, *self.get_params(), others)
        logging.info('Saved checkpoint to "%s"', path)
        if save_optimizer_states:
            logging.info('Saved optimizer state to "%s"', states)

    @staticmethod
    def load(prefix: Path, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Module:
        """A module from a checkpoint, which only needs binding. `kwargs` are those of the constructor."""
        symbol, args, auxs = load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._arg_params, module._aux_params, module.params_initialized = args, auxs, True
        if load_optimizer_states:
            module._preload_opt_states = file_of_epoch(prefix, epoch, "states")
            with reading(module._preload_opt_states):  # a missing file is reported here, rather than by fit
                pass
        return module

    def save_optimizer_states(self, fname: Path) -> None:
        self._require("save_optimizer_states", "optimizer_initialized")
        with writing(fname) as file:
            file.write(self._updater.get_states())

    def load_optimizer_states(self, fname: Path) -> None:
        self._require("load_optimizer_states", "optimizer_initialized")
        self._restore(self._descent, fname)

    def _restore(self, descent: Descent, path: Path) -> None:
        with reading(path) as file:
            descent.restore(file.read(), self._weights, str(path))


def _differ(arrays: list[NDArray], descs: list[DataDesc]) -> bool:
    return [x.shape for x in arrays] != [desc.shape for desc in descs]


def _forms(arrays: list[NDArray], descs: list[DataDesc]) -> list[DataDesc]:
    return [resized(desc, x.shape) for x, desc in zip(arrays, descs, strict=False)]
