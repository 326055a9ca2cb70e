"""A module's executors: one for each context, each with its share of the batch."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .. import ndarray
from .._core import checks
from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError, suggestion
from .._distributed import threads
from .._frontend.argument_types import ArrayLike
from .._graph import upstream
from ..executor import Executor
from ..io import DataDesc
from ..metric import EvalMetric
from ..ndarray import NDArray, _tape
from ..ndarray.sparse._updates import declare_row_sparse
from ..symbol import Symbol
from ..symbol._binding import bind
from ..symbol._storage import storage_types
from ._batches import as_arrays, batch_axis, joined, part, shares
from ._layout import AboutToRun, Layout, Shapes
from ._types import (
    GradReq,
    Watcher,
)
from ._weights import Spec, Weights, listed


def _split_input_slice(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Each context's rows. Detection code imports this to divide its own batches."""
    return shares(batch_size, work_load_list)


def gradient_requests(symbol: Symbol, grad_req: GradReq, learners: Sequence[str]) -> dict[str, str]:
    """What becomes of each argument's gradient. A dict or a list overrules the choice of `learners`."""
    names = symbol.list_arguments()
    requests = dict.fromkeys(names, "null")
    if isinstance(grad_req, (list, tuple)) and len(grad_req) == len(names):
        requests.update(zip(names, grad_req, strict=True))
    elif isinstance(grad_req, Mapping):
        for name in grad_req.keys() - requests.keys():
            raise ArgumentError(f"grad_req names {name!r}, which is not in the symbol.{suggestion(name, names)}")
        requests |= dict.fromkeys(learners, "write") | dict(grad_req)
    elif isinstance(grad_req, str):
        requests |= dict.fromkeys(learners, grad_req)
    else:
        raise ArgumentError(f"grad_req must be a string, a dict, or a list with one item for each of {listed(names)}.")
    return {name: checks.choice("bind", "grad_req", req, ("write", "add", "null")) for name, req in requests.items()}


