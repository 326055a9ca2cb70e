import hashlib

import numpy as np
import pytest

import regluon as mx
from regluon import nd
from regluon.gluon import utils


@pytest.mark.parametrize(("size", "sizes"), [(7, [3, 2, 2]), (8, [3, 3, 2]), (2, [1, 1, 0]), (6, [2, 2, 2])])
def test_uneven_parts_are_mxnets(size, sizes):
    parts = utils.split_data(nd.arange(size), 3, even_split=False)
    assert [part.shape[0] for part in parts] == sizes
    assert np.concatenate([part.asnumpy() for part in parts]).tolist() == list(range(size))


def test_parts_of_the_first_axis_are_views():
    batch = nd.zeros((4, 1))
    utils.split_data(batch, 2)[1][:] = 1
    assert batch.asnumpy().ravel().tolist() == [0, 0, 1, 1]


def test_split_and_load():
    contexts = [mx.cpu(0), mx.cpu(1)]
    parts = utils.split_and_load(np.arange(4).reshape(1, 4), contexts, batch_axis=-1)
    assert [(part.context, part.asnumpy().tolist()) for part in parts] == [(mx.cpu(0), [[0, 1]]), (mx.cpu(1), [[2, 3]])]
    assert utils.split_and_load(parts[0], contexts[:1])[0] is parts[0]


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("limit", "scale"), [(6.5, 0.5), (20, 1)])
def test_clipping_spans_contexts_and_dtypes(check, limit, scale):
    arrays = [nd.array([3]), nd.array([4], mx.cpu(1)), nd.array([12], dtype="float64")]
    norm = utils.clip_global_norm(arrays, limit, check)
    assert (norm if check else norm.asscalar()) == 13
    assert [array.asscalar() for array in arrays] == [3 * scale, 4 * scale, 12 * scale]


def test_clipping_half_precision_does_not_overflow():
    arrays = [nd.array([30000, 40000], dtype="float16")]
    assert utils.clip_global_norm(arrays, 1e-3) == 50000
    np.testing.assert_allclose(arrays[0].asnumpy(), [6e-4, 8e-4], rtol=1e-2)


def test_clipping_warns_of_nan():
    with pytest.warns(UserWarning, match="nan or inf"):
        assert np.isnan(utils.clip_global_norm([nd.array([np.nan])], 1))


def test_check_sha1(tmp_path):
    path, digest = tmp_path / "file", hashlib.sha1(b"content").hexdigest()
    path.write_bytes(b"content")
    assert [utils.check_sha1(path, text) for text in (digest, digest[::-1], "")] == [True, False, False]


def test_shape_is_known():
    assert [utils.shape_is_known(shape) for shape in (None, (), (0, 1), (1, 2))] == [False, False, False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: utils.split_data(nd.ones(7), 3), "even_split=False"),
        (lambda: utils.split_data(nd.ones(7), 0), "num_slice"),
        (lambda: utils.split_data(nd.ones(7), 1, 1), "batch_axis=1 is out of range"),
        (lambda: utils.split_and_load(nd.ones(2), mx.cpu()), "list of contexts"),
        (lambda: utils.clip_global_norm([], 1), "at least one"),
        (lambda: utils.clip_global_norm([mx.gluon.Parameter("w")], 1), r"param.grad\(\)"),
        (lambda: utils.shape_is_known((-1, 2)), "with 0"),
    ],
)
def test_errors(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
