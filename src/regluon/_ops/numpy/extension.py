"""The operators of `mx.npx` that have no classic twin, and the names of those that do."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from ..attributes import Shape
from ..registry import operator

# What `npx` calls the classic operators.
CLASSIC = {
    "activation": "Activation",
    "arange_like": "_contrib_arange_like",
    "batch_flatten": "Flatten",
    "batch_norm": "BatchNorm",
    "cast": "Cast",
    "convolution": "Convolution",
    "deconvolution": "Deconvolution",
    "dropout": "Dropout",
    "embedding": "Embedding",
    "fully_connected": "FullyConnected",
    "layer_norm": "LayerNorm",
    "leaky_relu": "LeakyReLU",
    "multibox_detection": "_contrib_MultiBoxDetection",
    "multibox_prior": "_contrib_MultiBoxPrior",
    "multibox_target": "_contrib_MultiBoxTarget",
    "pooling": "Pooling",
    "rnn": "RNN",
    "roi_pooling": "ROIPooling",
    "sequence_mask": "SequenceMask",
}
_ALIKE = """
    batch_dot erf erfinv gamma gammaln gather_nd log_softmax one_hot pick relu reshape_like shape_array sigmoid slice
    smooth_l1 softmax topk
"""
CLASSIC |= {name: name for name in _ALIKE.split()}


def classic_name(name: str) -> str:
    """The operator that a file means by a name such as `_npx_relu`."""
    short = name.removeprefix("_npx_")
    return name if short == name else short if short.startswith("_image_") else CLASSIC.get(short, name)


def _decoded(source: Sequence[int], codes: Sequence[int]) -> list[int]:
    target: list[int] = []
    axis, pending = 0, iter(codes)
    for code in pending:
        if code == -2:
            target.append(source[axis])
        elif code == -3:
            if source[axis] != 1:
                raise ArgumentError(f"code -3 drops an axis of size 1, and axis {axis} has size {source[axis]}.")
        elif code == -4:
            target += source[axis:]
            axis = len(source)
        elif code == -5:
            target.append(source[axis] * source[axis + 1])
            axis += 1
        elif code == -6:
            first, second, size = next(pending), next(pending), source[axis]
            first, second = (size // second if first == -1 else first), (size // first if second == -1 else second)
            if first * second != size or min(first, second) < 0:
                raise ArgumentError(f"code -6 cannot split an axis of size {size} into {first} and {second}.")
            target += (first, second)
        elif code < -6:
            raise ArgumentError(f"newshape may hold sizes and the codes -1 to -6, got {code}.")
        else:
            target.append(code)
        axis += code != -4
    return target


@operator("_npx_reshape", aliasing=True, fixed=("reverse",))
def reshape(a: Tensor, *, newshape: Shape, reverse: bool = False, order: Literal["C"] = "C") -> Tensor:
    """The same elements in another shape, which may hold codes. With `reverse`, both shapes are read from the right.

    -1 takes what is left over, -2 keeps an axis, -3 drops one of size 1, -4 keeps all the remaining axes,
    -5 joins the next two, and -6 splits the next into the two sizes that follow it.
    """
    try:
        return a.reshape(_decoded(a.shape[::-1], newshape[::-1])[::-1] if reverse else _decoded(a.shape, newshape))
    except ArgumentError:
        raise
    except (IndexError, StopIteration, ZeroDivisionError, RuntimeError):
        count = math.prod(a.shape)
        raise ArgumentError(f"newshape={newshape} does not fit the {count} elements of {tuple(a.shape)}.") from None


@operator("_npx_nonzero", sized_by_data=True)
def nonzero(x: Tensor) -> Tensor:
    """The positions of the elements that are not zero: a row for each, and a column for each axis."""
    return torch.atleast_1d(x).nonzero()


@operator("_npx_constraint_check", checks_values=True)
def constraint_check(input: Tensor, *, msg: str = "Constraint violated.") -> Tensor:
    """True if all elements are; otherwise a ValueError that says `msg`."""
    if not input.is_meta and not input.all():
        raise ArgumentError(msg)
    return torch.ones((), dtype=torch.bool, device=input.device)
