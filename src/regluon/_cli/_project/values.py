"""What an expression is known to stand for. None is anything else."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .findings import Finding


@dataclass(frozen=True, eq=False)
class Real:
    """A module, class, function or constant of regluon, NumPy, Pillow or Python, under the name that the code gave."""

    name: str
    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Real) and other.value is self.value


@dataclass(frozen=True)
class Instance:
    """Of one of regluon's classes. If it is not `exact`, it is of a class that the project derives from that."""

    kind: type
    exact: bool


@dataclass(frozen=True)
class Method:
    name: str
    function: object


@dataclass(frozen=True)
class Subclass:
    kind: type


@dataclass(frozen=True)
class Namespace:
    """`F`, which is `mx.nd` or `mx.sym`. Outside `hybrid_forward`, something of that name may be a matrix."""

    origin: Literal["hybrid_forward", "first argument", "variable"]


@dataclass(frozen=True)
class Own:
    """One of the project's modules or packages, by its path without an ending."""

    path: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Settled:
    """The answer to a question about the installation, as from `hasattr`. None if it depends on a version."""

    truth: bool | None


Value = Real | Instance | Method | Subclass | Namespace | Own | Text | Settled | None
Outcome = Value | Finding  # of a look-up
