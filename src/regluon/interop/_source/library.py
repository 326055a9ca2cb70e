"""What torch.nn lacks. The functions and classes that a model needs are copied into its source, as they stand here.

So they use nothing but torch, `math` and each other, and are formatted for lines of 88 characters. Those on boxes
also serve `torch.export`.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def require(holds: bool) -> None:
    """Stand in for a decision that the original's code took on an input's size."""
    if not holds:
        raise ValueError("The model was converted for inputs of another size.")


class Embedding(nn.Embedding):
    """As in MXNet, the ids may be floats, and are clipped to the table."""

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids.long().clamp(0, self.num_embeddings - 1))


def half_dtype(module: nn.Module) -> torch.dtype:
    """float16, until module.float() or module.double() has widened the weights."""
    dtypes = [p.dtype for p in module.parameters()]
    return min(dtypes, key=lambda dtype: dtype.itemsize, default=torch.float16)


def fixed_gamma(norm: nn.Module, fixed: bool = True) -> nn.Module:
    """MXNet's fix_gamma: the scale stays 1, and only the shift is learnt."""
    norm.get_parameter("weight").requires_grad_(not fixed)
    return norm


def frozen_batch_norm(x: Tensor, norm: nn.modules.batchnorm._BatchNorm) -> Tensor:
    """MXNet's use_global_stats: normalize by the stored statistics in training too."""
    stats = norm.running_mean, norm.running_var
    return F.batch_norm(x, *stats, norm.weight, norm.bias, eps=norm.eps)


