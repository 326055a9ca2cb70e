"""The groups of operators that both 16-bit types start from. Each function makes a new list, with every spelling."""

from __future__ import annotations

import re

from ...._ops.registry import OPERATORS, Operator

_NARROW = "Convolution Deconvolution FullyConnected RNN"
_HEADS = "SoftmaxOutput (Linear|Logistic|MAE)RegressionOutput SVMOutput MakeLoss make_loss"
# Patterns for names, without the prefixes that mx.np's and contrib's operators have.
_WIDE = " ".join(
    [
        # Their results outgrow 16 bits, or their gradients do near a pole.
        "exp expm1 log log2 log10 log1p square reciprocal rsqrt rcbrt sinh cosh tan arcsin arccos arctanh erfinv",
        "gamma gammaln r?power(_scalar)? hypot(_scalar)? broadcast_(power|hypot) r(div|true_divide)_scalar",
        # They add up many terms.
        "(nan|cum|square_)?sum (nan)?prod mean std var average norm moments logsumexp khatri_rao count_sketch i?fft",
        "linalg_.* (Layer|Instance|Group|SyncBatch)Norm L2Normalization LRN",
        # Probabilities and losses.
        "(log_)?softmax softmin SoftmaxActivation softmax_cross_entropy smooth_l1 CTCLoss WarpCTC hawkesll",
        f"random_pdf_.* IdentityAttachKLSparseReg {_HEADS}",
        # They hold positions or coordinates as floats, which float16 counts exactly only to 2048, and bfloat16 to 256.
        "argmax argmin argmax_channel argsort topk arange_like MultiBox.* box_.* bipartite_matching (Multi)?Proposal",
        "GridGenerator BilinearSampler SpatialTransformer .*Deformable.*",
        # The user's Python.
        "Custom",
    ]
)


def _matching(patterns: str) -> list[str]:
    pattern = re.compile(f"(_contrib_|_np[ix]?_|_)?({patterns.replace(' ', '|')})")
    return [name for name, op in OPERATORS.items() if not op.internal and pattern.fullmatch(op.name)]


def narrow() -> list[str]:
    return _matching(_NARROW)


def wide() -> list[str]:
    return _matching(_WIDE)


def wide_if() -> list[tuple[str, str, list[str]]]:
    return [("Activation", "act_type", ["softrelu"]), ("LeakyReLU", "act_type", ["elu", "selu"])]


def heads() -> list[str]:
    return _matching(_HEADS)


def _combines(op: Operator) -> bool:
    return not op.writes and (op.variadic or len(set(op.inputs) - op.free_dtype) > 1)


def others(combining: bool) -> list[str]:
    named = {*narrow(), *wide(), *(name for name, _, _ in wide_if())}
    return [name for name, op in OPERATORS.items() if not (op.internal or name in named) and _combines(op) == combining]
