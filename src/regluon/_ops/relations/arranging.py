"""Rules for operators that move, cut, repeat or select one array's elements."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from ..axes import distinct_axes
from ..support import axis_of
from .sizes import Shape, Size, alike, broadcast, common_rank, derived, equal, same_count, scaled, total
from .table import Site, rule


@rule("""
    reverse _shuffle _slice_assign_scalar _contrib_index_copy _copyto
    _npi_flip _np_roll _random_uniform_like _random_normal_like _random_gamma_like _random_exponential_like
    _random_poisson_like _random_negative_binomial_like _random_generalized_negative_binomial_like
""")
def unchanged(site: Site) -> None:
    alike(site.data, site.out)


@rule("_identity_with_attr_like_rhs")
def like_both(site: Site) -> None:
    alike(*site.inputs, site.out)


@rule("transpose _np_transpose")
def transpose(site: Site) -> None:
    if axes := site.attrs.axes:
        sizes = site.data.ranked(len(axes))
        site.gives([sizes[axis] for axis in distinct_axes(axes, len(axes), "axes")])
    else:
        site.gives(site.source()[::-1])


@rule("SwapAxis _npi_swapaxes")
def swap_axes(site: Site) -> None:
    sizes, first, second = site.source(), site.attrs.dim1, site.attrs.dim2
    sizes[first], sizes[second] = sizes[second], sizes[first]
    site.gives(sizes)


@rule("expand_dims _npi_expand_dims")
def expand_dims(site: Site) -> None:
    sizes = site.source(gained=1)
    sizes.insert(axis_of(site.attrs.axis, len(sizes) + 1), Size(1))
    site.gives(sizes)


@rule("squeeze _np_squeeze")
def squeeze(site: Site) -> None:
    if site.attrs.axis is None:
        return  # any open size may be 1, and vanish
    sizes = site.source(gained=-len(site.attrs.axis))
    axes = distinct_axes(site.attrs.axis, len(sizes))
    for axis in axes:
        sizes[axis].set(1)
    site.gives([size for axis, size in enumerate(sizes) if axis not in axes])


@rule("Flatten")
def flatten(site: Site) -> None:
    rows, columns = site.out.ranked(2)
    equal(rows, site.data.sizes[0])
    same_count([columns], site.data.sizes[1:])


@rule("Reshape reshape_view")
def reshape(site: Site) -> None:
    codes, step = site.attrs.shape, -1 if site.attrs.reverse else 1
    if not codes and site.op.name == "Reshape" and site.attrs.target_shape:
        codes = tuple(size or -1 for size in site.attrs.target_shape)
        codes = (0, *codes[1:]) if site.attrs.keep_highest else codes
    if not codes or (site.data.rank is None and -2 in codes):
        return
    source = None if site.data.rank is None else site.data.sizes[::step]
    target, equations = _decoded(source, codes[::step])
    site.gives(target[::step])
    for first, second in equations:
        same_count(first, second)
    site.gives(target[::step])


def _decoded(source: list[Size] | None, codes: Sequence[int]) -> tuple[list[Size], list[tuple[list[Size], list[Size]]]]:
    """The result's sizes, and groups of sizes with equal products. An axis that is only passed on is in no group."""
    rest = collections.deque([Size() for _ in range(2 * len(codes))] if source is None else source)
    target: list[Size] = []
    equations = []
    dropped: list[Size] = []
    stated: list[Size] = []
    pending = collections.deque(codes)
    while pending:
        code = pending.popleft()
        if code == 0:
            target.append(rest.popleft())
        elif code == -2:
            target += rest
            rest.clear()
        elif code == -3:
            target.append(Size())
            equations.append((target[-1:], [rest.popleft(), rest.popleft()]))
        elif code == -4:
            target += [_stated(pending.popleft()), _stated(pending.popleft())]
            equations.append((target[-2:], [rest.popleft()]))
        else:
            target.append(_stated(code))
            stated.append(target[-1])
            if rest:
                dropped.append(rest.popleft())
    if source is not None:
        equations.append((stated, [*dropped, *rest]))
    return target, equations


def _stated(code: int) -> Size:
    return Size(None if code < 0 else code)


@rule("_np_reshape")
def numpy_reshape(site: Site) -> None:
    site.gives([_stated(code) for code in site.attrs.newshape])
    same_count(site.data.sizes, site.out.sizes)


@rule("reshape_like")
def reshape_like(site: Site) -> None:
    attrs, like = site.attrs, site.inputs[1]
    if attrs.lhs_begin is attrs.lhs_end is attrs.rhs_begin is attrs.rhs_end is None:
        alike(like, site.out)
        same_count(site.data.sizes, like.sizes)
        return
    sizes, run = site.data.sizes, like.sizes[attrs.rhs_begin : attrs.rhs_end]
    same_count(sizes[attrs.lhs_begin : attrs.lhs_end], run)
    sizes[attrs.lhs_begin : attrs.lhs_end] = run
    site.gives(sizes)


