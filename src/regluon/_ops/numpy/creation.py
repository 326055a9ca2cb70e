"""NumPy-mode operators that make arrays."""

import torch
from torch import Tensor

from ..attributes import Shape
from ..registry import Env, operator
from ..support import expect_room


@operator("_npi_zeros")
def zeros(*, shape: Shape = (), dtype: torch.dtype = torch.float32, env: Env) -> Tensor:
    """An array of zeros."""
    expect_room(shape, dtype)
    return torch.zeros(shape, dtype=dtype, device=env.device)
