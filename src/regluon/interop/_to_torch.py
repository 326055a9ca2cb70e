"""A Gluon block as a torch module."""

from __future__ import annotations

import contextlib
import functools
import keyword
import re
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._core import moving
from .._core.dtypes import NUMPY_TYPE
from .._core.errors import ArgumentTypeError, UnsupportedError
from .._core.modes import using
from .._core.torch_private import saved_tensors_are_hooked
from .._core.writes import lent, overwrite
from ..gluon import Block, Parameter, rnn
from ..ndarray import NDArray, _structure
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, OpCall, Tracer, traced_by
from ..ndarray._numpy import in_mode
from ..ndarray._tape import Step, for_recording
from . import _torch_export
from ._arrays import context_of, fits_an_array, lend, named_parameters

_borrowing = threading.RLock()  # held while blocks' parameters stand for a module's tensors


def to_torch(block: Block) -> GluonModule:
    """A torch module that runs the block and shares its weights. Like a block, it starts out predicting."""
    return GluonModule(block)


def _refusal(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} would have no effect: the submodules from to_torch only hold weights, and the Gluon block does the "
        "computing. Change the block itself, or get real layers with interop.export_source(block, 'model.py', x)."
    )


class _Sealed(nn.Module):
    """Its submodules mirror a block, so none can be added, replaced or removed."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "parametrizations" and (isinstance(value, nn.Module) or name in vars(self).get("_modules", ())):
            self.add_module(name, value)
        else:
            super().__setattr__(name, value)

    def add_module(self, name: str, module: nn.Module | None) -> None:
        if module is None or self._modules.get(name) is not module:
            raise _refusal(f"Setting the submodule {name!r}")

    def __delattr__(self, name: str) -> None:
        if isinstance(self._modules.get(name), Weights):
            raise _refusal(f"Deleting the submodule {name!r}")
        super().__delattr__(name)


class Weights(_Sealed):
    """The parameters and buffers of one of the block's children. They are run by the module at the top."""

    def forward(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _refusal("Calling a submodule")

    def train(self, mode: bool = True) -> Self:
        if mode != self.training:
            raise _refusal(f"{'train' if mode else 'eval'}() on a submodule")
        return self

    def _refuse_hook(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _refusal("A hook on a submodule")

    register_forward_hook = register_forward_pre_hook = register_backward_hook = _refuse_hook
    register_full_backward_hook = register_full_backward_pre_hook = _refuse_hook


class _Imperative(Tracer):
    """Under it every call runs the same kernels, whether or not the block has been compiled since the last."""

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        return proceed(call, rest)


@dataclass
class _Link:
    """A Gluon parameter, the places of its tensor, and the array through which the two last shared memory."""

    parameter: Parameter
    array: NDArray
    places: list[tuple[nn.Module, str]]

    @property
    def tensor(self) -> Tensor:
        tensor: Tensor = getattr(*self.places[0])
        return tensor

    def shares(self, tensor: Tensor) -> bool:
        return tensor.device == self.array._data.device and tensor.is_set_to(self.array._data)


class GluonModule(_Sealed):
    """What `to_torch` returns. `block` is the block; a change to the weights of either is a change to both."""

    def __init__(self, block: Block) -> None:
        if not isinstance(block, Block):
            raise ArgumentTypeError(
                f"to_torch takes a Gluon block, got {type(block).__name__}. Wrap a Symbol in gluon.SymbolBlock."
            )
        super().__init__()
        self.block = block
        self._links: list[_Link] = []
        links: dict[Parameter, _Link] = {}
        for name, parameter in named_parameters(block).items():
            if parameter in links:
                tensor = links[parameter].tensor
            else:
                with using(in_block=False):
                    links[parameter] = _Link(parameter, parameter.list_data()[0], [])
                tensor = lent(links[parameter].array._data.data)
                if parameter._differentiable and tensor.is_floating_point():
                    tensor = nn.Parameter(tensor, parameter.grad_req != "null")
            links[parameter].places.append(self._register(name, tensor))
        self._links += links.values()
        self.register_load_state_dict_post_hook(_after_loading)
        self.eval()
        _watch_optimizers(self)

    def _register(self, path: str, tensor: Tensor) -> tuple[nn.Module, str]:
        """A name that a torch module already has, such as "train", gets an underscore.

        So do keywords, quotation marks, backslashes and line ends, since torch pastes names into Python source.
        """
        owner: nn.Module = self
        *parents, name = re.sub(r"[\"'\\\x00-\x1f]", "_", path).split(".")
        for part in parents:
            while not part or keyword.iskeyword(part) or (hasattr(owner, part) and part not in owner._modules):
                part += "_"
            if part not in owner._modules:
                owner._modules[part] = Weights()
            owner = owner.get_submodule(part)
        while not name or keyword.iskeyword(name) or hasattr(owner, name):
            name += "_"
        if isinstance(tensor, nn.Parameter):
            owner.register_parameter(name, tensor)
        else:
            owner.register_buffer(name, tensor)
        return owner, name

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def __repr__(self) -> str:
        inner = repr(self.block).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {inner}\n)"

    # Staying in one memory, when either side replaces its weights.

    def _follow_block(self) -> None:
        for link in self._links:
            array = next(iter(link.parameter._arrays.values()), link.array)
            if array is not link.array:
                link.array, link.tensor.grad = array, None
                link.tensor.data = lent(array._data.data)

    def _lead_block(self) -> None:
        for link in self._links:
            for owner, name in link.places[1:]:  # torch moves each use of a shared buffer by itself
                setattr(owner, name, link.tensor)
            if fits_an_array(link.tensor) and not link.shares(link.tensor):
                link.array = lend(link.tensor, link.parameter)
            lent(link.array._data)
        self._spread(self._links)
        for member in self.block._tree():
            if isinstance(member, (rnn.RNN, rnn.LSTM, rnn.GRU)):  # they make their first states in this type
                member._dtype = next(iter(member._reg_params.values())).dtype

    @staticmethod
    def _spread(links: Iterable[_Link]) -> None:
        """The module shares a parameter's first copy. Those on other contexts follow it."""
        for link in links:
            for other in list(link.parameter._arrays.values())[1:]:
                overwrite(other._data, link.array._data)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Behind `to`, `cuda`, `double` and the like."""
        self._follow_block()
        super()._apply(fn, recurse)
        self._lead_block()
        return self

    def _save_to_state_dict(self, *args: Any) -> None:
        self._follow_block()
        super()._save_to_state_dict(*args)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._follow_block()
        super()._load_from_state_dict(*args)

    def __getstate__(self) -> dict[str, Any]:
        self._follow_block()
        saved: dict[str, Any] = super().__getstate__()
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._lead_block()
        _watch_optimizers(self)

    # Running it.

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the block, with tensors wherever it takes and returns arrays."""
        if torch.compiler.is_dynamo_compiling():  # which would lose its way in the dispatcher
            return torch.compiler.disable(self.forward)(*args, **kwargs)
        if torch.compiler.is_exporting():
            weights = {id(link.array): link.tensor for link in self._links}
            return _torch_export.trace(self.block, args, kwargs, weights, self.training)
        if torch.jit.is_tracing():  # it sees neither regluon's own kernels nor its writes, and would give garbage
            raise UnsupportedError("torch.jit.trace cannot follow a block. Use torch.export.export(module, args).")
        for name, module in self.named_modules():
            if module.training != self.training and isinstance(module, Weights):
                raise _refusal(f"A mode of its own for the submodule {name!r}")
        leaves, layout = _structure.flatten((args, kwargs))
        if any(isinstance(leaf, NDArray) or (hasattr(leaf, "__array_interface__") and leaf.ndim) for leaf in leaves):
            raise ArgumentTypeError("The module takes tensors. Use interop.to_tensor() or torch.from_numpy().")
        wants_gradients = torch.is_grad_enabled()
        # Operators keep small tensors between calls, which must be fit for a later backward pass.
        with torch.inference_mode(False), torch.set_grad_enabled(wants_gradients), _without_autocast(leaves):
            arrays = {
                id(leaf): in_mode(_as_array(leaf, wants_gradients)) for leaf in leaves if isinstance(leaf, Tensor)
            }
            args, kwargs = _structure.rebuild(layout, [arrays.get(id(leaf), leaf) for leaf in leaves])
            recording = self.training or wants_gradients  # BatchNorm keeps its statistics only while recording
            moves: list[moving.Move] = []
            modes = using(recording=recording, training=self.training, torchs_moves=moves)
            # Activation checkpointing runs the call again, and expects it to save the same tensors.
            tracer = _Imperative() if saved_tensors_are_hooked() else None
            with traced_by(tracer), self._borrowed(recording, wants_gradients), modes:
                result = self.block(*args, **kwargs)
                moving.make(moves)  # torch's modules do not wait for a backward pass
                return _structure.map_arrays(for_recording if wants_gradients else lambda x: x._data, result)

    @contextlib.contextmanager
    def _borrowed(self, recording: bool, wants_gradients: bool) -> Iterator[None]:
        """Let the block compute with the module's tensors, which `torch.func.functional_call` may have replaced."""
        with contextlib.ExitStack() as undo:
            with _borrowing:
                self._follow_block()
            pairs = [(link, link.tensor) for link in self._links]
            foreign = {id(link) for link, tensor in pairs if not link.shares(tensor)}
            if recording or foreign:
                undo.enter_context(_borrowing)
            for link, tensor in pairs:
                parameter, array = link.parameter, link.array
                if id(link) in foreign:
                    undo.callback(_hold, parameter, list(parameter._arrays.values()))
                    _hold(parameter, [_as_array(tensor, wants_gradients)])
                elif recording:
                    undo.callback(_put_on_tape, array, array._step, getattr(array, "_tracked", array._data))
                    _put_on_tape(array, Step(()) if wants_gradients and tensor.requires_grad else None, tensor)
            yield


def _watch_optimizers(module: GluonModule) -> None:
    if any(len(link.parameter._arrays) > 1 for link in module._links):
        handle = register_optimizer_step_post_hook(functools.partial(_after_step, weakref.ref(module)))
        weakref.finalize(module, handle.remove)


def _after_step(reference: weakref.ref[GluonModule], optimizer: torch.optim.Optimizer, *arguments: object) -> None:
    if (module := reference()) is not None:
        stepped = {id(tensor) for group in optimizer.param_groups for tensor in group["params"]}
        if any(id(link.tensor) in stepped for link in module._links):
            module._follow_block()
            module._spread(module._links)


def _after_loading(module: GluonModule, problems: Any) -> None:
    module._lead_block()


def _hold(parameter: Parameter, arrays: list[NDArray]) -> None:
    parameter._arrays.clear()
    parameter._arrays.update((array.context, array) for array in arrays)
    parameter._dtype = NUMPY_TYPE[arrays[0]._data.dtype]


def _put_on_tape(array: NDArray, step: Step | None, tensor: Tensor) -> None:
    array._step, array._tracked = step, tensor


def _as_array(tensor: Tensor, wants_gradients: bool) -> NDArray:
    context = context_of(tensor)
    tensor = tensor.clone(memory_format=torch.contiguous_format) if tensor.is_inference() else tensor.contiguous()
    array = NDArray(tensor.detach(), context)
    if wants_gradients and tensor.requires_grad:
        _put_on_tape(array, Step(()), tensor)
    return array


def _without_autocast(leaves: list[Any]) -> contextlib.AbstractContextManager[Any]:
    """MXNet's operators refuse mixed types."""
    device = next((leaf.device.type for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_cuda), "cpu")
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else contextlib.nullcontext()
