"""Gives a graph's names to the weights that Gluon's `save_parameters` named by their place, as `features.0.weight`.

Nothing in the files links the two, so a layer is matched only where its shapes or a numbered sequence leave no doubt.
"""

from __future__ import annotations

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .._core.errors import MXNetError, UsageError
from .._graph import Value, upstream
from .._ops.relations import Pattern
from ..ndarray import NDArray
from ._infer import propagate
from ._variables import weights_among

Layers = dict[str, dict[str, Pattern | None]]  # for each layer, the shapes of its "weight", "bias" and so on


def matched(heads: Sequence[Value], arrays: Mapping[str, NDArray], source: str) -> Mapping[str, NDArray]:
    """The arrays under the graph's names. Those from any other kind of file come back as they are."""
    nodes = upstream(heads)
    learned = weights_among(nodes)
    weights = {str(node.name): node.outputs[0] for node in nodes if node in learned}
    if not arrays or not weights or any(key in weights or key.startswith(("arg:", "aux:")) for key in arrays):
        return arrays
    shared = os.path.commonprefix(list(weights))  # noqa: RUF071  (a SymbolBlock saves its names without it)
    if all(shared + key in weights for key in arrays) and len(arrays) == len(weights):
        return {shared + key: array for key, array in arrays.items()}
    if not all("." in key or any(name.endswith(f"_{key}") for name in weights) for key in arrays):
        return arrays
    saved: Layers = defaultdict(dict)
    for key, array in arrays.items():
        place, _, kind = key.rpartition(".")
        saved[place][kind] = array.shape
    try:
        pairs = _pairs(_layers(heads, weights, {kind for layer in saved.values() for kind in layer}), saved)
        renamed = {
            f"{layer}_{kind}": arrays[f"{place}.{kind}".removeprefix(".")]
            for layer, place in pairs.items()
            for kind in saved[place]
        }
        propagate(heads, {name: array.shape for name, array in renamed.items()})
    except MXNetError as error:
        raise UsageError(
            f"{source} is from Gluon's save_parameters, which names weights by their place, as {next(iter(arrays))!r}. "
            f"They cannot be matched to the graph's: {str(error).splitlines()[0]}\n"
            "  Build the block in Python, call load_parameters, and export() it."
        ) from None
    return renamed


def _layers(heads: Sequence[Value], weights: Mapping[str, Value], kinds: set[str]) -> Layers:
    """In the order in which the graph reads them."""
    known = propagate(heads, {})
    layers: Layers = defaultdict(dict)
    for name, value in weights.items():
        kind = max((kind for kind in kinds if name.endswith(f"_{kind}")), key=len, default=None)
        if kind is None:
            raise MXNetError(f"nothing there suits {name!r}.")
        layers[name.removesuffix(f"_{kind}")][kind] = known.get(value)
    return layers


def _fits(wanted: Mapping[str, Pattern | None], shapes: Mapping[str, Pattern | None]) -> bool:
    def agree(pattern: Pattern | None, shape: Pattern | None) -> bool:
        if pattern is None or shape is None:
            return True
        return len(pattern) == len(shape) and all(a in (None, b) for a, b in zip(pattern, shape, strict=True))

    return wanted.keys() == shapes.keys() and all(agree(wanted[kind], shapes[kind]) for kind in wanted)


def _pairs(layers: Layers, saved: Layers) -> dict[str, str]:
    if len(layers) != len(saved):
        raise MXNetError(f"it has {len(saved)} layers with weights, and the graph {len(layers)}.")
    places = sorted(saved, key=_counting)
    options = {layer: [place for place in places if _fits(wanted, saved[place])] for layer, wanted in layers.items()}
    pairs: dict[str, str] = {}
    while options:
        # The layer with the fewest options goes first, with all that have just the same.
        layer = min(options, key=lambda layer: len(options[layer]))
        if not (choices := options[layer]):
            raise MXNetError(f"nothing there suits the layer {layer!r}.")
        rivals = [other for other in options if options[other] == choices]
        if len(rivals) < len(choices):
            rivals = [other for other in options if not set(options[other]).isdisjoint(choices)]
            choices = [place for place in places if any(place in options[other] for other in rivals)]
        in_order = rivals == sorted(rivals, key=_counting) and all(map(_follows, itertools.pairwise(choices)))
        if not in_order or len(rivals) != len(choices):
            raise MXNetError(f"{layer!r} could be any of {', '.join(map(repr, choices[:3]))}.")
        for rival, place in zip(rivals, choices, strict=True):
            if place not in options.pop(rival):
                raise MXNetError(f"{place!r} does not suit the layer {rival!r}.")
            pairs[rival] = place
        taken = set(choices)
        options = {other: [place for place in left if place not in taken] for other, left in options.items()}
    return pairs


def _counting(name: str) -> list[str]:
    """Sorts dense10 after dense9."""
    return [part.zfill(12) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _follows(places: tuple[str, str]) -> bool:
    """Whether two places part ways in a Sequential, which runs its children in the order of their numbers."""
    steps = zip(*(place.split(".") for place in places), strict=False)
    return next((a.isdecimal() and b.isdecimal() for a, b in steps if a != b), False)
