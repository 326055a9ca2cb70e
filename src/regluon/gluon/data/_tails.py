"""Finds the last transforms of a dataset that give the same values on a whole batch as on each image."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...ndarray._numpy import DENSE
from .._block import Block
from ._types import Indexable
from .dataset import Dataset, _LazyTransformDataset, _OnFirstField
from .vision.transforms import Cast, Compose, Normalize, ToTensor

_MOST_VALUES = 1 << 15  # a larger image is better off while it is still in the cache


def _is_untouched(block: Block, *kinds: type[Block]) -> bool:
    if type(block) not in kinds or block._forward_hooks or block._forward_pre_hooks or block._op_hooks:
        return False
    return vars(block).keys().isdisjoint(("forward", "hybrid_forward"))


def _in_turn(blocks: Sequence[Callable[[Any], Any]], x: object) -> object:
    for block in blocks:
        x = block(x)
    return x


def split_off_tail(dataset: Indexable) -> tuple[Dataset, _OnFirstField] | None:
    """The dataset without those transforms, and what applies them to a sample's fields or to a batch's."""
    if type(dataset) is not _LazyTransformDataset or type(dataset._fn) is not _OnFirstField:
        return None
    whole: Any = dataset._fn._fn
    blocks = list(whole._children.values()) if _is_untouched(whole, Compose) else [whole]
    first = len(blocks)
    while first and _is_untouched(blocks[first - 1], ToTensor, Normalize, Cast):
        first -= 1
    if first == len(blocks):
        return None
    head, tail = (_OnFirstField(functools.partial(_in_turn, part)) for part in (blocks[:first], blocks[first:]))
    return _LazyTransformDataset(dataset._data, head), tail


def are_small_images(images: Sequence[Any]) -> bool:
    return all(type(x) in DENSE and x._data.ndim == 3 and x._data.numel() <= _MOST_VALUES for x in images)
