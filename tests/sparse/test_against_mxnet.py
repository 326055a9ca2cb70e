import json

import numpy as np
import pytest

import regluon as mx
from sparse.cases import CASES, HERE, A, B, described, made, saved

GOLDEN = json.loads((HERE / "golden.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_storage_and_values_are_mxnets(name, recwarn):
    found = list(map(described, CASES[name](mx)))
    assert [each[:-1] for each in found] == [each[:-1] for each in GOLDEN[name]]
    tolerance = 3e-3 if "multi_precision" in name else 2e-5
    for mine, theirs in zip(found, GOLDEN[name], strict=True):
        np.testing.assert_allclose(mine[-1], theirs[-1], rtol=tolerance, atol=tolerance)
    assert all(warning.category is mx.nd.sparse.StorageFallbackWarning for warning in recwarn)
    if name.startswith(("module", "executor", "store", "update ('sgd", "update ('ada", "Sparse", "dot gradient")):
        assert not recwarn.list


def test_files_are_mxnets_byte_for_byte(tmp_path):
    arrays, loaded = saved(mx), mx.nd.load(HERE / "from_mxnet.params")
    assert {name: described(x) for name, x in loaded.items()} == {name: described(x) for name, x in arrays.items()}
    mx.nd.save(tmp_path / "own.params", arrays)
    assert (tmp_path / "own.params").read_bytes() == (HERE / "from_mxnet.params").read_bytes()


def test_training_resumes_from_mxnets_row_sparse_states():
    resumed, straight, again = (mx.optimizer.get_updater(mx.optimizer.AdaGrad()) for _ in range(3))
    resumed.set_states((HERE / "from_mxnet.states").read_bytes())
    straight(0, made(mx, B, "r"), made(mx, A + 1, "r"))
    again.set_states(straight.get_states())
    weights = [made(mx, A, "r") for _ in range(3)]
    for updater, weight in zip((resumed, straight, again), weights, strict=True):
        updater(0, made(mx, B, "r"), weight)
    assert not np.allclose(weights[0].asnumpy(), A)
    np.testing.assert_allclose([x.asnumpy() for x in weights], [weights[1].asnumpy()] * 3, rtol=1e-6)
