"""A torch module as a Gluon block."""

import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._core.context import Context
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from .._core.sizes import pinned
from .._core.writes import exposed, overwrite
from .._ops.registry import OPERATORS, AnyTensor, Env, operator
from ..gluon import HybridBlock, Parameter, ParameterDict
from ..gluon._parameter import context_list
from ..gluon._types import Contexts, Init
from ..ndarray import NDArray, _dispatch, _structure
from ..ndarray._interceptors import not_compilable
from ..symbol import Symbol
from ._arrays import fits_an_array, lend

_running = threading.RLock()  # a call changes the module's mode and tensors, and changes them back


class _SharedParameter(Parameter):
    """A parameter in the memory of a module's tensor. When Gluon replaces its array, the tensor follows."""

    def __init__(self, name: str, module: nn.Module, path: str) -> None:
        self._module, self._path = module, path
        tensor = self._tensor
        learns = isinstance(tensor, nn.Parameter)
        super().__init__(name, "write" if tensor.requires_grad else "null", differentiable=learns)
        self._shared = lend(tensor, self)

    @property
    def _tensor(self) -> Tensor:
        owner, _, name = self._path.rpartition(".")
        tensor: Tensor = getattr(self._module.get_submodule(owner), name)
        return tensor

    def _lead_module(self) -> None:
        self._shared, tensor = next(iter(self._arrays.values())), self._tensor
        tensor.grad, tensor.data = None, exposed(self._shared._data.data.view(tensor.shape))

    def _follow_module(self) -> None:
        """The module may have been moved, cast or given other tensors."""
        tensor, own = self._tensor, self._shared._data
        if (tensor.data_ptr(), tensor.dtype) != (own.data_ptr(), own.dtype):
            self._shared = lend(tensor, self)
            exposed(self._shared._data)

    def _place(self, values: NDArray, contexts: Sequence[Context]) -> None:
        super()._place(values, contexts)
        self._lead_module()

    def cast(self, dtype: DTypeLike) -> None:
        if self._tensor.is_floating_point():  # counters and masks keep their type, as in torch
            super().cast(dtype)
            self._lead_module()

    def initialize(
        self, init: Init = None, ctx: Contexts = None, default_init: Init = None, force_reinit: bool = False
    ) -> None:
        """Keep the module's values, so that a parent can initialize its other layers. Buffers are always kept."""
        if force_reinit and self._differentiable:
            super().initialize(init, ctx, default_init, force_reinit)
        elif ctx is not None and context_list(ctx) != self.list_ctx():
            self.reset_ctx(ctx)


class TorchBlock(HybridBlock):
    """What `from_torch` returns. `module` is the module; a change to the weights of either is a change to both."""

    def __init__(self, module: nn.Module, prefix: str | None = None) -> None:
        if not isinstance(module, nn.Module):
            raise ArgumentTypeError(f"from_torch takes a torch.nn.Module, got {type(module).__name__}.")
        super().__init__(prefix)
        tensors = {**dict(module.named_parameters()), **dict(module.named_buffers())}
        for path, tensor in tensors.items():
            if nn.parameter.is_lazy(tensor):
                raise ArgumentError(f"from_torch: {path} has no shape yet. Call the module once first.")
            if tensor.requires_grad and not fits_an_array(tensor):
                raise ArgumentError(f"from_torch: Gluon cannot train {path}, a {tensor.dtype} on {tensor.device}.")
        self._runner = _Runner(module, [path for path, tensor in tensors.items() if fits_an_array(tensor)])
        for path in self._runner.paths:
            self._reg_params[path] = _SharedParameter(self.prefix + path.replace(".", "_"), module, path)
        own: ParameterDict = self.params
        own.update({parameter.name: parameter for parameter in self._reg_params.values()})

    @property
    def module(self) -> nn.Module:
        return self._runner.module

    def _alias(self) -> str:
        return "torch"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.module!r})"

    def __setstate__(self, saved: dict[str, object]) -> None:
        vars(self).update(saved)
        self._follow_module()

    def _follow_module(self) -> None:
        for parameter in self._reg_params.values():
            if isinstance(parameter, _SharedParameter):
                parameter._follow_module()

    def forward(self, *args: object, **kwargs: object) -> Any:
        """Call the module, with arrays wherever it takes and returns tensors."""
        leaves, layout = _structure.flatten((args, kwargs))
        if any(isinstance(leaf, Symbol) for leaf in leaves):
            raise UnsupportedError("A torch module cannot be part of a Symbol. Call the block on arrays.")
        arrays = [leaf for leaf in leaves if isinstance(leaf, NDArray)]
        if not arrays or any(isinstance(leaf, Tensor) for leaf in leaves):
            raise ArgumentTypeError("The block takes NDArrays. Use mx.nd.array() or interop.from_tensor().")
        self._follow_module()
        call = _Call(self._runner, layout, [_ARRAY if isinstance(x, NDArray) else pinned(x) for x in leaves])
        weights = [self._reg_params[path].data(arrays[0].context) for path in self._runner.paths]
        outputs = _dispatch.invoke(OPERATORS["torch_module"], arrays + weights, {"call": call})
        results, result_layout = call.first_result
        if any(result is not _ARRAY and result is not None for result in results):
            not_compilable("its torch module returns something other than tensors")
        return _structure.rebuild(result_layout, _filled(results, outputs if isinstance(outputs, list) else [outputs]))


