"""Rules for operators that join, reduce or multiply arrays."""

from __future__ import annotations

from collections.abc import Sequence

from ..axes import distinct_axes
from ..support import axis_of
from .sizes import Shape, Size, alike, common_rank, equal, total
from .table import Site, broadcast_together, rule


def _joined(site: Site, axis: int) -> tuple[Size, list[Size]]:
    """The result's size along the axis, and its parts."""
    rank = common_rank(site.out, *site.inputs)
    columns = list(zip(*(shape.sizes for shape in (site.out, *site.inputs)), strict=True))
    whole, *parts = columns.pop(axis_of(axis, rank, "dim"))
    for sizes in columns:
        equal(*sizes)
    return whole, parts


@rule("Concat")
def concat(site: Site) -> None:
    total(*_joined(site, site.attrs.dim))


@rule("_npi_concatenate")
def concatenate(site: Site) -> None:
    if site.attrs.axis is None:
        site.out.ranked(1)
    else:
        total(*_joined(site, site.attrs.axis))


@rule("_rnn_param_concat")
def concat_weights(site: Site) -> None:
    """Only the first layer's input weights can be open, and those of its two directions are equally large."""
    whole, parts = _joined(site, site.attrs.dim)
    missing = [part for part in parts if part.value is None]
    if whole.value is not None and missing:
        each, odd = divmod(whole.value - sum(part.value or 0 for part in parts), len(missing))
        if not odd:
            equal(Size(each), *missing)
    total(whole, parts)


@rule("stack _npi_stack")
def stack(site: Site) -> None:
    if all(shape.rank is None for shape in site.inputs):
        site.source(gained=1)
    alike(*site.inputs)
    sizes = site.data.sizes
    sizes.insert(axis_of(site.attrs.axis, len(sizes) + 1), Size(len(site.inputs)))
    site.gives(sizes)


@rule("where")
def where(site: Site) -> None:
    condition, x, y = site.inputs
    if condition.rank is not None and condition.rank != 1:
        alike(condition, x)
    alike(x, y, site.out)
    if condition.rank == 1 or x.rank == 1:  # it chooses rows
        condition.match(x.sizes[:1])


@rule("amp_multicast")
def multicast(site: Site) -> None:
    for source, result in zip(site.inputs, site.outputs, strict=True):
        if source.rank is not None or result.rank is not None:
            alike(source, result)


@rule("""
    sum mean prod nansum nanprod max min logsumexp _square_sum norm argmax argmin moments
    _np_sum _np_prod _npi_mean _np_max _np_min _np_all _np_any _npi_var _npi_std _npi_argmax _npi_argmin
""")
def reduction(site: Site) -> None:
    attrs = vars(site.attrs)
    axis, keepdims, exclude = attrs.get("axis", attrs.get("axes")), attrs.get("keepdims"), attrs.get("exclude")
    named = (axis,) if isinstance(axis, int) else axis
    if named is None or (not named and not site.op.numpy):
        site.gives([Size(1) for _ in site.source()] if keepdims else [])
        return
    gained = 0 if keepdims else -len(named)
    sizes = site.data.sizes if exclude and not keepdims else site.source(gained)
    axes = distinct_axes(named, len(sizes))
    kept = [(position in axes) == bool(exclude) for position in range(len(sizes))]
    site.gives([size if stays else Size(1) for size, stays in zip(sizes, kept, strict=True) if stays or keepdims])


@rule("multi_sum_sq")
def sums_of_squares(site: Site) -> None:
    site.gives([Size(len(site.inputs))])


@rule("_histogram")
def histogram(site: Site) -> None:
    (counts,), (edges,) = (shape.ranked(1) for shape in site.outputs)
    if site.attrs.bin_cnt is None:
        site.input("bins").match([edges])
    else:
        counts.set(site.attrs.bin_cnt)
    total(edges, [counts, Size(1)])


@rule("argmax_channel")
def argmax_channel(site: Site) -> None:
    site.gives(site.data.sizes[:1] + site.data.sizes[2:])


def _contract(site: Site, left_axes: Sequence[int], right_axes: Sequence[int]) -> None:
    """The result has the axes that are not summed over: those of the first input, and then those of the second."""
    left, right = site.data.sizes, site.inputs[1].sizes
    summed = [(left[own], right[other]) for own, other in zip(left_axes, right_axes, strict=True)]
    for pair in summed:
        equal(*pair)
    site.gives([size for size in left + right if not any(size in pair for pair in summed)])


@rule("dot")
def dot(site: Site) -> None:
    for shape, other in (site.inputs, site.inputs[::-1]):
        # A result with one axis may come from two vectors, or from a vector and a matrix.
        if shape.rank is None and (len(other.sizes) > 1 or site.out.pattern not in ((None,), (1,))):
            shape.ranked(max(len(site.out.sizes) + 2 - len(other.sizes), 1))
    _contract(site, [0 if site.attrs.transpose_a else -1], [-1 if site.attrs.transpose_b else 0])


@rule("_np_dot")
def numpy_dot(site: Site) -> None:
    left, right = site.data.sizes, site.inputs[1].sizes
    if left and right:
        _contract(site, [-1], [-min(len(right), 2)])
    else:
        site.gives(left or right)


@rule("_npi_tensordot")
def tensordot(site: Site) -> None:
    _contract(site, site.attrs.a_axes_summed, site.attrs.b_axes_summed)


@rule("_npi_tensordot_int_axes")
def tensordot_by_count(site: Site) -> None:
    _contract(site, range(-site.attrs.axes, 0), range(site.attrs.axes))


def _matrices(shape: Shape, transposed: bool, row_axis: int) -> tuple[list[Size], Size, Size]:
    """The sizes that count the matrices, and each one's rows and columns."""
    batch = shape.sizes
    rows, columns = batch.pop(row_axis), batch.pop()
    return (batch, columns, rows) if transposed else (batch, rows, columns)


@rule("batch_dot _linalg_gemm2 _linalg_gemm")
def batch_dot(site: Site) -> None:
    common_rank(*site.inputs, site.out)
    row_axis = getattr(site.attrs, "axis", -2)
    left, rows, inner = _matrices(site.data, site.attrs.transpose_a, row_axis)
    right, other_inner, columns = _matrices(site.inputs[1], site.attrs.transpose_b, row_axis)
    batch, result_rows, result_columns = _matrices(site.out, False, row_axis)
    alike(site.out, *site.inputs[2:])
    for sizes in (*zip(left, right, batch, strict=True), (inner, other_inner)):
        equal(*sizes)
    equal(rows, result_rows)
    equal(columns, result_columns)


@rule("_npi_matmul")
def matmul(site: Site) -> None:
    left, right = site.data.sizes, site.inputs[1].sizes
    equal(left[-1], right[-min(len(right), 2)])
    batch = [Size() for _ in range(max(len(left), len(right)) - 2)]
    site.gives([*batch, *left[-2:-1], *right[1:][-1:]])
    broadcast_together(site.out.sizes[: len(batch)], [left[:-2], right[:-2]])
