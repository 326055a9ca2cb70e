"""Image files, as arrays of shape (height, width, channels). Pillow has the codecs; the conventions are OpenCV's."""

from __future__ import annotations

import io
import os
import struct
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.errors import ArgumentError, FormatError, UsageError, warn
from .files import Path, reading, what_it_is

if TYPE_CHECKING:
    from PIL.Image import Image

UNCHANGED, GREY, COLOR = -1, 0, 1  # the values of `flag`
# Pillow opens many more, some of them by running another program.
_READABLE = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_WRITABLE = {
    **dict.fromkeys(("jpg", "jpeg", "jpe"), "JPEG"),
    **dict.fromkeys(("tif", "tiff"), "TIFF"),
    **dict.fromkeys(("ppm", "pgm", "pnm"), "PPM"),
    "png": "PNG",
    "bmp": "BMP",
    "webp": "WEBP",
}
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_PNG_START, _CHUNK = b"\x89PNG\r\n\x1a\n", struct.Struct(">I4s")
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, IndexError, TypeError, struct.error)  # what Pillow raises
_PPM_HEADER_ROOM = 256
_ORIENTATION = 0x0112
# For each EXIF orientation: whether to swap the axes, and then the steps down and across.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def read(path: Path, flag: int = COLOR, to_rgb: bool = True) -> np.ndarray:
    """`decode`, for a file."""
    with reading(path) as file:
        return decode(file.read(), flag, to_rgb, name=os.fsdecode(path))


def decode(
    data: bytes | bytearray | memoryview,
    flag: int = COLOR,
    to_rgb: bool = True,
    name: str = "the image",
    upright: bool | None = None,
) -> np.ndarray:
    """The pixels in a file's bytes, as a new contiguous array that always has three axes. `name` is for errors.

    COLOR gives three channels of uint8 and GREY one, both without alpha. UNCHANGED keeps alpha and 16 bits.
    Without `to_rgb`, blue comes first. `upright` says whether a JPEG's Exif orientation is obeyed. By default it is,
    as by MXNet's `imdecode`, if the file is laid out as cameras do it.
    """
    image = load(data, flag == GREY, name)
    if upright is None:
        upright = _is_from_a_camera(image)
    pixels = _as_stored(image) if flag < 0 else _as_bytes(image, flag == GREY)
    if upright and (turn := _UPRIGHT.get(orientation(image))):
        swap, down, across = turn
        pixels = (pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across]
    if not to_rgb:
        pixels = _swap_red_and_blue(pixels)
    return np.require(pixels, requirements=("C", "W"))


def load(data: bytes | bytearray | memoryview, grey: bool = False, name: str = "the image") -> Image:
    """A file's bytes as a decoded Pillow image. With `grey`, a JPEG's colours are skipped."""
    from PIL import Image as pillow

    content = bytes(data)
    try:
        return _load(content, grey)
    except pillow.UnidentifiedImageError:
        cause = what_it_is(content[:256]) or f"it is none of {', '.join(_READABLE)}, or its header is damaged"
    except pillow.DecompressionBombError:
        cause = "it has too many pixels to be safe. If you trust it, raise PIL.Image.MAX_IMAGE_PIXELS"
    except _DAMAGE as error:
        if (image := _finished_jpeg(content, grey)) is not None:
            warn(f"Decoded {name}, a JPEG that is cut short. Part of the picture may be missing.")
            return image
        cause = f"it is damaged or cut short ({error}). Replace it or leave it out"
    raise FormatError(f"Cannot decode {name}: {cause}.")


def _load(content: bytes, grey: bool) -> Image:
    from PIL import Image as pillow

    if content.startswith(_PNG_START):
        content = _without_metadata(content)
    try:
        image = pillow.open(io.BytesIO(content), formats=_READABLE)
    except pillow.UnidentifiedImageError:
        if not content.startswith(_JPEG_START):
            raise
        image = pillow.open(io.BytesIO(_without_applications(content)), formats=_READABLE)
    image.decodermaxblock = len(content)  # one call of the decoder
    if grey:
        image.draft("L", None)
    image.load()
    return image


def _without_metadata(png: bytes) -> bytes:
    """Only the chunks that bear on the pixels. Pillow refuses a whole file for a fault in any other."""
    view, position = memoryview(png), len(_PNG_START)
    kept = [view[:position]]
    while position + _CHUNK.size <= len(png):
        length, kind = _CHUNK.unpack_from(png, position)
        end = position + _CHUNK.size + length + 4  # a checksum follows
        if not kind[:1].islower() or (kind == b"tRNS" and _is_sound_transparency(png, view[position:end])):
            kept.append(view[position:end])
        position = end
    return b"".join(kept)


def _is_sound_transparency(png: bytes, chunk: memoryview) -> bool:
    needed = {b"\0": 2, b"\2": 6}.get(png[25:26], 0)  # bytes, by the colour type: for a grey level, and for RGB
    return len(chunk) - 12 >= needed and zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])


