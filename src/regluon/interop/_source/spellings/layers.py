"""Dense layers, embeddings, normalizations and dropout."""

from collections.abc import Sequence

import torch

from ..code import Maker, Source
from ..table import Optional, Unwritable, Use, maker, spells, tidy
from .axes import dims, flattened


def on_axis_one(use: Use, x: str, axis: int, layer: str) -> str:
    """Call a layer that wants the channels on axis 1."""
    return f"{layer}({x})" if use.axis(axis) == 1 else f"{layer}({x}.movedim({axis}, 1)).movedim(1, {axis})"


@spells("FullyConnected")
def dense(use: Use, x: str, weight: str, bias: str | None = None) -> str:
    if use.attrs.flatten:
        x = use.emit(flattened(use, x))
    if (tensors := use.weights("weight", "bias")) is None:
        return f"F.linear({x}, {weight}{f', {bias}' if bias else ''})"
    rows, columns = use.shape(1)
    options = {"bias": Optional(bias is not None, True), "dtype": use.layer_dtype()}
    return f"{use.layer(maker('nn.Linear', in_features=columns, out_features=rows, **options), tensors)}({x})"


@spells("Embedding", "_contrib_SparseEmbedding")
def embedding(use: Use, x: str, weight: str) -> str:
    rows, width = use.shape(1)
    if (tensors := use.weights("weight")) is None:
        return f"F.embedding({use.exact(0, torch.int64)}.clamp(0, {weight}.shape[0] - 1), {weight})"
    made = maker("Embedding", vocabulary=rows, features=width, dtype=use.layer_dtype())
    return f"{use.layer(made, tensors)}({x})"


def _no_statistics(use: Use) -> None:
    if any(map(use.readers, use.node.outputs[1:])):
        raise Unwritable("with output_mean_var")


def _first(use: Use, text: str) -> Sequence[str]:
    return [use.emit(text)] * len(use.node.outputs)


@spells("BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm", "_contrib_BatchNormWithReLU")
def batch_norm(use: Use, x: str, gamma: str, beta: str, mean: str, variance: str) -> Sequence[str]:
    attrs, axis = use.attrs, getattr(use.attrs, "axis", 1)
    _no_statistics(use)
    if not 2 <= use.rank() <= 5:
        raise Unwritable(f"of {use.rank()} axes")
    tensors = use.weights("weight", "bias", "running_mean", "running_var")
    if tensors is None:
        text = _normalized_by_hand(use, x, axis, "None" if attrs.fix_gamma else gamma, beta, mean, variance)
    elif use.node.training != use.is_training and not attrs.use_global_stats:
        if use.node.training or use.axis(axis) != 1:
            raise Unwritable("in a mode of the block's own")
        text = f"frozen_batch_norm({x}, {use.layer(*_batch_norm_layer(use, tensors))})"
    else:
        text = on_axis_one(use, x, axis, use.layer(*_batch_norm_layer(use, tensors)))
    return _first(use, f"F.relu({text})" if use.node.op.endswith("ReLU") else text)


def _normalized_by_hand(use: Use, x: str, axis: int, gamma: str, beta: str, mean: str, variance: str) -> str:
    """Some blocks compute the weights, or pass constants for them."""
    if use.axis(axis) != 1 or use.weight(3) or use.weight(4):
        raise Unwritable("with only some of its weights computed")
    training = "False" if use.attrs.use_global_stats else "True" if use.node.training else "False"
    options = f"training={training}, momentum=0.0, eps={use.number(use.attrs.eps, 'eps')}"
    return f"F.batch_norm({x}, {mean}.detach(), {variance}.detach(), {gamma}, {beta}, {options})"


def _batch_norm_layer(use: Use, tensors: dict[str, Source]) -> tuple[Maker, dict[str, Source]]:
    attrs, (channels,) = use.attrs, use.shape(1)
    momentum = round(1 - tidy(attrs.momentum), 7)
    comment = "" if momentum == 0.1 else "torch's momentum is 1 minus MXNet's"
    if use.node.op == "_contrib_SyncBatchNorm":
        comment = "nn.SyncBatchNorm.convert_sync_batchnorm(model) shares the statistics again"
    kind = f"BatchNorm{max(use.rank() - 2, 1)}d"
    made = maker(
        f"Frozen{kind}" if attrs.use_global_stats else f"nn.{kind}",
        comment,
        channels=channels,
        eps=Optional(attrs.eps, 1e-5),
        momentum=Optional(0.1 if attrs.use_global_stats else momentum, 0.1),
        dtype=use.layer_dtype(),
    )
    if not attrs.fix_gamma:
        return made, tensors
    ones = torch.ones(channels, dtype=use.node.inputs[1].dtype)
    return maker("fixed_gamma", norm=made, fixed=Optional(True, True)), tensors | {
        "weight": Source(tensors["bias"].key, (), ones.clone)
    }


