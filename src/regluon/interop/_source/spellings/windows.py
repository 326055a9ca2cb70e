"""Convolutions, pooling and resizing."""

from typing import Any

from ...._graph import Value
from ...._ops.convolution import trimmed_to
from ...._ops.windows import geometry
from ..code import Maker, Source
from ..table import Optional, Unwritable, Use, derived, maker, single, spells
from .layers import on_axis_one


def _channel_axis(use: Use) -> int:
    return -1 if (getattr(use.attrs, "layout", None) or "").endswith("C") else 1


def _window(use: Use, stride: Any, pad: Any, dilate: Any, bias: str | None) -> dict[str, Optional]:
    if any(isinstance(size, Value) for size in (*stride, *pad, *dilate)):
        raise Unwritable("with a window that follows a size")
    return {
        "stride": Optional(single(stride), 1),
        "padding": Optional(single(pad), 0),
        "dilation": Optional(single(dilate), 1),
        "groups": Optional(use.attrs.num_group, 1),
        "bias": Optional(bias is not None, True),
    }


def _convolved(use: Use, x: str, weight: str, bias: str | None, options: dict[str, Optional], transposed: bool) -> str:
    axis, axes = _channel_axis(use), use.rank() - 2
    if (tensors := use.weights("weight", "bias")) is None:
        given = {name: each.value for name, each in options.items() if each.value != each.default and name != "bias"}
        settings = "".join(f", {name}={use.number(value, name)}" for name, value in given.items())
        if axis != 1:
            x, weight = f"{x}.movedim(-1, 1)", f"{weight}.movedim(-1, 1)"
        text = (
            f"F.conv{'_transpose' if transposed else ''}{axes}d({x}, {weight}{f', {bias}' if bias else ''}{settings})"
        )
        return text if axis == 1 else f"{text}.movedim(1, -1)"
    if axis != 1:
        tensors["weight"] = derived(tensors["weight"], "channels first", lambda weight: weight.movedim(-1, 1))
    sizes = {"in_channels": use.shape()[axis], "out_channels": use.node.outputs[0].shape[axis]}  # type: ignore[index]
    kernel = use.shape(1)[2:] if axis == 1 else use.shape(1)[1:-1]
    callee = f"nn.Conv{'Transpose' if transposed else ''}{axes}d"
    made = maker(callee, **sizes, kernel_size=single(kernel), **options, dtype=use.layer_dtype())
    return on_axis_one(use, x, axis, use.layer(made, tensors))


@spells("Convolution", "Convolution_v1")
def convolution(use: Use, x: str, weight: str, bias: str | None = None) -> str:
    attrs = use.attrs
    options = _window(use, *geometry(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate), bias)
    return _convolved(use, x, weight, bias, options, False)


@spells("Deconvolution")
def deconvolution(use: Use, x: str, weight: str, bias: str | None = None) -> str:
    attrs = use.attrs
    stride, pad, dilate = geometry(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate)
    extra = attrs.adj or (0,)
    if any(attrs.target_shape):
        first = 2 if _channel_axis(use) == 1 else 1
        sizes = use.shape()[first : first + len(stride)]
        windows = zip(sizes, attrs.kernel, stride, dilate, strict=True)
        pad, extra = trimmed_to(attrs.target_shape, tuple(s * (n - 1) + d * (k - 1) + 1 for n, k, s, d in windows))
        use.statement(f"require({x}.shape[{first}:{first + len(stride)}] == {use.number(sizes, 'size')})", [])
    options = _window(use, stride, pad, dilate, bias) | {"output_padding": Optional(single(extra), 0)}
    return _convolved(use, x, weight, bias, options, True)


@spells("_contrib_DeformableConvolution", "_contrib_ModulatedDeformableConvolution")
def deformable_convolution(use: Use, x: str, offset: str, *others: str | None) -> str:
    attrs, first = use.attrs, 3 if "Modulated" in use.node.op else 2
    bias = others[first - 1] if len(others) >= first else None
    sources: dict[str, Source | None] = {"weight": use.weight(first)} | (
        {"bias": use.weight(first + 1)} if bias else {}
    )
    tensors = {name: source for name, source in sources.items() if source}
    if len(tensors) != len(sources):
        raise Unwritable("with weights that are computed")
    sizes = {"in_channels": use.shape()[1], "out_channels": attrs.num_filter, "kernel_size": single(attrs.kernel)}
    options = _window(use, *geometry(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate), bias)
    layer = use.layer(maker("DeformConv2d", **sizes, **options, dtype=use.layer_dtype(first)), tensors)
    return f"{layer}({x}, {offset}{f', {others[0]}' if first == 3 else ''})"


def _whole_pooling(use: Use) -> Maker:
    kind = {"avg": "Avg", "max": "Max"}[use.attrs.pool_type]
    return maker(f"nn.Adaptive{kind}Pool{use.rank() - 2}d", output_size=1)


def _window_pooling(use: Use) -> Maker:
    attrs, axes = use.attrs, use.rank() - 2
    kernel = attrs.kernel
    stride, pad, _ = geometry(kernel, attrs.stride[:axes], attrs.pad[:axes])
    ceil = attrs.pooling_convention == "full" and max(stride) > 1
    counts_padding = attrs.count_include_pad is not False or not any(pad)
    windows = list(zip(kernel, stride, pad, strict=True))
    # torch allows less padding, and drops a last window that starts in it.
    is_native = not any(2 * margin > width or (ceil and margin + step > width) for width, step, margin in windows)
    rounding = "pooling_convention='full' rounds the size up" if ceil else ""
    if not is_native or (attrs.pool_type == "sum" and axes == 1):
        options = {"ceil_mode": Optional(ceil, False), "count_include_pad": Optional(counts_padding, True)}
        return maker("PaddedPool", kind=attrs.pool_type, kernel_size=kernel, stride=stride, padding=pad, **options)
    options = {"padding": Optional(single(pad), 0), "ceil_mode": Optional(ceil, False)}
    if attrs.pool_type != "max":
        options["count_include_pad"] = Optional(counts_padding, True)
    if attrs.pool_type == "sum":
        options["divisor_override"] = Optional(1, None)
    callee = f"nn.{'Max' if attrs.pool_type == 'max' else 'Avg'}Pool{axes}d"
    return maker(callee, rounding, kernel_size=single(kernel), stride=single(stride), **options)


