"""Pack a folder of images, or those in a list, into record files."""

from __future__ import annotations

import argparse
import collections
import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from .._core.errors import ArgumentError, FormatError, MXNetError
from .._formats import files, image_lists, images
from .._formats.image_lists import Entry
from .._ops.image_resampling import AREA, LINEAR, resample
from ..recordio import IRHeader, MXIndexedRecordIO, pack

SUMMARY = "pack a folder of images, or those in a .lst file, into .rec and .idx files"
_EXAMPLES = """\
examples:
  regluon im2rec train photos/               photos/cat/*.jpg, photos/dog/*.jpg -> train.lst, train.rec, train.idx
  regluon im2rec pets photos/ --train-ratio 0.9 --resize 256               -> pets_train.*, pets_val.*
  regluon im2rec boxes.lst photos/           the images and labels that the list names -> boxes.rec, boxes.idx

Each folder in ROOT is a class, numbered by name. If PREFIX.lst exists, it is packed and ROOT is not searched.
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
    add("--no-shuffle", action="store_true", help="keep the order of the names (default: a fixed random order)")
    add = parser.add_argument_group("packing").add_argument
    add("--resize", type=_between(int, 0, 16384), metavar="PIXELS", help="scale the shorter side to this")
    add("--center-crop", action="store_true", help="keep the central square")
    add("--color", type=int, choices=(1, 0, -1), help="1 for three channels, 0 for grey, -1 for the file's own")
    add("--encoding", choices=(".jpg", ".png"), help="the format of changed images (default: .jpg)")
    add("--quality", type=_between(int, 1, 100), help="of JPEG up to 100 (default: 95); for PNG, compression up to 9")
    add("--pass-through", action="store_true", help="store even photographs taken sideways as they are")
    add("--skip-bad", action="store_true", help="report and leave out images that cannot be read, rather than stop")
    add(
        "--num-thread", type=_between(int, 1, 1024), default=os.cpu_count() or 1, metavar="N", help="default: all cores"
    )
    add = parser.add_argument_group("always on, and accepted for the sake of old scripts").add_argument
    add("--recursive", action="store_true", help="search folders within folders")
    add("--pack-label", action="store_true", help="store all the labels of a line")


def _changes_images(args: argparse.Namespace) -> bool:
    return bool(args.resize or args.center_crop or args.encoding or args.quality or args.color is not None)


def main(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    prefix, root = os.path.expanduser(args.prefix.removesuffix(".lst")), os.path.expanduser(args.root)
    if not os.path.isdir(root):
        parser.error(f"there is no folder {args.root!r}. The order is PREFIX ROOT")
    if not os.path.basename(prefix):
        parser.error(f"PREFIX is the start of a file's name, such as {os.path.join(prefix, 'train')!r}")
    if (args.train_ratio or 0) + (args.test_ratio or 0) > 1 + 1e-9:
        parser.error("--train-ratio and --test-ratio add up to more than 1")
    if args.pass_through and _changes_images(args):
        parser.error("--pass-through cannot go with an option that changes the images")
    # After a split, the same PREFIX stands for all its lists.
    found = [prefix + end for end in ("", "_train", "_val", "_test") if os.path.exists(f"{prefix}{end}.lst")]
    stems = [prefix] if args.prefix.endswith(".lst") or prefix in found else found
    if args.list or not stems:
        stems = _write_lists(prefix, root, args)
    elif args.exts or args.no_shuffle or args.train_ratio is not None or args.test_ratio is not None:
        parser.error(f"{stems[0]}.lst would be packed as it is. To make the list again, run with --list first")
    for stem in () if args.list else stems:
        _pack(stem, root, args)
    return 0


def _files_under(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    if (real := os.path.realpath(folder)) not in above:  # a link may lead back up
        for child in image_lists.children(folder):
            yield from _files_under(child.path, above | {real}) if child.is_dir() else [child.path]


def _scan(root: str, endings: Sequence[str]) -> list[Entry]:
    """As in MXNet's tool, every folder that holds images is a class."""
    classes: dict[str, int] = {}
    entries: list[Entry] = []
    others = []
    for path in sorted(_files_under(root), key=lambda path: os.path.dirname(path).split(os.sep)):
        name = os.path.relpath(path, root).replace(os.sep, "/")
        if name.lower().endswith(tuple(endings)):
            entries.append(Entry(len(entries), (classes.setdefault(os.path.dirname(name), len(classes)),), name))
        else:
            others.append(name)
    if not entries:
        raise ArgumentError(f"{root} has no files that end in {', '.join(endings)}. Name other endings with --exts.")
    if "" in classes and len(classes) > 1:
        raise ArgumentError(f"{root} has {entries[0].path} beside its class folders. Move it into one, or away.")
    if others:
        print(f"Left out {len(others)} files with other endings, such as {others[0]!r}", file=sys.stderr)
    for folder, label in classes.items():
        print(f"{label}\t{folder or '.'}")
    return entries