@rule("broadcast_to _npi_broadcast_to")
def broadcast_to(site: Site) -> None:
    shape, keeps = site.attrs.shape, -2 if site.op.numpy else 0
    result = [Size() if size == keeps else _stated(size) for size in shape]
    site.gives(result)
    for code, own, grown in zip(shape[::-1], site.data.sizes[::-1], site.out.sizes[::-1], strict=False):
        if code == keeps:
            equal(own, grown)
        else:
            broadcast(grown, [own, Size()])


@rule("broadcast_axis")
def broadcast_axis(site: Site) -> None:
    sizes = site.source()
    for axis, size in zip(site.attrs.axis, site.attrs.size, strict=True):
        sizes[axis] = Size(size)
    site.gives(sizes)


@rule("broadcast_like")
def broadcast_like(site: Site) -> None:
    like = site.inputs[1]
    if not site.attrs.lhs_axes or not site.attrs.rhs_axes:
        alike(like, site.out)
        for own, grown in zip(site.data.sizes[::-1], site.out.sizes[::-1], strict=False):
            broadcast(grown, [own, Size()])
        return
    sizes = site.source()
    for own_axis, other_axis in zip(site.attrs.lhs_axes, site.attrs.rhs_axes, strict=True):
        sizes[own_axis] = Size() if like.rank is None else like.sizes[other_axis]
    site.gives(sizes)


@rule("tile _npi_tile")
def tile(site: Site) -> None:
    reps = site.attrs.reps
    if site.data.rank is None and len(site.out.sizes) > len(reps):
        site.source()
    sizes = [Size(1) for _ in reps[len(site.data.sizes) :]] + site.data.sizes
    counts = (1,) * (len(sizes) - len(reps)) + reps
    for result, size, count in zip(site.out.ranked(len(sizes)), sizes, counts, strict=True):
        scaled(result, size, count)


@rule("repeat")
def repeat(site: Site) -> None:
    if site.attrs.axis is None:
        same_count(site.out.ranked(1), [*site.data.sizes, Size(site.attrs.repeats)])
    else:
        scaled(*_changed_along(site, site.attrs.axis), site.attrs.repeats)


def _changed_along(site: Site, axis: int) -> tuple[Size, Size]:
    """The output's and the input's size along the one axis in which they may differ."""
    sizes = site.source()
    axis = axis_of(axis, len(sizes))
    site.gives([*sizes[:axis], Size(), *sizes[axis + 1 :]])
    return site.out.sizes[axis], sizes[axis]


@rule("Pad")
def pad(site: Site) -> None:
    widths = site.attrs.pad_width
    rank = len(widths) // 2
    for axis, (result, size) in enumerate(zip(site.out.ranked(rank), site.data.ranked(rank), strict=True)):
        scaled(result, size, offset=widths[2 * axis] + widths[2 * axis + 1])


@rule("depth_to_space space_to_depth")
def move_blocks(site: Site) -> None:
    deep, wide = site.data.ranked(4), site.out.ranked(4)
    if site.op.name == "space_to_depth":
        deep, wide = wide, deep
    equal(deep[0], wide[0])
    scaled(deep[1], wide[1], site.attrs.block_size**2)
    for axis in (2, 3):
        scaled(wide[axis], deep[axis], site.attrs.block_size)


def _cut(result: Size, size: Size, part: slice) -> None:
    derived(result, size, lambda length: len(range(length)[part]))
    if part.step in (None, 1):
        start, stop = part.start or 0, part.stop
        trims_the_ends = start >= 0 and (stop is None or stop < 0)
        if trims_the_ends and (result.value or (start == 0 and stop is None)):
            scaled(result, size, offset=(stop or 0) - start)
    elif part == slice(None, None, -1):
        equal(result, size)


def _region(site: Site, part: Shape) -> None:
    attrs = site.attrs
    common_rank(site.data, part)
    bounds = list(map(slice, attrs.begin, attrs.end, attrs.step or [None] * len(attrs.begin)))
    part.match([Size() for _ in bounds] + site.data.sizes[len(bounds) :])
    for result, size, bound in zip(part.sizes, site.data.sizes, bounds, strict=False):
        _cut(result, size, bound)


@rule("slice")
def slice_(site: Site) -> None:
    _region(site, site.out)


@rule("_slice_assign")
def slice_assign(site: Site) -> None:
    alike(site.data, site.out)
    _region(site, site.inputs[1])


@rule("slice_axis")
def slice_axis(site: Site) -> None:
    (result, size), begin, end = _changed_along(site, site.attrs.axis), site.attrs.begin, site.attrs.end
    _cut(result, size, slice(begin, end))
    # Unlike those of `slice`, these bounds must lie inside the array.
    if size.value is None and (begin < 0) == (end is None or end < 0):
        result.set((end or 0) - begin)


