"""The circumstances of a test: devices, environment variables, noise and luck."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._core import checks
from .._core.context import Context, as_context, current_context, num_gpus
from .._core.errors import UnsupportedError, UsageError
from .._core.modes import state


def default_context() -> Context:
    return current_context()


def set_default_context(ctx: Context) -> None:
    """Make a context the current one of this thread."""
    state.context = as_context(ctx)


def list_gpus() -> range:
    return range(num_gpus())


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Set environment variables for a `with` block or a decorated function: `(name, value)`, or a dictionary.

    None removes a variable.
    """
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], Mapping)):
        raise UsageError("environment takes a name and a value, or one dictionary.")
    variables = args[0] if len(args) == 1 else {args[0]: args[1]}
    before = {name: os.environ.get(name) for name in variables}
    try:
        _set(variables)
        yield
    finally:
        _set(before)


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """Silence the standard error stream, that of native code included."""
    sys.stderr.flush()
    with open(os.devnull, "w") as sink, os.fdopen(os.dup(2), "w") as original, contextlib.redirect_stderr(sink):
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that gives a test `n` tries to pass its assertions. Other errors end it at once."""
    tries = checks.count("retry", "n", n)

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def patient(*args: Any, **kwargs: Any) -> Any:
            for _ in range(tries - 1):
                with contextlib.suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return patient

    return decorate


def is_aarch64_run() -> bool:
    return platform.machine() == "aarch64"


def is_cd_run() -> bool:
    """Whether the environment has CD_JOB=1, as MXNet's release builds did."""
    return os.environ.get("CD_JOB") == "1"


def has_tvm_ops() -> bool:
    """False: no operator is built with TVM."""
    return False


def is_op_runnable() -> bool:
    """True: MXNet denied it only for TVM's operators on old GPUs."""
    return True


def get_im2rec_path(home_env: str = "MXNET_HOME") -> str:
    """The path of `tools/im2rec.py` in the copy of MXNet that the environment variable names."""
    path = os.path.join(os.environ.get(home_env, ""), "tools", "im2rec.py")
    if home_env not in os.environ or not os.path.isfile(path):
        raise UnsupportedError(f"There is no tools/im2rec.py under ${home_env}. Run `regluon im2rec` instead.")
    return path
