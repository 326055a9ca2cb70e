"""What programs of MXNet's time took for granted in Python and in other packages. docs/migrating.md lists it.

The stand-in distributions load this folder when Python starts, so it imports nothing of regluon's, and waits for the
program to import each module that it adds to. Nothing that a module has is replaced, unless it refuses an old call.
"""

from .hooks import when_imported
from .python import restore_python


def _restore_numpy(_: object) -> None:
    from .numpy import restore_numpy

    restore_numpy()


def restore() -> None:
    restore_python()
    when_imported("numpy", _restore_numpy)
    when_imported("PIL.Image", lambda image: vars(image).setdefault("ANTIALIAS", image.LANCZOS))
