"""Fourier transforms and the count sketch: the parts of compact bilinear pooling."""

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .indexing import checked_indices
from .registry import AnyTensor, operator
from .support import expect_float, expect_room


def _transformable(data: Tensor) -> Tensor:
    expect_float("data", data)
    return data.float() if data.dtype.itemsize < 4 else data


@operator("_contrib_fft")
def fft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """The Fourier transform of the last axis, which doubles: real and imaginary parts alternate."""
    return torch.view_as_real(torch.fft.fft(_transformable(data))).flatten(-2).to(data.dtype)


@operator("_contrib_ifft")
def ifft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """The real part of the inverse of contrib.fft. It is not normalised: divide by the result's last size."""
    if data.shape[-1] % 2:
        raise ArgumentError(f"the last axis must hold (real, imaginary) pairs, but its size is {data.shape[-1]}.")
    pairs = _transformable(data)
    return torch.fft.ifft(torch.complex(pairs[..., 0::2], pairs[..., 1::2]), norm="forward").real.to(data.dtype)


@operator(
    "_contrib_count_sketch", shapes=lambda attrs, shape: {"h": (1, shape[-1]), "s": (1, shape[-1])}, checks_values=True
)
def count_sketch(data: Tensor, h: AnyTensor, s: Tensor, *, out_dim: int, processing_batch_size: int = 32) -> Tensor:
    """Shorten the last axis to out_dim: element i, times the sign s[i], is added to element h[i] of the result."""
    width = data.shape[-1]
    if out_dim < 1:
        raise ArgumentError(f"out_dim must be positive, got {out_dim}.")
    if h.numel() != width or s.numel() != width:
        raise ArgumentError(f"h and s must have shape {(1, width)}, one element for each along data's last axis.")
    shape = (*data.shape[:-1], out_dim)
    expect_room(shape, data.dtype)
    buckets = checked_indices(h.reshape(width), out_dim).expand(data.shape)
    return data.new_zeros(shape).scatter_add_(-1, buckets, data * s.detach().reshape(width))