def _write_lists(prefix: str, root: str, args: argparse.Namespace) -> list[str]:
    entries = _scan(root, ["." + ending.lower().lstrip(".") for ending in args.exts or image_lists.ENDINGS])
    if not args.no_shuffle:
        random.Random(0).shuffle(entries)
    tests = round(len(entries) * (args.test_ratio or 0))
    trains = len(entries) if args.train_ratio is None else tests + round(len(entries) * args.train_ratio)
    lists = {"_train": entries[tests:trains], "_val": entries[trains:], "_test": entries[:tests]}
    if args.train_ratio in (None, 1) and not args.test_ratio:
        lists = {"": entries}
    for end, listed in lists.items():
        if listed:
            image_lists.write(f"{prefix}{end}.lst", listed)
            print(f"Listed {len(listed)} images in {prefix}{end}.lst")
    return [prefix + end for end, listed in lists.items() if listed]


def _stored(path: str, args: argparse.Namespace) -> bytes:
    with files.reading(path) as file:
        content = file.read()
    if not _changes_images(args):
        image = images.load(content, name=path)  # better to fail now than hours into training
        if args.pass_through or images.orientation(image) == 1:  # imdecode would not turn it upright
            return content
    pixels = images.decode(content, images.COLOR if args.color is None else args.color, name=path, upright=True)
    height, width, side = *pixels.shape[:2], min(pixels.shape[:2])
    if args.center_crop:
        pixels = pixels[(height - side) // 2 :, (width - side) // 2 :][:side, :side]
    if args.resize:
        height, width = (args.resize * length // side for length in pixels.shape[:2])
        batch = torch.from_numpy(pixels.astype(np.float32))[None]
        resized = resample(batch, height, width, AREA if args.resize < side else LINEAR)
        pixels = resized[0].numpy().round().astype(pixels.dtype)
    ending = args.encoding or ".jpg"
    return images.encode(pixels, ending, args.quality or _DEFAULT_QUALITY[ending])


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
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    listing = stem + ".lst"
    entries = image_lists.read(listing)
    image_lists.expect_distinct_keys(entries, listing)
    with (
        MXIndexedRecordIO(stem + ".idx", stem + ".rec", "w") as records,
        tqdm(_started(entries, root, args), total=len(entries), unit="image", disable=None, leave=False) as progress,
    ):
        for entry, work in progress:
            label = entry.labels[0] if len(entry.labels) == 1 else entry.labels
            try:
                record = pack(IRHeader(0, label, entry.key, 0), work.result())
            except MXNetError as error:
                problem = f"{listing}, line {entry.line}: {error}"
                if not args.skip_bad:
                    raise FormatError(f"{problem} --skip-bad packs the rest.") from None
                progress.write(f"Left out {problem}", sys.stderr)
            else:
                records.write_idx(entry.key, record)
        if not records.keys:
            raise FormatError(f"{listing} names no image that can be packed.")
    print(f"Packed {len(records.keys)} of the {len(entries)} images in {listing} into {stem}.rec and {stem}.idx")
