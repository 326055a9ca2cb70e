"""Dense layers, matrix products and attention, in the canonical form."""

from __future__ import annotations

import functools
import math

from ..._graph import Node
from ..._ops.registry import Attrs
from . import library
from .arrangement import as_matrix
from .shapes import Formula
from .table import Site, lowers
from .terms import Product, Shape, Term, bounds_along

_LARGE = 1 << 27  # multiplications


@functools.cache
def beats_torch() -> bool:
    """On large products. PyTorch multiplies with Intel's MKL, which is at its best only on Intel's processors."""
    return "GenuineIntel" not in library.processor()


def _is_ours(node: Node, depth: int) -> bool:
    return beats_torch() or math.prod(node.outputs[0].shape or ()) * depth < _LARGE


@lowers(
    "FullyConnected", cost=2, when=lambda node, attrs: node.inputs[0].shape and _is_ours(node, node.inputs[1].shape[1])
)
def dense(site: Site, data: Term, weight: Term, bias: Term | None = None) -> Term:
    return linear(data.reshaped(as_matrix, 1 if site.attrs.flatten else data.rank - 1), weight, bias, site.shape)


def linear(rows: Term, weight: Term, bias: Term | None, shape: Formula) -> Term:
    b = rows.builder
    output = b.product(rows, weight.constant().transposed, shape, bias)
    return output.pulls(
        (rows, lambda g: b.product(g.reshaped(as_matrix, -1), weight, rows.shape)),
        (weight, lambda g: Product(g.reshaped(as_matrix, -1), rows)),
        (bias, lambda g: g),
    )


def _multiplied(left: Term, right: Term) -> Term:
    b = left.builder
    shape = b.derive(lambda left, right: (*left[:-1], right[-1]), left.shape, right.shape)
    return b.product(left, right, shape).pulls(
        (left, lambda g: b.product(g, right.transposed, left.shape)),
        (right, lambda g: b.product(left.transposed, g, right.shape)),
    )


def _suits(node: Node, attrs: Attrs) -> bool:
    left, right = (value.shape for value in node.inputs)
    is_batch = node.op == "batch_dot"
    return (is_batch or len(left) == len(right) == 2) and _is_ours(node, left[-2 if attrs.transpose_a else -1])


@lowers("dot", "batch_dot", when=_suits, cost=2)
def matrix_product(site: Site, left: Term, right: Term) -> Term:
    if left.rank > 3:
        left, right = (x.reshaped(lambda shape: (math.prod(shape[:-2]), *shape[-2:])) for x in (left, right))
    left = left.transposed if site.attrs.transpose_a else left
    return _multiplied(left, right.transposed if site.attrs.transpose_b else right).reshape(site.shape)


def _split_heads(shape: Shape, heads: int, parts: int) -> Shape:
    return shape[0], shape[1] * heads, parts, shape[2] // (heads * parts)


def _by_head(site: Site, projections: Term, part: int, parts: int) -> Term:
    """The queries, the keys or the values, with the axes (batch * heads, length, size)."""
    whole = projections.reshaped(_split_heads, site.attrs.heads, parts)
    shape: Formula = site.builder.derive(lambda shape: (*shape[:2], 1, shape[3]), whole.shape)
    one = whole.slice(shape, bounds_along(4, 2, part))
    return one.reshaped(lambda shape: (*shape[:2], shape[3])).permute(1, 0, 2)


def _scores(queries: Term, keys: Term) -> Term:
    root: Formula = queries.builder.derive(lambda shape: math.sqrt(shape[-1]), queries.shape)
    return _multiplied(queries / root, keys.transposed)


@lowers("_contrib_interleaved_matmul_selfatt_qk", cost=2)
def self_attention_scores(site: Site, projections: Term) -> Term:
    return _scores(_by_head(site, projections, 0, 3), _by_head(site, projections, 1, 3))


@lowers("_contrib_interleaved_matmul_encdec_qk", cost=2)
def cross_attention_scores(site: Site, queries: Term, keys_values: Term) -> Term:
    return _scores(_by_head(site, queries, 0, 1), _by_head(site, keys_values, 0, 2))


@lowers("_contrib_interleaved_matmul_selfatt_valatt", "_contrib_interleaved_matmul_encdec_valatt", cost=2)
def attention_values(site: Site, projections: Term, attention: Term) -> Term:
    parts = 3 if "selfatt" in site.node.op else 2
    return _multiplied(attention, _by_head(site, projections, parts - 1, parts)).permute(1, 0, 2).reshape(site.shape)
