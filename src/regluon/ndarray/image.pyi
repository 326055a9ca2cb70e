# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any

from ._array import NDArray

def adjust_lighting(data: NDArray | None = None, alpha: float | Sequence[float] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Add `alpha` times the three principal components of natural colours to an image on the scale 0 to 255."""
def crop(data: NDArray | None = None, x: int = ..., y: int = ..., width: int = ..., height: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The part of an HWC or NHWC image whose top left corner is at (x, y)."""
def flip_left_right(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Mirror an HWC image from left to right."""
def flip_top_bottom(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Mirror an HWC image from top to bottom."""
def normalize(data: NDArray | None = None, mean: float | Sequence[float] = (0.0, 0.0, 0.0, 0.0), std: float | Sequence[float] = (1.0, 1.0, 1.0, 1.0), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """(data - mean) / std for each channel of (C, H, W) or (N, C, H, W). The result keeps data's dtype."""
def random_brightness(data: NDArray | None = None, min_factor: float = ..., max_factor: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Multiply an image by a factor drawn uniformly from the range."""
def random_color_jitter(data: NDArray | None = None, brightness: float = ..., contrast: float = ..., saturation: float = ..., hue: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Change brightness, contrast, saturation and hue in a random order, each by up to the given amount either way."""
def random_contrast(data: NDArray | None = None, min_factor: float = ..., max_factor: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Scale an image's distance from its mean grey by a factor drawn uniformly from the range."""
def random_flip_left_right(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Half of the time, mirror an HWC image from left to right."""
def random_flip_top_bottom(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Half of the time, mirror an HWC image from top to bottom."""
def random_hue(data: NDArray | None = None, min_factor: float = ..., max_factor: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Turn an image's hue by a share of the circle drawn uniformly from the range. 0 and 1 change nothing."""
def random_lighting(data: NDArray | None = None, alpha_std: float = 0.05, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """adjust_lighting with each alpha drawn from a normal distribution around zero."""
def random_saturation(data: NDArray | None = None, min_factor: float = ..., max_factor: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Scale each pixel's distance from a grey, 0.114 times its blue, by a factor drawn uniformly from the range."""
def resize(data: NDArray | None = None, size: int | Sequence[int] = (), keep_ratio: bool = False, interp: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Resize an HWC or NHWC image to `size`: (width, height), or one length for both sides or, with `keep_ratio`, for the shorter. `interp` is 0 (nearest), 1 (bilinear), 2 (bicubic), 3 (area) or 4 (Lanczos)."""
def to_tensor(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Turn (H, W, C) pixels from 0 to 255 into float32 (C, H, W) from 0 to 1. A batch axis may come first."""
