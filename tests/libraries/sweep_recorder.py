"""Makes the recorder of `regluon compare` importable as `regluon_recorder`, also where there is no regluon."""

import importlib.util
import pathlib
import sys

_SOURCE = pathlib.Path(__file__).parents[2] / "src" / "regluon" / "_compare" / "recorder" / "__init__.py"
_spec = importlib.util.spec_from_file_location("regluon_recorder", _SOURCE)
sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)


def part(name):
    return importlib.import_module(f"{_spec.name}.{name}")
