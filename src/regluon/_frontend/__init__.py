"""What `nd` and `sym` share: argument binding, namespaces, methods and convenience functions."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
