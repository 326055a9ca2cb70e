"""The samplers of `npx.random`. A parameter is an attribute, or, where that is None, the next input."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._core.errors import ArgumentError
from ..._core.late_errors import refuse
from ..._core.transfers import beside
from ..attributes import Shape
from ..registry import Attrs, Env, operator
from ..support import expect_room


def _inputs_for(*names: str) -> Callable[[Attrs], list[str]]:
    return lambda attrs: ["input1", "input2"][: sum(getattr(attrs, name) is None for name in names)]


def _prepared(numbers: Any, inputs: Any, batch: Shape | None, dtype: torch.dtype) -> tuple[list[Any], tuple[int, ...]]:
    """The parameters, and the shape of a batch of draws for each of their elements."""
    arrays = [x.to(dtype) for x in inputs if x is not None]
    shape = (*(batch or ()), *torch.broadcast_shapes(*(x.shape for x in arrays)))
    expect_room(shape, dtype)
    return [arrays.pop(0) if number is None else number for number in numbers], shape


@operator("_npi_uniform_n", random=True, uses=_inputs_for("low", "high"))
def uniform_n(
    input1: Tensor | None = None,
    input2: Tensor | None = None,
    *,
    low: float | None,
    high: float | None,
    size: Shape | None = None,
    dtype: torch.dtype = torch.float32,
    env: Env,
) -> Tensor:
    """Uniform draws from [low, high)."""
    (start, end), shape = _prepared((low, high), (input1, input2), size, dtype)
    draws: Tensor = start + (end - start) * torch.rand(shape, dtype=dtype, device=env.device)
    return draws.detach()


@operator("_npi_normal_n", random=True, uses=_inputs_for("loc", "scale"))
def normal_n(
    input1: Tensor | None = None,
    input2: Tensor | None = None,
    *,
    loc: float | None,
    scale: float | None,
    size: Shape | None = None,
    dtype: torch.dtype = torch.float32,
    env: Env,
) -> Tensor:
    """Normal draws, through which gradients reach loc and scale."""
    (mean, spread), shape = _prepared((loc, scale), (input1, input2), size, dtype)
    checked = spread if isinstance(spread, Tensor) else torch.tensor(spread, device="cpu")
    refuse(checked < 0, checked, lambda _: ArgumentError("scale must not be negative."))
    draws: Tensor = mean + spread * torch.randn(shape, dtype=dtype, device=env.device)
    return draws


@operator(
    "_npi_bernoulli", random=True, uses=lambda attrs: ["input1"] if attrs.prob is None and attrs.logit is None else []
)
def bernoulli(
    input1: Tensor | None = None,
    *,
    prob: float | None,
    logit: float | None,
    is_logit: bool = False,
    size: Shape | None = None,
    dtype: torch.dtype = torch.float32,
    env: Env,
) -> Tensor:
    """1 with some probability, which may be given as a logit, and otherwise 0."""
    given = torch.tensor(logit if is_logit else prob, device="cpu") if input1 is None else input1.detach()
    chance = given.sigmoid() if is_logit else given
    refuse(~((chance >= 0) & (chance <= 1)), chance, lambda _: ArgumentError("prob must lie between 0 and 1."))
    shape = chance.shape if size is None else size
    expect_room(shape, dtype)
    draws = torch.rand(shape, device=env.device)
    return (draws < beside(chance, draws).expand(shape)).to(dtype)
