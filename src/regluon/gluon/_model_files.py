"""`Block.save` and `Block.load`: the parameters, and a JSON outline of the tree of blocks.

Each block has an entry inside its parent's, under its class's name and its number in the tree.
"""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._core.errors import FormatError, UsageError
from .._formats.files import Path, reading, writing

if TYPE_CHECKING:
    from ._block import Block


def _files(prefix: Path) -> tuple[str, str]:
    return f"{os.fspath(prefix)}-model.json", f"{os.fspath(prefix)}-model.params"


def _key(block: Block, numbers: Iterator[int]) -> str:
    return f"{type(block).__name__.lower()}{next(numbers)}"


def _outline(block: Block, numbers: Iterator[int]) -> dict[str, object]:
    key, children = _key(block, numbers), {child.name: place for place, child in block._children.items()}
    # To MXNet, "hybridized" promises a graph in the file. Here the block's own code makes the graph.
    entry = {"orig_name": block.name, "hybridized": False, "active": getattr(block, "_active", False)}
    entry["children"] = children
    for child in block._children.values():
        entry |= _outline(child, numbers)
    return {key: entry}


def save(block: Block, prefix: Path) -> None:
    outline_file, params_file = _files(prefix)
    with writing(outline_file) as file:  # it lands only if the parameters do
        file.write(json.dumps(_outline(block, itertools.count())).encode())
        block.save_parameters(params_file)


def _entries(
    block: Block, parent: dict[str, object], numbers: Iterator[int], path: str
) -> Iterator[tuple[Block, dict[str, object]]]:
    entry = parent.get(_key(block, numbers))
    if not isinstance(entry, dict):
        saved = [key for key, value in parent.items() if isinstance(value, dict) and "orig_name" in value]
        raise UsageError(
            f"{path} has no {type(block).__name__} in the place of {block._label}, "
            f"but {', '.join(saved) or 'nothing'}. Build the block as the saved one was built."
        )
    yield block, entry
    for child in block._children.values():
        yield from _entries(child, entry, numbers, path)


def load(block: Block, prefix: Path) -> None:
    outline_file, params_file = _files(prefix)
    with reading(outline_file) as file:
        try:
            outline = json.load(file)
        except (ValueError, RecursionError):
            outline = None
    if not isinstance(outline, dict):
        raise FormatError(f"{outline_file} is damaged, or was not written by Block.save().")
    entries = list(_entries(block, outline, itertools.count(), outline_file))
    block.load_parameters(params_file)
    for member, entry in entries:
        if (entry.get("active") or entry.get("hybridized")) and not getattr(member, "_active", True):
            member.hybridize()
