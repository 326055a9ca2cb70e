"""What users put into a profile themselves: stretches of time, counters and marks."""

from __future__ import annotations

from typing import Self

from .._core import checks
from .._core.errors import ArgumentTypeError, UsageError
from ._session import now, session

_SCOPES = {"global": "g", "process": "p", "thread": "t", "task": "t", "marker": "t"}


class _Named:
    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return str(self.name)


class Domain(_Named):
    """A heading for tasks, frames, counters and markers."""

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: float | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class _InDomain(_Named):
    def __init__(self, domain: Domain, name: str) -> None:
        if not isinstance(domain, Domain):
            raise ArgumentTypeError(f"{type(self).__name__}: domain must be a Domain, got {type(domain).__name__}.")
        super().__init__(name)
        self.domain = domain


class _Stretch(_Named):
    _started: float | None = None

    def _category(self) -> str:
        return "event"

    def start(self) -> None:
        self._started = now()

    def stop(self) -> None:
        if self._started is None:
            raise UsageError(f"The {type(self).__name__} {self.name!r} has not been started. Call start() first.")
        started, self._started = self._started, None
        if session.active:
            session.add(str(self), self._category(), "X", started, dur=now() - started)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Event(_Stretch):
    """The time from `start` to `stop`, or of a `with` block."""


class Task(_InDomain, _Stretch):
    """An Event that is listed under a domain."""

    def _category(self) -> str:
        return str(self.domain)


class Frame(_InDomain, _Stretch):
    """A Task that comes round again and again, such as a batch."""

    def _category(self) -> str:
        return f"{self.domain},frame"


class Counter(_InDomain):
    """A number that the trace plots over time."""

    def __init__(self, domain: Domain, name: str, value: float | None = None) -> None:
        super().__init__(domain, name)
        self._value: float = 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: float) -> None:
        number = float(checks.number(self, "value", value))
        self._value = int(number) if number.is_integer() else number
        if session.active:
            session.add(str(self), str(self.domain), "C", now(), args={str(self): self._value})

    def increment(self, delta: float = 1) -> None:
        self.set_value(self._value + checks.number(self, "delta", delta))

    def decrement(self, delta: float = 1) -> None:
        self.set_value(self._value - checks.number(self, "delta", delta))

    def __iadd__(self, delta: float) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: float) -> Self:
        self.decrement(delta)
        return self


class Marker(_InDomain):
    """A moment in the trace."""

    def mark(self, scope: str = "process") -> None:
        """`scope` says how far its line reaches: "global", "process", or "thread" (also "task" and "marker")."""
        reach = _SCOPES[checks.choice(self, "scope", scope, _SCOPES)]
        if session.active:
            session.add(str(self), f"{self.domain},instant_marker", "i", now(), s=reach)
