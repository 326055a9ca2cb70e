"""Probability densities and likelihoods.

The parameters' shape must begin the sample's, whose further axes hold samples of the same distribution.
As in MXNet, a density's formula is applied without asking whether the sample lies in its support.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .._core.errors import ArgumentError, OutOfRangeError
from .attributes import Shape
from .distributions import working_dtype
from .registry import AnyTensor, Attrs, operator
from .support import expect_float, expect_rank, expect_shape


def _aligned(sample: Tensor, event_rank: int = 0, **parameters: Tensor) -> list[Tensor]:
    """The sample and the parameters, ready to broadcast, in at least float32."""
    expect_float("sample", sample)
    name, first = next(iter(parameters.items()))
    lead = first.ndim - event_rank
    batch, event = first.shape[:lead], first.shape[lead:]
    if sample.ndim < first.ndim or sample.shape[:lead] != batch or sample.shape[sample.ndim - event_rank :] != event:
        expected = ", ".join(map(str, (*batch, "...", *event)))
        raise ArgumentError(
            f"for {name} of shape {tuple(first.shape)}, sample must have shape ({expected}), got {tuple(sample.shape)}."
        )
    for name, parameter in parameters.items():
        expect_shape(name, parameter, first.shape)
    shape, dtype = batch + (1,) * (sample.ndim - first.ndim) + event, working_dtype(sample.dtype)
    return [sample.to(dtype), *(parameter.to(dtype).reshape(shape) for parameter in parameters.values())]


def _result(logarithm: Tensor, sample: Tensor, is_log: bool) -> Tensor:
    return (logarithm if is_log else logarithm.exp()).to(sample.dtype)


@operator("_random_pdf_uniform", "random_pdf_uniform")
def pdf_uniform(sample: Tensor, low: Tensor, high: Tensor, *, is_log: bool = False) -> Tensor:
    """The density of the uniform distribution between low and high, or its logarithm."""
    _, low, high = _aligned(sample, low=low, high=high)
    return _result(-(high - low).log(), sample, is_log).expand(sample.shape).contiguous()


@operator("_random_pdf_normal", "random_pdf_normal")
def pdf_normal(sample: Tensor, mu: Tensor, sigma: Tensor, *, is_log: bool = False) -> Tensor:
    """The normal density with mean mu and standard deviation sigma, or its logarithm."""
    x, mu, sigma = _aligned(sample, mu=mu, sigma=sigma)
    distance = (x - mu) / sigma
    return _result(
        torch.addcmul(-(sigma * math.sqrt(2 * math.pi)).log(), distance, distance, value=-0.5), sample, is_log
    )


@operator("_random_pdf_gamma", "random_pdf_gamma")
def pdf_gamma(sample: Tensor, alpha: Tensor, beta: Tensor, *, is_log: bool = False) -> Tensor:
    """The gamma density, or its logarithm. Here beta is the rate, whereas the samplers take it as the scale."""
    x, alpha, beta = _aligned(sample, alpha=alpha, beta=beta)
    return _result(torch.xlogy(alpha - 1, x) - beta * x + (alpha * beta.log() - alpha.lgamma()), sample, is_log)


@operator("_random_pdf_exponential", "random_pdf_exponential")
def pdf_exponential(sample: Tensor, lam: Tensor, *, is_log: bool = False) -> Tensor:
    """The exponential density with rate lam, or its logarithm."""
    x, lam = _aligned(sample, lam=lam)
    return _result(torch.addcmul(lam.log(), lam, x, value=-1), sample, is_log)


def _log_poisson(count: Tensor, lam: Tensor) -> Tensor:
    return torch.xlogy(count, lam) - lam - (count + 1).lgamma()


def _log_negative_binomial(count: Tensor, k: Tensor, p: Tensor) -> Tensor:
    ways = (count + k).lgamma() - (count + 1).lgamma()
    return ways + torch.xlogy(count, 1 - p) + (k * p.log() - k.lgamma())


@operator("_random_pdf_poisson", "random_pdf_poisson")
def pdf_poisson(sample: Tensor, lam: Tensor, *, is_log: bool = False) -> Tensor:
    """The Poisson probability of each count, or its logarithm. Counts get no gradient."""
    return _result(_log_poisson(*_aligned(sample.detach(), lam=lam)), sample, is_log)


@operator("_random_pdf_negative_binomial", "random_pdf_negative_binomial")
def pdf_negative_binomial(sample: Tensor, k: Tensor, p: Tensor, *, is_log: bool = False) -> Tensor:
    """The probability of each count of failures before k successes, or its logarithm. Counts get no gradient."""
    return _result(_log_negative_binomial(*_aligned(sample.detach(), k=k, p=p)), sample, is_log)


@operator("_random_pdf_generalized_negative_binomial", "random_pdf_generalized_negative_binomial")
def pdf_generalized_negative_binomial(sample: Tensor, mu: Tensor, alpha: Tensor, *, is_log: bool = False) -> Tensor:
    """The probability of each count given mean mu and dispersion alpha, or its logarithm. Counts get no gradient."""
    count, mu, alpha = _aligned(sample.detach(), mu=mu, alpha=alpha)
    # Float32 would lose a small alpha between two huge log-gammas. At 0 the distribution is Poisson's.
    plain, count, mu = alpha == 0, count.double(), mu.double()
    alpha = alpha.double().masked_fill(plain, 1)
    dispersed = _log_negative_binomial(count, 1 / alpha, 1 / (1 + mu * alpha))
    return _result(torch.where(plain, _log_poisson(count, mu), dispersed), sample, is_log)


@operator("_random_pdf_dirichlet", "random_pdf_dirichlet")
def pdf_dirichlet(sample: Tensor, alpha: Tensor, *, is_log: bool = False) -> Tensor:
    """The Dirichlet density of the points along the last axis, or its logarithm."""
    x, alpha = _aligned(sample, 1, alpha=alpha)
    normaliser = alpha.sum(-1).lgamma() - alpha.lgamma().sum(-1)
    return _result(torch.atleast_1d(torch.xlogy(alpha - 1, x).sum(-1) + normaliser), sample, is_log)


def _hawkes_shapes(attrs: Attrs, shape: Shape) -> dict[str, Shape]:
    batch, kinds = shape
    by_kind, by_sequence, by_event = (kinds,), (batch,), (batch, 0)
    shapes: dict[str, Shape] = {"alpha": by_kind, "beta": by_kind, "state": shape, "lags": by_event, "marks": by_event}
    return shapes | {"valid_length": by_sequence, "max_time": by_sequence}


def _decay(rates: Tensor, ages: Tensor) -> Tensor:
    """exp(-rate * age), kept from underflowing, which makes exp ten times slower."""
    return (rates * ages.to(rates.dtype)).neg_().clamp_min_(-80).exp_()


def _excitation(times: Tensor, marks: Tensor, rates: Tensor) -> Tensor:
    """For each event, the sum of exp(-rate * age) over earlier events with its mark. Events are sorted by mark."""
    same = marks[:, 1:] == marks[:, :-1]
    # total[i] = decay[i] * (total[i - 1] + 1), solved in log(n) passes that each double their reach.
    total = decay = functional.pad(_decay(rates[:, 1:], times.diff().abs_()) * same, (1, 0))
    reach = 1
    while reach < times.shape[1]:  # what rolls round the end meets a decay of 0
        total, decay = torch.addcmul(total, decay, total.roll(reach, 1)), decay * decay.roll(reach, 1)
        reach *= 2
    return total


@operator(
    "_contrib_hawkesll", outputs=2, output_names=("output", "out_state"), shapes=_hawkes_shapes, checks_values=True
)
def hawkesll(
    lda: Tensor,
    alpha: Tensor,
    beta: Tensor,
    state: Tensor,
    lags: Tensor,
    marks: AnyTensor,
    valid_length: AnyTensor,
    max_time: Tensor,
) -> tuple[Tensor, Tensor]:
    """The log-likelihood of each sequence of marked events under a Hawkes process, and its state at max_time.

    Mark k has intensity lda[k] + alpha[k] * beta[k] * state[k]. Its state decays at rate beta[k],
    and grows by 1 at each of its events. `lags` holds the times between events. No gradient flows through either state.
    """
    expect_float("lda", lda)
    expect_rank("lda", lda, 2)
    expect_rank("lags", lags, 2)
    given = alpha, beta, state, lags, marks, valid_length, max_time
    for (name, shape), tensor in zip(_hawkes_shapes(Attrs(), lda.shape).items(), given, strict=True):
        expect_shape(name, tensor, (len(lda), lags.shape[1]) if name in ("lags", "marks") else shape)
    kinds, state = lda.shape[1], state.detach()
    valid = torch.arange(lags.shape[1], device=lags.device) < valid_length.unsqueeze(1)
    marks = marks.long().where(valid, kinds - 1)  # so the padding stays at the end when sorted
    if not marks.is_meta and (outside := (marks < 0) | (marks >= kinds)).any():
        raise OutOfRangeError(f"marks must lie in [0, {kinds - 1}], got {int(marks[outside][0])}.")
    marks, order = marks.sort(dim=1, stable=True)
    times = lags.where(valid, 0).cumsum(1, dtype=torch.float64).gather(1, order)
    rates, end = beta.expand_as(lda).gather(1, marks), max_time.unsqueeze(1)

    before = _excitation(times, marks, rates) + state.gather(1, marks) * _decay(rates, times)
    intensity = torch.addcmul(lda.gather(1, marks), (alpha * beta).expand_as(lda).gather(1, marks), before)
    left = _decay(rates, (end - times) * valid) * valid
    final = (state * _decay(beta, end)).scatter_add(1, marks, left)
    integral = lda * end + alpha * (state.scatter_add(1, marks, valid.to(lda.dtype)) - final)
    return intensity.where(valid, 1).log().sum(1) - integral.sum(1), final.detach()
