"""NumPy-mode samplers. A parameter is an attribute; or, where that is None, the next input."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from ..._core.late_errors import refuse
from ..._core.transfers import tensor_on
from .. import distributions, sampling
from ..attributes import Floats, Shape
from ..registry import Attrs, Env, operator
from ..support import expect_room
from .support import floating, promoted

Input = Tensor | None
Size = Shape | None
Parameter = float | None
_FLOAT = torch.float32


def _traits(*parameters: str) -> dict[str, Any]:
    def uses(attrs: Attrs) -> tuple[str, ...]:
        return ("input1", "input2")[: sum(getattr(attrs, name) is None for name in parameters)]

    return {"random": True, "uses": uses}


def _settled(
    inputs: tuple[Input, ...], numbers: tuple[Parameter, ...], size: Size, dtype: torch.dtype, env: Env
) -> tuple[Any, ...]:
    """The shape to draw, and then each parameter as a tensor that broadcasts to it."""
    if not dtype.is_floating_point:
        raise ArgumentError("dtype must be floating point. Use astype(), or randint.")
    working, arrays = distributions.working_dtype(dtype), [x for x in inputs if x is not None]
    shape = _broadcast([tuple(x.shape) for x in arrays], size)
    expect_room(shape, dtype)
    given = iter(arrays)
    return shape, *(
        next(given).to(working) if number is None else tensor_on(env.device, number, working) for number in numbers
    )


def _broadcast(shapes: list[Shape], size: Size) -> Shape:
    if not shapes:
        return size or ()
    expect_room(size or (), torch.bool)
    point = torch.empty(())
    common = tuple(torch.broadcast_tensors(*(point.expand(shape) for shape in (*shapes, size or ())))[0].shape)
    if size is not None and common != size:
        raise ArgumentError(f"the parameters must broadcast to size={size}.")
    return common


def _expect_positive(name: str, value: Tensor, number: Parameter, or_zero: bool = True) -> None:
    if number is not None and not value.is_cpu:  # the host can tell at once
        value = torch.tensor(number, dtype=value.dtype, device="cpu")
    wanted = "at least 0" if or_zero else "positive"
    wrong = value < 0 if or_zero else value <= 0
    refuse(wrong, value, lambda got: ArgumentError(f"{name} must be {wanted}, got {got:g}."))


def _exponential(shape: Shape, like: Tensor) -> Tensor:
    """Never 0, so that it has a logarithm. On the CPU, torch's own sampler takes several times as long."""
    return like.new_empty(shape).uniform_().clamp_min_(torch.finfo(like.dtype).eps / 4).neg_().log1p_().neg_()


@operator("_npi_uniform", **_traits("low", "high"))
def uniform(
    input1: Input = None,
    input2: Input = None,
    *,
    low: Parameter,
    high: Parameter,
    size: Size = None,
    dtype: torch.dtype = _FLOAT,
    env: Env,
) -> Tensor:
    """Uniform draws from [low, high). The bounds get no gradient."""
    if low is not None and high is not None and low <= high:
        return sampling.random_uniform(low=low, high=high, shape=size or (), dtype=dtype, env=env).reshape(size or ())
    shape, start, end = _settled((input1, input2), (low, high), size, dtype, env)
    return distributions.uniform(shape, dtype, env.device, start.detach(), end.detach())


@operator("_npi_normal", **_traits("loc", "scale"))
def normal(
    input1: Input = None,
    input2: Input = None,
    *,
    loc: Parameter,
    scale: Parameter,
    size: Size = None,
    dtype: torch.dtype = _FLOAT,
    env: Env,
) -> Tensor:
    """Normal draws with mean loc and standard deviation scale."""
    if loc is not None and scale is not None and scale > 0:
        return sampling.random_normal(loc=loc, scale=scale, shape=size or (), dtype=dtype, env=env).reshape(size or ())
    shape, mean, deviation = _settled((input1, input2), (loc, scale), size, dtype, env)
    _expect_positive("scale", deviation, scale)
    return torch.addcmul(mean, mean.new_empty(shape).normal_(), deviation).to(dtype)


