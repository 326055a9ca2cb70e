"""The project's Python files. Each is walked once, when it is first imported, so that names can be followed across."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from . import names, syntax
from .files import File
from .findings import Place, Report
from .scopes import Scope
from .statements import Statements
from .values import Outcome, Own


class Sources:
    def __init__(self, files: Iterable[File], report: Report) -> None:
        self._report = report
        self._files = {_stem(file.name): file for file in files}
        self._walked: dict[str, Scope] = {}
        self._packages = {os.path.dirname(stem) for stem in self._files}
        self._own_names = {os.path.basename(path) for path in (*self._files, *self._packages)}

    def walk(self, file: File) -> Scope:
        if file.name not in self._walked:
            scope = self._walked[file.name] = Scope(Place(file.name), self._report)
            self.walk_unit(syntax.of_python(file, self._report), scope)
        return self._walked[file.name]

    def walk_unit(self, unit: syntax.Unit, scope: Scope) -> None:
        later: list[Callable[[], None]] = []
        scope.place = unit.place
        Statements(scope, self, later).run(unit.tree.body)
        for body in later:  # it grows on the way
            body()

    def shadows(self, name: str) -> bool:
        """Libraries have a `backend/mxnet.py` or a `numpy.py` that imports the real one."""
        return name in self._own_names and name not in (*names.MXNET, *names.PACKAGES)

    def _exists(self, path: str) -> bool:
        return path in self._files or path in self._packages

    def find(self, name: str, level: int, importer: str) -> Own | None:
        """An absolute import may start from the importer's folder, from any above it, or from a `src` in one."""
        folder = os.path.dirname(os.path.abspath(importer))
        if level:
            path = os.path.normpath(os.path.join(folder, *[".."] * (level - 1), *name.split(".")))
            return Own(path) if self._exists(path) else None
        while True:
            path = os.path.join(folder, *name.split("."))
            if self._exists(path) and os.path.join(folder, "__init__") not in self._files:
                return Own(path)
            if self._exists(path := os.path.join(folder, "src", *name.split("."))):
                return Own(path)
            if folder == os.path.dirname(folder):
                return None
            folder = os.path.dirname(folder)

    def _names(self, module: Own) -> Scope | None:
        file = self._files.get(os.path.join(module.path, "__init__")) or self._files.get(module.path)
        try:
            return self.walk(file) if file else None
        except OSError:  # it is reported in its own turn
            del self._walked[file.name]  # type: ignore[union-attr]
            return None

    def member(self, module: Own, name: str) -> Outcome:
        scope = self._names(module)
        if scope and name in scope.names:
            return scope.names[name]
        return Own(path) if self._exists(path := os.path.join(module.path, name)) else None

    def members(self, module: Own) -> dict[str, Outcome]:
        """What a star import gives. Where a computed `__all__` chooses, any name may come, and none is known."""
        scope = self._names(module)
        if scope is not None and scope.exported is not None:
            return {"*": None} | {name: self.member(module, name) for name in scope.exported}
        if scope is None or "__all__" in scope.names:
            return {"*": None}
        return {name: value for name, value in scope.names.items() if not name.startswith("_")}


def _stem(name: str) -> str:
    return os.path.abspath(name).removesuffix(".py")
