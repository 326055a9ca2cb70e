"""NumPy-mode sums of products."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from ..attributes import Shape
from ..registry import operator
from .reduction import sum_
from .shapes import diagonal
from .support import axes_of, promoted


def _contracted(kernel: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Torch multiplies no booleans, and integers on the CPU alone."""
    tensors = promoted(*operands)
    first = tensors[0]
    if first.is_floating_point():
        return kernel(*tensors)
    return kernel(*(x.long() if x.is_cpu else x.double() for x in tensors)).long().to(first.dtype)


def _expect_aligned(a: Tensor, b: Tensor) -> None:
    if a.shape[-1] != (size := b.shape[-min(b.ndim, 2)]):
        which = "second last" if b.ndim > 1 else "only"
        raise ArgumentError(f"the last axis of a has size {a.shape[-1]}, but the {which} axis of b has size {size}.")


@operator("_npi_matmul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The products of the matrices in the last two axes. The other axes broadcast."""
    if not a.ndim or not b.ndim:
        raise ArgumentError("both arrays need an axis. To multiply by a scalar, use *.")
    _expect_aligned(a, b)
    return a.matmul(b) if a.dtype is b.dtype and a.is_floating_point() else _contracted(torch.matmul, a, b)


@operator("_np_dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    """The sum of products over a's last axis and b's second last, or its only one. A scalar just multiplies."""
    if not a.ndim or not b.ndim:
        return torch.mul(*promoted(a, b))
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, a_axes_summed=(-1,), b_axes_summed=(-2,))


@operator("_npi_tensordot")
def tensordot(a: Tensor, b: Tensor, *, a_axes_summed: Shape, b_axes_summed: Shape) -> Tensor:
    """The sum of products over pairs of axes. The result has a's other axes, and then b's."""
    left, right = axes_of(a_axes_summed, a.ndim), axes_of(b_axes_summed, b.ndim)
    sizes = tuple(a.shape[each] for each in left), tuple(b.shape[each] for each in right)
    if sizes[0] != sizes[1]:
        raise ArgumentError(f"the summed axes must have equal sizes, got {sizes[0]} in a and {sizes[1]} in b.")
    return _contracted(lambda x, y: torch.tensordot(x, y, (list(left), list(right))), a, b)


@operator("_npi_tensordot_int_axes", fixed=("axes",))
def tensordot_by_count(a: Tensor, b: Tensor, *, axes: int) -> Tensor:
    """tensordot over as many of a's last axes and b's first."""
    if axes < 0:
        raise ArgumentError(f"axes must not be negative, got {axes}.")
    return tensordot(a, b, a_axes_summed=tuple(range(-axes, 0)), b_axes_summed=tuple(range(axes)))


@operator("_npi_einsum", count="num_args", aliasing=True)
def einsum(*data: Tensor, subscripts: str = "", optimize: int = 0) -> Tensor:
    """A sum of products in Einstein's notation. `optimize` is a hint that changes nothing."""
    return _contracted(lambda *operands: torch.einsum(subscripts, *operands), *data)


@operator("_np_trace")
def trace(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum along a diagonal across two axes."""
    return sum_(diagonal(data, offset=offset, axis1=axis1, axis2=axis2), axis=(-1,))


@operator("_npi_polyval")
def polyval(p: Tensor, x: Tensor) -> Tensor:
    """The polynomial with the coefficients p, highest first, at x."""
    if not p.ndim:
        raise ArgumentError("p must be a vector of coefficients.")
    p, x = promoted(p, x)
    total = torch.zeros_like(x)
    for coefficient in p.unbind():
        total = total * x + coefficient
    return total
