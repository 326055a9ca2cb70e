"""The moments at which a handler can act. A handler inherits from those that it wants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ...._core.errors import ArgumentError

if TYPE_CHECKING:
    from ._estimator import Estimator

_Item = TypeVar("_Item")


class EventHandler:
    """The base of handlers. They run in the order of their `priority`, lowest first; it is 0 if there is none."""


Handlers = EventHandler | Sequence[EventHandler] | None


class TrainBegin(EventHandler):
    def train_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        """Runs once, when `fit` starts."""


class TrainEnd(EventHandler):
    def train_end(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        """Runs once, when `fit` has finished."""


class EpochBegin(EventHandler):
    def epoch_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        """Runs before each pass over the data."""


class EpochEnd(EventHandler):
    def epoch_end(self, estimator: Estimator, *args: object, **kwargs: object) -> bool | None:
        """Runs after each pass over the data. A true result ends the training."""


class BatchBegin(EventHandler):
    def batch_begin(self, estimator: Estimator, *args: object, **kwargs: object) -> None:
        """Runs before each batch, with the keyword `batch`."""


class BatchEnd(EventHandler):
    def batch_end(self, estimator: Estimator, *args: object, **kwargs: Any) -> bool | None:
        """Runs after each batch, with the keywords `batch`, `pred`, `label` and `loss`. A true result ends the epoch.

        The last three are lists with an array for each context.
        """


_KINDS = {
    "train_begin": TrainBegin,
    "train_end": TrainEnd,
    "epoch_begin": EpochBegin,
    "epoch_end": EpochEnd,
    "batch_begin": BatchBegin,
    "batch_end": BatchEnd,
}


def list_of(kind: type[_Item], name: str, given: Any) -> list[_Item]:
    """An argument that takes one thing, several or None, as a new list."""
    found = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for item in found:
        if not isinstance(item, kind):
            raise ArgumentError(f"{name} takes one {kind.__name__} or a list of them, got {item!r}.")
    return found


def announce(handlers: list[EventHandler], event: str, estimator: Estimator, **details: object) -> bool:
    """Tell every handler that listens to the event. Returns whether any of them asks to stop."""
    listeners = [handler for handler in handlers if isinstance(handler, _KINDS[event])]
    answers = [getattr(listener, event)(estimator, **details) for listener in listeners]
    return event in ("batch_end", "epoch_end") and any(answers)
