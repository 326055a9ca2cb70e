"""Random samplers. Each distribution has three: from numbers, in another array's shape, and from arrays."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from . import distributions
from .attributes import Shape
from .registry import SHARED, Env, operator
from .support import expect_float, expect_room, expect_shape, with_gradient

Distribution = Callable[..., Tensor]
Dtype = torch.dtype | None  # saved graphs spell the default as "None"


def _float_dtype(dtype: Dtype) -> torch.dtype:
    if dtype is not None and not dtype.is_floating_point:
        raise ArgumentError(f"dtype must be floating point, got {name_of(dtype)}. Use astype(), or random.randint.")
    return dtype or torch.float32


def _created(draw: Distribution, shape: Shape, dtype: Dtype, env: Env, *parameters: float) -> Tensor:
    shape, dtype = shape or (1,), _float_dtype(dtype)
    expect_room(shape, dtype)
    return draw(shape, dtype, env.device, *parameters)


def _like(draw: Distribution, data: Tensor, *parameters: float) -> Tensor:
    expect_float("data", data)
    return draw(data.shape, data.dtype, data.device, *parameters)


def _for_each(draw: Distribution, shape: Shape, dtype: Dtype, **parameters: Tensor) -> Tensor:
    first, dtype = next(iter(parameters.values())), _float_dtype(dtype)
    for name, parameter in parameters.items():
        expect_shape(name, parameter, first.shape)
    whole, column = (*first.shape, *shape), first.shape + (1,) * len(shape)
    expect_room(whole, dtype)
    working = distributions.working_dtype(dtype)
    return draw(whole, dtype, first.device, *(x.detach().to(working).reshape(column) for x in parameters.values()))


def _paired(name: str) -> Callable[[Any, Shape], dict[str, Shape]]:
    return lambda attrs, shape: {name: shape}


@operator("_random_uniform", "random_uniform", "uniform", random=True, unsized=True)
def random_uniform(*, low: float = 0.0, high: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Uniform draws from [low, high)."""
    return _created(distributions.uniform, shape, dtype, env, low, high)


