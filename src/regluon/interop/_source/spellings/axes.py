"""Operators that reshape, reorder, repeat, join and split."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...._graph import Value
from ..code import LIKE, Role
from ..table import Unwritable, Use, maker, single, spells


def listed(numbers: Sequence[object]) -> str:
    return ", ".join(map(str, numbers))


def dims(axes: Sequence[int]) -> str:
    return str(axes[0]) if len(axes) == 1 else str(tuple(axes))


def flattened(use: Use, x: str) -> str:
    if use.rank() == 2:
        return x
    if use.rank() < 2:
        return f"{x}.reshape(-1, 1)"
    use.module = maker("nn.Flatten")
    return f"{x}.flatten(1)"


spells("Flatten")(flattened)


class _Piece(NamedTuple):
    """What a reshape code makes of the input's axes."""

    kind: str  # "keep", "join", "split" or "size"
    axis: int
    sizes: tuple[Any, ...] = ()


_CLASSIC = {0: "keep", -2: "rest", -3: "join", -4: "split"}
_NUMPY = {-2: "keep", -3: "drop", -4: "rest", -5: "join", -6: "split"}


def _pieces(codes: Sequence[Any], meanings: dict[int, str], rank: int) -> list[_Piece]:
    pieces, axis, pending = [], 0, iter(codes)
    for code in pending:
        kind = meanings.get(code, "size")
        if kind == "rest":
            pieces += [_Piece("keep", rest) for rest in range(axis, rank)]
        elif kind == "split":
            pieces.append(_Piece(kind, axis, (next(pending), next(pending))))
        elif kind != "drop":
            pieces.append(_Piece(kind, axis, (code,)))
        axis = rank if kind == "rest" else axis + (2 if kind == "join" else 1)
    return pieces


def _reshaped(use: Use, x: str, codes: Sequence[Any], meanings: dict[int, str], reverse: bool) -> str:
    rank = use.rank()
    pieces = _pieces(codes[::-1] if reverse else codes, meanings, rank)
    if reverse:
        pieces = [_Piece(kind, rank - 1 - at - (kind == "join"), sizes[::-1]) for kind, at, sizes in pieces[::-1]]
    covered = len(pieces) + sum(piece.kind == "join" for piece in pieces)
    ends_open = covered == rank and pieces[-1:] == [("size", rank - 1, (-1,))]
    if ends_open and all(piece.kind in ("keep", "join") for piece in pieces[:-1]):
        pieces[-1] = _Piece("keep", rank - 1)
    changes = [piece for piece in pieces if piece.kind != "keep"]
    if not changes and covered == rank:
        return x
    if any(code and code in meanings for code in codes) and not any(isinstance(code, Value) for code in codes):
        use.comment = f"MXNet's shape={tuple(codes)}{', reversed' if reverse else ''}"
    if len(changes) == 1:
        kind, axis, sizes = changes[0]
        if kind == "join" and covered == rank:
            return f"{x}.flatten({axis}, {axis + 1})"
        if kind == "split" and covered == rank:
            return f"{x}.unflatten({axis}, ({use.numbers(sizes, 'size')}))"
        if sizes == (-1,) and changes[0] is pieces[-1] and not reverse and axis < rank:
            return x if axis == rank - 1 else f"{x}.flatten({axis or ''})"
    texts = []
    for kind, axis, sizes in pieces:
        if kind == "keep":
            texts.append(f"{x}.shape[{axis}]")
        elif kind == "join":
            texts.append(f"{x}.shape[{axis}] * {x}.shape[{axis + 1}]")
        elif kind == "split" and -1 in sizes:
            known = use.number(next(size for size in sizes if size != -1), "size")
            texts += [f"{x}.shape[{axis}] // {known}" if size == -1 else known for size in sizes]
        else:
            texts += ["-1" if size == -1 else use.number(size, "size") for size in sizes]
    return f"{x}.reshape({', '.join(texts) or '()'})"


def as_tuple(shape: Any) -> tuple[Any, ...]:
    return shape if isinstance(shape, tuple) else (shape,)


@spells("Reshape", "reshape_view")
def reshape(use: Use, x: str) -> str:
    codes = as_tuple(use.attrs.shape)
    if not codes:
        codes = tuple(size or -1 for size in use.attrs.target_shape)
        codes = (0, *codes[1:]) if use.attrs.keep_highest else codes
    return _reshaped(use, x, codes, _CLASSIC, use.attrs.reverse)


@spells("_np_reshape", "_npx_reshape")
def numpy_reshape(use: Use, x: str) -> str:
    if use.node.op == "_np_reshape":
        return _reshaped(use, x, as_tuple(use.attrs.newshape), {}, False)
    return _reshaped(use, x, as_tuple(use.attrs.newshape), _NUMPY, use.attrs.reverse)


