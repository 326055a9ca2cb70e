"""The optimizer updates of `contrib`, which take lists of weights and a plain number for rescale_grad."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from .._core.errors import ArgumentError
from .argument_types import Number
from .methods import Methods
from .namespaces import convenience


def _as_array(F: ModuleType, rescale_grad: Methods | Number) -> Methods:
    return rescale_grad if isinstance(rescale_grad, Methods) else F.full((1,), rescale_grad)


def _interleaved(**lists: Sequence[Methods]) -> list[Methods]:
    if not all(isinstance(arrays, (list, tuple)) for arrays in lists.values()):
        raise ArgumentError(f"{', '.join(lists)} must be lists of arrays. Put a single array in brackets.")
    if len({len(arrays) for arrays in lists.values()}) > 1:
        lengths = ", ".join(f"{len(arrays)} in {name}" for name, arrays in lists.items())
        raise ArgumentError(f"The lists must have one array for each weight, got {lengths}.")
    return [array for group in zip(*lists.values(), strict=True) for array in group]


@convenience("contrib.adamw_update")
def adamw_update(
    F: ModuleType,
    weight: Methods,
    grad: Methods,
    mean: Methods,
    var: Methods,
    rescale_grad: Methods | Number,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Methods | None = None,
    name: str | None = None,
    **kwargs: Any,
) -> Methods:
    """A step of Adam with decoupled weight decay, times eta. Skipped if rescale_grad is 0 or not finite."""
    inputs = weight, grad, mean, var, _as_array(F, rescale_grad)
    return F._internal._adamw_update(*inputs, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, out, name, **kwargs)


@convenience("contrib.mp_adamw_update")
def mp_adamw_update(
    F: ModuleType,
    weight: Methods,
    grad: Methods,
    mean: Methods,
    var: Methods,
    weight32: Methods,
    rescale_grad: Methods | Number,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Methods | None = None,
    name: str | None = None,
    **kwargs: Any,
) -> Methods:
    """adamw_update on weight32, a float32 copy of the weight, which is updated too."""
    inputs = weight, grad, mean, var, weight32, _as_array(F, rescale_grad)
    return F._internal._mp_adamw_update(*inputs, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, out, name, **kwargs)


@convenience("contrib.multi_adamw_update")
def multi_adamw_update(
    F: ModuleType,
    weights: Sequence[Methods],
    grads: Sequence[Methods],
    mean: Sequence[Methods],
    var: Sequence[Methods],
    rescale_grad: Methods | Number,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Methods | Sequence[Methods] | None = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """adamw_update for lists of arrays."""
    inputs = *_interleaved(weights=weights, grads=grads, mean=mean, var=var), _as_array(F, rescale_grad)
    attrs = {"lrs": lrs, "wds": wds, "etas": etas, "num_weights": size or len(weights)}
    return F._internal._multi_adamw_update(*inputs, **attrs, out=out, name=name, **kwargs)


@convenience("contrib.multi_mp_adamw_update")
def multi_mp_adamw_update(
    F: ModuleType,
    weights: Sequence[Methods],
    grads: Sequence[Methods],
    mean: Sequence[Methods],
    var: Sequence[Methods],
    weights32: Sequence[Methods],
    rescale_grad: Methods | Number,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Methods | Sequence[Methods] | None = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """mp_adamw_update for lists of arrays."""
    inputs = _interleaved(weights=weights, grads=grads, mean=mean, var=var, weights32=weights32)
    attrs = {"lrs": lrs, "wds": wds, "etas": etas, "num_weights": size or len(weights)}
    return F._internal._multi_mp_adamw_update(
        *inputs, _as_array(F, rescale_grad), **attrs, out=out, name=name, **kwargs
    )


@convenience("contrib.multi_lamb_update")
def multi_lamb_update(
    F: ModuleType,
    weights: Sequence[Methods],
    grads: Sequence[Methods],
    mean: Sequence[Methods],
    var: Sequence[Methods],
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Methods | Sequence[Methods] | None = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """A step of LAMB for lists of arrays."""
    inputs = _interleaved(weights=weights, grads=grads, mean=mean, var=var)
    attrs = {"learning_rates": lrs, "wds": wds, "step_count": step_count, "num_tensors": num_tensors or len(weights)}
    return F._internal._multi_lamb_update(*inputs, **attrs, out=out, **kwargs)


@convenience("contrib.multi_mp_lamb_update")
def multi_mp_lamb_update(
    F: ModuleType,
    weights: Sequence[Methods],
    grads: Sequence[Methods],
    mean: Sequence[Methods],
    var: Sequence[Methods],
    weights32: Sequence[Methods],
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Methods | Sequence[Methods] | None = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """multi_lamb_update on weights32, float32 copies of the weights, which are updated too."""
    inputs = _interleaved(weights=weights, grads=grads, mean=mean, var=var, weights32=weights32)
    attrs = {"learning_rates": lrs, "wds": wds, "step_count": step_count, "num_tensors": num_tensors or len(weights)}
    return F._internal._multi_mp_lamb_update(*inputs, **attrs, out=out, **kwargs)