@operator("_npi_gamma", **_traits("shape", "scale"))
def gamma(
    input1: Input = None,
    input2: Input = None,
    *,
    shape: Parameter,
    scale: Parameter,
    size: Size = None,
    dtype: torch.dtype = _FLOAT,
    env: Env,
) -> Tensor:
    """Gamma draws. The parameters get no gradient."""
    drawn, alpha, beta = _settled((input1, input2), (shape, scale), size, dtype, env)
    _expect_positive("shape", alpha, shape)
    _expect_positive("scale", beta, scale)
    return distributions.gamma(drawn, dtype, env.device, alpha.detach(), beta.detach()).masked_fill_(alpha == 0, 0)


def _define_shifted(name: str, standard: Callable[[Shape, Tensor], Tensor]) -> None:
    def function(
        input1: Input = None, input2: Input = None, *, loc: Parameter, scale: Parameter, size: Size = None, env: Env
    ) -> Tensor:
        shape, middle, width = _settled((input1, input2), (loc, scale), size, _FLOAT, env)
        _expect_positive("scale", width, scale)
        return torch.addcmul(middle, standard(shape, middle), width)

    function.__doc__ = f"Draws from the {name} distribution."
    operator(f"_npi_{name}", **_traits("loc", "scale"))(function)


def _define_scaled(name: str, standard: Callable[[Tensor], Tensor]) -> None:
    def function(input1: Input = None, *, scale: Parameter = 1.0, size: Size = None, env: Env) -> Tensor:
        shape, width = _settled((input1,), (scale,), size, _FLOAT, env)
        _expect_positive("scale", width, scale)
        return standard(_exponential(shape, width)).mul(width)

    function.__doc__ = f"Draws from the {name} distribution."
    operator(f"_npi_{name}", **_traits("scale"))(function)


def _define_shaped(name: str, from_exponential: Callable[[Tensor, Tensor], Tensor]) -> None:
    def function(input1: Input = None, *, a: Parameter = None, size: Size = None, env: Env) -> Tensor:
        shape, exponent = _settled((input1,), (a,), size, _FLOAT, env)
        _expect_positive("a", exponent, a, or_zero=False)
        return from_exponential(_exponential(shape, exponent), exponent)

    function.__doc__ = f"Draws from the {name.removesuffix('d')} distribution."
    operator(f"_npi_{name}", **_traits("a"))(function)


_define_shifted("gumbel", lambda shape, like: _exponential(shape, like).log_().neg_())
_define_shifted("logistic", lambda shape, like: _exponential(shape, like).log_() - _exponential(shape, like).log_())
_define_scaled("exponential", lambda draws: draws)
_define_scaled("rayleigh", lambda draws: draws.mul_(2).sqrt_())
_define_shaped("weibull", lambda draws, a: draws.pow(a.reciprocal()))
_define_shaped("pareto", lambda draws, a: draws.div(a).expm1())
_define_shaped("powerd", lambda draws, a: draws.div(-a.detach()).exp())


@operator("_npi_random_randint", random=True)
def randint(*, low: int, high: int, shape: Shape = (), dtype: torch.dtype | None = None, env: Env) -> Tensor:
    """Uniform integers from [low, high)."""
    if dtype in (torch.int8, torch.uint8) and torch.iinfo(dtype).min <= low < high <= torch.iinfo(dtype).max + 1:
        return randint(low=low, high=high, shape=shape, env=env).to(dtype)
    return sampling.random_randint(low=low, high=high, shape=shape, dtype=dtype, env=env).reshape(shape)