@spells("reshape_like")
def reshape_like(use: Use, x: str, like: str) -> str:
    attrs = use.attrs
    if attrs.lhs_begin is attrs.lhs_end is attrs.rhs_begin is attrs.rhs_end is None:
        source = use.node.inputs[0]
        while source.node.op in ("softmax", "Flatten") and source is not use.node.inputs[1]:
            source = source.node.inputs[0]
        # What SoftmaxOutput predicts with.
        return x if source is use.node.inputs[1] and use.rank() == use.rank(1) == 2 else f"{x}.reshape_as({like})"
    own, other = range(use.rank()), range(use.rank(1))[attrs.rhs_begin : attrs.rhs_end]
    replaced = own[attrs.lhs_begin : attrs.lhs_end]
    sizes = [f"{x}.shape[{axis}]" for axis in own]
    sizes[replaced.start : replaced.stop] = [f"{like}.shape[{axis}]" for axis in other]
    return f"{x}.reshape({', '.join(sizes)})"


@spells("transpose", "_np_transpose")
def transpose(use: Use, x: str) -> str:
    axes = [use.axis(axis) for axis in use.attrs.axes or range(use.rank())[::-1]]
    moved = [axis for axis, source in enumerate(axes) if axis != source]
    if len(moved) > 2:
        return f"{x}.permute({listed(axes)})"
    return f"{x}.transpose({listed(moved)})" if moved else x


@spells("SwapAxis", "_npi_swapaxes")
def swap_axes(use: Use, x: str) -> str:
    return f"{x}.transpose({use.attrs.dim1}, {use.attrs.dim2})"


@spells("_np_moveaxis")
def move_axes(use: Use, x: str) -> str:
    return f"{x}.movedim({dims(use.attrs.source)}, {dims(use.attrs.destination)})"


@spells("expand_dims", "_npi_expand_dims")
def expand_dims(use: Use, x: str) -> str:
    return f"{x}.unsqueeze({use.attrs.axis})"


@spells("squeeze", "_np_squeeze")
def squeeze(use: Use, x: str) -> str:
    axes = use.attrs.axis
    if axes is None:
        has_one_element = set(use.shape()) == {1} and use.node.outputs[0].shape
        return f"torch.atleast_1d({x}.squeeze())" if has_one_element else f"{x}.squeeze()"
    return use.with_an_axis(f"{x}.squeeze({dims(axes)})", use.rank() - len(axes))


@spells("broadcast_to", "_npi_broadcast_to")
def broadcast_to(use: Use, x: str) -> str:
    shape = as_tuple(use.attrs.shape)
    kept = 0 if use.node.op == "broadcast_to" else None
    return f"{x}.expand({', '.join('-1' if size == kept else use.number(size, 'size') for size in shape) or '()'})"


@spells("broadcast_axis")
def broadcast_axis(use: Use, x: str) -> str:
    sizes = ["-1"] * use.rank()
    for axis, size in zip(as_tuple(use.attrs.axis), as_tuple(use.attrs.size), strict=True):
        sizes[axis] = use.number(size, "size")
    return f"{x}.expand({', '.join(sizes)})"


@spells("broadcast_like")
def broadcast_like(use: Use, x: str, like: str) -> str:
    if use.attrs.lhs_axes is None:
        return f"{x}.expand_as({like})"
    source = use.node.inputs[0]
    is_zeros = source.node.op == "_zeros" and source.node.attrs.get("shape") == source.shape
    is_new = is_zeros and use.dtype(source.dtype) != str(source.dtype)
    sizes = [use.number(size, "size") if is_new else "-1" for size in use.shape()]
    for own, other in zip(use.attrs.lhs_axes, use.attrs.rhs_axes, strict=True):
        sizes[own] = f"{like}.shape[{other}]"
    return f"{use.mark(LIKE)}.new_zeros({', '.join(sizes)})" if is_new else f"{x}.expand({', '.join(sizes)})"


@spells("tile", "_npi_tile")
def tile(use: Use, x: str) -> str:
    counts = as_tuple(use.attrs.reps)
    counts = (1,) * (use.rank() - len(counts)) + counts
    return f"{x}.repeat({use.numbers(counts, 'repeats')})" if counts else x


@spells("repeat", "_np_repeat")
def repeat(use: Use, x: str) -> str:
    if isinstance(use.attrs.repeats, tuple):
        raise Unwritable("with a count for each element")
    axis = "" if use.attrs.axis is None else f", dim={use.attrs.axis}"
    return f"{x}.repeat_interleave({use.number(use.attrs.repeats, 'repeats')}{axis})"


