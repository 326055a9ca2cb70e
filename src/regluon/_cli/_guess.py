"""Finds input shapes that a graph and its weights accept. A file does not say what its model was trained on."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from .._core.errors import MXNetError
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import parse_shape
from .._ops.fused import FUSED
from .._ops.quantized_layers import FLOAT_OPERATORS
from .._ops.registry import OPERATORS
from ..symbol._infer import propagate

Shape = tuple[int, ...]
Shapes = dict[str, Shape]
_Family = Callable[[int], Shape]  # the shape for one free size

_IMAGE_SIZES = (224, 256, 112, 299, 512, 416, 300, 128, 96, 64, 48, 32, 28, 24)
_LENGTHS = (32, 128, 384, 512, 64, 256, 16)
_LARGEST = 2048
_MOST_DIVISORS = 40
_RANKS = (2, 3, 4, 5, 1)  # the first input has more than a batch


def _as_float_layer(node: Node) -> Node:
    """The plain layer with which a fused or an 8-bit one begins."""
    if node.op in FUSED:
        first = node.attrs["fusion"].steps[0]
        return Node(first.op, node.inputs, first.attrs, node.name)
    return Node(FLOAT_OPERATORS[node.op], node.inputs, node.attrs, node.name) if node.op in FLOAT_OPERATORS else node


def readers(heads: Sequence[Value], variable: Node) -> list[tuple[Node, str]]:
    """The nodes that a variable reaches up to the first layers with weights, each with the input's name."""
    reached, found = {variable}, []
    for node in upstream(heads):
        for position, value in enumerate(node.inputs):
            if value is not None and value.node in reached:
                layer = _as_float_layer(node)
                op = OPERATORS[layer.op]
                found.append((layer, op.input_name(position)))
                if not {"weight", "parameters"} & set(op.inputs) and not found[-1][1].endswith("length"):
                    reached.add(node)
    return found


def guess_shapes(
    heads: Sequence[Value], inputs: Mapping[str, Node], given: Shapes, weights: Shapes, stated: Shapes
) -> Shapes:
    """Shapes for all the inputs that are not given, or for none. The batch has size 1, unless that is fixed.

    `stated` are those from a description of the model, which count if the weights accept them.
    """
    variables = [node for node in upstream(heads) if node.op == VARIABLE]
    weights = {str(node.name): shape for node in variables if (shape := _declared(node))} | weights
    weights = {name: shape for name, shape in weights.items() if name not in inputs}
    batch = next((shape[0] for shape in given.values()), 1)
    fixed, free, declared, layers = dict(given), {}, {}, []
    for name, node in inputs.items():
        found = readers(heads, node)
        if name in given:
            continue
        if shape := _declared(node, batch):
            declared[name] = shape
        elif any(role.endswith("length") for _, role in found):
            fixed[name] = (batch,)
        elif not any(role.startswith("state") for _, role in found):  # those follow from the data
            free[name] = list(_families(found, weights, batch))
            layers.append(_first_layer(found))
    described = {name: (batch, *shape[1:]) for name, shape in stated.items() if name in inputs and name not in given}
    rebatched = {name: (batch, *shape[1:]) for name, shape in declared.items()}

    def attempts() -> Iterator[Shapes | None]:
        if described:
            yield _Search(heads, inputs, fixed, weights).fitting(described)
        for known in [rebatched] if declared == rebatched else [rebatched, declared]:
            search = _Search(heads, inputs, fixed | known, weights)
            if not all(layers):
                yield search.settled(list(free), batch, fill=False)
            if all(free.values()):
                for choice in range(max(map(len, free.values()), default=1)):
                    yield search.within({name: each[min(choice, len(each) - 1)] for name, each in free.items()})
            yield search.settled(list(free), batch, fill=False)
            if all(free.values()):
                yield search.settled(list(free), batch, fill=True)

    found_shapes = next(filter(None, attempts()), {})
    return {name: shape for name, shape in found_shapes.items() if name not in given}


def _first_layer(found: list[tuple[Node, str]]) -> Node | None:
    return next((node for node, _ in found if {"weight", "parameters"} & set(OPERATORS[node.op].inputs)), None)


def _declared(variable: Node, batch: int = 0) -> Shape | None:
    try:
        shape = parse_shape(variable.notes.get("__shape__", ()))
    except MXNetError:
        return None
    shape = tuple(size if size > 0 or axis else batch for axis, size in enumerate(shape))
    return shape if shape and min(shape) > 0 else None