@operator("_random_uniform_like", random=True)
def uniform_like(data: Tensor, *, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Uniform draws from [low, high), in data's shape and dtype."""
    return _like(distributions.uniform, data, low, high)


@operator("_sample_uniform", "sample_uniform", random=True, shapes=_paired("high"))
def sample_uniform(low: Tensor, high: Tensor, *, shape: Shape = (), dtype: Dtype = None) -> Tensor:
    """Uniform draws from [low, high): `shape` of them for each element."""
    return _for_each(distributions.uniform, shape, dtype, low=low, high=high)


@operator("_random_normal", "random_normal", "normal", random=True, unsized=True)
def random_normal(*, loc: float = 0.0, scale: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Normal draws with mean loc and standard deviation scale."""
    return _created(distributions.normal, shape, dtype, env, loc, scale)


@operator("_random_normal_like", random=True)
def normal_like(data: Tensor, *, loc: float = 0.0, scale: float = 1.0) -> Tensor:
    """Normal draws with mean loc and standard deviation scale, in data's shape and dtype."""
    return _like(distributions.normal, data, loc, scale)


@operator("_sample_normal", "sample_normal", random=True, shapes=_paired("sigma"))
def sample_normal(mu: Tensor, sigma: Tensor, *, shape: Shape = (), dtype: Dtype = None) -> Tensor:
    """Normal draws with mean mu and standard deviation sigma: `shape` of them for each element."""
    return _for_each(distributions.normal, shape, dtype, mu=mu, sigma=sigma)


@operator("_random_gamma", "random_gamma", random=True, unsized=True)
def random_gamma(*, alpha: float = 1.0, beta: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Gamma draws with concentration alpha and scale beta."""
    return _created(distributions.gamma, shape, dtype, env, alpha, beta)


@operator("_random_gamma_like", random=True)
def gamma_like(data: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    """Gamma draws with concentration alpha and scale beta, in data's shape and dtype."""
    return _like(distributions.gamma, data, alpha, beta)


@operator("_sample_gamma", "sample_gamma", random=True, shapes=_paired("beta"))
def sample_gamma(alpha: Tensor, beta: Tensor, *, shape: Shape = (), dtype: Dtype = None) -> Tensor:
    """Gamma draws with concentration alpha and scale beta: `shape` of them for each element."""
    return _for_each(distributions.gamma, shape, dtype, alpha=alpha, beta=beta)


@operator("_random_exponential", "random_exponential", random=True, unsized=True)
def random_exponential(*, lam: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Exponential draws with rate lam."""
    return _created(distributions.exponential, shape, dtype, env, lam)


@operator("_random_exponential_like", random=True)
def exponential_like(data: Tensor, *, lam: float = 1.0) -> Tensor:
    """Exponential draws with rate lam, in data's shape and dtype."""
    return _like(distributions.exponential, data, lam)


@operator("_sample_exponential", "sample_exponential", random=True)
def sample_exponential(lam: Tensor, *, shape: Shape = (), dtype: Dtype = None) -> Tensor:
    """Exponential draws with rate lam: `shape` of them for each element."""
    return _for_each(distributions.exponential, shape, dtype, lam=lam)


@operator("_random_poisson", "random_poisson", random=True, unsized=True)
def random_poisson(*, lam: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Poisson counts with mean lam."""
    return _created(distributions.poisson, shape, dtype, env, lam)


@operator("_random_poisson_like", random=True)
def poisson_like(data: Tensor, *, lam: float = 1.0) -> Tensor:
    """Poisson counts with mean lam, in data's shape and dtype."""
    return _like(distributions.poisson, data, lam)


@operator("_sample_poisson", "sample_poisson", random=True)
def sample_poisson(lam: Tensor, *, shape: Shape = (), dtype: Dtype = None) -> Tensor:
    """Poisson counts with mean lam: `shape` of them for each element."""
    return _for_each(distributions.poisson, shape, dtype, lam=lam)


@operator("_random_negative_binomial", "random_negative_binomial", random=True, unsized=True)
def random_negative_binomial(*, k: int = 1, p: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Counts of failures before k successes, each of probability p."""
    return _created(distributions.negative_binomial, shape, dtype, env, k, p)


@operator("_random_negative_binomial_like", random=True)
def negative_binomial_like(data: Tensor, *, k: int = 1, p: float = 1.0) -> Tensor:
    """Counts of failures before k successes, each of probability p, in data's shape and dtype."""
    return _like(distributions.negative_binomial, data, k, p)


@operator("_sample_negative_binomial", "sample_negative_binomial", random=True, shapes=_paired("p"))
def sample_negative_binomial(k: Tensor, p: Tensor, *, shape: Shape = (), dtype: Dtype = None) -> Tensor:
    """Counts of failures before k successes, each of probability p: `shape` of them for each element."""
    return _for_each(distributions.negative_binomial, shape, dtype, k=k, p=p)


@operator("_random_generalized_negative_binomial", "random_generalized_negative_binomial", random=True, unsized=True)
def random_generalized_negative_binomial(
    *, mu: float = 1.0, alpha: float = 1.0, shape: Shape = (), dtype: Dtype = None, env: Env
) -> Tensor:
    """Counts with mean mu and variance mu + alpha * mu**2."""
    return _created(distributions.generalized_negative_binomial, shape, dtype, env, mu, alpha)


@operator("_random_generalized_negative_binomial_like", random=True)
def generalized_negative_binomial_like(data: Tensor, *, mu: float = 1.0, alpha: float = 1.0) -> Tensor:
    """Counts with mean mu and variance mu + alpha * mu**2, in data's shape and dtype."""
    return _like(distributions.generalized_negative_binomial, data, mu, alpha)


@operator(
    "_sample_generalized_negative_binomial",
    "sample_generalized_negative_binomial",
    random=True,
    shapes=_paired("alpha"),
)
def sample_generalized_negative_binomial(
    mu: Tensor, alpha: Tensor, *, shape: Shape = (), dtype: Dtype = None
) -> Tensor:
    """Counts with mean mu and variance mu + alpha * mu**2: `shape` of them for each element."""
    return _for_each(distributions.generalized_negative_binomial, shape, dtype, mu=mu, alpha=alpha)


@operator(
    "_random_randint",
    "random_randint",
    random=True,
    unsized=True,
    dtypes=lambda attrs, inputs: [attrs.dtype or torch.int32],
)
def random_randint(*, low: int, high: int, shape: Shape = (), dtype: Dtype = None, env: Env) -> Tensor:
    """Uniform integers from [low, high), int32 unless dtype is int64."""
    shape, dtype = shape or (1,), dtype or torch.int32
    if dtype not in (torch.int32, torch.int64):
        raise ArgumentError(f"dtype must be int32 or int64, got {name_of(dtype)}. Convert the result with astype().")
    if low >= high:
        raise ArgumentError(f"low must be less than high, which is never drawn; got {low} and {high}.")
    if low < torch.iinfo(dtype).min or high - 1 > torch.iinfo(dtype).max:
        advice = " Pass dtype='int64'." if dtype is torch.int32 else ""
        raise ArgumentError(f"[{low}, {high}) does not fit in {name_of(dtype)}.{advice}")
    expect_room(shape, dtype)
    return torch.randint(low, high, shape, dtype=dtype, device=env.device)


@operator(
    "_sample_multinomial",
    "sample_multinomial",
    random=True,
    outputs=lambda a: 1 + a.get_prob,
    fixed=("get_prob",),
    dtypes=lambda attrs, inputs: [attrs.dtype, SHARED],
)
def sample_multinomial(
    data: Tensor, *, shape: Shape = (), get_prob: bool = False, dtype: torch.dtype = torch.int32
) -> Tensor | tuple[Tensor, Tensor]:
    """Indices drawn in proportion to the probabilities along data's last axis: `shape` of them for each row.

    With `get_prob`, also the logarithms of the drawn probabilities, which have a gradient.
    """
    expect_float("data", data)
    classes, whole = data.shape[-1], (*data.shape[:-1], *shape) or (1,)
    if not classes:
        raise ArgumentError("data must hold at least one probability along its last axis.")
    if classes - 1 > _largest_index(dtype):
        raise ArgumentTypeError(f"{name_of(dtype)} cannot number {classes} classes. Pass dtype='int32'.")
    expect_room(whole, torch.int64)
    rows = data.reshape(-1, classes)
    # The running total must not drift over a large vocabulary. The CPU kernel keeps it in float64 by itself.
    precise = torch.float64 if data.is_cuda else distributions.working_dtype(data.dtype)
    totals = rows.detach().cumsum(1, dtype=precise).contiguous()
    points = torch.rand(len(rows), math.prod(shape), dtype=precise, device=data.device).mul_(totals[:, -1:])
    chosen = torch.searchsorted(totals, points, right=True).clamp_max_(classes - 1)
    indices = chosen.to(dtype).reshape(whole)
    return (indices, rows.gather(1, chosen).log().reshape(whole)) if get_prob else indices


def _largest_index(dtype: torch.dtype) -> float:
    if dtype.is_floating_point:
        return 2 / torch.finfo(dtype).eps
    return 1 if dtype is torch.bool else torch.iinfo(dtype).max


def _first_occurrences(draws: Tensor) -> Tensor:
    ordered, order = draws.sort(dim=1, stable=True)
    new = ordered.diff(prepend=ordered[:, :1] - 1) != 0
    return torch.empty_like(new).scatter_(1, order, new)


@operator("_sample_unique_zipfian", random=True, outputs=2, dtypes=[torch.int64] * 2)
def sample_unique_zipfian(*, range_max: int, shape: Shape = (), env: Env) -> tuple[Tensor, Tensor]:
    """Rows of distinct classes below range_max, and the number of draws that each row took.

    A draw is round(range_max ** u) - 1 for a uniform u, which is close to Zipf's law.
    """
    if len(shape) != 2:
        raise ArgumentError(f"shape must be (rows, classes in each), got {shape}.")
    expect_room(shape, torch.int64)
    rows, wanted = shape
    if wanted > range_max or range_max < 1:
        raise ArgumentError(f"cannot draw {wanted} distinct classes out of range_max={range_max}.")
    draws = torch.empty(rows, 0, dtype=torch.int64, device=env.device)
    if draws.is_meta or not rows * wanted:
        return draws.new_empty(shape), draws.new_zeros(rows)
    while True:
        more = torch.rand(rows, max(draws.shape[1], 2 * wanted + 8), dtype=torch.float64, device=env.device)
        draws = torch.cat([draws, more.mul_(math.log(range_max)).exp_().round_().long()], 1)
        found = _first_occurrences(draws).cumsum(1)
        if found[:, -1].min() >= wanted:
            break
    positions = torch.searchsorted(found, torch.arange(1, wanted + 1, device=env.device).repeat(rows, 1))
    return draws.gather(1, positions) - 1, positions[:, -1] + 1


def _refuse_gradient(grad: Tensor, output: Tensor, data: Tensor) -> Tensor:
    raise UnsupportedError("shuffle has no gradient. Shuffle indices instead, and use take(data, indices).")


_shuffled = with_gradient(lambda x: x.index_select(0, torch.randperm(len(x), device=x.device)), _refuse_gradient)


@operator("_shuffle", "shuffle", random=True)
def shuffle(data: Tensor) -> Tensor:
    """data with its first axis in a random order."""
    return _shuffled(data)
