"""Finds a model's graph and weights in an archive or a folder, by their contents and by the usual names."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, Literal

from .._core.errors import FileError, suggestion
from . import archives, numpy_files, params
from .files import Path, as_text, reading

NUMBERED = re.compile(r"(.*)-(\d+)\.params", re.DOTALL)
_FIRST_HOST = "model_algo-1"  # SageMaker's algorithms leave a copy for each host, and their own state beside it


def archive_of(path: Path) -> str | None:
    """The archive that a path names or leads into, as `model.tar.gz/net-symbol.json` does."""
    outer = as_text(path)
    while not os.path.lexists(outer) and outer != os.path.dirname(outer):
        outer = os.path.dirname(outer)
    if not os.path.isfile(outer):
        return None
    with reading(outer) as file:
        return outer if archives.is_archive(archives.start_of(file)) and not archives.holds_arrays(file) else None


def prefix_of(name: str) -> str:
    """What the names of a graph's file and of its weights' have in common."""
    if name.endswith(".params"):
        return match[1] if (match := NUMBERED.fullmatch(name)) else name.removesuffix(".params")
    return name.removesuffix(".json").removesuffix("-symbol")


def is_weights(name: str, file: BinaryIO) -> bool:
    start = archives.start_of(file)
    return (
        name.endswith(".params") or start.startswith((params.MAGIC, numpy_files.MAGIC)) or archives.holds_arrays(file)
    )


def is_graph(name: str, file: BinaryIO) -> bool:
    start = archives.start_of(file).replace(b"\0", b"")  # of UTF-16
    return name.endswith("symbol.json") or bool(re.match(rb'[^"]{0,3}\s*\{.*nodes"\s*:\s*\[', start, re.DOTALL))


def _seems_to_be_data(name: str) -> bool:
    """A mean image or sample inputs often lie beside a model."""
    return name.endswith((".nd", ".npy", ".npz")) and not re.search("weight|param|model", os.path.basename(name))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


class Delivery:
    """The files of one place. `chosen` is the place itself, or a file, a folder or a prefix in it."""

    def __init__(
        self,
        chosen: str,
        files: Sequence[str],
        opener: Callable[[str], contextlib.AbstractContextManager[BinaryIO]],
    ) -> None:
        self.chosen, self.files, self.open = chosen, files, opener
        self._folder = os.path.join(chosen, "")
        self._graphs, self._weights = [], []
        for name in files:
            with opener(name) as file:
                if is_graph(name, file):
                    self._graphs.append(name)
                elif is_weights(name, file):
                    self._weights.append(name)

    def _among(self, names: list[str]) -> list[str]:
        """Those that the user can have meant."""
        if self.chosen in names:
            return [self.chosen]
        inside = [name for name in names if name.startswith(self._folder) or prefix_of(name) == self.chosen]
        return [name for name in inside if _FIRST_HOST in name[len(self.chosen) :].split(os.sep)] or inside

    def _only(self, names: list[str], what: str) -> str | None:
        if len(names) > 1:
            short = [name.removeprefix(self._folder) for name in names]
            raise FileError(f"{self.chosen} holds several {what}: {_listed(short)}. Name one, as in {names[0]}.")
        return names[0] if names else None

    def graph(self) -> str | None:
        if self.chosen not in self._weights:
            found = self._among(self._graphs)
            return self._only([name for name in found if name.endswith("symbol.json")] or found, "models")
        beside = [name for name in self._graphs if os.path.dirname(name) == os.path.dirname(self.chosen)]
        named = [name for name in beside if prefix_of(name) == prefix_of(self.chosen)]
        found = named or [name for name in beside if prefix_of(name) not in map(prefix_of, self._weights)]
        return found[0] if named or len(found) == 1 else None

    def weights(self, epoch: int | None = None) -> str | None:
        """Of that epoch or the latest, if the files are numbered."""
        if self.chosen in self._weights and (epoch is None or not NUMBERED.fullmatch(self.chosen)):
            return self.chosen
        found = self._among(self._weights)
        if graph := self.graph():
            prefixes = set(map(prefix_of, self._graphs))
            free = [name for name in self._weights if prefix_of(name) not in prefixes and not _seems_to_be_data(name)]
            named = [name for name in self._weights if prefix_of(name) == prefix_of(graph)]
            beside = [name for name in free if os.path.dirname(name) == os.path.dirname(graph)]
            found = named or beside or (free if len(self._graphs) == 1 else [])
        numbered = {int(match[2]): name for name in found if (match := NUMBERED.fullmatch(name))}
        if not numbered or len(set(map(prefix_of, found))) > 1:
            return self._only(found, "files of weights")
        if epoch is not None and epoch not in numbered:
            epochs = _listed([str(number) for number in sorted(numbered)])
            raise FileError(f"{self.chosen} has no weights of epoch {epoch}. There are epochs {epochs}.")
        return numbered[max(numbered) if epoch is None else epoch]

    def lacks(self, what: str) -> FileError:
        inside = [name.removeprefix(self._folder) for name in self.files if name.startswith(self._folder)]
        if inside or not self.files:
            return FileError(f"{self.chosen} holds no {what} of MXNet's. Its files are: {_listed(inside) or 'none'}.")
        nearest = suggestion(os.path.basename(self.chosen), map(os.path.basename, self.files))
        return FileError(f"There is no {what} at {self.chosen}.{nearest}")

    def stated_shapes(self, graph: str) -> dict[str, tuple[int, ...]]:
        """The inputs' shapes in a model server's signature.json or SageMaker's model-shapes.json, if they are sound."""
        found: dict[str, tuple[int, ...]] = {}
        for name in self.files:
            if os.path.dirname(name) == os.path.dirname(graph) and name.endswith(("signature.json", "-shapes.json")):
                with self.open(name) as file, contextlib.suppress(ValueError, RecursionError):
                    found |= _shapes_in(json.loads(file.read(1 << 20)))
        return found


