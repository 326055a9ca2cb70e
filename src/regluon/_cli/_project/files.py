"""Finds the files of a project that are worth reading, and tells their kinds apart."""

from __future__ import annotations

import contextlib
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from ..._formats import archives, params
from ..._formats.deliveries import is_graph, listing
from ..._formats.text import decoding

# Each kind, by the end of a path.
_KINDS = {
    "conda": r"/[^/]*(env|conda)[^/]*\.ya?ml",
    "requirements": r"/([^/]*(requirements?|constraints)[^/]*|reqs[^/]*|requirements/[^/]+)\.(txt|in|pip)",
    "toml": r"/(pyproject\.toml|pipfile)",
    "cfg": r"/setup\.cfg",
    "python": r"\.pyw?",
    "notebook": r"\.ipynb",
    "shell": r"\.(sh|bash|dockerfile)|/dockerfile([._-][^/]*)?(?<!\.py)(?<!\.md)",
    "weights": r"\.params",
    "archive": r"\.(tar|tar\.gz|tgz|zip|mar|model)",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})$" for kind, pattern in _KINDS.items()))
_NOT_THE_PROJECTS = ("__pycache__", "__MACOSX", "node_modules", "site-packages", "dist-packages")
_PART_OF_A_MODEL = re.compile(r"symbol\.json$|\.params$|model_algo")
_MXNETS_NODES = re.compile(r'(?s)(?=.*"op"\s*:\s*"null")\s*\{\s*"(nodes|arg_nodes|attrs|heads|node_row_ptr)"')
_FAR_ENOUGH = 32 << 20  # into a tar file, which has no index


class File(NamedTuple):
    """On the disk, or in an archive."""

    name: str
    open: Callable[[], contextlib.AbstractContextManager[BinaryIO]]

    def content(self) -> bytes:
        with self.open() as file:
            return file.read()

    def text(self) -> str:
        with self.open() as file, decoding(file, self.name, None, "replace") as text:
            return text.read()


def on_disk(path: str) -> File:
    return File(path, lambda: open(path, "rb"))


def _is_foreign(folder: str) -> bool:
    """An environment, a tool's own folder, or a copy of MXNet itself."""
    name = os.path.basename(folder)
    marks = ["pyvenv.cfg", "conda-meta", "bin/activate_this.py", "python/mxnet/libinfo.py"]
    if name == "mxnet":
        marks.append("libinfo.py")
    return name.startswith(".") or name in _NOT_THE_PROJECTS or any(os.path.exists(f"{folder}/{at}") for at in marks)


def files_under(root: str, on_error: Callable[[OSError], None]) -> Iterator[File]:
    """Links to folders are not followed: they mostly lead to data. A copy of six is full of Python 2 on purpose."""
    for folder, children, names in os.walk(root, onerror=on_error):
        children[:] = sorted(child for child in children if not _is_foreign(os.path.join(folder, child)))
        for name in sorted(names):
            path = os.path.normpath(os.path.join(folder, name))
            if name.startswith(".") or name == "six.py":
                continue
            if (kind_by_name(path) or may_have_any_content(path)) and os.path.isfile(path):
                yield on_disk(path)


def modules_beside(path: str) -> list[File]:
    folder = os.path.dirname(path)
    paths = (os.path.join(folder, name) for name in listing(folder) if name.endswith(".py"))
    return [on_disk(each) for each in paths if os.path.isfile(each)]


def kind_by_name(name: str) -> str | None:
    match = _KIND.search("/" + name.replace(os.sep, "/").lower())
    return match.lastgroup if match else None


def may_have_any_content(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in ("", ".json", ".yml", ".yaml")


def kind_by_content(file: File) -> str | None:
    with file.open() as opened:
        start = archives.start_of(opened)
        has_nodes = is_graph(file.name, opened)
    if has_nodes:  # so has the JSON of many other graphs
        return "graph" if file.name.endswith("symbol.json") or _MXNETS_NODES.match(file.text()) else None
    if file.name.endswith((".yml", ".yaml")):
        return "conda" if re.search(rb"(?m)^(channels|dependencies):", start) else None
    if start.startswith(params.MAGIC):
        return "weights"
    if archives.is_archive(start):
        return "archive"
    return "python" if re.match(rb"#!.*python", start) else None


def holds_a_model(archive: File) -> bool:
    """By the names inside, so that a data set is not unpacked. A damaged one counts if it is named like a model."""
    with archive.open() as file:
        try:
            if archives.is_zip(archives.start_of(file)):
                with zipfile.ZipFile(file) as members:
                    return any(map(_PART_OF_A_MODEL.search, members.namelist()))
            with tarfile.open(fileobj=file, mode="r:*") as stream:
                for member in stream:
                    if _PART_OF_A_MODEL.search(member.name):
                        return True
                    if member.offset_data + member.size > _FAR_ENOUGH:
                        break
        except archives.DAMAGE:
            return os.path.basename(archive.name) == "model.tar.gz" or archive.name.endswith(".mar")
    return False
