"""The geometry of sliding windows, which convolution and pooling share."""

from collections.abc import Sequence

from .._core.errors import ArgumentError

Sizes = tuple[int, ...]
_LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def per_axis(name: str, given: Sizes, kernel: Sizes, least: int) -> Sizes:
    """An attribute with an entry for each of the kernel's axes. Left empty, every entry is `least`."""
    if not given:
        return (least,) * len(kernel)
    if len(given) != len(kernel):
        raise ArgumentError(f"{name}={given} must have one entry for each axis of kernel={kernel}.")
    if min(given) < least:
        raise ArgumentError(f"{name} must be at least {least} on every axis, got {given}.")
    return given


def geometry(kernel: Sizes, stride: Sizes = (), pad: Sizes = (), dilate: Sizes = ()) -> tuple[Sizes, Sizes, Sizes]:
    """(stride, pad, dilate), checked, with the defaults in place of empty tuples."""
    if not 1 <= len(kernel) <= 3 or min(kernel) < 1:
        raise ArgumentError(f"kernel must hold 1, 2 or 3 positive sizes, got {kernel}.")
    return per_axis("stride", stride, kernel, 1), per_axis("pad", pad, kernel, 0), per_axis("dilate", dilate, kernel, 1)


def channels_are_last(layout: str | None, rank: int, axes: int) -> bool:
    """Check that data of this rank suits a window with so many axes, and the layout."""
    if axes not in _LAYOUTS:
        raise ArgumentError("data must have batch and channel axes and 1, 2 or 3 more, as must the kernel.")
    first, last = _LAYOUTS[axes]
    if layout is not None and layout != first and layout != last:
        raise ArgumentError(f"layout={layout!r} does not suit a window with {axes} axes. Use {first!r}.")
    if rank != axes + 2:
        advice = " For a single example, add a batch axis with expand_dims(0)." if rank == axes + 1 else ""
        raise ArgumentError(f"data must have {axes + 2} axes ({layout or first}) for this kernel, got {rank}.{advice}")
    return layout == last


def window_counts(
    sizes: Sequence[int], kernel: Sizes, stride: Sizes, pad: Sizes, dilate: Sizes, overhang: bool = False
) -> Sizes:
    """How many windows fit along each axis. With `overhang` the last may reach beyond the padding."""
    counts = []
    for size, width, step, margin, gap in zip(sizes, kernel, stride, pad, dilate, strict=True):
        room = size + 2 * margin - gap * (width - 1) - 1
        if room < 0:
            dilated = f" with dilate={dilate}" if max(dilate) > 1 else ""
            raise ArgumentError(
                f"kernel={kernel}{dilated} is larger than the input's size {tuple(sizes)} with pad={pad}. "
                "Use a larger input or more padding."
            )
        counts.append((room + step - 1 if overhang else room) // step + 1)
    return tuple(counts)