class FrozenBatchNorm1d(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return frozen_batch_norm(x, self)


class FrozenBatchNorm2d(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        return frozen_batch_norm(x, self)


class FrozenBatchNorm3d(nn.BatchNorm3d):
    def forward(self, x: Tensor) -> Tensor:
        return frozen_batch_norm(x, self)


def group_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """MXNet has a weight and a bias for each group, where torch has one per channel."""
    width = x.shape[1] // len(weight)
    affine = weight.repeat_interleave(width), bias.repeat_interleave(width)
    return F.group_norm(x, len(weight), *affine, eps)


class GroupNorm(nn.Module):
    def __init__(
        self,
        groups: int,
        eps: float = 1e-5,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(groups, dtype=dtype))
        self.bias = nn.Parameter(torch.zeros(groups, dtype=dtype))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return group_norm(x, self.weight, self.bias, self.eps)


def l2_normalize(x: Tensor, dim: int | tuple[int, ...], eps: float) -> Tensor:
    """Unlike F.normalize, MXNet adds eps under the root."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * (wide.square().sum(dim, keepdim=True) + eps).rsqrt()).to(x.dtype)


class SharedDropout(nn.Dropout):
    """Dropout that makes one draw for all positions along `dims`."""

    def __init__(self, p: float, dims: tuple[int, ...]) -> None:
        super().__init__(p)
        self.dims = dims

    def forward(self, x: Tensor) -> Tensor:
        shape = [1 if dim in self.dims else n for dim, n in enumerate(x.shape)]
        return x * super().forward(x.new_ones(shape))


class PaddedPool(nn.Module):
    """Pooling that keeps MXNet's windows which lie mostly or wholly in the padding."""

    def __init__(
        self,
        kind: str,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: tuple[int, ...],
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kind, self.kernel_size, self.stride = kind, kernel_size, stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad = count_include_pad

    def windows(self, x: Tensor, padding: float, overhang: float) -> Tensor:
        """The elements of each window, along a new last axis."""
        for axis, width in enumerate(self.kernel_size):
            step, pad = self.stride[axis], self.padding[axis]
            later = (0, 0) * (x.ndim - axis - 3)
            x = F.pad(x, (*later, pad, pad), value=padding)
            if self.ceil_mode:
                extra = (width - x.shape[axis + 2]) % step
                x = F.pad(x, (*later, 0, extra), value=overhang)
            x = x.unfold(axis + 2, width, step)
        return x.flatten(-len(self.kernel_size))

    def forward(self, x: Tensor) -> Tensor:
        if self.kind == "max":
            least = torch.finfo(x.dtype).min
            return self.windows(x, least, least).max(-1).values
        sums = self.windows(x, 0, 0).sum(-1)
        if self.kind == "sum":
            return sums
        counts = self.windows(torch.ones_like(x[:1, :1]), self.count_include_pad, 0)
        return sums / counts.sum(-1).clamp(min=1)


class DeformConv2d(nn.Conv2d):
    """A convolution whose taps move by (y, x) offsets, and may be scaled by a mask."""

    def forward(  # type: ignore[override]
        self,
        x: Tensor,
        offset: Tensor,
        mask: Tensor | None = None,
    ) -> Tensor:
        size = offset.shape[2:]
        offset = offset.reshape(-1, *self.kernel_size, 2, *size)
        places, inside = [], torch.ones_like(offset[:, :, :, 0], dtype=torch.bool)
        for axis, shape in enumerate([(-1, 1), (-1,)]):
            taps = torch.arange(self.kernel_size[axis], device=x.device)
            starts = torch.arange(size[axis], device=x.device) * self.stride[axis]
            taps = taps.reshape(*shape, 1, 1) * self.dilation[axis]
            at = offset[:, :, :, axis] + taps + starts.reshape(shape)
            at, length = at - int(self.padding[axis]), x.shape[axis + 2]
            inside = inside & (at >= 0) & (at < length)
            places.append((2 * at + 1) / length - 1)
        grid = torch.stack(places[::-1], -1).flatten(1, 3)
        images = x.reshape(offset.shape[0], -1, *x.shape[2:])
        # Without a mask, MXNet repeats the last pixel and has nothing before the first.
        border = "border" if mask is None else "zeros"
        found = F.grid_sample(images, grid, padding_mode=border, align_corners=False)
        scale = inside if mask is None else mask
        found = found * scale.reshape(offset.shape[0], 1, -1, size[1])
        weight = self.weight.flatten(1)[..., None, None]
        columns = found.reshape(x.shape[0], -1, *size)
        return F.conv2d(columns, weight, self.bias, groups=self.groups)


def scaled_size(x: Tensor, height: float, width: float) -> tuple[int, int]:
    """MXNet multiplied in float32, where 90 * 0.7 does not fall short of 63."""
    return int(x.shape[2] * height + 1e-4), int(x.shape[3] * width + 1e-4)


def resize(x: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear. As in MXNet, a single row or column is the first, not the middle."""
    x = x[:, :, : 1 if size[0] == 1 else None, : 1 if size[1] == 1 else None]
    return F.interpolate(x, size, mode="bilinear", align_corners=False)


def crop(x: Tensor, size: Sequence[int], offset: Sequence[int] = ()) -> Tensor:
    """Crop images at an offset or, without one, in the centre."""
    top, left = offset or ((x.shape[2] - size[0]) // 2, (x.shape[3] - size[1]) // 2)
    return x[:, :, top : top + size[0], left : left + size[1]]


def depth_to_space(x: Tensor, size: int) -> Tensor:
    """Unlike F.pixel_shuffle, the place in the square varies slowest in a channel."""
    return F.pixel_shuffle(F.channel_shuffle(x, size * size), size)


def space_to_depth(x: Tensor, size: int) -> Tensor:
    """Unlike F.pixel_unshuffle, the place in the square varies slowest in a channel."""
    return F.channel_shuffle(F.pixel_unshuffle(x, size), x.shape[1])


def stable_topk(x: Tensor, k: int, dim: int, largest: bool = True) -> list[Tensor]:
    """torch.topk, with ties in their order, as MXNet keeps them."""
    ranked = x.sort(dim=dim, descending=largest, stable=True)
    return [part.narrow(dim, 0, k) for part in ranked]


def round_half_away(x: Tensor) -> Tensor:
    """torch rounds halves to even, and MXNet away from zero."""
    return x.trunc() + x.sign() * (x.frac().abs() >= 0.5)


def cbrt(x: Tensor) -> Tensor:
    return x.abs().pow(1 / 3).copysign(x)


def modulo(x: Tensor, divisor: Tensor) -> Tensor:
    """x % divisor, and 0 where the divisor is 0."""
    return torch.where(divisor == 0, 0, x % torch.where(divisor == 0, 1, divisor))


def scale_gradient(x: Tensor, scale: float) -> Tensor:
    return x.detach() + scale * (x - x.detach())


class At:
    """`At[:, 0]` is the index that stands between the brackets."""

    def __class_getitem__(cls, index: object) -> object:
        return index


def replaced(x: Tensor, index: object, value: Tensor | float) -> Tensor:
    """A copy of x with a part set to `value`. As in MXNet, it passes no gradient."""
    result = x.detach().clone()
    result[index] = value.detach() if isinstance(value, Tensor) else value  # type: ignore[index]
    return result


def mask_padding(x: Tensor, lengths: Tensor, dim: int, value: float = 0) -> Tensor:
    """Put `value` past the end of each sequence. Time is `dim`, which is 0 or 1."""
    steps = torch.arange(x.shape[dim], device=x.device).unsqueeze(1 - dim)
    padding = steps >= lengths.long().unsqueeze(dim)
    return x.masked_fill(padding.reshape(*padding.shape, *[1] * (x.ndim - 2)), value)


def last_steps(x: Tensor, lengths: Tensor, dim: int) -> Tensor:
    """The last element of each sequence, or zeros. Time is `dim`, which is 0 or 1."""
    x = mask_padding(x, lengths, dim).transpose(0, dim)
    last = (lengths.long() - 1).clamp(0, x.shape[0] - 1)
    return x[last, torch.arange(x.shape[1], device=x.device)]


def reverse_steps(x: Tensor, lengths: Tensor, dim: int) -> Tensor:
    """Reverse each sequence, but not its padding. Time is `dim`, which is 0 or 1."""
    x = x.transpose(0, dim)
    steps = torch.arange(x.shape[0], device=x.device)[:, None]
    lengths = lengths.long().clamp(max=x.shape[0])
    steps = torch.where(steps < lengths, lengths - 1 - steps, steps)
    return x[steps, torch.arange(x.shape[1], device=x.device)].transpose(0, dim)


def run_packed(
    rnn: nn.RNNBase,
    x: Tensor,
    lengths: Tensor,
    state: object = None,
) -> tuple[Tensor, object]:
    """Run a recurrent layer over padded sequences, none of which may be empty."""
    first, steps = rnn.batch_first, x.shape[int(rnn.batch_first)]
    lengths = lengths.long().clamp(max=steps).cpu()
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths, first, enforce_sorted=False)
    packed, state = rnn(packed, state)
    return nn.utils.rnn.pad_packed_sequence(packed, first, total_length=steps)[0], state


def masked_softmax(x: Tensor, lengths: Tensor, dim: int) -> Tensor:
    """Softmax over the first `lengths` entries along `dim`, with zeros after them."""
    x = x.movedim(dim, -1)
    inside = torch.arange(x.shape[-1], device=x.device) < lengths.long()[..., None]
    x = x.masked_fill(~inside, torch.finfo(x.dtype).min)
    return (F.softmax(x, -1) * inside).movedim(-1, dim)


def split_heads(x: Tensor, heads: int, parts: int) -> tuple[Tensor, ...]:
    """(length, batch, heads * parts * size) -> each (batch * heads, length, size)."""
    x = x.reshape(x.shape[0], x.shape[1] * heads, parts, -1)
    return x.permute(2, 1, 0, 3).unbind()


def merge_heads(x: Tensor, heads: int) -> Tensor:
    """(batch * heads, length, size) -> (length, batch, heads * size)."""
    return x.transpose(0, 1).reshape(x.shape[1], -1, heads * x.shape[2])


def to_centers(boxes: Tensor) -> Tensor:
    """(left, top, right, bottom) -> (x, y, width, height)."""
    start, end = boxes.chunk(2, -1)
    return torch.cat([(start + end) / 2, end - start], -1)


def to_corners(boxes: Tensor) -> Tensor:
    """(x, y, width, height) -> (left, top, right, bottom)."""
    center, size = boxes.chunk(2, -1)
    return torch.cat([center - size / 2, center + size / 2], -1)


def box_decode(
    offsets: Tensor,
    anchors: Tensor,
    stds: Sequence[float],
    clip: float | None = None,
) -> Tensor:
    """The corners to which offsets lead from anchors, given by their centres."""
    shift, growth = (offsets.detach() * offsets.new_tensor(stds)).chunk(2, -1)
    center, size = anchors.detach().chunk(2, -1)
    growth = growth if clip is None else growth.clamp(max=clip)
    return to_corners(torch.cat([center + shift * size, size * growth.exp()], -1))


def anchor_boxes(
    x: Tensor,
    sizes: Sequence[float],
    ratios: Sequence[float],
    steps: Sequence[float] = (),
    offsets: Sequence[float] = (0.5, 0.5),
) -> Tensor:
    """MXNet's MultiBoxPrior: the corners (1, anchors, 4) of each pixel's anchors."""
    height, width = x.shape[2:4]
    steps = steps or (1 / height, 1 / width)
    shapes = [(size, ratios[0]) for size in sizes] + [(sizes[0], r) for r in ratios[1:]]
    reach = x.new_tensor([(s * math.sqrt(r), s / math.sqrt(r)) for s, r in shapes]) / 2
    reach = torch.stack([reach[:, 0] * height / width, reach[:, 1]], 1)
    rows = (torch.arange(height, device=x.device).to(x) + offsets[0]) * steps[0]
    columns = (torch.arange(width, device=x.device).to(x) + offsets[1]) * steps[1]
    centers = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)[:, :, None]
    return torch.cat([centers - reach, centers + reach], -1).reshape(1, -1, 4)


def best_rows(rows: Tensor, keys: Tensor, count: int | None = None) -> Tensor:
    """Each image's rows by falling key. Ties keep their order."""
    order = keys.argsort(dim=1, descending=True, stable=True)[:, :count]
    return rows.gather(1, order[..., None].expand(-1, -1, rows.shape[2]))


def survivors(
    boxes: Tensor,
    classes: Tensor,
    valid: Tensor,
    limit: float,
    inclusive: bool = False,
) -> Tensor:
    """Which boxes, best first, no better box of their class overlaps beyond `limit`."""
    boxes = boxes.detach().to(torch.promote_types(boxes.dtype, torch.float32))
    areas = (boxes[..., 2:] - boxes[..., :2]).relu().prod(-1, keepdim=True)
    table = torch.cat([boxes, areas, classes.detach()[..., None]], -1)
    places = torch.arange(valid.shape[1], device=valid.device)

    def undecided(waiting: Tensor, kept: Tensor) -> Tensor:
        return waiting.any()

    def keep_best(waiting: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        first = waiting.int().argmax(1, keepdim=True)
        best = table.gather(1, first[..., None].expand(-1, -1, 6))
        start = torch.maximum(best[..., :2], table[..., :2])
        end = torch.minimum(best[..., 2:4], table[..., 2:4])
        shared = (end - start).relu().prod(-1)
        overlap = shared / (best[..., 4] + table[..., 4] - shared)
        clash = overlap >= limit if inclusive else overlap > limit
        clash = clash & (best[..., 5] == table[..., 5])
        chosen = waiting & (places == first)
        return waiting & ~chosen & ~clash, kept | chosen

    state = valid.contiguous(), torch.zeros_like(valid).contiguous()
    if torch.compiler.is_exporting():
        state = torch.while_loop(undecided, keep_best, state)
    else:
        while not valid.is_meta and undecided(*state):
            state = keep_best(*state)
    return state[1]


def box_nms(
    x: Tensor,
    max_overlap: float,
    min_score: float = 0,
    top_k: int | None = None,
    box_at: int = 2,
    score_at: int = 1,
    class_at: int | None = None,
    background: int = -1,
    across_classes: bool = False,
    centered: bool = False,
) -> Tensor:
    """Non-maximum suppression: the surviving rows by falling score, then rows of -1."""
    rows = x.reshape(-1, *x.shape[-2:])
    valid = rows[..., score_at] > min_score
    if class_at is not None:
        valid = valid & (rows[..., class_at] != background)
    scores = rows[..., score_at].masked_fill(~valid, -torch.inf)
    rows = best_rows(rows, scores, top_k)
    valid = best_rows(valid[..., None], scores, top_k)[..., 0]
    classes = torch.zeros_like(rows[..., 0])
    if class_at is not None and not across_classes:
        classes = rows[..., class_at].trunc()
    boxes = rows[..., box_at : box_at + 4]
    boxes = to_corners(boxes) if centered else boxes
    kept = survivors(boxes, classes, valid, max_overlap)
    rows = best_rows(rows.masked_fill(~kept[..., None], -1), kept.int())
    return F.pad(rows, (0, 0, 0, x.shape[-2] - rows.shape[1]), value=-1).reshape_as(x)


def detect(
    scores: Tensor,
    offsets: Tensor,
    anchors: Tensor,
    max_overlap: float,
    min_score: float = 0.01,
    top_k: int | None = None,
    stds: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    clip: bool = True,
    across_classes: bool = False,
) -> Tensor:
    """MXNet's MultiBoxDetection: rows of (class, score, corners). Class -1 is none."""
    scores, classes = scores.detach()[:, 1:].nan_to_num(-1.0, torch.inf).max(1)
    boxes = box_decode(offsets.unflatten(1, (-1, 4)), to_centers(anchors), stds)
    boxes = boxes.clamp(0, 1) if clip else boxes
    rows = torch.cat([classes[..., None].to(boxes), scores[..., None], boxes], 2)
    valid = scores >= min_score
    rows = best_rows(rows.masked_fill(~valid[..., None], -1), valid.int())
    if not 0 < max_overlap <= 1:
        return rows
    scores = rows[..., 1].masked_fill(rows[..., 0] < 0, -torch.inf)
    best = best_rows(rows, scores, top_k)
    classes = torch.zeros_like(best[..., 0]) if across_classes else best[..., 0]
    kept = survivors(best[..., 2:], classes, best[..., 0] >= 0, max_overlap, True)
    rest = rows[:, kept.shape[1] :]
    ids = F.pad(best[..., 0].masked_fill(~kept, -1), (0, rest.shape[1]), value=-1)
    return torch.cat([ids[..., None], torch.cat([best, rest], 1)[..., 1:]], 2)