@spells("Pooling")
def pooling(use: Use, x: str) -> str:
    attrs, axis = use.attrs, _channel_axis(use)
    if attrs.pool_type == "lp" or (attrs.pooling_convention == "same" and not attrs.global_pool):
        raise Unwritable("with pool_type='lp' or pooling_convention='same'")
    spatial = tuple(range(2, use.rank()) if axis == 1 else range(1, use.rank() - 1))
    if attrs.global_pool and attrs.pool_type == "sum":
        return f"{x}.sum({spatial}, keepdim=True)"
    if attrs.global_pool:
        return on_axis_one(use, x, axis, use.layer(_whole_pooling(use)))
    if any(isinstance(size, Value) for size in (*attrs.kernel, *attrs.stride, *attrs.pad)):
        if axis != 1 or attrs.pool_type == "sum" or any(attrs.pad) or attrs.pooling_convention != "valid":
            raise Unwritable("with a padded window that follows a size")
        kernel, stride = (f"({use.numbers(sizes, 'size')},)" for sizes in (attrs.kernel, attrs.stride or (1,)))
        return f"F.{attrs.pool_type}_pool{len(spatial)}d({x}, {kernel}, {stride})"
    return on_axis_one(use, x, axis, use.layer(_window_pooling(use)))


@spells("_contrib_AdaptiveAvgPooling2D")
def adaptive_pooling(use: Use, x: str) -> str:
    size = use.attrs.output_size or (1,)
    size = size if isinstance(size, tuple) else (size,)
    if any(isinstance(each, Value) for each in size):
        return f"F.adaptive_avg_pool2d({x}, ({use.numbers((size[0], size[-1]), 'size')}))"
    use.module = maker("nn.AdaptiveAvgPool2d", output_size=single(size))
    return f"F.adaptive_avg_pool2d({x}, {use.number(single(size), 'output_size')})"


@spells("_contrib_BilinearResize2D")
def bilinear_resize(use: Use, x: str, like: str | None = None) -> str:
    attrs = use.attrs
    if like:
        size = f"{like}.shape[2:]"
    elif attrs.mode != "size":
        raise Unwritable(f"with mode={attrs.mode!r}")
    elif attrs.scale_height is None:
        size = f"({use.number(attrs.height, 'height')}, {use.number(attrs.width, 'width')})"
    else:
        size = use.emit(f"scaled_size({x}, {use.numbers((attrs.scale_height, attrs.scale_width), 'scale')})", "size")
    is_fixed = not like and attrs.scale_height is None and all(type(n) is int for n in (attrs.height, attrs.width))
    if attrs.align_corners or (is_fixed and min(attrs.height, attrs.width) > 1):
        return f"F.interpolate({x}, {size}, mode='bilinear', align_corners={attrs.align_corners})"
    return f"resize({x}, {size})"


@spells("UpSampling")
def upsampling(use: Use, x: str, *others: str) -> str:
    scale = use.attrs.scale
    if isinstance(scale, Value):
        raise Unwritable("with a scale that follows a size")
    if use.attrs.sample_type == "bilinear":
        options = {"stride": Optional(scale, 1), "padding": Optional(scale // 2, 0)}
        options |= {"groups": Optional(use.shape()[1], 1), "bias": Optional(False, True)}
        return _convolved(use, x, others[0], None, options, True)
    if not others:
        use.module = maker("nn.Upsample", scale_factor=Optional(scale, None), mode=Optional("nearest-exact", "nearest"))
    first = use.emit(f"F.interpolate({x}, scale_factor={use.number(scale, 'scale')}, mode='nearest-exact')")
    parts = [first, *(use.emit(f"F.interpolate({each}, {first}.shape[2:], mode='nearest-exact')") for each in others)]
    if others and use.attrs.multi_input_mode == "concat":
        return f"torch.cat({use.several(parts)}, 1)"
    return " + ".join(parts)


@spells("BilinearSampler")
def bilinear_sampler(use: Use, x: str, grid: str) -> str:
    return f"F.grid_sample({x}, {grid}.permute(0, 2, 3, 1), align_corners=True)"


def _affine_grid(use: Use, matrices: str) -> str:
    shape = use.attrs.target_shape
    if use.attrs.transform_type != "affine" or 1 in shape:
        raise Unwritable("of a flow, or to a single row or column")
    size = use.emit(f"({matrices}.shape[0], 1, {use.numbers(shape, 'size')})", "size")
    return use.emit(f"F.affine_grid({matrices}.reshape(-1, 2, 3), {size}, align_corners=True)", "grid")


@spells("GridGenerator")
def grid_generator(use: Use, matrices: str) -> str:
    return f"{_affine_grid(use, matrices)}.permute(0, 3, 1, 2)"


@spells("SpatialTransformer")
def spatial_transformer(use: Use, x: str, matrices: str) -> str:
    return f"F.grid_sample({x}, {_affine_grid(use, matrices)}, align_corners=True)"
