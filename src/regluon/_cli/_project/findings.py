"""What is found, and where."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

Kind = Literal["name", "call", "removed", "syntax", "pin", "model", "unread", "difference"]


class Place(NamedTuple):
    file: str
    line: int | None = None
    cell: int | None = None  # in a notebook, counted from 1; the line is then the cell's

    def __str__(self) -> str:
        return ":".join(map(str, filter(None, (self.file, self.cell and f"cell {self.cell}", self.line))))


class Finding(NamedTuple):
    kind: Kind
    problem: str
    remedy: str
    raises: type[Exception] = Exception  # at run time, so a handler for it guards the line
    unless: str | None = None  # a key in `Report.supplied` that makes it untrue


def from_error(kind: Kind, error: Exception, otherwise: str) -> Finding:
    """regluon's errors give the cause in their first sentence, and the way out in the rest."""
    problem, *rest = re.split(r"(?<=\.) ", " ".join(str(error).split()), maxsplit=1)
    return Finding(kind, problem, rest[0] if rest else otherwise, type(error))


class Report:
    def __init__(self) -> None:
        self._found: dict[tuple[Place, Finding], None] = {}
        # What the project brings along, in any of its files: "word:" and a name that it defines, "lent:" and a name
        # that it gives to another's module, "name:" and a file with a name that it binds, "custom:" and an operator.
        self.supplied: set[str] = set()
        self.aside: set[str] = set()  # files that are read only for what they supply

    def add(self, place: Place, finding: Finding) -> None:
        if place.file not in self.aside:
            self._found[place, finding] = None

    def findings(self) -> list[tuple[Place, Finding]]:
        """In the order of the files and their lines."""
        kept = [(place, finding) for place, finding in self._found if finding.unless not in self.supplied]
        return sorted(kept, key=lambda each: (each[0].file, each[0].cell or 0, each[0].line or 0))
