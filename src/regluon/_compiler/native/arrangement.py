"""Operators that only move values, in the canonical form. Their results' shapes say most of what they do."""

from __future__ import annotations

import math
from typing import Any

from ..._graph import VARIABLE, Node
from ..._ops.brackets import ARRAY, spelled_out
from ..._ops.registry import OPERATORS, Attrs
from .table import INDEX_TYPES, Site, lowers
from .terms import Part, Shape, Term, bounds_along


@lowers("Dropout", "_copy", "Cast", "plain_layout", "view", cost=0)
def identity(site: Site, x: Term) -> Term:
    return x


@lowers("detach", cost=0)
def detach(site: Site, x: Term) -> Term:
    return x.constant()


@lowers("own", cost=0)
def own(site: Site, x: Term) -> Term:
    """Whatever leaves a region has memory of its own. Only the tape can tell whose it is."""
    maker = site.node.inputs[0].node
    is_borrowed = maker.op == VARIABLE or OPERATORS[maker.op].aliasing
    return x.copy() if is_borrowed and site.node.recording else x


@lowers("reshape_like", shapes_only=[1], cost=0)
@lowers("Reshape", "reshape_view", "Flatten", "expand_dims", "squeeze", free=["shape"], cost=0)
@lowers(
    "_np_reshape",
    "_npx_reshape",
    "_npi_expand_dims",
    "_np_squeeze",
    free=["newshape"],
    cost=0,
)
def reshape(site: Site, x: Term, like: Term | None = None) -> Term:
    return x.reshape(site.shape)


@lowers("broadcast_like", shapes_only=[1], cost=0)
@lowers("broadcast_to", "broadcast_axis", free=["shape", "size"], cost=0)
def broadcast(site: Site, x: Term, like: Term | None = None) -> Term:
    return x.broadcast(site.shape)


@lowers("transpose", cost=0)
def transpose(site: Site, x: Term) -> Term:
    return x.permute(*(axis % x.rank for axis in site.attrs.axes or reversed(range(x.rank))))


@lowers("SwapAxis", cost=0)
def swap_axes(site: Site, x: Term) -> Term:
    axes, first, second = list(range(x.rank)), site.attrs.dim1, site.attrs.dim2
    axes[first], axes[second] = axes[second], axes[first]
    return x.permute(*axes)


def _ranges(shape: Shape, key: tuple[Any, ...]) -> list[range]:
    entries = [entry for entry in spelled_out(key, len(shape)) if entry is not None]
    slices = [slice(*entry) if type(entry) is tuple else slice(entry, entry + 1 or None) for entry in entries]
    return [range(size)[part] for size, part in zip(shape, slices, strict=True)]


def _indexed(site: Site, x: Term, key: Any) -> Term:
    derive = site.builder.derive
    ranges = derive(_ranges, x.shape, key)
    shape = derive(lambda ranges: tuple(map(len, ranges)), ranges)
    bounds = derive(lambda ranges: (*(each.start for each in ranges), *(each.step for each in ranges)), ranges)
    return x.slice(shape, bounds).reshape(site.shape)


@lowers("getitem", "_np_getitem", free=["key"], when=lambda node, attrs: ARRAY not in attrs.key, cost=0)
def getitem(site: Site, x: Term) -> Term:
    return _indexed(site, x, site.attrs.key)


@lowers("slice", free=["begin", "end"], cost=0)
def slice_(site: Site, x: Term) -> Term:
    def key_of(begin: Shape, end: Shape, step: Shape) -> tuple[Any, ...]:
        return tuple(zip(begin, end, step or [None] * len(begin), strict=True))

    return _indexed(site, x, site.builder.derive(key_of, site.attrs.begin, site.attrs.end, site.attrs.step))


@lowers("slice_axis", free=["begin", "end"], cost=0)
def slice_axis(site: Site, x: Term) -> Term:
    def bounds(shape: Shape, axis: int, begin: int) -> Shape:
        return bounds_along(len(shape), axis, begin % shape[axis])

    return x.slice(site.shape, site.builder.derive(bounds, x.shape, site.attrs.axis % x.rank, site.attrs.begin))


@lowers("slice_like", shapes_only=[1], cost=0)
def slice_like(site: Site, x: Term, like: Term) -> Term:
    return x.slice(site.shape, bounds_along(x.rank, 0, 0))