@spells("reverse", "_npi_flip")
def reverse(use: Use, x: str) -> str:
    axes = [use.axis(axis) for axis in use.attrs.axis or range(use.rank())]
    odd = sorted(axis for axis in set(axes) if axes.count(axis) % 2)
    return f"{x}.flip({listed(odd)})" if odd else x


@spells("Pad")
def pad(use: Use, x: str) -> str:
    attrs, widths = use.attrs, use.attrs.pad_width
    sides = tuple(width for axis in range(use.rank() - 1, 1, -1) for width in widths[2 * axis : 2 * axis + 2])
    mode = {"constant": "", "edge": ", mode='replicate'", "reflect": ", mode='reflect'"}[attrs.mode]
    if attrs.mode == "constant" and attrs.constant_value:
        mode = f", value={use.number(attrs.constant_value, 'value')}"
    elif not any(isinstance(side, Value) for side in sides):
        kind = {"constant": "Zero", "edge": "Replication", "reflect": "Reflection"}[attrs.mode]
        use.module = maker(f"nn.{kind}Pad{use.rank() - 2}d", padding=single(sides))
    return f"F.pad({x}, ({use.numbers(sides, 'padding')}){mode})"


@spells("depth_to_space", "space_to_depth")
def shuffle_pixels(use: Use, x: str) -> str:
    return f"{use.node.op}({x}, {use.number(use.attrs.block_size, 'block_size')})"


def _joins_new_axes(use: Use, axis: int) -> bool:
    """How graphs stacked arrays before MXNet had `stack`."""
    makers = [value.node for value in use.node.inputs]
    if use.node.op != "Concat" or not all(node.op == "expand_dims" and use.is_near(node) for node in makers):
        return False
    return all(use.axis(node.attrs["axis"]) == use.axis(axis) and not node.paused for node in makers)


@spells("Concat", "_rnn_param_concat", "_npi_concatenate")
def concatenate(use: Use, *parts: str) -> str:
    axis = use.attrs.axis if use.node.op == "_npi_concatenate" else use.attrs.dim
    if axis is None:
        parts, axis = tuple(f"{part}.flatten()" for part in parts), 0
    if len(parts) == 1:
        return parts[0]
    if _joins_new_axes(use, axis):
        parts = tuple(use.text(value.node.inputs[0]) for value in use.node.inputs)
        return f"torch.stack({use.several(parts)}{f', {axis}' if axis else ''})"
    return f"torch.cat({use.several(parts)}{f', {axis}' if axis else ''})"


@spells("stack", "_npi_stack")
def stack(use: Use, *parts: str) -> str:
    split = use.node.inputs[0].node
    is_rejoined = split.op == "SliceChannel" and use.node.inputs == split.outputs and use.is_near(split)
    if is_rejoined and len(split.inputs[0].shape) == use.rank() + 1 and not split.paused:
        whole, rank = use.text(split.inputs[0]), use.rank() + 1
        old, new = split.attrs.get("axis", 1) % rank, use.attrs.axis % rank
        return whole if old == new else f"{whole}.movedim({old}, {new})"
    return f"torch.stack({use.several(parts)}{f', {use.attrs.axis}' if use.attrs.axis else ''})"


def _parts(use: Use, text: str, hint: str) -> Sequence[str]:
    count = len(use.node.outputs)
    return [f"{text}[0]"] if count == 1 else use.unpack(text, [hint] * count, Role.SPLIT)


def _rows(use: Use, x: str, axis: int) -> Sequence[str]:
    if use.rank() == 1 and use.node.outputs[0].shape:
        return _parts(use, f"{x}.split(1)", "row")
    return _parts(use, f"{x}.unbind({axis or ''})", "row")


@spells("SliceChannel")
def split(use: Use, x: str) -> Sequence[str]:
    if use.attrs.squeeze_axis:
        return _rows(use, x, use.attrs.axis)
    return (
        [x] if use.attrs.num_outputs == 1 else _parts(use, f"{x}.chunk({use.attrs.num_outputs}, {use.attrs.axis})", "")
    )


@spells("_split_v2", "_npi_split")
def split_at(use: Use, x: str) -> Sequence[str]:
    attrs = use.attrs
    if attrs.squeeze_axis:
        return _rows(use, x, attrs.axis)
    where = str(attrs.sections) if attrs.sections > 0 else f"[{use.numbers(attrs.indices[1:], 'start')}]"
    return _parts(use, f"{x}.tensor_split({where}, {attrs.axis})", "")


@spells("rows", "_np_rows")
def rows(use: Use, x: str) -> Sequence[str]:
    return _rows(use, x, 0)