def _shapes_in(description: object) -> dict[str, tuple[int, ...]]:
    entries = description.get("inputs") if isinstance(description, dict) else description
    shapes = {}
    if isinstance(entries, list):
        for entry in entries:
            match entry:
                case {"data_name": str(name), "data_shape": [*shape]} | {"name": str(name), "shape": [*shape]}:
                    if shape and all(type(size) is int and 0 <= size < 1 << 20 for size in shape):
                        shapes[name] = tuple(shape)
    return shapes


@contextlib.contextmanager
def delivered(path: Path) -> Iterator[Delivery]:
    """What an archive or a folder holds."""
    drive, rest = os.path.splitdrive(as_text(path).replace("/", os.sep))
    chosen = drive + (rest.rstrip(os.sep) or os.sep)
    if outer := archive_of(chosen):
        with reading(outer) as file, contextlib.closing(archives.Unpacked(file, outer)) as unpacked:
            members = {f"{outer}/{member}".replace("/", os.sep): member for member in unpacked.paths}
            yield Delivery(chosen, list(members), lambda name: unpacked.open(members[name]))
        return
    folder = chosen if os.path.isdir(chosen) else os.path.dirname(chosen)
    names = [os.path.join(folder, name) for name in listing(folder) if not name.startswith((".", "__MACOSX"))]
    files = [name for name in names if os.path.isfile(name) and os.access(name, os.R_OK)]
    delivery = Delivery(chosen, files, reading)
    if folder == chosen and not delivery._graphs and not delivery._weights:
        inner = [name for name in names if (os.path.isdir(name) and not os.path.islink(name)) or archive_of(name)]
        if len(inner := [name for name in inner if os.path.basename(name) == _FIRST_HOST] or inner) == 1:
            with delivered(inner[0]) as delivery:
                yield delivery
            return
    yield delivery


def listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []


@contextlib.contextmanager
def reading_part(path: Path, part: Literal["graph", "weights"]) -> Iterator[tuple[BinaryIO, str]]:
    """A file and its name: the one at `path`, or that part of the model in the archive there."""
    if not archive_of(path):
        with reading(path) as file:
            yield file, str(path)
        return
    with delivered(path) as delivery:
        name = delivery.graph() if part == "graph" else delivery.weights()
        if name is None:
            raise delivery.lacks(part)
        with delivery.open(name) as file:
            yield file, name