def _families(found: list[tuple[Node, str]], weights: Shapes, batch: int) -> Iterator[_Family]:
    """The layouts to try, by the first layer that has weights."""
    layer = _first_layer(found)
    kind = layer.op if layer else ""
    weight = weights.get(str(layer.inputs[1].node.name), ()) if layer and len(layer.inputs) > 1 else ()
    if layer and layer.attrs.get("kernel"):
        axes, last = len(layer.attrs["kernel"]), str(layer.attrs.get("layout")).endswith("C")
        channels = [3, 1]
        if weight:
            groups = layer.attrs.get("num_group", 1)
            channels = [weight[0] if kind == "Deconvolution" else weight[-1 if last else 1] * groups]
        turned = any(node.op == "transpose" for node, _ in found)
        for count in channels:
            for at_end in (not last, last) if turned else (last,):
                yield _spatial(batch, count, axes, at_end)
    elif kind == "FullyConnected":
        if not weight:  # any width would do, and the count of parameters would be made up
            return
        if layer and not layer.attrs.get("flatten", True):
            yield lambda size: (batch, size, weight[1])
        yield lambda size: (batch, weight[1])
    elif kind == "RNN":
        yield lambda size: (32, batch, size)
        yield lambda size: (batch, 32, size)
    elif kind == "Embedding":
        yield lambda size: (batch, size)
        return
    yield _spatial(batch, 3, 2, False)


def _spatial(batch: int, channels: int, axes: int, channels_last: bool) -> _Family:
    return lambda size: (batch, *[size] * axes, channels) if channels_last else (batch, channels, *[size] * axes)


class _Search:
    def __init__(self, heads: Sequence[Value], inputs: Mapping[str, Node], fixed: Shapes, weights: Shapes) -> None:
        self._inputs, self._fixed, self._weights, self._heads = inputs, fixed, weights, heads

    def within(self, families: Mapping[str, _Family]) -> Shapes | None:
        """A customary size if one fits, or else the largest that does."""

        def shapes(size: int) -> Shapes:
            return {name: family(size) for name, family in families.items()}

        usual = _IMAGE_SIZES if any(len(shape) > 3 for shape in shapes(1).values()) else _LENGTHS
        if found := self.fitting(shapes(usual[0])):
            return found
        if shapes(1) != shapes(2):
            for size in [*usual[1:], *self._by_weights(shapes), *self._by_reshapes()]:
                if found := self.fitting(shapes(size)):
                    return found
        return None

    def settled(self, names: list[str], batch: int, fill: bool) -> Shapes | None:
        """For the lowest ranks at which inference finds the sizes. With `fill`, those that it leaves are customary."""
        if not self._weights:
            return None
        for first, rank in itertools.product((batch, 0), _RANKS[:-1] if names else ()):
            found = self._inferred({names[0]: (first, *[0] * (rank - 1))})
            for other in names[1:]:
                if found and other not in found:
                    ranked = [found | {other: (size, *[0] * (n - 1))} for n in _RANKS for size in (first, 0)]
                    found = next(filter(None, map(self._inferred, ranked)), None)
            while fill and found and (name := next((name for name in found if 0 in found[name]), None)):
                axis, sizes = found[name].index(0), list(found[name])
                sizes[axis] = batch if not axis else _IMAGE_SIZES[0] if len(sizes) > 3 else _LENGTHS[0]
                found = self._inferred(found | {name: tuple(sizes)})
            if found and len(found) == len(self._inputs) and all(map(all, found.values())):
                return found
        return None

    def _inferred(self, shapes: Shapes) -> Shapes | None:
        """The inputs whose ranks follow, with 0 for an open size. None if the shapes do not fit."""
        try:
            known = propagate(self._heads, self._weights | self._fixed | shapes)
        except MXNetError:
            return None
        values = {name: node.outputs[0] for name, node in self._inputs.items()}
        return {name: tuple(size or 0 for size in known[value]) for name, value in values.items() if value in known}

    def fitting(self, shapes: Shapes) -> Shapes | None:
        found = self._inferred(shapes)
        return found if found and len(found) == len(self._inputs) and all(map(all, found.values())) else None

    def _by_weights(self, shapes: Callable[[int], Shapes]) -> list[int]:
        """Larger inputs call for larger dense layers, so the size that the weights were made for can be bisected."""
        low, high = 1, _LARGEST
        while low < high and self._weights:
            middle = (low + high + 1) // 2
            low, high = (low, middle - 1) if self._too_large(shapes(middle)) else (middle, high)
        # Strides make a run of sizes fit, of which the trained one is usually round.
        return list(dict.fromkeys(low // step * step or low for step in (32, 16, 10, 4, 1))) if low < _LARGEST else []

    def _by_reshapes(self) -> list[int]:
        """A reshape to (-1, 340) takes only sizes that have to do with 340. The least of them makes one row."""
        targets = [
            node.attrs.get("newshape") or node.attrs.get("shape")
            for node in upstream(self._heads)
            if "reshape" in node.op.lower()
        ]
        counts = {math.prod(size for size in target if size > 0) for target in targets if isinstance(target, tuple)}
        return [size for size in range(2, _LARGEST) if any(count % size == 0 for count in counts)][:_MOST_DIVISORS]

    def _too_large(self, shapes: Shapes) -> bool:
        try:
            known = propagate(self._heads, self._fixed | shapes)
        except MXNetError:
            return False
        needed = {value.node.name: shape for value, shape in known.items() if value.node.op == VARIABLE}
        return any(
            math.prod(size or 0 for size in needed.get(name, (0,))) > math.prod(shape)
            for name, shape in self._weights.items()
        )
