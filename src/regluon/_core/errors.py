"""The errors and warnings that users see. Each error is also the builtin that MXNet raised there."""

from __future__ import annotations

import difflib
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterable
from typing import NamedTuple

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_shown: dict[str, dict] = {}  # by file, what `warnings` has shown already


class MXNetError(RuntimeError):
    """The base of every error that regluon raises."""

    blocks: tuple[str, ...] = ()  # the blocks that were running, outermost first
    location: Location | None = None  # the user's line in the innermost of them

    def __str__(self) -> str:
        text = RuntimeError.__str__(self)
        return f"{text}\n  in block {' > '.join(self.blocks)}, at {self.location}" if self.blocks else text

    def advise(self, advice: str) -> None:
        """Add a line from a caller that knows better what the user was doing."""
        self.args = (f"{RuntimeError.__str__(self)}\n  {advice}",)

    def leaving(self, block: str) -> None:
        """Note a block that the error passes through."""
        self.blocks = (block, *self.blocks)
        if self.location is None:
            lines = [Location(f.f_code.co_filename, line) for f, line in traceback.walk_tb(self.__traceback__)]
            self.location = next((at for at in reversed(lines) if _is_users(at.file)), None) or user_location()


class ArgumentError(MXNetError, ValueError):
    """An argument has the right type and a wrong value or shape."""


class ArgumentTypeError(MXNetError, TypeError):
    """An argument has the wrong type, or is missing."""


class OutOfRangeError(MXNetError, IndexError):
    """An index lies outside its axis."""


class UsageError(ArgumentError, AssertionError):
    """A misuse that MXNet reported with a failed assertion."""


class UnknownNameError(MXNetError, AttributeError):
    """A module or array has no such attribute."""


class UnsupportedError(MXNetError, NotImplementedError):
    """Something that MXNet had and regluon leaves out."""


class MissingExtraError(UnsupportedError, ImportError):
    """An optional package is not installed."""


class FormatError(MXNetError, ValueError):
    """A file is damaged or is not what its name says."""


class FileError(MXNetError, OSError):
    """A file cannot be opened or written."""


class DeferredInitializationError(MXNetError):
    """A parameter is waiting for its shape."""


class HybridizeError(MXNetError):
    """A block cannot be compiled whole, or cannot be exported."""


class HybridizeWarning(UserWarning):
    """A hybridized block runs imperatively, or means something else than it did on MXNet."""


class MistakeWarning(UserWarning):
    """A call does what it did on MXNet, but its data suggest that something else was meant."""


def is_beyond_apple(error: Exception) -> bool:
    """Whether torch says that Apple's GPU lacks a dtype or a kernel."""
    return "MPS" in str(error).partition("\n")[0] and "out of memory" not in str(error)


def device_failure(error: Exception) -> MXNetError | None:
    """Our error for one of torch's that is about a GPU rather than about the call."""
    text = str(error).partition("\n")[0]
    if isinstance(error, MXNetError):
        return None
    if "out of memory" in text and ("MPS" in text or "CUDA" in text or "HIP" in text):
        size = re.search(r"Tried to allocate [\d.]+ \w+", text)
        detail = f" {size[0]}." if size else ""
        return MXNetError(f"the GPU is out of memory.{detail} Use a smaller batch, or let go of arrays.")
    if is_beyond_apple(error) and "float64" in text:
        return ArgumentTypeError("Apple's GPU has no float64. Use float32, or keep the array on mx.cpu().")
    return None


class Location(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def _is_users(file: str) -> bool:
    return not file.startswith((PACKAGE_FOLDER, "<regluon"))


def user_location() -> Location:
    """The innermost line on the stack that is not regluon's own."""
    frame = sys._getframe(1)
    while frame.f_back is not None and not _is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno)


def warn(message: str, category: type[Warning] = UserWarning, where: Location | None = None) -> None:
    """Issue a warning that points at the user's line rather than at regluon's."""
    file, line = where or user_location()
    warnings.warn_explicit(message, category, file, line, registry=_shown.setdefault(file, {}))


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    nearest.sort(key=lambda each: sorted(each) != sorted(str(name).lower()))  # swapped letters are likeliest
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
