"""The image operators, and all of `mx.image`."""

import typing as _typing

from .. import image as _image
from .._core.errors import UnknownNameError as _UnknownNameError
from .._core.errors import suggestion as _suggestion
from .._ops.registry import OPERATORS as _OPERATORS
from ._operators import offered as _offered

_NAMES = [key.removeprefix("_image_") for key in _OPERATORS if key.startswith("_image_")]
globals().update((name, found) for name, found in vars(_image).items() if not name.startswith("_"))
globals().update((name, _offered(name, f"_image_{name}", __name__)) for name in _NAMES)


def __getattr__(name: str) -> _typing.Any:
    raise _UnknownNameError(f"npx.image has no {name!r}.{_suggestion(name, globals())}")
