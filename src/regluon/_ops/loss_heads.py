"""Operators that end a network. Forward they give the prediction; backward they start the gradient of a loss,
whatever gradient reaches them."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from .._core.errors import ArgumentError
from .._core.writes import overwrite
from .registry import AnyTensor, Attrs, Env, operator
from .support import expect_float, expect_shape, with_gradient

Normalization = Literal["null", "batch", "valid"]
Sizes = tuple[int, ...]
_LABEL_ADVICE = {"label": "Pass label=. Its values matter only to the gradient."}


def _unchanged(data: Tensor, *others: Tensor, **options: object) -> Tensor:
    return data


def _softmax_backward(
    grad: Tensor,
    output: Tensor,
    data: Tensor,
    label: Tensor,
    *,
    soft: bool,
    scale: float,
    ignored: int,
    use_ignore: bool,
    normalization: str,
    out_grad: bool,
    smoothing: float,
) -> tuple[Tensor, None]:
    """The output is (rows, classes) or (rows, classes, positions)."""
    rows, count, *positions = output.shape
    if soft:
        slope = (output - label.reshape(output.shape).to(output.dtype)).mul_(scale)
        return slope * grad if out_grad else slope, None
    if label.numel() != rows * math.prod(positions):
        raise ArgumentError(
            f"SoftmaxOutput took one softmax over each whole sample, so label needs shape ({rows},), not "
            f"{tuple(label.shape)}. For a softmax over the last axis, pass preserve_shape=True."
        )
    classes = label.long().reshape(rows, *positions)
    known = (classes >= 0) & (classes < count)
    spread = smoothing / max(count - 1, 1)
    peaks = known.unsqueeze(1).to(output.dtype) * (smoothing + spread - 1)
    slope = (output - spread).scatter_add_(1, classes.clamp(0, count - 1).unsqueeze(1), peaks)
    counted = classes != ignored
    if use_ignore:
        slope.masked_fill_(~counted.unsqueeze(1), 0.0)
    if normalization == "valid":
        slope = slope * (scale / counted.sum().clamp(min=1).to(torch.promote_types(slope.dtype, torch.float32)))
    elif (scale := scale / (math.prod(positions) * (rows if normalization == "batch" else 1))) != 1:
        slope = slope * scale
    return slope * grad if out_grad else slope, None


_softmax_head = with_gradient(lambda data, label, **options: data.softmax(1), _softmax_backward)


def _softmax_label(attrs: Attrs, shape: Sizes) -> dict[str, Sizes]:
    return {"label": (shape[0], math.prod(shape[2:])) if attrs.multi_output else shape[:-1] or shape}


@operator("SoftmaxOutput", "Softmax", shapes=_softmax_label, advice=_LABEL_ADVICE)
def softmax_output(
    data: Tensor,
    label: AnyTensor,
    *,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Normalization = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Tensor:
    """Softmax over each sample, over axis 1 (`multi_output`) or over the last axis (`preserve_shape`), with the
    gradient of cross entropy. Labels are classes, or probabilities of data's shape, to which only `grad_scale` and
    `out_grad` apply. `smooth_alpha` does not apply to `multi_output`."""
    expect_float("data", data)
    shape = tuple(data.shape)
    if multi_output and data.ndim > 1:
        rows = data.reshape(*shape[:2], math.prod(shape[2:]))
        expected = (shape[0], *shape[2:])
        fits = label.shape[0] == shape[0] and label.numel() == math.prod(expected)
    else:
        rows = data.reshape(-1, shape[-1]) if preserve_shape else data.reshape(shape[0], math.prod(shape[1:]))
        expected = shape[:-1] if preserve_shape else shape[:1]
        fits = label.shape in (expected, shape[:-1])
    soft = label.shape == shape
    if not (fits or soft):
        raise ArgumentError(
            f"label must have shape {expected} for classes or {shape} for probabilities, got {tuple(label.shape)}."
        )
    output = _softmax_head(
        rows,
        label,
        soft=soft,
        scale=grad_scale,
        ignored=int(ignore_label),
        use_ignore=use_ignore,
        normalization=normalization,
        out_grad=out_grad,
        smoothing=0.0 if multi_output else smooth_alpha,
    )
    return output.reshape(shape)


def _regression_label(attrs: Attrs, shape: Sizes) -> dict[str, Sizes]:
    return {"label": shape[:1] if len(shape) == 2 and shape[1] == 1 else shape}


def _regression(name: str, predict: Callable[[Tensor], Tensor], slope: Callable[..., Tensor], doc: str) -> None:
    def backward(grad: Tensor, output: Tensor, data: Tensor, label: Tensor, scale: float) -> tuple[Tensor, None]:
        return slope(output, label.reshape(output.shape)) * scale, None

    head = with_gradient(lambda data, label, scale: predict(data), backward)

    def function(data: Tensor, label: Tensor, *, grad_scale: float = 1.0) -> Tensor:
        expect_float("data", data)
        if label.shape[0] != data.shape[0] or label.numel() != data.numel():
            expect_shape("label", label, data.shape)
        return head(data, label, scale=grad_scale / max(math.prod(data.shape[1:]), 1))

    function.__doc__ = f"{doc}, averaged over each sample's outputs."
    operator(name, shapes=_regression_label, advice=_LABEL_ADVICE, aliasing=predict is _unchanged, lenient=True)(
        function
    )


_regression("LinearRegressionOutput", _unchanged, torch.sub, "data, with the gradient of half the squared error")
_regression("LogisticRegressionOutput", torch.sigmoid, torch.sub, "sigmoid(data), with the gradient of cross entropy")
_regression(
    "MAERegressionOutput",
    _unchanged,
    lambda output, label: (output > label).to(output.dtype) * 2 - 1,
    "data, with the gradient of the absolute error",
)


def _hinge_backward(
    grad: Tensor, output: Tensor, data: Tensor, label: Tensor, margin: float, weight: float, linear: bool
) -> tuple[Tensor, None]:
    def push(scores: Tensor) -> Tensor:
        shortfall = (scores + margin).relu()
        return shortfall.sign() * weight if linear else shortfall * (2 * weight)

    classes = label.long().unsqueeze(-1)
    places = classes.clamp(0, output.shape[-1] - 1)
    scores = output.gather(-1, places)
    return push(output).scatter_(-1, places, torch.where(places == classes, -push(-scores), push(scores))), None


_hinge_head = with_gradient(_unchanged, _hinge_backward)


@operator("SVMOutput", shapes=lambda attrs, shape: {"label": shape[:-1]}, advice=_LABEL_ADVICE, aliasing=True)
def svm_output(
    data: Tensor,
    label: AnyTensor,
    *,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
) -> Tensor:
    """data, with the gradient of a one-against-all hinge loss over the last axis, squared unless `use_linear`."""
    expect_float("data", data)
    if data.ndim < 2:
        raise ArgumentError("data must have a batch axis and a class axis.")
    expect_shape("label", label, data.shape[:-1])
    return _hinge_head(data, label, margin=margin, weight=regularization_coefficient, linear=use_linear)


def _loss_backward(grad: Tensor, output: Tensor, data: Tensor, scale: float, threshold: float | None) -> Tensor:
    if threshold is None:
        return output.new_full((), scale).expand(output.shape)
    valid = (output > threshold).sum().clamp(min=1).to(torch.promote_types(output.dtype, torch.float32))
    return (scale / valid).to(output.dtype).expand(output.shape)


_loss_head = with_gradient(_unchanged, _loss_backward)


@operator("MakeLoss", aliasing=True)
def scaled_loss(
    data: Tensor, *, grad_scale: float = 1.0, valid_thresh: float = 0.0, normalization: Normalization = "null"
) -> Tensor:
    """data, as a loss. Each element's gradient is `grad_scale`, divided by the number of rows, which all axes
    but the last form ("batch"), or by the number of elements above `valid_thresh` ("valid")."""
    scale = grad_scale / max(math.prod(data.shape[:-1]), 1) if normalization == "batch" else grad_scale
    return _loss_head(data, scale=scale, threshold=valid_thresh if normalization == "valid" else None)


@operator("make_loss", output_names=("loss",), aliasing=True)
def make_loss(data: Tensor) -> Tensor:
    """data, as a loss: each element's gradient is 1."""
    return _loss_head(data, scale=1.0, threshold=None)


_penalized = with_gradient(_unchanged, lambda grad, output, data, slope: (grad + slope, None))


@operator(
    "IdentityAttachKLSparseReg",
    aux=("moving_avg",),
    unlisted=("moving_avg",),
    shapes=lambda attrs, shape: {"moving_avg": shape[-1:]},
    aliasing=True,
)
def sparseness_penalty(
    data: Tensor,
    moving_avg: Tensor,
    *,
    sparseness_target: float = 0.1,
    penalty: float = 0.001,
    momentum: float = 0.9,
    env: Env,
) -> Tensor:
    """data, a sigmoid's output. Its gradient gains that of the KL divergence between `sparseness_target`
    and the moving average of each unit on the last axis."""
    expect_float("data", data)
    expect_shape("moving_avg", moving_avg, data.shape[-1:])
    if not env.recording:
        return data
    average = moving_avg.detach().lerp(data.detach().reshape(-1, data.shape[-1]).mean(0), 1 - momentum)
    if env.training:
        overwrite(moving_avg, average)
    return _penalized(data, penalty * ((1 - sparseness_target) / (1 - average) - sparseness_target / average))