def _without_applications(jpeg: bytes) -> bytes:
    """Without the segments of metadata, one of which Pillow has refused. Exif, and Adobe's colour space, stay."""
    kept, position = [jpeg[:2]], 2
    while jpeg[position : position + 1] == b"\xff" and b"\xe0" <= jpeg[position + 1 : position + 2] <= b"\xef":
        segment = jpeg[position : position + 2 + int.from_bytes(jpeg[position + 2 : position + 4])]
        if segment[4:8] == b"Exif" or (segment[4:9] == b"Adobe" and len(segment) >= 16):
            kept.append(segment)
        position += len(segment)
    return b"".join([*kept, jpeg[position:]])


def _is_from_a_camera(image: Image) -> bool:
    """No JFIF segment comes first, and no XMP segment before the Exif one."""
    segments = getattr(image, "applist", [])
    first = next((content for name, content in segments if name == "APP1"), b"")
    return first.startswith(b"Exif") and not segments[0][1].startswith(b"JFIF")


def _finished_jpeg(content: bytes, grey: bool) -> Image | None:
    """Well-known data sets hold JPEGs that lack their last bytes, and MXNet read what there was."""
    try:
        return _load(content + _JPEG_END, grey) if content.startswith(_JPEG_START) else None
    except _DAMAGE:
        return None


def orientation(image: Image) -> int:
    """A JPEG's EXIF orientation, from 1 (upright) to 8."""
    if image.format not in ("JPEG", "MPO") or "exif" not in image.info:
        return 1
    try:
        found = image.getexif().get(_ORIENTATION)
    except _DAMAGE:  # cameras and editors write all sorts, and the pixels are none the worse
        return 1
    return found if isinstance(found, int) and found in _UPRIGHT else 1


class _Sink:
    """A file in an array."""

    def __init__(self, room: int) -> None:
        self.content, self.end = np.empty(room, np.uint8), 0

    def write(self, chunk: bytes) -> None:
        start, self.end = self.end, self.end + len(chunk)
        self.content.data[start : self.end] = chunk


def _array(image: Image) -> np.ndarray:
    if image.mode not in ("RGB", "L"):
        return np.atleast_3d(np.asarray(image))
    # np.array(image) holds three copies at once, and paging those in and out can cost as much as decoding.
    # A PPM file is a short header and then the pixels, and Pillow writes it piece by piece.
    size = image.height * image.width * len(image.mode)
    sink: Any = _Sink(size + _PPM_HEADER_ROOM)
    image.save(sink, "PPM")
    return sink.content[sink.end - size : sink.end].reshape(image.height, image.width, -1)


def _is_deep(image: Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _as_stored(image: Image) -> np.ndarray:
    if _is_deep(image):
        pixels = _array(image)
        sixteen_bits = image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF")
        return pixels.astype(np.uint16) if sixteen_bits else pixels
    if image.mode in ("1", "L"):
        return _as_bytes(image, grey=True)
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        return _array(image.convert("RGBA"))
    return _as_bytes(image, grey=False)


def _as_bytes(image: Image, grey: bool) -> np.ndarray:
    if _is_deep(image):  # Pillow's own conversion would clip 16 bits rather than scale them
        pixels = (_array(image) / (1 / 255 if image.mode == "F" else 256)).clip(0, 255).astype(np.uint8)
        return pixels if grey else pixels.repeat(3, 2)
    mode = "L" if grey else "RGB"
    image.info.pop("transparency", None)
    return _array(image if image.mode == mode else image.convert(mode))


def _swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] < 3:
        return pixels
    swapped = pixels.copy()  # whole planes are much faster to copy than three reversed bytes at a time
    swapped[..., 0], swapped[..., 2] = pixels[..., 2], pixels[..., 0]
    return swapped


def encode(pixels: np.ndarray, ending: str = ".jpg", quality: int = 95, from_rgb: bool = True) -> bytes:
    """The bytes of a file with that ending. Without `from_rgb`, blue is the first channel.

    `quality` runs up to 100, but for PNG it is the compression, up to 9. Values are rounded and clipped to bytes,
    except that PNG and TIFF keep a grey uint16 image.
    """
    from PIL import Image as pillow

    kind = _WRITABLE.get(str(ending).lower().removeprefix("."))
    if kind is None:
        raise UsageError(f"Cannot write images as {ending!r}. Use one of {', '.join('.' + end for end in _WRITABLE)}.")
    pixels = np.asarray(pixels)
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ArgumentError(
            "An image must be numbers of shape (height, width) or (height, width, 1, 3 or 4 channels), "
            f"got {pixels.dtype} of shape {pixels.shape}."
        )
    deep = pixels.dtype == np.uint16 and pixels.shape[2] == 1 and kind in ("PNG", "TIFF")
    if pixels.dtype != np.uint8 and not deep:
        pixels = np.nan_to_num(pixels.astype(np.float32)).round().clip(0, 255).astype(np.uint8)
    if not from_rgb:
        pixels = _swap_red_and_blue(pixels)
    if kind in ("JPEG", "PPM"):
        pixels = pixels[:, :, :3]
    options = {"compress_level": min(max(quality, 0), 9)} if kind == "PNG" else {}
    if kind in ("JPEG", "WEBP"):
        options = {"quality": min(max(quality, 0), 100)}
    file = io.BytesIO()
    try:
        pillow.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels).save(file, kind, **options)
    except (OSError, ValueError) as error:
        raise ArgumentError(f"Cannot write an image of shape {pixels.shape} as {kind}: {error}.") from None
    return file.getvalue()
