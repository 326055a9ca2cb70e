"""Operators in shared libraries that were compiled against MXNet. Not supported."""

from typing import NoReturn

from ._core.errors import UnsupportedError


def load(path: str, verbose: bool = True) -> NoReturn:
    """Not supported."""
    raise UnsupportedError(
        f"Cannot load {path}: regluon does not have MXNet's C interface. Write the operator as an mx.operator.CustomOp."
    )
