"""Turns the alias on when Python starts, without importing regluon. A stand-in's .pth file imports this."""

import importlib.machinery
import os
import sys
import types

_NAME = "_regluon_surroundings"  # shims.py knows it

# Programs import `collections.Iterable` and its kin before they import mxnet.
if _NAME not in sys.modules:  # a spawned process may come here twice
    _folder = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "surroundings")
    _loader = importlib.machinery.SourceFileLoader(_NAME, os.path.join(_folder, "__init__.py"))
    _package = sys.modules[_NAME] = types.ModuleType(_NAME)
    _package.__path__, _package.__package__ = [_folder], _NAME
    _loader.exec_module(_package)
    _package.restore()