@lowers("SliceChannel", cost=0)
def split(site: Site, x: Term) -> list[Term]:
    derive, axis, count = site.builder.derive, site.attrs.axis % x.rank, site.attrs.num_outputs
    shape = derive(
        lambda whole, axis, count: (*whole[:axis], whole[axis] // count, *whole[axis + 1 :]), x.shape, axis, count
    )
    parts = []
    for number, result in enumerate(site.shapes):
        site.builder.formulas.equate(result, site.shape)
        bounds = derive(
            lambda part, axis, number: bounds_along(len(part), axis, number * part[axis]), shape, axis, number
        )
        parts.append(x.slice(shape, bounds).reshape(result))
    return parts


def _all_have_one_rank(node: Node, attrs: Attrs) -> bool:
    return len({len(value.shape) for value in node.inputs}) == 1


@lowers("Concat", "_rnn_param_concat", when=_all_have_one_rank)
def concat(site: Site, *parts: Term) -> Term:
    return site.builder.join(parts, site.attrs.dim % parts[0].rank)


def _with_axis(shape: Shape, axis: int, size: int = 1) -> Shape:
    return (*shape[:axis], size, *shape[axis:])


@lowers("stack")
def stack(site: Site, *parts: Term) -> Term:
    axis = site.attrs.axis % site.shape.rank
    return site.builder.join([part.reshaped(_with_axis, axis) for part in parts], axis)


def _repeated(x: Term, axis: int, times: Any) -> Term:
    derive = x.builder.derive
    spread = x.reshaped(_with_axis, axis + 1).broadcast(derive(_with_axis, x.shape, axis + 1, times))
    return spread.reshaped(lambda shape, axis: (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]), axis)


@lowers("repeat", free=["repeats"], when=lambda node, attrs: attrs.axis is not None and len(node.inputs[0].shape) < 6)
def repeat(site: Site, x: Term) -> Term:
    return _repeated(x, site.attrs.axis % x.rank, site.attrs.repeats)


@lowers("UpSampling", when=lambda node, attrs: attrs.sample_type == "nearest" and len(node.inputs) == 1)
def upsample(site: Site, x: Term) -> Term:
    scale = site.attrs.scale
    return _repeated(_repeated(x.move(1, -1), 2, scale), 1, scale).move(-1, 1)


@lowers(
    "Pad", when=lambda node, attrs: attrs.mode == "constant" and attrs.constant_value == 0 and min(attrs.pad_width) >= 0
)
def pad(site: Site, x: Term) -> Term:
    bounds = (*site.attrs.pad_width[::2], *[1] * x.rank)
    return site.builder.scatter([Part(x, bounds)], site.shape).pulls((x, lambda g: g.slice(x.shape, bounds)))


def indices_of(site: Site, position: int, given: Term, data: Term, axis: int, beyond: int = 0) -> Term:
    """An input as indices into an axis of `data`, clipped to its last element or so many `beyond` it."""
    largest = site.builder.derive(lambda shape, axis, beyond: shape[axis] - 1 + beyond, data.shape, axis, beyond)
    kind = INDEX_TYPES.index(site.node.inputs[position].dtype)
    return site.builder.emit("indices", [given], given.shape, [kind], [largest])


def _rows(site: Site, table: Term, indices: Term) -> Term:
    b = site.builder
    return b.emit("take", [table, indices], site.shape).pulls(
        (table, lambda g: b.emit("put", [g, indices], table.shape))
    )


@lowers("Embedding", indices=[0], when=lambda node, attrs: not (attrs.sparse_grad and node.recording))
def embedding(site: Site, indices: Term, table: Term) -> Term:
    return _rows(site, table, indices_of(site, 0, indices, table, 0))


@lowers("take", indices=[1], when=lambda node, attrs: attrs.mode == "clip" and attrs.axis == 0)
def take(site: Site, table: Term, indices: Term) -> Term:
    return _rows(site, table, indices_of(site, 1, indices, table, 0))


@lowers("pick", indices=[1], when=lambda node, attrs: attrs.mode == "clip")
def pick(site: Site, data: Term, index: Term) -> Term:
    b, lines = site.builder, data.move(site.attrs.axis, -1)
    indices = indices_of(site, 1, index, lines, -1)
    picked = b.emit("pick", [lines, indices], site.shape)
    return picked.pulls((lines, lambda g: b.emit("unpick", [g, indices], lines.shape)))


def as_matrix(shape: Shape, leading: int) -> Shape:
    return math.prod(shape[:leading]), math.prod(shape[leading:])
