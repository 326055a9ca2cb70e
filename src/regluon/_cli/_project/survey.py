"""Goes through a project, and hands each file to what reads its kind."""

from __future__ import annotations

import configparser
import contextlib
import functools
import importlib.metadata
import os
import sys
import warnings
from collections import Counter

from ..._compat import alias
from ..._core.errors import MXNetError
from ..._formats import archives
from . import files, models, pins, requirements, syntax
from .files import File
from .findings import Finding, Place, Report, from_error
from .requirements import Pin
from .scopes import Scope
from .sources import Sources

_LISTS = {
    "requirements": requirements.in_requirements,
    "conda": requirements.in_conda,
    "toml": requirements.in_toml,
    "cfg": requirements.in_cfg,
}
_UNREADABLE = (OSError, ValueError, RecursionError, configparser.Error, importlib.metadata.PackageNotFoundError)


class Survey:
    """Making one turns the alias on in this process, so that names are looked up as a program would find them."""

    def __init__(self, root: str) -> None:
        self.report, self.counts = Report(), Counter[str]()
        self._lists_read: set[str] = set()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))  # imports are followed, and sums of many terms
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of deprecated names, and of escapes in the project's strings
            alias.activate()
            if os.path.isdir(root):
                self._read_all(list(files.files_under(root, lambda error: self._unread(error.filename, error))))
            else:
                self._read_one(root)

    def _unread(self, name: str, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        finding = Finding("unread", f"This could not be read: {cause.rstrip('.')}.", "Mend it and check again.")
        self.report.add(Place(name), finding)

    def _read_one(self, path: str) -> None:
        """The modules beside it are there to be imported, and are not reported on."""
        file, beside = files.on_disk(path), files.modules_beside(path)
        try:
            kind = files.kind_by_name(path) or files.kind_by_content(file)
        except OSError as error:
            self._unread(path, error)
            return
        if kind is None and path.endswith((".txt", ".in")):
            kind = "requirements"
        if kind:
            self.report.aside = {each.name for each in beside} - {path}
            self._read_each({file: kind}, Sources([*beside, file], self.report))

    def _read_all(self, found: list[File]) -> None:
        kinds = {}
        for file in found:
            try:
                kind = files.kind_by_name(file.name)
                if kind is None and files.may_have_any_content(file.name):
                    kind = files.kind_by_content(file)
                if kind and (kind != "archive" or files.holds_a_model(file)):
                    kinds[file] = kind
            except OSError as error:
                self._unread(file.name, error)
        self._read_each(kinds, Sources([file for file, kind in kinds.items() if kind == "python"], self.report))

    def _read_each(self, kinds: dict[File, str], sources: Sources) -> None:
        for file, kind in kinds.items():
            try:
                self._read(file, kind, sources)
            except MXNetError as error:
                self.report.add(Place(file.name), from_error("model", error, "Save or fetch the file again."))
            except _UNREADABLE as error:
                self._unread(file.name, error)

    def _read(self, file: File, kind: str, sources: Sources) -> None:
        wanted: list[Pin] = []
        if kind == "archive":
            with file.open() as opened, contextlib.closing(archives.Unpacked(opened, file.name)) as unpacked:
                paths = unpacked.paths
                self._read_all([File(f"{file.name}/{path}", functools.partial(unpacked.open, path)) for path in paths])
            return
        if kind in _LISTS:
            self._read_list(file, kind)
            return
        self.counts[kind] += 1
        if kind == "python":
            sources.walk(file)
            if os.path.basename(file.name) == "setup.py":
                wanted += syntax.pins_of_setup(syntax.of_python(file, self.report))
        elif kind == "notebook":
            scope = Scope(Place(file.name), self.report)
            for cell in syntax.of_notebook(file, self.report, wanted):
                sources.walk_unit(cell, scope)
        elif kind == "shell":
            wanted += requirements.in_shell(Place(file.name), file.text())
        elif kind == "graph":
            models.check_graph(file, self.report)
        else:
            models.check_weights(file, self.report)
        self._judge(wanted)

    def _read_list(self, file: File, kind: str) -> None:
        if os.path.realpath(file.name) not in self._lists_read:
            self._lists_read.add(os.path.realpath(file.name))
            self.counts["requirements"] += 1
            self._judge(list(_LISTS[kind](file.name, file.text())))

    def _judge(self, wanted: list[Pin]) -> None:
        for place, finding in pins.unmet(wanted):
            self.report.add(place, finding)
        for pin in wanted:
            if (
                (path := pin.included()) is None
                or "://" in pin.text
                or "$" in path
                or not os.path.exists(pin.place.file)
            ):
                continue
            if os.path.isfile(path):
                self._read_list(files.on_disk(path), "requirements")
            else:
                self.report.add(pin.place, Finding("unread", f"There is no file {path}.", "Mend the path."))
