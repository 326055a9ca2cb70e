"""A Symbol bound to arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError, suggestion
from .._core.modes import using
from .._core.writes import overwrite
from .._frontend.argument_types import ArrayLike
from ..ndarray import NDArray, _tape, array
from ..ndarray._interceptors import not_compilable
from ..ndarray.sparse import BaseSparseNDArray
from ..ndarray.sparse._forms import refill
from . import _binding
from ._bound_graph import BoundGraph
from ._types import BoundArrays, MonitorCallback, ShapeLike

if TYPE_CHECKING:
    from ._symbol import Symbol


class Executor:
    """Runs a graph on the arrays that it was bound to, compiled like a hybridized block.

    Write into `arg_dict`'s arrays to change its inputs. Each `forward` overwrites the arrays in `outputs`.
    """

    def __init__(self, binding: _binding.Binding, shared_exec: Executor | None = None) -> None:
        if shared_exec is not None and not isinstance(shared_exec, Executor):
            raise ArgumentTypeError(f"shared_exec must be an Executor, got {type(shared_exec).__name__}.")
        self._binding, self._symbol, self._ctx = binding, binding.symbol, binding.ctx
        names, states = self._symbol.list_arguments(), self._symbol.list_auxiliary_states()
        self.arg_arrays = [binding.arrays[name] for name in names]
        self.aux_arrays = [binding.arrays[name] for name in states]
        self.grad_arrays: list[Any] = [binding.grads.get(name) for name in names]
        self.outputs = binding.blank_outputs()
        self._graph: BoundGraph = BoundGraph(binding, shared_exec._graph if shared_exec else None)
        self._monitor: MonitorCallback | None = None
        self._monitor_all = False
        self._heads: list[NDArray] | None = None  # the latest results, if they are on the tape
        self._trained = False

    def __getstate__(self) -> dict[str, object]:
        """Without the graph, whose views of the bound arrays would be copied apart from those."""
        return {**vars(self), "_graph": None, "_heads": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._graph = BoundGraph(self._binding, None)

    @functools.cached_property
    def arg_dict(self) -> dict[str, NDArray]:
        """The arguments by name."""
        return dict(zip(self._symbol.list_arguments(), self.arg_arrays, strict=True))

    @functools.cached_property
    def grad_dict(self) -> dict[str, Any]:
        """The arguments' gradients by name; None where there is none."""
        return dict(zip(self._symbol.list_arguments(), self.grad_arrays, strict=True))

    @functools.cached_property
    def aux_dict(self) -> dict[str, NDArray]:
        """The auxiliary states by name."""
        return dict(zip(self._symbol.list_auxiliary_states(), self.aux_arrays, strict=True))

    @property
    def output_dict(self) -> dict[str, NDArray]:
        """The outputs by name."""
        names = self._symbol.list_outputs()
        if len(set(names)) != len(names):
            raise ArgumentError(f"Some of the outputs {names} share a name. Use the list `outputs`.")
        return dict(zip(names, self.outputs, strict=True))

    def forward(self, is_train: bool = False, **kwargs: NDArray | np.ndarray) -> list[NDArray]:
        """Compute `outputs`, after copying the given NDArrays or NumPy arrays into the arguments that they name."""
        not_compilable("it runs an Executor")
        for name, source in kwargs.items():
            if name not in self.arg_dict:
                raise ArgumentTypeError(f"The graph has no argument {name!r}.{suggestion(name, self.arg_dict)}")
            if not isinstance(source, (NDArray, np.ndarray)):
                raise ArgumentError(
                    f"forward: {name} must be an NDArray or a NumPy array, got {type(source).__name__}."
                )
        _copy_all({name: (self.arg_dict[name], source) for name, source in kwargs.items()}, "Use reshape() first.")
        self._trained = bool(is_train)
        # Few passes in predict mode are differentiated, so `backward` repeats those that it can.
        results = self._run(self._graph.has_gradients and (self._trained or not self._graph.repeatable), self._monitor)
        for position, (result, output) in enumerate(zip(results, self.outputs, strict=True)):
            if isinstance(output, BaseSparseNDArray):
                refill(output, result)
            elif output._data.shape == result._data.shape and output._data.dtype is result._data.dtype:
                overwrite(output._data, result._data)
            else:
                self.outputs[position] = NDArray(result._data.clone(), result._ctx)
        return self.outputs

    def _run(self, recording: bool, monitor: MonitorCallback | None) -> list[NDArray]:
        self._heads = None  # frees the previous pass's activations
        with using(recording=recording, training=self._trained, context=self._ctx):
            results = self._graph.run(monitor, self._monitor_all)
        self._heads = results if recording else None
        return results

    def backward(self, out_grads: NDArray | BoundArrays | None = None, is_train: bool = True) -> None:
        """Fill `grad_arrays` for the latest `forward`. An output without a gradient in `out_grads` counts as a loss."""
        given = self._head_gradients(out_grads)
        if not self._graph.has_gradients:
            return
        heads = self._heads or self._run(True, None)
        pairs = [(x, _stored_like(x, grad)) for x, grad in zip(heads, given, strict=True) if _tape.has_step(x)]
        if pairs:
            _tape.differentiate([head for head, _ in pairs], [grad for _, grad in pairs], None, True, False, is_train)

    def _head_gradients(self, out_grads: Any) -> list[NDArray | None]:
        if isinstance(out_grads, Mapping):
            names = self._symbol.list_outputs()
            for name in out_grads.keys() - set(names):
                raise ArgumentError(f"The graph has no output {name!r}.{suggestion(name, names)}")
            out_grads = [out_grads.get(name) for name in names]
        given = list(out_grads) if isinstance(out_grads, (list, tuple)) else [out_grads]
        if len(given) > len(self.outputs):
            raise ArgumentError(f"backward got {len(given)} gradients for {len(self.outputs)} outputs.")
        if not all(grad is None or isinstance(grad, NDArray) for grad in given):
            raise ArgumentTypeError("backward takes an NDArray, or a list or dict of them. Use mx.nd.array().")
        return given + [None] * (len(self.outputs) - len(given))

    def set_monitor_callback(self, callback: MonitorCallback | None, monitor_all: bool = False) -> None:
        """Have `forward` call `callback(name as bytes, array)` for each operator's outputs, and perhaps its inputs.

        The graph then runs operator by operator.
        """
        self._monitor, self._monitor_all = callback, monitor_all

    def copy_params_from(
        self,
        arg_params: Mapping[str, ArrayLike],
        aux_params: Mapping[str, ArrayLike] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy arrays into the arguments and auxiliary states that they name. If one does not fit, none is copied."""
        pairs = {}
        for given, own, kind in (
            (arg_params, self.arg_dict, "argument"),
            (aux_params, self.aux_dict, "auxiliary state"),
        ):
            for name, source in (given or {}).items():
                if name in own:
                    pairs[name] = own[name], source
                elif not allow_extra_params:
                    raise ArgumentError(
                        f"The graph has no {kind} {name!r}.{suggestion(name, own)} "
                        "To skip such arrays, pass allow_extra_params=True."
                    )
        _copy_all(pairs, "These weights are for another network, or for another input shape.")

    def reshape(self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: ShapeLike) -> Executor:
        """An executor for other input shapes, which shares this one's weights and compiled code.

        Arrays that shrink share memory with the old ones. `allow_up_sizing` lets arrays grow, and
        `partial_shaping` lets arrays change that are not named here.
        """
        old = self._binding
        shapes = _binding.inferred_shapes(self._symbol, kwargs, old.arrays)
        arrays, grads = dict(old.arrays), dict(old.grads)
        for name, shape in shapes.items():
            if shape == arrays[name].shape:
                continue
            if name not in kwargs and not partial_shaping:
                raise ArgumentError(
                    f"reshape: {name} would change from {arrays[name].shape} to {shape}, and no longer be shared. "
                    "Give its shape too, or pass partial_shaping=True."
                )
            if math.prod(shape) > arrays[name].size and not allow_up_sizing:
                raise ArgumentError(
                    f"reshape: {name} would grow from {arrays[name].shape} to {shape}. Pass allow_up_sizing=True."
                )
            for group in (arrays, grads):
                if name in group:
                    group[name] = _binding.resized(group[name], shape)
        reshaped = Executor(old._replace(arrays=arrays, grads=grads), self)
        reshaped.set_monitor_callback(self._monitor, self._monitor_all)
        return reshaped

    def get_optimized_symbol(self) -> Symbol:
        """The bound symbol. Optimizations apply to the generated code, which `debug_str` shows."""
        return self._symbol

    def debug_str(self) -> str:
        """The graph, and the code that has been generated for it."""
        return "\n".join([self._symbol.debug_str(), *self._graph.sources()])


def _stored_like(head: NDArray, grad: NDArray | None) -> NDArray | None:
    """A custom operator gets its output's gradient in the storage of that output."""
    if grad is None or not _tape.takes_sparse_gradient(head) or grad.shape != head.shape:
        return grad
    return grad.detach().tostype(head.stype)


def _copy_all(pairs: Mapping[str, tuple[NDArray, ArrayLike]], way_out: str) -> None:
    sources = []
    for name, (target, source) in pairs.items():
        source = source if isinstance(source, NDArray) else array(source, Context("cpu"), target.dtype)
        if source.shape != target.shape:
            raise ArgumentError(f"{name} is bound with shape {target.shape}, and got {source.shape}. {way_out}")
        sources.append(source)
    for (target, _), source in zip(pairs.values(), sources, strict=True):
        if target.stype == "default":
            overwrite(target._data, source._data)
        else:
            with using(recording=False):
                source.copyto(target)
