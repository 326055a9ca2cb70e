"""Rules for layers and losses. An operator's own `shapes` trait gives its weights' shapes; these add the rest."""

from __future__ import annotations

import functools

from ..recurrent import Stack
from ..support import axis_of
from ..windows import geometry, per_axis
from .sizes import Shape, Size, alike, derived, equal, same_count, scaled
from .table import Site, rule


@rule("""
    LeakyReLU Dropout softmax log_softmax softmin SoftmaxActivation L2Normalization LRN _contrib_div_sqrt_dim
    SoftmaxOutput SVMOutput MakeLoss make_loss IdentityAttachKLSparseReg _contrib_box_decode
""")
def activation(site: Site) -> None:
    alike(site.data, site.out)


@rule("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput")
def regression(site: Site) -> None:
    alike(site.data, site.out)
    # The label may have any shape with as many elements, and tells nothing about the data.
    same_count(site.inputs[1].sizes, Shape(site.data.pattern).sizes)


@rule("BatchNorm BatchNorm_v1 _contrib_BatchNormWithReLU _contrib_SyncBatchNorm InstanceNorm LayerNorm")
def normalization(site: Site) -> None:
    channels = Size()
    for weight in (*site.inputs[1:], *site.inputs[1:]):  # twice, so that the first learn from the last
        weight.match([channels])
    alike(site.data, site.out)
    sizes = site.data.sizes
    axis = axis_of(getattr(site.attrs, "axis", 1), len(sizes))
    equal(channels, sizes[axis])
    for statistic in site.outputs[1:]:
        statistic.match([*sizes[:axis], Size(1), *sizes[axis + 1 :]] if site.op.name == "LayerNorm" else [channels])


@rule("GroupNorm")
def group_norm(site: Site) -> None:
    alike(site.data, site.out)
    for statistic in site.outputs[1:]:
        statistic.match([site.data.sizes[0], Size(site.attrs.num_groups)])


@rule("FullyConnected")
def fully_connected(site: Site) -> None:
    units, features = Size(site.attrs.num_hidden), Size()
    site.input("weight").match([units, features])
    site.input("bias").match([units])
    if site.attrs.flatten:
        site.gives([Size(), units])
        equal(site.data.sizes[0], site.out.sizes[0])
        same_count(site.data.sizes[1:], [features])
    else:
        *rows, last = site.source()
        equal(last, features)
        site.gives([*rows, units])
    site.input("weight").match([units, features])


@rule("Embedding _contrib_SparseEmbedding")
def embedding(site: Site) -> None:
    width = Size(site.attrs.output_dim)
    site.input("weight").match([Size(site.attrs.input_dim), width])
    site.gives([*site.source(gained=1), width])


def _channels_first(shape: Shape, rank: int, layout: str | None) -> list[Size]:
    sizes = shape.ranked(rank)
    return [sizes[0], sizes[-1], *sizes[1:-1]] if layout and layout.endswith("C") else sizes


def _window_count(span: int, step: int, overhang: bool, length: int) -> int:
    return (length - span + (step - 1 if overhang else 0)) // step + 1


def _slide(result: Size, size: Size, span: int, step: int, overhang: bool = False) -> None:
    """`span` is the window's reach, less the padding. With a stride, several sizes give the same result."""
    if step == 1:
        scaled(result, size, offset=1 - span)
    else:
        derived(result, size, functools.partial(_window_count, span, step, overhang))