@operator("_npi_choice", random=True, uses=lambda attrs: ("input1", "input2")[: (attrs.a is None) + attrs.weighted])
def choice(
    input1: Input = None,
    input2: Input = None,
    *,
    a: int | None,
    size: Size,
    replace: bool = True,
    weighted: bool = False,
    env: Env,
) -> Tensor:
    """Indices below `a`, or along the first input's first axis. If `weighted`, the last input holds their chances."""
    if a is None:
        if input1 is None or not input1.ndim:
            raise ArgumentError("a must be an integer, or an array with an axis.")
        a, input1 = len(input1), input2
    shape, chances = size or (), None if input1 is None else input1.detach().double()
    expect_room(shape, torch.int64)
    count = math.prod(shape)
    if chances is not None and chances.shape != (a,):
        raise ArgumentError(f"p must hold one probability for each of the {a} choices.")
    if not count or env.device.type == "meta":
        return torch.empty(shape, dtype=torch.int64, device=env.device)
    if chances is not None and not (chances.ge(0).all() and 0 < chances.sum() < math.inf):
        raise ArgumentError("p must hold probabilities that are not negative, and not all zero.")
    available = a if chances is None or replace else int(chances.count_nonzero())
    if available < (1 if replace else count):
        raise ArgumentError(f"cannot draw {count} from {available} choices{'' if replace else ' without replacement'}.")
    if chances is None and replace:
        return torch.randint(a, shape, device=env.device)
    if chances is None:
        return torch.randperm(a, device=env.device)[:count].clone().reshape(shape)
    if replace:
        drawn: Any = sampling.sample_multinomial(chances, shape=(count,), dtype=torch.int64)
    else:
        drawn = (chances / _exponential((a,), chances)).topk(count)[1]
    return torch.reshape(drawn, shape)


@operator("_npi_multinomial", random=True, uses=lambda attrs: ("a",) if attrs.pvals is None else ())
def multinomial(a: Input = None, *, n: int, pvals: Floats | None = None, size: Size = None, env: Env) -> Tensor:
    """How often each outcome comes up in n trials. The last one gets the probability that the others leave."""
    chances = torch.tensor(pvals, dtype=torch.float64, device=env.device) if a is None else a.detach().double()
    if chances.ndim != 1 or not len(chances) or n < 0:
        raise ArgumentError("pvals must be a vector of probabilities, and n must not be negative.")
    shape = (*(size or ()), len(chances))
    expect_room(shape, torch.int64)
    if chances.is_meta:
        return chances.new_empty(shape, dtype=torch.int64)
    rest = 1 - chances[:-1].sum(0, True)
    if not (chances.ge(0).all() and rest > -1e-6):
        raise ArgumentError("pvals must not be negative, and must not add up to more than 1.")
    # Halve the outcomes again and again: the work grows with neither n nor a Python loop over them.
    levels = (len(chances) - 1).bit_length()
    leaves = torch.cat([chances[:-1], rest.clamp(min=0), chances.new_zeros(2**levels - len(chances))])
    counts = chances.new_full((*shape[:-1], 1), n)
    for level in range(levels):
        halves = leaves.reshape(2**level, 2, -1).sum(2)
        left = torch.binomial(counts, (halves[:, 0] / halves.sum(1)).nan_to_num().expand_as(counts))
        counts = torch.stack([left, counts - left], -1).flatten(-2)
    return counts[..., : shape[-1]].long()


@operator("_npi_mvn_fallback", random=True)
def multivariate_normal(mean: Tensor, cov: Tensor, *, size: Size = None) -> Tensor:
    """Normal vectors. The leading axes of mean and cov broadcast, and `size` comes before them."""
    mean, cov = map(floating, promoted(mean, cov))
    if not mean.ndim or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise ArgumentError("mean must hold vectors in its last axis, and cov square matrices of that size.")
    shape = (*(size or ()), *_broadcast([tuple(mean.shape), tuple(cov.shape[:-1])], None))
    expect_room(shape, mean.dtype)
    wide = cov.to(distributions.working_dtype(cov.dtype))
    factor, failed = torch.linalg.cholesky_ex(wide)
    if not cov.is_meta and failed.any():
        values, vectors = torch.linalg.eigh(wide)
        if (values < -1e-5 * values.amax(-1, True)).any():
            raise ArgumentError("cov must be positive semidefinite.")
        factor = vectors * values.clamp(min=0).sqrt().unsqueeze(-2)
    noise = wide.new_empty(shape).normal_()
    return mean + torch.einsum("...ij,...j->...i", factor, noise).to(mean.dtype)
