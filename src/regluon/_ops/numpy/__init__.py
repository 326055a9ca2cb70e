"""The operators behind `mx.np` and `mx.npx`, a file for each family.

Their names begin with `_np`, and that frees them from two classic conventions: their inputs may differ in dtype,
and their results may have no axes.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