@rule("Convolution Convolution_v1 Deconvolution _contrib_DeformableConvolution _contrib_ModulatedDeformableConvolution")
def convolution(site: Site) -> None:
    attrs, transposed = site.attrs, site.op.name == "Deconvolution"
    stride, pad, dilate = geometry(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate)
    data, out, weight = (
        _channels_first(shape, len(attrs.kernel) + 2, attrs.layout)
        for shape in (site.data, site.out, site.input("weight"))
    )
    equal(data[0], out[0])
    out[1].set(attrs.num_filter)
    site.input("bias").match([out[1]])
    whole, grouped = (data[1], out[1]) if transposed else (out[1], data[1])
    equal(weight[0], whole)
    scaled(grouped, weight[1], attrs.num_group)
    for axis, width in enumerate(attrs.kernel):
        size, result, span = data[axis + 2], out[axis + 2], dilate[axis] * (width - 1) + 1 - 2 * pad[axis]
        if not transposed:
            _slide(result, size, span, stride[axis])
        elif any(attrs.target_shape):
            result.set(attrs.target_shape[axis])
        else:
            scaled(result, size, stride[axis], span - stride[axis] + per_axis("adj", attrs.adj, attrs.kernel, 0)[axis])


@rule("Pooling Pooling_v1")
def pooling(site: Site) -> None:
    attrs, count = site.attrs, len(site.attrs.kernel)
    rank = len(site.source()) if attrs.global_pool else count + 2
    data, out = (_channels_first(shape, rank, getattr(attrs, "layout", None)) for shape in (site.data, site.out))
    equal(data[0], out[0])
    equal(data[1], out[1])
    if attrs.global_pool:
        equal(Size(1), *out[2:])
        return
    stride, pad, _ = geometry(attrs.kernel, attrs.stride[:count], attrs.pad[:count])
    for size, result, width, step, margin in zip(data[2:], out[2:], attrs.kernel, stride, pad, strict=True):
        span = 1 if attrs.pooling_convention == "same" else width - 2 * margin
        _slide(result, size, span, step, overhang=attrs.pooling_convention == "full")


@rule("_contrib_AdaptiveAvgPooling2D")
def adaptive_pooling(site: Site) -> None:
    grid = site.attrs.output_size or (1,)
    site.gives([*site.data.ranked(4)[:2], Size(grid[0]), Size(grid[-1])])


@rule("SequenceMask SequenceReverse SequenceLast")
def sequence(site: Site) -> None:
    picks = site.op.name == "SequenceLast"
    sizes, axis = site.source(gained=-1 if picks else 0), site.attrs.axis
    site.gives(sizes[:axis] + sizes[axis + 1 :] if picks else sizes)
    if site.attrs.use_sequence_length and site.input("sequence_length").rank in (None, 1):
        site.input("sequence_length").match([sizes[1 - axis]])


@rule("RNN")
def recurrent(site: Site) -> None:
    attrs = site.attrs
    stack = Stack(attrs.mode, attrs.state_size, attrs.num_layers, 1 + attrs.bidirectional, attrs.projection_size)
    steps, batch, features = site.data.ranked(3)
    site.out.match([steps, batch, Size(stack.directions * stack.width)])
    (fixed,), (with_one_feature,) = (stack.shapes(1, count)["parameters"] for count in (0, 1))
    scaled(site.input("parameters").ranked(1)[0], features, with_one_feature - fixed, fixed)
    for position, name in enumerate(("state", "state_cell") if attrs.mode == "lstm" else ("state",), 1):
        cells, _, width = stack.shapes(1, 1)[name]
        for shape in (site.input(name), *site.outputs[position : position + 1]):
            shape.match([Size(cells), batch, Size(width)])


@rule("CTCLoss")
def ctc_loss(site: Site) -> None:
    batch = site.data.ranked(3)[1]
    equal(batch, site.input("label").ranked(2)[0])
    site.gives([batch])


@rule("""
    _random_pdf_uniform _random_pdf_normal _random_pdf_gamma _random_pdf_exponential _random_pdf_poisson
    _random_pdf_negative_binomial _random_pdf_generalized_negative_binomial _random_pdf_dirichlet
""")
def density(site: Site) -> None:
    """The samples have the parameters' shape, or a further axis with several samples for each."""
    categories = 1 if site.op.name == "_random_pdf_dirichlet" else 0
    sizes = site.source(gained=-categories)
    site.gives(sizes[: len(sizes) - categories])
    alike(*site.inputs[1:])
    parameters = site.inputs[1].sizes
    site.inputs[1].match(sizes[: len(parameters) - categories] + sizes[len(sizes) - categories :])
