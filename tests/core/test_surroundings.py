"""Python's warnings, and the environment variables that act at import."""

import json
import os
import subprocess
import sys
import warnings

import regluon as mx


def test_a_warning_from_one_line_is_shown_once():
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(20):
            mx.gluon.utils.clip_global_norm([mx.nd.array([float("nan")])], 1)
    assert len(caught) == 1


def test_mxnets_variables(tmp_path):
    script = "import regluon, torch; regluon.nd.ones(3).exp(); print(torch.are_deterministic_algorithms_enabled())"
    variables = {**os.environ, "MXNET_PROFILER_AUTOSTART": "1", "MXNET_ENFORCE_DETERMINISM": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables, timeout=120)
    assert printed.split() == [b"True"]
    assert "exp" in [event["name"] for event in json.loads((tmp_path / "profile.json").read_text())["traceEvents"]]
