"""The package of the book Dive into Deep Learning, unchanged."""

import importlib.util
import json
import os
import pathlib
import subprocess
import sys

import pytest


@pytest.mark.skipif(importlib.util.find_spec("d2l") is None, reason="needs d2l 1.0.3")
def test_the_books_models_learn():
    script = pathlib.Path(__file__).with_name("d2l_programs.py")
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=os.environ | {"MPLBACKEND": "Agg"}
    )
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    for name in ("resnet", "gru", "transformer"):
        assert results[name]["last"] < results[name]["first"] / 3, results
    assert results["gru"]["said"] == "the time traveller"
