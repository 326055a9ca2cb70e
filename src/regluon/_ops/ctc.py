"""Connectionist temporal classification."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from .._core.errors import ArgumentError, OutOfRangeError
from .attributes import Shape
from .registry import AnyTensor, Attrs, operator
from .support import expect_float, expect_shape, with_gradient


def _lengths(name: str, lengths: Tensor, batch: int, longest: int) -> Tensor:
    expect_shape(name, lengths, (batch,))
    lengths = lengths.long()
    if not lengths.is_meta and (outside := (lengths < 0) | (lengths > longest)).any():
        raise OutOfRangeError(f"{name} must lie in [0, {longest}], got {int(lengths[outside][0])}.")
    return lengths


def _losses(data: Tensor, labels: Tensor, steps: Tensor | None, counts: Tensor, blank: int, padding: int) -> Tensor:
    """Each sequence's negative log-likelihood, or 0 if it has too few steps for its labels."""
    time, batch, classes = data.shape
    if data.is_meta or not data.numel():
        return data.sum((0, 2))
    labels = labels.where(torch.arange(labels.shape[1], device=labels.device) < counts.unsqueeze(1), 0)
    if (outside := (labels < 0) | (labels >= classes)).any():  # torch's kernel would read past its buffer
        raise OutOfRangeError(
            f"label {int(labels[outside][0])} is out of range for {classes} classes, the blank included. "
            f"Labels are padded with {padding} when the blank is class {blank}."
        )
    if steps is None:
        steps = counts.new_full((batch,), time)
    else:  # the padding may hold anything, NaN too
        data = data.where((torch.arange(time, device=steps.device).unsqueeze(1) < steps).unsqueeze(2), 0)
    scores = data.log_softmax(2, torch.promote_types(data.dtype, torch.float32))
    return functional.ctc_loss(scores, labels, steps, counts, blank, "none", zero_infinity=True).to(data.dtype)


@operator(
    "CTCLoss",
    "ctc_loss",
    "_contrib_CTCLoss",
    "_contrib_ctc_loss",
    output_names=("output0",),
    uses=lambda a: (
        (["data_lengths"] if a.use_data_lengths else []) + (["label_lengths"] if a.use_label_lengths else [])
    ),
    shapes=lambda a, shape: {"label": (shape[1], 0), "data_lengths": (shape[1],), "label_lengths": (shape[1],)},
    fixed=("use_data_lengths", "use_label_lengths"),
    checks_values=True,
)
def ctc_loss(
    data: Tensor,
    label: AnyTensor,
    data_lengths: AnyTensor | None = None,
    label_lengths: AnyTensor | None = None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Tensor:
    """The CTC loss of each sequence, from scores of shape (time, batch, classes) before the softmax.

    A row of labels ends at its first 0, or at -1 if the blank is last. One that cannot be aligned has loss 0.
    """
    expect_float("data", data)
    if data.ndim != 3:
        raise ArgumentError(f"data must have shape (time, batch, classes), got {tuple(data.shape)}.")
    time, batch, classes = data.shape
    if label.ndim != 2 or len(label) != batch:
        raise ArgumentError(f"label must have a row for each of the {batch} sequences, got shape {tuple(label.shape)}.")
    labels, (blank, padding) = label.long(), (0, 0) if blank_label == "first" else (classes - 1, -1)
    steps = None if data_lengths is None else _lengths("data_lengths", data_lengths, batch, time)
    if label_lengths is None:
        counts = (labels != padding).cumprod(1).sum(1)
    else:
        counts = _lengths("label_lengths", label_lengths, batch, label.shape[1])
    return _losses(data, labels, steps, counts, blank, padding)


def _warp_gradient(grad: Tensor, output: Tensor, data: Tensor, label: Tensor, time: int) -> tuple[Tensor, None]:
    labels = label.long().reshape(len(data) // time, -1)
    labels = labels.gather(1, (labels == 0).argsort(dim=1, stable=True))  # blanks are dropped wherever they stand
    with torch.enable_grad():
        scores = data.detach().requires_grad_()
        total = _losses(scores.unflatten(0, (time, -1)), labels, None, labels.count_nonzero(1), 0, 0).sum()
    return torch.autograd.grad(total, scores)[0], None


_warp = with_gradient(lambda data, label, time: data.softmax(1), _warp_gradient)


def _warp_shapes(attrs: Attrs, shape: Shape) -> dict[str, Shape]:
    return {"label": (shape[0] // attrs.input_length * attrs.label_length,)}


@operator("WarpCTC", shapes=_warp_shapes, checks_values=True)
def warp_ctc(data: Tensor, label: AnyTensor, *, label_length: int, input_length: int) -> Tensor:
    """The softmax of data, of shape (time * batch, classes), with the summed CTC loss's gradient as its own.

    `label` holds label_length classes for each sequence, padded with 0, the blank. The head gradient is ignored.
    """
    expect_float("data", data)
    if data.ndim != 2 or input_length < 1 or len(data) % input_length:
        raise ArgumentError(
            f"data must have shape (input_length * batch, classes) with input_length={input_length}, "
            f"got {tuple(data.shape)}."
        )
    batch = len(data) // input_length
    if data.requires_grad and label.numel() != batch * label_length:  # prediction never looks at the label
        raise ArgumentError(
            f"label must hold label_length={label_length} classes for each of the {batch} sequences, "
            f"got shape {tuple(label.shape)}."
        )
    return _warp(data, label, time=input_length)
