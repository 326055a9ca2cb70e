"""Ways round those of torch's CPU kernels that are not vectorised. They pay only on large arrays."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .support import with_gradient

_WORTHWHILE = 1 << 15  # elements
_PIECE = 1 << 17


def worthwhile(data: Tensor) -> bool:
    """Not on other devices, nor under Inductor, which writes its own loops."""
    return data.is_cpu and data.numel() >= _WORTHWHILE and not torch.compiler.is_compiling()


def pieces(data: Tensor) -> Sequence[Tensor]:
    """Parts along the first axis whose temporaries stay in a processor's cache, and need no fresh pages."""
    if data.numel() <= 2 * _PIECE or not worthwhile(data):
        return (data,)
    parts: Sequence[Tensor] = data.chunk(-(-data.numel() // (_PIECE * torch.get_num_threads())))
    return parts


def indicator(predicate: Callable[..., Tensor], lhs: Tensor, rhs: Tensor) -> Tensor:
    """A comparison's result as 1 and 0 in lhs's dtype. Writing bools, and converting them, is four times slower."""
    if worthwhile(lhs):
        return predicate(lhs.detach(), rhs.detach(), out=lhs.new_empty(0))
    return predicate(lhs, rhs).to(lhs.dtype)


def _transposed(matrices: Tensor) -> Tensor:
    batch, rows, columns = matrices.shape
    # Shuffling the channels of one channels-last pixel is a transposition, and has a vectorised kernel.
    pixels = matrices.reshape(batch, 1, 1, rows * columns).permute(0, 3, 1, 2)
    return torch.channel_shuffle(pixels, rows).reshape(batch, columns, rows)


# A batch of matrices, transposed into new memory, in half the time that contiguous() takes.
transposed: Callable[..., Tensor] = with_gradient(_transposed, lambda grad, output, matrices: transposed(grad))