def _affine(use: Use) -> dict[str, Source]:
    _no_statistics(use)
    return use.weights("weight", "bias") or {}


@spells("LayerNorm")
def layer_norm(use: Use, x: str, gamma: str, beta: str) -> Sequence[str]:
    axis, eps = use.attrs.axis, use.attrs.eps
    is_last = use.axis(axis) == use.rank() - 1
    moved = x if is_last else f"{x}.movedim({axis}, -1)"
    if tensors := _affine(use):
        made = maker("nn.LayerNorm", features=use.shape(1)[0], eps=Optional(eps, 1e-5), dtype=use.layer_dtype())
        text = f"{use.layer(made, tensors)}({moved})"
    else:
        text = f"F.layer_norm({moved}, {gamma}.shape, {gamma}, {beta}, {use.number(eps, 'eps')})"
    return _first(use, text if is_last else f"{text}.movedim(-1, {axis})")


@spells("InstanceNorm")
def instance_norm(use: Use, x: str, gamma: str, beta: str) -> str:
    if not (tensors := _affine(use)) or use.rank() > 5:
        return f"F.group_norm({x}, {x}.shape[1], {gamma}, {beta}, {use.number(use.attrs.eps, 'eps')})"
    options = {"eps": Optional(use.attrs.eps, 1e-5), "affine": Optional(True, False), "dtype": use.layer_dtype()}
    return f"{use.layer(maker(f'nn.InstanceNorm{use.rank() - 2}d', channels=use.shape(1)[0], **options), tensors)}({x})"


@spells("GroupNorm")
def group_norm(use: Use, x: str, gamma: str, beta: str) -> Sequence[str]:
    groups, eps = use.attrs.num_groups, use.attrs.eps
    if tensors := _affine(use):
        made = maker("GroupNorm", groups=groups, eps=Optional(eps, 1e-5), dtype=use.layer_dtype())
        return _first(use, f"{use.layer(made, tensors)}({x})")
    return _first(use, f"group_norm({x}, {gamma}, {beta}, {use.number(eps, 'eps')})")


@spells("L2Normalization")
def l2_normalization(use: Use, x: str) -> str:
    mode = use.attrs.mode
    axes = [1] if mode == "channel" else range(1 if mode == "instance" else 2, use.rank())
    if not axes:
        raise Unwritable("of a vector")
    return f"l2_normalize({x}, {dims(axes)}, {use.number(use.attrs.eps, 'eps')})"


@spells("LRN")
def local_response_norm(use: Use, x: str) -> str:
    attrs = use.attrs
    size = attrs.nsize - 1 + attrs.nsize % 2  # MXNet's window is odd, yet it divides by nsize
    options = {"alpha": Optional(attrs.alpha * size / attrs.nsize, 1e-4), "beta": Optional(attrs.beta, 0.75)}
    return f"{use.layer(maker('nn.LocalResponseNorm', size=size, **options, k=Optional(attrs.knorm, 1)))}({x})"


@spells("Dropout")
def dropout(use: Use, x: str) -> str:
    attrs = use.attrs
    axes = tuple(sorted({use.axis(axis) for axis in attrs.axes}))
    if not attrs.p or (use.is_training and not use.node.training and attrs.mode != "always"):
        return x
    if attrs.mode == "always" or (use.node.training and not use.is_training):
        if axes:
            raise Unwritable("with axes, outside training")
        return f"F.dropout({x}, {use.number(attrs.p, 'dropout')}, training=True)"
    if axes and axes == tuple(range(2, use.rank())) and use.rank() < 6:
        return f"{use.layer(maker(f'nn.Dropout{len(axes)}d', dropout=attrs.p))}({x})"
    made = maker("SharedDropout", dropout=attrs.p, dims=axes) if axes else maker("nn.Dropout", dropout=attrs.p)
    return f"{use.layer(made)}({x})"


@spells("dequantize_weight", "_contrib_dequantize")
def stored_in_8_bits(use: Use, *inputs: str) -> str:
    if (source := use.source(use.node.outputs[0], {use.node.op})) is None:
        raise Unwritable("of anything but weights")
    return use.stored(source, use.node.name or "weight")
