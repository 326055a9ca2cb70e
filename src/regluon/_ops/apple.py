"""Apple's GPU has no float64 and lacks some kernels. An operator that meets either runs on the CPU instead.

Operators are wrapped when that GPU is first used, so no other program pays for it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core import context
from .._core.errors import MXNetError, is_beyond_apple
from .registry import LISTENERS, OPERATORS, Operator

_HOST = torch.device("cpu")


def _on_the_host(op: Operator, fn: Callable[..., Any], inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    device = torch.device("mps", 0)
    if op.takes_env:
        attrs = {**attrs, "env": attrs["env"]._replace(device=_HOST)}
    inputs = [x.to(_HOST) if isinstance(x, Tensor) else x for x in inputs]
    with torch.random.fork_rng(devices=(), enabled=bool(op.random)):
        if op.random:  # the numbers follow the GPU's seed, and leave the CPU's alone
            torch.default_generator.manual_seed(int(torch.randint(1 << 62, (), device=device)))
        result = fn(*inputs, **attrs)
    return result.to(device) if isinstance(result, Tensor) else [x.to(device) for x in result]


def _add_fallback(op: Operator) -> None:
    if op.opaque or op.writes or op.aux or op.view:  # none of these can be run a second time, on copies
        return
    fn = op.fn

    @functools.wraps(fn)
    def with_fallback(*inputs: Any, **attrs: Any) -> Any:
        try:
            return fn(*inputs, **attrs)
        except (RuntimeError, TypeError) as error:
            cause = error.__context__ if isinstance(error, MXNetError) else error  # `moved` rewords torch's
            if not (isinstance(cause, Exception) and is_beyond_apple(cause)):
                raise
        return _on_the_host(op, fn, inputs, attrs)

    op.fn = with_fallback


def _prepare(kind: str) -> None:
    if kind == "mps":
        LISTENERS.append(_add_fallback)
        for op in set(OPERATORS.values()):
            _add_fallback(op)


context.BEFORE_FIRST_GPU.append(_prepare)
