"""What the alias restores, and that `regluon run` starts a program as Python does."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import regluon as mx

PROBE = """
import atexit, os, pickle, sys

class State:
    pass

shown = {name: getattr(value, "name", value) for name, value in globals().items() if name.startswith("__")}
print(sorted(shown.items()), sys.argv, sys.path[0], "mxnet" in sys.modules)
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(State())))))
raise KeyError("the end")
"""


def run(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env={**os.environ, "OMP_NUM_THREADS": "1"}, capture_output=True, text=True)


def test_under_the_alias():
    programs = Path(__file__).with_name("surroundings.py")
    done = run("-m", "regluon", "run", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", programs)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("target", [["job/__main__.py"], ["job"], ["-m", "job"]], ids=["script", "folder", "module"])
def test_run_is_like_python(target, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "__main__.py").write_text(PROBE)
    plain, ours = (run(*start, *target, "-c", "x", cwd=tmp_path) for start in ([], ["-m", "regluon", "run"]))
    assert (ours.returncode, ours.stdout, ours.stderr) == (plain.returncode, plain.stdout, plain.stderr)


def test_a_scripts_own_module_wins_over_one_that_regluon_has_imported(tmp_path):
    (tmp_path / "difflib.py").write_text("print('own')")
    (tmp_path / "job.py").write_text("import difflib")
    assert run("-m", "regluon", "run", tmp_path / "job.py").stdout == "own\n"


def test_variables_that_a_script_sets_before_its_import_count():
    code = (
        "import os; os.environ.update(MXNET_ENFORCE_DETERMINISM='1', MXNET_OMP_MAX_THREADS='3'); import mxnet, torch;"
        "print(torch.are_deterministic_algorithms_enabled(), torch.get_num_threads() > 1)"
    )
    assert run("-m", "regluon", "run", "-c", code).stdout == "True True\n"


def test_without_the_alias_nothing_else_is_touched():
    code = (
        "import collections, subprocess, sys, numpy\n"
        "state = lambda: [set(vars(numpy.ndarray)), subprocess.Popen.__init__, hasattr(collections, 'Iterable')]\n"
        "before = state()\n"
        "import regluon\n"
        "print(state() == before, 'NaN' in vars(numpy) and numpy.__version__ > '2', regluon.nd.NDArray.__module__)"
    )
    assert run("-c", code).stdout == "True False regluon.ndarray._array\n"


def test_callbacks_log_a_score_of_one_element(caplog):
    metric = mx.metric.create(lambda label, pred: np.abs(label - pred).mean(keepdims=True))
    metric.update([mx.nd.ones(2)], [mx.nd.full(2, 0.75)])
    event = mx.model.BatchEndParam(epoch=0, nbatch=0, eval_metric=metric, locals=None)
    with caplog.at_level(logging.INFO):
        mx.callback.log_train_metric(1)(event)
        mx.callback.LogValidationMetricsCallback()(event)
    assert caplog.text.count("=0.250000") == 2


def test_what_a_symbol_lacks_has_mxnets_error():
    with pytest.raises(mx.base.NotImplementedForSymbol, match="no values"):
        bool(mx.sym.var("a"))
