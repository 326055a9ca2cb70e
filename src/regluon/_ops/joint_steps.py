"""Update rules for many weights at once, on a GPU, where launching a small kernel costs more than running it.

Small weights with the same settings are laid end to end, updated as one array, and copied back.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .._core.torch_private import for_each
from .._core.transfers import tensor_on
from . import step_rules, update_rules

_LARGE = 1 << 20  # elements. The kernels of such a weight take longer than their launches
_MOST_JOINED = 1 << 24  # bounds the memory for the copies
_OWN_SETTING = {"nadam": 0, "langevin": 2}  # the position of one that differs from weight to weight
_NOT_ELEMENTWISE = ("group_adagrad",)

Settings = tuple[Any, ...]


@functools.lru_cache(maxsize=256)
def _ends(sizes: tuple[int, ...], device: torch.device) -> Tensor:
    return tensor_on(device, list(itertools.accumulate(sizes)))


class _Parts:
    """Where each weight lies in a joined array."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self.sizes, self.device = tuple(weight.numel() for weight in weights), weights[0].device

    def norms(self, joined: Tensor) -> Tensor:
        wide = torch.promote_types(joined.dtype, torch.float32)
        return torch.stack(for_each("norm", joined.split_with_sizes(self.sizes), 2, dtype=wide))

    def spread(self, values: Tensor) -> Tensor:
        """From a value for each weight, along the last axis, one for each element."""
        places = torch.arange(sum(self.sizes), device=self.device)
        return values.index_select(-1, torch.bucketize(places, _ends(self.sizes, self.device), right=True))


def _lamb(parts: _Parts, arrays: list[Tensor], settings: list[Settings]) -> Tensor:
    weight, (lr, wd, t, bounds, *others) = arrays[0], settings[0]
    direction = update_rules.lamb_direction(weight, arrays[1], arrays[2], arrays[3], wd, t, *others)
    trust = update_rules.trust_ratio(parts.norms(weight), parts.norms(direction), *bounds)
    return weight.addcmul_(direction, parts.spread(trust), value=-lr)


def _layerwise(parts: _Parts, arrays: list[Tensor], settings: list[Settings]) -> Tensor:
    rate, wd, ratio, *others = settings[0]
    if ratio:
        norms = parts.norms(arrays[0]), parts.norms(arrays[1])
        rate = parts.spread(rate * step_rules.RATIOS[ratio[0]](*norms, wd, others[-2], *ratio[1:]))
    descend: Callable[..., Tensor] = update_rules.sgd if len(arrays) == 2 else update_rules.sgd_momentum
    return descend(*arrays, rate, wd, *others)


def _nadam(parts: _Parts, arrays: list[Tensor], settings: list[Settings]) -> Tensor:
    weight, grad, mean, var = arrays
    rates = tensor_on(parts.device, [own[0] for own in settings], torch.promote_types(weight.dtype, torch.float32))
    of_grad, of_mean = parts.spread(rates.T)
    return step_rules.nadam(weight, grad, mean, var, (of_grad, of_mean), *settings[0][1:])


def _langevin(parts: _Parts, arrays: list[Tensor], settings: list[Settings]) -> Tensor:
    (weight, grad), (lr, wd, _, rescale, clip) = arrays, settings[0]
    noise = torch.empty_like(weight)
    for part, own in zip(noise.split_with_sizes(parts.sizes), settings, strict=True):
        part.normal_(0, math.sqrt(lr), generator=torch.Generator(parts.device).manual_seed(own[2]))
    return update_rules.sgd(weight, grad, lr / 2, wd, rescale, clip).add_(noise)


_FORMS = {
    "lamb": _lamb,
    "layerwise": _layerwise,
    "layerwise_momentum": _layerwise,
    "nadam": _nadam,
    "langevin": _langevin,
}


def _groups(rule: str, rows: list[Sequence[Tensor]], settings: Sequence[Settings]) -> Iterator[list[int]]:
    filling: dict[Any, tuple[list[int], int]] = {}
    repeats = len({row[0].data_ptr() for row in rows}) < len(rows)  # a weight that comes twice takes two steps
    for index, (row, own) in enumerate(zip(rows, settings, strict=True)):
        size = row[0].numel()
        if repeats or rule in _NOT_ELEMENTWISE or not 0 < size < _LARGE or any(x.shape != row[0].shape for x in row):
            yield [index]
            continue
        shared = tuple(value for position, value in enumerate(own) if position != _OWN_SETTING.get(rule))
        key = shared, *((x.dtype, x.device) for x in row)
        members, total = filling.pop(key, ([], 0))
        members.append(index)
        if total + size >= _MOST_JOINED:
            yield members
        else:
            filling[key] = members, total + size
    yield from (members for members, _ in filling.values())


def step_jointly(rule: str, apply: Callable[..., Tensor], arrays: Sequence[Tensor], settings: Sequence[Any]) -> None:
    """`arrays` are the weights, then their gradients, then each kind of state. `apply` updates one weight."""
    count = len(settings)
    rows = [arrays[index::count] for index in range(count)]
    for members in _groups(rule, rows, settings):
        if len(members) == 1:
            weight = rows[members[0]][0]
            if (result := apply(*rows[members[0]], *settings[members[0]])) is not weight:
                weight.copy_(result)
            continue
        columns = [[x.view(-1) for x in column] for column in zip(*(rows[index] for index in members), strict=True)]
        parts, joined = _Parts(columns[0]), [torch.cat(column) for column in columns]
        own = [settings[index] for index in members]
        joined[0] = _FORMS[rule](parts, joined, own) if rule in _FORMS else apply(*joined, *own[0])
        del columns[1], joined[1]  # the gradients stay as they are
        for column, whole in zip(columns, joined, strict=True):
            for_each("copy_", column, whole.split_with_sizes(parts.sizes))
