"""Reductions, softmax and the normalizations, in the canonical form."""

from __future__ import annotations

import functools
import math

from ..._graph import Node
from ..._ops.batch_norm import as_recorded
from ..._ops.reduction import reduced_axes
from ..._ops.registry import OPERATORS, Attrs
from .arrangement import as_matrix, indices_of
from .shapes import Formula
from .table import Site, lowers
from .terms import Shape, Term

_VANISHING = 1e-24  # as in `_ops/softmax.py`


def _kept(shape: Shape, axes: Shape) -> Shape:
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def reduced(x: Term, axes: Shape, kind: str) -> Term:
    """The sum, mean or max, with axes of size 1 left in place."""
    b = x.builder
    shape = b.derive(_kept, x.shape, axes)
    if kind == "max":
        top = b.emit("reduce", [x], shape, [1])
        return top.pulls((x, lambda g: x.apply("equal", top) * g))  # each of a tie gets the whole gradient
    count: Formula = b.derive(lambda shape, axes: math.prod(shape[axis] for axis in axes), x.shape, axes)
    return x.sum_to(shape) if kind == "sum" else x.sum_to(shape) / count


def _reduces(node: Node, attrs: Attrs) -> bool:
    """Without an axis to reduce, the result would not be an array of its own."""
    return bool(reduced_axes(attrs.axis, len(node.inputs[0].shape), attrs.exclude))


@lowers("sum", "mean", "max", when=_reduces)
def reduction(site: Site, x: Term) -> Term:
    result = reduced(x, reduced_axes(site.attrs.axis, x.rank, site.attrs.exclude), site.node.op).reshape(site.shape)
    return result.copy() if result is x else result


@lowers("softmax", "log_softmax", indices=[1], when=lambda node, attrs: node.inputs[0].shape)
def softmax(site: Site, x: Term, length: Term | None = None) -> Term:
    b, axis, temperature = site.builder, site.attrs.axis, site.attrs.temperature
    is_logarithm, last = site.node.op == "log_softmax", (x.rank - 1,)
    rows = (x if temperature in (None, 1) else x / temperature).move(axis, -1)
    lengths = length and indices_of(site, 1, length, rows, -1, beyond=1)
    found = b.emit("softmax", [rows, lengths], rows.shape, [is_logarithm])
    output = found.move(-1, axis)  # the gradient reads this one, which the caller may hold

    def pullback(g: Term) -> Term:
        g, y = g.move(axis, -1), output.move(axis, -1)
        if is_logarithm:
            return (g - y.apply("exp") * reduced(g, last, "sum")).apply("shrunk", k=_VANISHING)
        return y * (g - reduced(g * y, last, "sum"))

    output.pulls((rows, pullback))
    is_handed_out = any(reader is None or reader.op == "own" for reader in site.readers)
    # With lengths, the imperative tape keeps an array of its own, which no later write reaches.
    return output.copy() if length and output.learns and is_handed_out else output


def _standardized(rows: Term, eps: float, gamma: Term, beta: Term, shape: Formula) -> Term:
    """Along the last axis, and then in `shape`, against which gamma and beta broadcast."""
    b, last = rows.builder, (rows.rank - 1,)
    mean, scale = b.emit_several("moments", [rows], [b.derive(_kept, rows.shape, last)] * 2, numbers=[eps])

    def unit() -> Term:
        return (rows.constant() - mean) * scale

    def for_rows(g: Term) -> Term:
        g, own = (g * gamma).reshape(rows.shape), unit()
        return (g - reduced(g, last, "mean") - own * reduced(g * own, last, "mean")) * scale

    output = unit().reshape(shape).apply("mul_add", gamma, beta)
    return output.pulls((rows, for_rows), (gamma, lambda g: g * unit().reshape(shape)), (beta, lambda g: g))


@lowers("LayerNorm", when=lambda node, attrs: not attrs.output_mean_var)
def layer_norm(site: Site, x: Term, gamma: Term, beta: Term) -> Term:
    rows = x.move(site.attrs.axis, -1)
    return _standardized(rows, site.attrs.eps, gamma, beta, rows.shape).move(-1, site.attrs.axis)


@lowers("InstanceNorm", "GroupNorm", when=lambda node, attrs: not getattr(attrs, "output_mean_var", False))
def group_norm(site: Site, x: Term, gamma: Term, beta: Term) -> Term:
    """Both have one gamma for each group."""
    rows = x.reshaped(lambda shape, groups: (shape[0], groups[0], math.prod(shape[1:]) // groups[0]), gamma.shape)
    gamma, beta = (each.reshaped(as_matrix, 1) for each in (gamma, beta))
    return _standardized(rows, site.attrs.eps, gamma, beta, rows.shape).reshape(site.shape)


def _is_alone(node: Node, attrs: Attrs) -> bool:
    op = OPERATORS[node.op]
    return not attrs.output_mean_var and as_recorded(op, node.attrs, node.training) is op


@lowers("BatchNorm", "_contrib_SyncBatchNorm", when=_is_alone, cost=2)
def batch_norm(site: Site, x: Term, gamma: Term, beta: Term, mean: Term, variance: Term) -> Term:
    axis, learnt = getattr(site.attrs, "axis", 1) % x.rank, None if site.attrs.fix_gamma else gamma
    if site.node.training and not site.attrs.use_global_stats:
        return _by_the_batch(site, x.move(axis, -1), learnt, beta).move(-1, axis)
    b, scale = site.builder, 1 / (variance.constant() + site.attrs.eps).apply("sqrt")
    factor = scale if learnt is None else scale * learnt.constant()
    shift = beta.constant() - mean.constant() * factor

    def along(each: Term) -> Term:
        return each.reshaped(lambda shape, after: (*shape, *[1] * after), x.rank - axis - 1)

    sources = along(gamma), along(beta)
    output = x.apply("mul_add", along(factor), along(shift))
    b.steps[-1].settings = [axis]  # so that the layer before it can take it in
    return output.pulls(
        (x, lambda g: g * along(scale if learnt is None else scale * learnt)),
        (learnt and sources[0], lambda g: (g * (x - along(mean))).sum_to(sources[0].shape) * along(scale)),
        (sources[1], lambda g: g),
    )


def _by_the_batch(site: Site, x: Term, gamma: Term | None, beta: Term) -> Term:
    b, shapes, eps = site.builder, [x.shape, beta.shape, beta.shape], [site.attrs.eps]
    output, mean, variance = b.emit_several("normalize", [x, gamma, beta], shapes, numbers=eps)
    if site.node.recording:
        site.statistics.append((site.node, mean, variance))

    @functools.cache
    def gradients(g: Term) -> list[Term]:
        return b.emit_several("normalize_gradient", [g, x, gamma, mean, variance], shapes, numbers=eps)

    return output.pulls(
        (x, lambda g: gradients(g)[0]), (gamma, lambda g: gradients(g)[1]), (beta, lambda g: gradients(g)[2])
    )
