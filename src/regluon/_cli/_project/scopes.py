"""Where a walk through the code stands: what the names mean, and which errors the code is ready for."""

from __future__ import annotations

import ast
import contextlib
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field

from .findings import Finding, Place, Report
from .values import Outcome


@dataclass
class Guard:
    """Code that expects these errors."""

    errors: tuple[type, ...]
    sprung: bool = False


@dataclass
class Scope:
    place: Place
    report: Report
    names: ChainMap[str, Outcome] = field(default_factory=ChainMap)  # a finding is for the name's first use
    guards: list[Guard] = field(default_factory=list)
    muted: bool = False  # in code that does not run here, or may not
    hybrid: bool = False  # in a `hybrid_forward`
    annotates: bool = True  # unless `from __future__ import annotations` leaves them unevaluated
    exported: list[str] | None = None  # the module's `__all__`, if it is a plain list

    def tell(self, node: ast.stmt | ast.expr | ast.alias, finding: Finding | None) -> None:
        if finding is None or self.muted:
            return
        for guard in reversed(self.guards):
            if finding.kind != "difference" and issubclass(finding.raises, guard.errors):
                guard.sprung = True
                return
        line = node.end_lineno if isinstance(node, ast.Attribute) else node.lineno
        self.report.add(self.place._replace(line=line), finding)

    @contextlib.contextmanager
    def guarded(self, errors: tuple[type, ...]) -> Iterator[Guard]:
        self.guards.append(guard := Guard(errors))
        yield guard
        self.guards.pop()

    @contextlib.contextmanager
    def muting(self, muted: bool) -> Iterator[None]:
        before, self.muted = self.muted, self.muted or muted
        yield
        self.muted = before

    def saved(self) -> dict[str, Outcome]:
        return dict(self.names.maps[0])

    def restore(self, *branches: dict[str, Outcome]) -> None:
        """Go on after any one of the branches. In place, since functions that were defined here see these names."""
        merged = dict(branches[0])
        for branch in branches[1:]:
            for name, value in branch.items():
                merged[name] = value if merged.get(name, value) == value else None
        self.names.maps[0].clear()
        self.names.maps[0].update(merged)
