"""The lists that `regluon im2rec` makes of a folder. The order, the classes and the split are those of MXNet's tool."""

from __future__ import annotations

import argparse
import math
import os
import random
import sys
from collections.abc import Iterator

from .._core.errors import ArgumentError
from .._formats import image_lists
from .._formats.image_lists import Entry

_SEED = 100  # MXNet's, so that a folder gives the validation images that it always gave


def write_lists(prefix: str, root: str, args: argparse.Namespace) -> list[str]:
    """Returns their paths, without the ending."""
    entries = _labelled(_images_under(root, args))
    if not args.no_shuffle:
        random.Random(_SEED).shuffle(entries)
    chunks = args.chunks or 1
    size = math.ceil(len(entries) / chunks)
    lists: dict[str, list[Entry]] = {}
    for number in range(chunks):
        stem = f"{prefix}_{number}" if chunks > 1 else prefix
        for ending, part in _split(size, args.train_ratio, args.test_ratio or 0).items():
            lists[stem + ending] = entries[number * size : (number + 1) * size][part]
    for stem, listed in lists.items():
        image_lists.write(stem + ".lst", listed)
        print(f"Listed {len(listed)} images in {stem}.lst")
    if left_over := len(entries) - sum(map(len, lists.values())):
        print(f"Rounding leaves {left_over} of the images in no list.", file=sys.stderr)
    return list(lists)


def _split(size: int, train_ratio: float | None, test_ratio: float) -> dict[str, slice]:
    if train_ratio == 1 or (train_ratio is None and not test_ratio):
        return {"": slice(None)}
    tests = int(size * test_ratio)
    end = size if train_ratio is None else tests + int(size * train_ratio)
    parts = {"_train": slice(tests, end)}
    if train_ratio is not None and train_ratio + test_ratio < 1:
        parts["_val"] = slice(end, None)
    if test_ratio:
        parts["_test"] = slice(tests)
    return parts


def _files_under(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    if (real := os.path.realpath(folder)) not in above:  # a link may lead back up
        for child in image_lists.children(folder):
            yield from _files_under(child.path, above | {real}) if child.is_dir() else [child.path]


def _images_under(root: str, args: argparse.Namespace) -> list[str]:
    endings = tuple("." + ending.lower().lstrip(".") for ending in args.exts or image_lists.ENDINGS)
    paths = sorted(_files_under(root), key=lambda path: os.path.dirname(path).split(os.sep))
    names = [os.path.relpath(path, root).replace(os.sep, "/") for path in paths]
    found = [name for name in names if name.lower().endswith(endings)]
    if not found:
        raise ArgumentError(f"{root} has no files that end in {', '.join(endings)}. Name other endings with --exts.")
    if others := [name for name in names if not name.lower().endswith(endings)]:
        print(f"Left out {len(others)} files with other endings, such as {others[0]!r}", file=sys.stderr)
    loose = [name for name in found if "/" not in name]
    if args.recursive or len(loose) in (0, len(found)):
        return found
    if not args.list:
        raise ArgumentError(f"{root} has {loose[0]} beside its class folders. Move it away, or pass --recursive.")
    print(f"Left out {len(found) - len(loose)} images in folders. --recursive takes them too.", file=sys.stderr)
    return loose


def _labelled(names: list[str]) -> list[Entry]:
    """Every folder that holds images is a class."""
    folders = dict.fromkeys(os.path.dirname(name) for name in names)
    classes = {folder: label for label, folder in enumerate(folders)}
    for folder, label in classes.items():
        print(f"{label}\t{folder or '.'}")
    return [Entry(key, (classes[os.path.dirname(name)],), name) for key, name in enumerate(names)]
