"""From the same weights, training ends at MXNet's weights, with its outputs, logs and files."""

import numpy as np
import pytest

import regluon as mx
from helpers import close
from module import programs


def assert_recorded(title, found):
    with np.load(programs.HERE / "golden" / "programs.npz") as stored:
        expected = {key.split("/")[1]: stored[key] for key in stored if key.startswith(f"{title}/")}
    assert sorted(found) == sorted(expected)
    for key, value in expected.items():
        if value.dtype.kind == "U":
            assert found[key] == value.tolist()
        else:
            close(found[key], value, 2e-5)


@pytest.mark.parametrize("title", programs.PROGRAMS)
def test_matches_mxnet(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_recorded(title, programs.PROGRAMS[title](mx))


def test_resumes_from_its_own_files_old_and_new(tmp_path):
    programs.write_checkpoint(mx, tmp_path / "new")
    for prefix in (tmp_path / "new", programs.HERE / "fixtures" / "regluon-0.1.0"):
        assert_recorded("resumed_from_mxnet", programs.resumed(mx, prefix))
