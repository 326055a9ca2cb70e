"""Pack a folder of images, or those in a list, into record files."""

from __future__ import annotations

import argparse
import collections
import glob
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from .._core.errors import FormatError, MXNetError
from .._core.progress import progress
from .._formats import files, image_lists, images
from .._formats.image_lists import Entry
from .._ops.image_resampling import LINEAR, resample
from ..recordio import IRHeader, MXIndexedRecordIO, pack
from ._listing import write_lists

SUMMARY = "pack a folder of images, or those in a .lst file, into .rec and .idx files"
_EXAMPLES = """\
examples:
  regluon im2rec train photos/               photos/cat/*.jpg, photos/dog/*.jpg -> train.lst, train.rec, train.idx
  regluon im2rec pets photos/ --train-ratio 0.9 --resize 256               -> pets_train.*, pets_val.*
  regluon im2rec boxes.lst photos/           the images and labels that the list names -> boxes.rec, boxes.idx

Each folder in ROOT is a class, numbered by name. If there are lists PREFIX*.lst, they are packed as they are.
Images are stored as they are, unless an option changes them or they must be turned upright.
The exit status is 0 on success, 1 for a bad or missing file, and 2 for a wrong command line."""
_DEFAULT_QUALITY = {".jpg": 95, ".png": 3}


def _between(kind: type, least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"must be between {least} and {most}, got {text}")
        return value

    return number


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("prefix", metavar="PREFIX", help="the name of the files to write, or a .lst file to pack")
    parser.add_argument("root", metavar="ROOT", help="the folder of the images")
    add = parser.add_argument_group("making a list").add_argument
    add("--list", action="store_true", help="only write the list, replacing any earlier one")
    add("--exts", nargs="+", metavar="EXT", help="the endings of images, in any case (default: .jpg .jpeg .png)")
    add("--train-ratio", type=_between(float, 0, 1), metavar="SHARE", help="split into PREFIX_train and PREFIX_val")
    add("--test-ratio", type=_between(float, 0, 1), metavar="SHARE", help="set this share aside as PREFIX_test")
    add("--chunks", type=_between(int, 1, 1 << 20), metavar="N", help="make N lists, PREFIX_0 and so on; each is split")
    add("--recursive", action="store_true", help="take the class folders too, if ROOT itself holds images")
    add("--no-shuffle", action="store_true", help="keep the order of the names (default: a fixed random order)")
    add = parser.add_argument_group("packing").add_argument
    add("--resize", type=_between(int, 0, 16384), metavar="PIXELS", help="scale the shorter side to this")
    add("--center-crop", action="store_true", help="keep the central square")
    add("--color", type=int, choices=(1, 0, -1), help="1 for three channels, 0 for grey, -1 for the file's own")
    add("--encoding", choices=(".jpg", ".png"), help="the format of changed images (default: .jpg)")
    add("--quality", type=_between(int, 0, 100), help="of JPEG up to 100 (default: 95); for PNG, compression up to 9")
    add("--pass-through", action="store_true", help="store every file as it is, whatever the other options say")
    add("--skip-bad", action="store_true", help="report and leave out images that cannot be read, rather than stop")
    add(
        "--num-thread", type=_between(int, 1, 1024), default=os.cpu_count() or 1, metavar="N", help="default: all cores"
    )
    add("--pack-label", action="store_true", help="store all the labels of a line; this is always on")


def _changes_images(args: argparse.Namespace) -> bool:
    return bool(args.resize or args.center_crop or args.encoding or args.quality is not None or args.color is not None)


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    prefix, root = os.path.expanduser(args.prefix.removesuffix(".lst")), os.path.expanduser(args.root)
    if not os.path.isdir(root):
        parser.error(f"there is no folder {args.root!r}. The order is PREFIX ROOT")
    if (args.train_ratio or 0) + (args.test_ratio or 0) > 1 + 1e-9 and args.train_ratio != 1:
        parser.error("--train-ratio and --test-ratio add up to more than 1")
    stems = [prefix] if args.prefix.endswith(".lst") else _lists_of(prefix)
    if args.list or not stems:
        if not os.path.basename(prefix):
            parser.error(f"PREFIX is the start of a file's name, such as {os.path.join(prefix, 'train')!r}")
        stems = write_lists(prefix, root, args)
    elif args.exts or args.no_shuffle or args.chunks or args.train_ratio is not None or args.test_ratio is not None:
        print("The lists are packed as they are. To make them again, run with --list first.", file=sys.stderr)
    if args.pass_through and _changes_images(args):
        print("With --pass-through, the options that change images have no effect.", file=sys.stderr)
    if not args.list:
        for stem in stems:
            _pack(stem, root, args)
    return 0