class DataParallelExecutorGroup:
    """What `Module.bind` makes. Its `*_arrays` have an entry for each name, and in that an array for each context."""

    def __init__(
        self,
        symbol: Symbol,
        contexts: Sequence[Context],
        workload: Sequence[float],
        group2ctxs: list[dict[str, Context]],
        data_shapes: list[DataDesc],
        label_shapes: list[DataDesc],
        param_names: Sequence[str],
        state_names: Sequence[str],
        grad_req: dict[str, str],
        weights: Weights,
        keep_values: bool,
        shared_group: DataParallelExecutorGroup | None,
    ) -> None:
        self.symbol, self.contexts, self.workload, self.grad_req = symbol, contexts, workload, grad_req
        self.param_names, self.state_names, self._weights = list(param_names), list(state_names), weights
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.learners = [name for name in param_names if grad_req[name] != "null"]
        self.group2ctxs = group2ctxs
        self._attrs = symbol.attr_dict() if any(group2ctxs) else {}
        self._monitors: list[Watcher] = []
        # Weights are dense whatever they declare.
        learns = any(req != "null" for req in grad_req.values())
        self._stypes, self._grad_stypes = storage_types(symbol._values, with_gradients=learns)
        slices, shapes = self._divide(data_shapes, label_shapes)
        self._layouts: dict[Hashable, Layout] = {}
        layout = self._layout(data_shapes + label_shapes, shapes[0])
        specs = list(map(layout.specs, shapes))
        if shared_group is None:
            args, auxs = ({name: specs[0][name] for name in names} for names in (param_names, self.aux_names))
            places = {name: [self._place(name, i) for i in range(len(contexts))] for name in args | auxs}
            weights.allocate(args, auxs, places, keep_values)
        self._adopt(data_shapes, label_shapes, slices, layout, self._bind(layout, specs, shared_group))

    # Binding.

    def _place(self, name: str, copy: int) -> Context:
        return self.group2ctxs[copy].get(self._attrs.get(name, {}).get("__ctx_group__", ""), self.contexts[copy])

    def _divide(self, data: list[DataDesc], labels: list[DataDesc]) -> tuple[list[slice], list[Shapes]]:
        """Each context's rows, and the shapes of its inputs."""
        for desc in data + labels:
            if batch_axis(desc) >= len(desc.shape):
                raise ArgumentError(f"{desc.name!r} has shape {desc.shape}, which lacks the N of {desc.layout!r}.")
        sizes = {desc.name: desc.shape[batch_axis(desc)] for desc in data + labels if batch_axis(desc) >= 0}
        several = len(self.contexts) > 1
        if several and len(set(sizes.values())) != 1:
            raise ArgumentError(
                f"To be divided among contexts, the inputs need one batch size, and they have {sizes}. "
                "Give each its batch axis, as in DataDesc(name, shape, layout='TN'), or a layout without N."
            )
        size = next(iter(sizes.values()), 1)
        slices = shares(size, self.workload) if several else [slice(0, size)]

        def share(desc: DataDesc, rows: slice) -> tuple[int, ...]:
            axis = batch_axis(desc) if several else -1
            return tuple(rows.stop - rows.start if i == axis else n for i, n in enumerate(desc.shape))

        fed = [desc for desc in data + labels if desc.name in self.grad_req]
        return slices, [{desc.name: share(desc, rows) for desc in fed} for rows in slices]

    def _layout(self, descs: list[DataDesc], shapes: Shapes) -> Layout:
        if (key := tuple((desc.name, desc.dtype) for desc in descs)) not in self._layouts:
            self._layouts[key] = Layout(self.symbol, self.param_names + self.aux_names, shapes, dict(key))
        return self._layouts[key]

    def _check_weights(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        for name in self.param_names + self.aux_names:
            if name not in self._weights.copies:
                raise ArgumentError(f"The shared module, or the default bucket, has no weight {name!r} to share.")
            if shapes[name] != (own := self._weights.copies[name][0].shape):
                raise ArgumentError(
                    f"These inputs need {name!r} to have shape {shapes[name]}, but it has {own}. "
                    "If it is not a weight, put it in data_names, label_names or state_names."
                )

    def _bind(
        self,
        layout: Layout,
        specs: list[dict[str, Spec]],
        shared: DataParallelExecutorGroup | None,
        about_to_run: bool = False,
    ) -> list[Executor]:
        executors, weights = [], {*self.param_names, *self.aux_names}
        for i, (context, spec) in enumerate(zip(self.contexts, specs, strict=True)):
            self._check_weights({name: shape for name, (shape, _) in spec.items()})
            states = {name: shared.execs[i].arg_dict[name] for name in shared.state_names} if shared else {}
            arrays, grads = {}, {}
            for name, (shape, dtype) in spec.items():
                if name not in layout.inputs:  # a weight that only a dropped loss reads
                    continue
                if name in weights:
                    arrays[name] = self._weights.copies[name][i]
                    if self._stypes.get(name) == "row_sparse":
                        declare_row_sparse(arrays[name])
                elif name in states and states[name].shape == shape:  # a state carries over between buckets
                    arrays[name] = states[name]
                else:
                    arrays[name] = ndarray.zeros(shape, self._place(name, i), dtype, self._stypes.get(name))
                if self.grad_req.get(name, "null") != "null" and name in weights:
                    by_rows = self._grad_stypes.get(name) == "row_sparse"  # no optimizer takes CSR
                    grads[name] = self._weights.grads(name, "row_sparse" if by_rows else "default")[i]
                elif self.grad_req.get(name, "null") != "null":
                    grads[name] = ndarray.zeros(shape, arrays[name].context, dtype, self._grad_stypes.get(name))
            auxs = {name: arrays.pop(name) for name in self.aux_names if name in arrays}
            requests = {name: self.grad_req.get(name, "null") for name in arrays}
            binding = bind(layout.graph, context, arrays, grads or None, requests, auxs, self.group2ctxs[i])
            relative = shared.execs[i] if shared else None  # which lends its compiled code, if the graph is the same
            executors.append(Executor(AboutToRun(*binding) if about_to_run else binding, relative))
        return executors

    def reshape(
        self, data_shapes: list[DataDesc], label_shapes: list[DataDesc] | None, about_to_run: bool = False
    ) -> None:
        """Take inputs of other shapes, with the same weights."""
        labels = label_shapes or []
        slices, shapes = self._divide(data_shapes, labels)
        layout = self._layout(data_shapes + labels, shapes[0])
        executors = self._bind(layout, [layout.specs(each, about_to_run) for each in shapes], self, about_to_run)
        for monitor in self._monitors:
            monitor.exes = [executor for executor in monitor.exes if executor not in self.execs]
            for executor in executors:
                monitor.install(executor)
        self._adopt(data_shapes, labels, slices, layout, executors)

    def _adopt(
        self,
        data: list[DataDesc],
        labels: list[DataDesc],
        slices: list[slice],
        layout: Layout,
        executors: list[Executor],
    ) -> None:
        self.output_names, self.output_layouts = layout.output_names, layout.output_axes
        self.data_shapes, self.label_shapes, self.execs = data, labels or None, executors
        self.slices, self.batch_size = slices, slices[-1].stop
        self.data_names, self.label_names = [desc.name for desc in data], [desc.name for desc in labels]
        self.data_layouts, self.label_layouts = list(map(batch_axis, data)), list(map(batch_axis, labels))
        self._targets = [executor.arg_dict for executor in executors]

    def install_monitor(self, mon: Watcher) -> None:
        if mon not in self._monitors:
            self._monitors.append(mon)
            for executor in self.execs:
                mon.install(executor)

    # Its arrays.

    def _by_name(self, table: str, names: Sequence[str]) -> list[list[Any]]:
        tables = [getattr(executor, table) for executor in self.execs]
        return [[each.get(name) for each in tables] for name in names]

    def _with_rows(self, names: Sequence[str]) -> list[list[tuple[slice, NDArray]]]:
        return [list(zip(self.slices, arrays, strict=True)) for arrays in self._by_name("arg_dict", names)]

    param_arrays = property(lambda self: self._by_name("arg_dict", self.param_names))
    grad_arrays = property(lambda self: self._by_name("grad_dict", self.param_names))
    aux_arrays = property(lambda self: self._by_name("aux_dict", self.aux_names))
    state_arrays = property(lambda self: self._by_name("arg_dict", self.state_names))
    input_grad_arrays = property(lambda self: self._by_name("grad_dict", self.data_names))
    data_arrays = property(lambda self: self._with_rows(self.data_names))
    label_arrays = property(lambda self: self._with_rows(self.label_names))

    def get_output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        shapes = ([x.shape for x in parts] for parts in self.get_outputs(merge_multi_context=False))
        return [
            (name, tuple(sum(sizes) if i == axis else sizes[0] for i, sizes in enumerate(zip(*parts, strict=True))))
            for name, axis, parts in zip(self.output_names, self.output_layouts, shapes, strict=True)
        ]

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        outputs = [list(parts) for parts in zip(*(executor.outputs for executor in self.execs), strict=True)]
        return list(map(joined, outputs, self.output_layouts)) if merge_multi_context else outputs

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        if not merge_multi_context:
            return list(self.input_grad_arrays)
        return [
            # An input that every context gets whole has the sum of their gradients.
            None if parts[0] is None else joined(parts, axis) if axis >= 0 else _total(parts)
            for parts, axis in zip(self.input_grad_arrays, self.data_layouts, strict=True)
        ]

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        return [joined(parts, 0) if merge_multi_context else parts for parts in self.state_arrays]

    def set_states(self, states: Sequence[ArrayLike] | None = None, value: float | None = None) -> None:
        if (states is None) == (value is None):
            raise ArgumentError("set_states takes either states or a value.")
        if states is not None and len(states) != len(self.state_names):
            raise ArgumentError(f"The module has the states {self.state_names}, and {len(states)} were given.")
        writes: list[tuple[NDArray, Any]] = []
        for i, targets in enumerate(self.state_arrays):
            parts: list[Any] = [value] * len(targets) if states is None else as_arrays(states[i])
            if len(parts) == 1 < len(targets) and len(parts[0]) == self.batch_size:
                parts = [part(parts[0], 0, rows) for rows in self.slices]
            if states is not None and (got := [x.shape for x in parts]) != (needed := [x.shape for x in targets]):
                raise ArgumentError(f"The state {self.state_names[i]!r} has shapes {needed} by context, got {got}.")
            writes += zip(targets, parts, strict=True)
        for target, source in writes:
            target[:] = source

    # Running.

    def _share(self, array: NDArray, axis: int, context: int) -> NDArray:
        return array if len(self.execs) == 1 else part(array, axis, self.slices[context])

    def feed(self, names: Sequence[str], axes: Sequence[int], arrays: Sequence[NDArray]) -> None:
        for i, targets in enumerate(self._targets):
            for name, axis, array in zip(names, axes, arrays, strict=False):
                if name in targets:
                    self._share(array, axis, i).copyto(targets[name])

    def backward(self, out_grads: ArrayLike | None = None) -> None:
        heads = as_arrays(out_grads)
        if len(heads) > len(self.output_names):
            raise ArgumentError(f"The outputs are {self.output_names}, and {len(heads)} out_grads were given.")
        shares = [
            [self._head_share(x, k, i).as_in_context(executor.outputs[k].context) for k, x in enumerate(heads)]
            for i, executor in enumerate(self.execs)
        ]
        if self._entwined and all(executor._heads for executor in self.execs):
            pairs = [
                (head, grad)
                for executor, own in zip(self.execs, shares, strict=True)
                for head, grad in zip(executor._heads or (), executor._head_gradients(own or None), strict=True)
                if head._step is not None
            ]
            _tape.differentiate([head for head, _ in pairs], [grad for _, grad in pairs], None, True, False, True)
            return
        for executor, own in zip(self.execs, shares, strict=True):
            executor.backward(own or None)

    @functools.cached_property
    def _entwined(self) -> bool:
        """Whether SyncBatchNorm makes each context's pass depend on the others'."""
        nodes = upstream(self.symbol._values) if len(self.execs) > 1 else []
        return any(node.op == "_contrib_SyncBatchNorm" and int(node.attrs.get("ndev", 1)) > 1 for node in nodes)

    def forward_all(self, is_train: bool) -> None:
        if is_train and self._entwined:
            threads.side_by_side([functools.partial(executor.forward, True) for executor in self.execs])
        else:
            for executor in self.execs:
                executor.forward(is_train=is_train)

    def release(self) -> None:
        """Free the activations that the last pass keeps for `backward`."""
        for executor in self.execs:
            executor._heads = None

    def _head_share(self, grad: NDArray, output: int, context: int) -> NDArray:
        """An output may have several rows for each sample, so its gradient is divided as the output was."""
        if len(self.execs) == 1 or (axis := self.output_layouts[output]) < 0:
            return grad
        sizes = [executor.outputs[output].shape[axis] for executor in self.execs]
        if grad.shape[axis : axis + 1] != (sum(sizes),):
            raise ArgumentError(f"out_grads[{output}] has shape {grad.shape}, which is not the shape of the output.")
        return part(grad, axis, slice(sum(sizes[:context]), sum(sizes[: context + 1])))

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool, names: Sequence[str] = ()) -> None:
        if not hasattr(eval_metric, "update_dict"):
            raise ArgumentTypeError(f"update_metric takes a metric, as from mx.metric.create; got {eval_metric!r}.")
        for i, executor in enumerate(self.execs):
            own = as_arrays(labels[i] if pre_sliced else labels)
            if not pre_sliced:
                own = [
                    self._share(x, axis, i) for x, axis in zip(own, self.label_layouts + [0] * len(own), strict=False)
                ]
            keys = self.label_names or [*names, *(f"label{k}" for k in range(len(names), len(own)))]
            outputs = _by_unique_name(self.output_names, executor.outputs)
            eval_metric.update_dict(dict(zip(keys, own, strict=False)), outputs)


def _total(parts: list[NDArray]) -> NDArray:
    return ndarray.add_n(*(x.as_in_context(parts[0].context) for x in parts))


def _by_unique_name(names: Sequence[str], arrays: Sequence[NDArray]) -> dict[str, NDArray]:
    found: dict[str, NDArray] = {}
    for position, (name, array) in enumerate(zip(names, arrays, strict=True)):
        found[f"{name}{position}" if name in found else name] = array
    return found
