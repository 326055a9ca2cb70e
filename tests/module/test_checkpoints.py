"""Checkpoints lose nothing, and FeedForward runs them."""

import pickle

import numpy as np
import pytest

import regluon as mx
from helpers import close
from module.programs import SGD, by_name, convnet, draw, mlp, ready, rows, sentences, unrolled, weights


def test_a_failed_save_leaves_every_older_file(tmp_path):
    mod = ready(mx)
    mod.save_checkpoint(tmp_path / "m", 1)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(mx.MXNetError, match="NDArray"):
        mx.model.save_checkpoint(tmp_path / "m", 1, convnet(mx), {"weight": "text"}, {})
    with pytest.raises(mx.MXNetError, match="init_optimizer"):
        mod.save_checkpoint(tmp_path / "m", 2, save_optimizer_states=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_weights_go_through_a_file(tmp_path):
    data = rows(mx, shape=(1, 4, 4))
    mod, other = ready(mx, convnet(mx), data), ready(mx, convnet(mx), data)
    mod.fit(data, num_epoch=1, optimizer_params=SGD)
    mod.save_params(tmp_path / "m-0003.params")
    other.load_params(tmp_path / "m-0003.params")
    close(other.predict(data), mod.predict(data))
    assert list(mx.model.load_params(tmp_path / "m", 3)[1]) == ["bn_moving_mean", "bn_moving_var"]


def test_the_graph_sorts_names_that_have_no_tags(tmp_path):
    convnet(mx).save(tmp_path / "m-symbol.json")
    mx.nd.save(tmp_path / "m-0000.params", {"bn_gamma": mx.nd.ones(2), "bn_moving_var": mx.nd.ones(2)})
    _, args, auxs = mx.model.load_checkpoint(tmp_path / "m", 0)
    assert (list(args), list(auxs)) == (["bn_gamma"], ["bn_moving_var"])
    with pytest.raises(ValueError, match="m-0000.params is not a checkpoint"):
        mx.model.load_params(tmp_path / "m", 0)


@pytest.mark.parametrize("through_executor", [False, True])
def test_a_weight_that_a_file_lacks_must_be_given_before_predicting(tmp_path, through_executor):
    graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc")
    mx.model.save_checkpoint(tmp_path / "m", 0, graph, {"fc_bias": mx.nd.ones(2)}, {})
    module = mx.mod.Module.load(tmp_path / "m", 0, label_names=None)
    for _ in range(2):
        module.bind([("data", (1, 3))], for_training=False, force_rebind=True)
        with pytest.raises(mx.MXNetError, match="No values were loaded for 'fc_weight'. Give"):
            module.predict(mx.nd.ones((1, 3)))
    if through_executor:
        module._exec_group.execs[0].arg_dict["fc_weight"][:] = 1
    else:
        module.set_params({"fc_weight": mx.nd.zeros((2, 3))}, {}, allow_missing=True)
    assert module.predict(mx.nd.ones((1, 3))).asnumpy().tolist() == [[4, 4] if through_executor else [1, 1]]


def test_missing_files_are_named(tmp_path):
    ready(mx).save_checkpoint(tmp_path / "m", 1)
    with pytest.raises(mx.MXNetError, match="m-0002.params"):
        mx.mod.Module.load(tmp_path / "m", 2)
    with pytest.raises(mx.MXNetError, match="m-0001.states"):
        mx.mod.Module.load(tmp_path / "m", 1, load_optimizer_states=True)


def test_foreign_optimizer_states_change_nothing(tmp_path):
    mod, other = ready(mx), mx.mod.Module(mlp(mx))
    mod.fit(rows(mx), num_epoch=1, optimizer_params=SGD)
    other.fit(rows(mx, shape=(6,)), num_epoch=1, optimizer_params=SGD)
    other.save_optimizer_states(tmp_path / "other.states")
    (tmp_path / "cut.states").write_bytes((tmp_path / "other.states").read_bytes()[:40])
    before = mod._updater.get_states()
    for name in ("other.states", "cut.states"):
        with pytest.raises(mx.MXNetError, match=name):
            mod.load_optimizer_states(tmp_path / name)
    assert mod._updater.get_states() == before


def test_feed_forward_learns_from_arrays_and_pickles():
    x = draw("x", 60, 4)
    y, scores = x[:, :3].argmax(1), []
    model = mx.model.FeedForward(mlp(mx, "prob"), num_epoch=8, numpy_batch_size=16, initializer=by_name(mx), **SGD)

    def accuracy(*_):
        scores.append((model.predict(x).argmax(1) == y).mean())

    model.fit(x, y[:, None], eval_data=(x, y), epoch_end_callback=accuracy)
    assert scores[0] < 0.85 < scores[-1]
    model.initializer = None
    close(pickle.loads(pickle.dumps(model)).predict(x[:3]), model.predict(x)[:3])
    model.arg_params["fc2_weight"] = mx.nd.zeros((3, 5))
    assert np.ptp(model.predict(x), axis=0).max() < 1e-6


def test_feed_forward_takes_buckets():
    model = mx.model.FeedForward(lambda key: unrolled(mx)(key)[0], num_epoch=1, initializer=by_name(mx), **SGD)
    model.fit(sentences(mx))
    mod = mx.mod.BucketingModule(unrolled(mx), 4)
    mod.fit(sentences(mx), num_epoch=1, initializer=by_name(mx), optimizer_params=SGD)
    close(model.arg_params["step_weight"], weights(mod)["step_weight"])
    close(model.predict(sentences(mx)), mod.predict(sentences(mx)))