def from_torch(module: nn.Module, prefix: str | None = None) -> TorchBlock:
    """A block that runs the module and shares its weights. The module trains when autograd is in train mode."""
    return TorchBlock(module, prefix)


_ARRAY = object()  # an array's place among the leaves of a structure


def _filled(leaves: list[object], arrays: Sequence[NDArray | Tensor]) -> list[object]:
    remaining = iter(arrays)
    return [next(remaining) if leaf is _ARRAY else leaf for leaf in leaves]


class _Runner:
    def __init__(self, module: nn.Module, paths: list[str]) -> None:
        self.module, self.paths = module, paths
        tensors = {**dict(module.named_parameters()), **dict(module.named_buffers())}
        self._scalars = {path for path in paths if not tensors[path].ndim}

    def __call__(
        self, args: tuple[object, ...], kwargs: dict[str, object], weights: Sequence[Tensor], training: bool
    ) -> object:
        given = {p: w.view(()) if p in self._scalars else w for p, w in zip(self.paths, weights, strict=True)}
        current = dict(given)
        with _running:
            modes = [(member, member.training) for member in self.module.modules()]
            self.module.train(training)
            try:
                result = torch.func.functional_call(self.module, current, args, kwargs)
            finally:
                for member, mode in modes:
                    member.training = mode
        for path, tensor in current.items():
            if tensor is not given[path]:  # the module has assigned to a buffer
                overwrite(given[path], tensor)
        return result


class _Call:
    """One use of a module: its arguments other than arrays, and how its result is put together."""

    def __init__(self, runner: _Runner, layout: _structure.Layout, leaves: list[object]) -> None:
        self.runner, self.layout, self.leaves = runner, layout, leaves
        self.first_result: Any = None

    def __repr__(self) -> str:
        return type(self.runner.module).__name__


@operator("torch_module", opaque=True, sized_by_data=True, aliasing=True, internal=True)
def _torch_module(*inputs: AnyTensor, call: Any, env: Env) -> Sequence[Tensor]:
    """A torch module, on its arguments and then its weights."""
    count = len(inputs) - len(call.runner.paths)
    with torch.set_grad_enabled(any(tensor.requires_grad for tensor in inputs)):
        copies = [tensor.clone() for tensor in inputs[:count]]  # for layers with inplace=True
        args, kwargs = _structure.rebuild(call.layout, _filled(call.leaves, copies))
        leaves, layout = _structure.flatten(call.runner(args, kwargs, inputs[count:], env.training))
    if call.first_result is None:
        call.first_result = [_ARRAY if isinstance(leaf, Tensor) else leaf for leaf in leaves], layout
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]
