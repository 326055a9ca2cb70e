"""Tensors as arrays, and arrays as tensors, in the same memory."""

from __future__ import annotations

from torch import Tensor

from .._core.context import CPU, Context
from .._core.dtypes import NUMPY_TYPE, name_of
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.writes import lent
from ..gluon import Block, Parameter, SymbolBlock
from ..ndarray import NDArray
from ..ndarray._exchange import shared


def to_tensor(array: NDArray) -> Tensor:
    """A tensor in the array's memory. It is on neither library's tape."""
    return shared(array)


def from_tensor(tensor: Tensor) -> NDArray:
    """An array in a contiguous tensor's memory. It is on neither library's tape."""
    if not isinstance(tensor, Tensor):
        raise ArgumentTypeError(f"from_tensor takes a torch tensor, got {type(tensor).__name__}. Use mx.nd.array().")
    context_of(tensor)
    if not tensor.is_contiguous():
        raise ArgumentError(f"from_tensor cannot share memory with strides {tensor.stride()}. Call contiguous() first.")
    return NDArray(tensor)


def fits_an_array(tensor: Tensor) -> bool:
    return tensor.dtype in NUMPY_TYPE and (tensor.is_cpu or tensor.is_cuda) and not tensor.is_sparse


def context_of(tensor: Tensor) -> Context:
    """Where an array of this tensor lives, if there can be one."""
    if not fits_an_array(tensor):
        raise ArgumentError(
            f"An NDArray cannot hold a {'sparse ' if tensor.is_sparse else ''}{name_of(tensor.dtype)} tensor on "
            f"{tensor.device}. Use a dense one of MXNet's types, on the CPU or a CUDA device."
        )
    return Context("gpu", tensor.device.index) if tensor.is_cuda else CPU


def lend(tensor: Tensor, parameter: Parameter) -> NDArray:
    """Make a tensor's memory the only copy of a Gluon parameter, which has at least one axis."""
    if not tensor.is_contiguous():
        tensor.data = tensor.data.contiguous()
    array = NDArray(lent(tensor.data.view(tensor.shape or (1,))), context_of(tensor))
    parameter._take_over(array)
    return array


def named_parameters(block: Block) -> dict[str, Parameter]:
    """By their place in the tree, as `save_parameters` names them; a SymbolBlock's as its graph does."""
    own = block.params if isinstance(block, SymbolBlock) else block._reg_params
    named = dict(own.items())
    placed = set(named.values()) | {each for child in block._tree() for each in child._reg_params.values()}
    named.update((name, each) for name, each in block.params.items() if each not in placed)
    for place, child in block._children.items():
        named.update((f"{place}.{name}", each) for name, each in named_parameters(child).items())
    return named
