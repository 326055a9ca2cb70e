"""An import finder that answers for `mxnet` with regluon's own module objects.

Putting regluon into sys.modules under a second name is not enough: submodules would be imported
a second time, and there would be two Block classes.
"""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Sequence
from types import ModuleType

from .._core.errors import MXNetError, warn
from .._core.version import MXNET_VERSION
from . import environment, modules, pickles, private, recognition, shims, variables
from .paths import ATTRIBUTES, EARLIER_PATHS, OLD_PATHS, real_name
from .surroundings.hooks import when_imported

_PACKAGE = __name__.partition(".")[0]


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname.partition(".")[0] != "mxnet":
            return None
        real = real_name(fullname)
        if real not in sys.modules and importlib.util.find_spec(real) is None:
            return None
        return importlib.machinery.ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        # The import system returns whatever it finds in sys.modules afterwards.
        sys.modules[module.__name__] = importlib.import_module(real_name(module.__name__))
        if module.__name__ == "mxnet":
            variables.obey_variables()  # a script may have set some since regluon was imported
            _arrive()


class _Horovod(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers for `horovod.mxnet`. An installed Horovod keeps its other parts."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname == "horovod":
            return environment.installed("horovod") or importlib.machinery.ModuleSpec(fullname, self)
        if fullname.split(".")[:2] == ["horovod", "mxnet"] and _exists(self._real_name(fullname)):
            return importlib.machinery.ModuleSpec(fullname, self)
        return None

    @staticmethod
    def _real_name(name: str) -> str:
        return f"{__package__}.{name.removesuffix('.mpi_ops')}"

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._real_name(module.__name__))


@functools.cache
def _arrive() -> None:
    """Leave behind what `import mxnet` did: nearly all of its modules in sys.modules, where libraries look for them."""
    for real, served in modules.served_by().items():
        wanted = modules.records()[served[0]]["loaded"] and "onnx" not in real
        if wanted and _exists(real):
            importlib.import_module(real)
    for real, served in modules.served_by().items():
        when_imported(real, functools.partial(_serve, served))
    for path in EARLIER_PATHS:  # or importing one would put the module in the place of its namesake function
        when_imported(real_name(path), functools.partial(sys.modules.setdefault, f"mxnet.{path}"))
    for path in ATTRIBUTES:
        sys.modules[f"mxnet.{path}"] = functools.reduce(getattr, path.split("."), sys.modules[_PACKAGE])


def _exists(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # not even its package does
        return False


def _serve(served: list[str], module: ModuleType) -> None:
    modules.equip(module, served)
    for old in served:
        sys.modules.setdefault(old, module)
        recognition.rename_classes(old, module)


def _adopt(child: str, module: ModuleType) -> None:
    """Let a module stand for one of its former parts, as in `mx.nd.ndarray.NDArray`."""
    vars(module).setdefault(child, module)
    vars(module).setdefault("__path__", [])  # only a package may be imported from


def is_active() -> bool:
    return any(isinstance(finder, _Alias) for finder in sys.meta_path)


def activate() -> None:
    if is_active():
        return
    sys.meta_path[:0] = _Alias(), _Horovod()
    sys.meta_path.append(recognition.MetadataFinder())
    when_imported("pkg_resources", recognition.tell_pkg_resources)
    sys.modules[_PACKAGE].__version__ = MXNET_VERSION  # type: ignore[attr-defined]  # libraries check it
    for path, real in OLD_PATHS.items():
        parent, _, child = path.rpartition(".")
        if parent == real:
            when_imported(f"{_PACKAGE}.{real}", functools.partial(_adopt, child))
    private.install()
    shims.install()
    pickles.install()


def install_as_mxnet() -> None:
    """Make `import mxnet`, and its submodules' paths, give regluon's modules in this process and its children."""
    package = sys.modules[_PACKAGE]
    if sys.modules.get("mxnet", package) is not package:
        raise MXNetError(
            "The real MXNet is already imported. Call regluon.install_as_mxnet() before anything imports mxnet, "
            "or start the program with `regluon run`."
        )
    if environment.STUB_FOLDER not in sys.path and (real := environment.real_mxnet()):
        warn(f"The real MXNet is installed too, in {real}. This program's `import mxnet` gives regluon instead.")
    activate()
    environment.reach_children()