def _lists_of(prefix: str) -> list[str]:
    """The lists whose paths begin with a prefix, without their endings. A folder stands for the lists in it."""
    found = glob.glob(os.path.join(glob.escape(prefix), "*.lst")) or glob.glob(glob.escape(prefix) + "*.lst")
    return sorted(path.removesuffix(".lst") for path in found if os.path.isfile(path))


def _stored(path: str, args: argparse.Namespace) -> bytes:
    with files.reading(path) as file:
        content = file.read()
    if args.pass_through and not path.lower().endswith(image_lists.ENDINGS):
        return content
    if args.pass_through or not _changes_images(args):
        image = images.load(content, name=path)  # better to fail now than hours into training
        if args.pass_through or images.orientation(image) == 1:  # not every reader would turn it upright
            return content
    pixels = images.decode(content, images.COLOR if args.color is None else args.color, name=path, upright=True)
    height, width, side = *pixels.shape[:2], min(pixels.shape[:2])
    if args.center_crop:
        pixels = pixels[(height - side) // 2 :, (width - side) // 2 :][:side, :side]
    if args.resize:
        height, width = (args.resize * length // side for length in pixels.shape[:2])
        batch = torch.from_numpy(pixels.astype(np.float32))[None]
        resized = resample(batch, height, width, LINEAR)
        pixels = resized[0].numpy().round().astype(pixels.dtype)
    ending = args.encoding or ".jpg"
    return images.encode(pixels, ending, _DEFAULT_QUALITY[ending] if args.quality is None else args.quality)


def _started(entries: Sequence[Entry], root: str, args: argparse.Namespace) -> Iterator[tuple[Entry, Future[bytes]]]:
    """The entries in order, each with the work on its image. Only a few are in memory at a time."""
    waiting: collections.deque[tuple[Entry, Future[bytes]]] = collections.deque()
    with ThreadPoolExecutor(args.num_thread) as threads:
        for entry in entries:
            waiting.append((entry, threads.submit(_stored, image_lists.locate(entry.path, root), args)))
            if len(waiting) > 4 * args.num_thread:
                yield waiting.popleft()
        yield from waiting


def _pack(stem: str, root: str, args: argparse.Namespace) -> None:
    listing = stem + ".lst"
    entries = image_lists.read(listing)
    if repeats := len(entries) - len({entry.key for entry in entries}):
        print(f"{listing} repeats an index {repeats} times. Every image is packed all the same.", file=sys.stderr)
    packed = 0
    with (
        MXIndexedRecordIO(stem + ".idx", stem + ".rec", "w") as records,
        progress(total=len(entries), unit="image", disable=None, leave=False) as bar,
    ):
        for entry, work in _started(entries, root, args):
            bar.update()
            label = entry.labels[0] if len(entry.labels) == 1 else entry.labels
            try:
                record = pack(IRHeader(0, label, entry.key, 0), work.result())
            except MXNetError as error:
                problem = f"{listing}, line {entry.line}: {error}"
                if not args.skip_bad:
                    raise FormatError(f"{problem} --skip-bad packs the rest.") from None
                bar.write(f"Left out {problem}", sys.stderr)
            else:
                records.write_idx(entry.key, record)
                packed += 1
        if entries and not packed:
            raise FormatError(f"{listing} names no image that can be packed.")
    print(f"Packed {packed} of the {len(entries)} images in {listing} into {stem}.rec and {stem}.idx")