@rule("slice_like")
def slice_like(site: Site) -> None:
    like = site.inputs[1]
    if not site.attrs.axes:
        common_rank(site.data, like, site.out)
        alike(like, site.out)
        return
    sizes = site.source()
    for axis in site.attrs.axes:
        axis = axis_of(axis, len(sizes), "axes")
        sizes[axis] = Size() if like.rank is None else like.sizes[axis]
    site.gives(sizes)


@rule("SliceChannel")
def split(site: Site) -> None:
    sizes = site.source(gained=-1 if site.attrs.squeeze_axis else 0)
    axis = axis_of(site.attrs.axis, len(sizes))
    whole, part = sizes[axis], Size(1 if site.attrs.squeeze_axis else None)
    sizes[axis : axis + 1] = [] if site.attrs.squeeze_axis else [part]
    site.gives(sizes)
    scaled(whole, part, len(site.outputs))
    site.gives(sizes)


@rule("_split_v2 _npi_split")
def split_at(site: Site) -> None:
    attrs, count = site.attrs, len(site.outputs)
    sizes = site.source(gained=-1 if attrs.squeeze_axis else 0)
    axis = axis_of(attrs.axis, len(sizes))
    whole = sizes.pop(axis)
    if attrs.squeeze_axis:
        whole.set(count)
        site.gives(sizes)
        return
    for output in (*site.outputs, *site.outputs):  # twice, so that the first learn from the last
        output.match([*sizes[:axis], Size(), *sizes[axis:]])
    parts = [output.sizes[axis] for output in site.outputs]
    if attrs.sections > 0:
        total(whole, parts)
        if whole.value is not None:
            for position, part in enumerate(parts):
                part.set(whole.value // count + (position < whole.value % count))
        return
    for part, start, stop in zip(parts, attrs.indices, (*attrs.indices[1:], None), strict=True):
        _cut(part, whole, slice(start, stop))
        if stop is not None and not site.op.numpy:  # NumPy's parts may start beyond the end
            part.set(stop - start)


@rule("take")
def take(site: Site) -> None:
    indices = site.inputs[1]
    if indices.rank is None and len(site.out.sizes) >= len(site.data.sizes):
        indices.ranked(len(site.out.sizes) - len(site.data.sizes) + 1)
    sizes = site.source(gained=len(indices.sizes) - 1)
    axis = axis_of(site.attrs.axis, len(sizes))
    site.gives([*sizes[:axis], *indices.sizes, *sizes[axis + 1 :]])


@rule("pick")
def pick(site: Site) -> None:
    if site.attrs.axis is None:
        return
    sizes, index = site.source(gained=0 if site.attrs.keepdims else -1), site.inputs[1]
    axis = axis_of(site.attrs.axis, len(sizes))
    kept, dropped = [*sizes[:axis], Size(1), *sizes[axis + 1 :]], sizes[:axis] + sizes[axis + 1 :]
    if index.rank is not None:
        index.match(kept if index.rank == len(kept) else dropped)
    site.gives(kept if site.attrs.keepdims else dropped)


@rule("batch_take")
def batch_take(site: Site) -> None:
    alike(site.inputs[1], site.out)


@rule("gather_nd")
def gather_nd(site: Site) -> None:
    addressed, *places = site.inputs[1].sizes
    if addressed.value is not None:
        site.gives(places + site.data.sizes[addressed.value :])


@rule("scatter_nd _scatter_set_nd")
def scatter_nd(site: Site) -> None:
    site.gives([Size(size) for size in site.attrs.shape])


@rule("_ravel_multi_index")
def ravel(site: Site) -> None:
    site.data.match([Size(len(site.attrs.shape)), *site.out.ranked(1)])


@rule("_unravel_index")
def unravel(site: Site) -> None:
    site.gives([Size(len(site.attrs.shape)), *site.source(gained=1)])


@rule("one_hot")
def one_hot(site: Site) -> None:
    site.gives([*site.source(gained=1), Size(site.attrs.depth)])


@rule("sort argsort _npi_sort _npi_argsort _np_cumsum")
def along_axis(site: Site) -> None:
    if site.attrs.axis is None:
        same_count(site.out.ranked(1), site.data.sizes)
    else:
        alike(site.data, site.out)


@rule("topk")
def topk(site: Site) -> None:
    if site.attrs.axis is None:
        return
    sizes = site.source()
    if site.attrs.k >= 1 and site.attrs.ret_typ != "mask":
        sizes[site.attrs.axis] = Size(site.attrs.k)
    site.gives(sizes)


@rule("shape_array")
def shape_array(site: Site) -> None:
    site.gives([Size(site.data.rank)])


@rule("size_array softmax_cross_entropy all_finite multi_all_finite")
def one_number(site: Site) -> None:
    site.gives([Size(1)])


@rule("_contrib_arange_like")
def arange_like(site: Site) -> None:
    site.gives(site.source() if site.attrs.axis is None else [site.data.sizes[site.attrs.axis]])
