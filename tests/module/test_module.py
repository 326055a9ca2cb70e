"""Module's own promises: no labels for prediction, compiled passes, sharing, and errors that name the way out."""

import copy
import logging
import pickle

import numpy as np
import pytest

import regluon as mx
from helpers import cache_of, close, sample
from module.programs import SGD, by_name, chain, mlp, ready, rows, sentences, unrolled, weights

TWO = [mx.cpu(0), mx.cpu(1)]


def replays(mod):
    return cache_of(mod._exec_group.execs[0]).replays


def assert_same(found, expected, tolerance=0):
    assert list(found) == list(expected)
    for name in expected:
        close(found[name], expected[name], tolerance)


def reshaped_label():
    scores = mlp(mx).get_internals()["fc2_output"]
    return mx.sym.SoftmaxOutput(scores, mx.sym.var("word_label").reshape((-1,)), name="prob")


@pytest.mark.parametrize("graph", [lambda: mlp(mx), lambda: mlp(mx, "prob"), reshaped_label])
@pytest.mark.parametrize("names", [{}, {"label_names": None}])
@pytest.mark.parametrize("for_training", [False, True])
def test_a_training_head_predicts_without_its_label(graph, names, for_training, tmp_path, caplog):
    trained = ready(mx)
    mx.model.save_checkpoint(tmp_path / "m", 0, graph(), *trained.get_params())
    with caplog.at_level(logging.WARNING):
        mod = mx.mod.Module.load(tmp_path / "m", 0, **names)
        mod.bind([("data", (1, 4))], for_training=for_training)
        for size in (1, 5, 3):
            close(mod.predict(sample(size, 4)), trained.predict(sample(size, 4)))
        assert mod.score(rows(mx), "acc") == trained.score(rows(mx), "acc")
    assert not caplog.records


def test_labels_may_come_and_go():
    mod, twin = mx.mod.Module(reshaped_label(), label_names=["word_label"]), ready(mx)
    mod.bind([("data", (2, 4))])
    mod.init_params(by_name(mx))
    for each in (mod, twin):
        each.init_optimizer(optimizer_params={"rescale_grad": 1})
        for size in (4, 3):
            each.predict(sample(7, 4))
            each.forward_backward(next(rows(mx, size)))
            each.update()
    assert_same(weights(mod), weights(twin), 1e-6)


def test_training_on_a_label_without_values_is_refused():
    mod = mx.mod.Module(mx.sym.LinearRegressionOutput(mx.sym.var("data") + mx.sym.var("a_bias"), name="fit"))
    mod.bind([("data", (1, 2))])
    mod.init_params()
    mod.init_optimizer(optimizer_params={"learning_rate": 2})
    batch = mx.io.DataBatch([mx.nd.zeros((1, 2))])
    mod.forward_backward(batch)
    with pytest.raises(mx.MXNetError, match=r"label_names=\['fit_label'\]"):
        mod.update()
    mod.set_params({"fit_label": mx.nd.array([[3, 4]])}, {}, allow_missing=True)
    mod.forward_backward(batch)
    mod.update()
    close(weights(mod)["a_bias"], [[3, 4]])


def test_a_teachers_weights_are_not_labels():
    data = mx.sym.var("data")
    student, teacher = (mx.sym.FullyConnected(data, num_hidden=2, name=name) for name in ("student", "teacher"))
    mod = ready(mx, mx.sym.LinearRegressionOutput(student, teacher))
    assert "teacher_weight" in weights(mod)


def test_every_batch_size_is_served_by_one_compiled_graph():
    mod = ready(mx)
    mod.install_monitor(mx.mon.Monitor(100))  # which costs nothing between its batches
    for size in (4, 2, 9, 4, 1):
        mod.forward_backward(next(rows(mx, size)))
    assert replays(mod) == 4


def test_the_optimizer_gets_all_weights_in_one_call(monkeypatch):
    mod, calls = ready(mx, context=TWO, fixed_param_names=["fc1_bias"]), []
    mod.init_optimizer()
    monkeypatch.setattr(type(mod._optimizer), "_update_all", lambda self, indices, *rest: calls.append(indices))
    mod.forward_backward(next(rows(mx)))
    mod.update()
    assert calls == [[0, 2, 3]]


def test_padding_is_removed_and_results_are_kept():
    mod, data = ready(mx, context=TWO), rows(mx)
    parts = [outputs[0] for outputs, _, _ in mod.iter_predict(data)]
    assert [len(x) for x in parts] == [4, 4, 2]
    close(mx.nd.concat(*parts, dim=0), mod.predict(data.data[0][1].asnumpy()))
    assert [len(x) for (x,) in mod.predict(data, num_batch=2, merge_batches=False)] == [4, 4]
    assert len(mod.predict(data, reset=False, always_output_list=True)[0]) == 2
    assert mod.predict(data, num_batch=0) == []


def test_a_list_of_batches_is_one_for_each_context():
    mod, whole, metric = ready(mx, context=TWO), next(rows(mx)), mx.metric.create("ce")
    halves = [mx.io.DataBatch([whole.data[0][i : i + 2]], [whole.label[0][i : i + 2]]) for i in (0, 2)]
    assert mod.score([halves], metric) == mod.score([whole], "ce")


def test_an_input_without_a_batch_axis_goes_to_every_context():
    total = mx.sym.broadcast_mul(mx.sym.var("data"), mx.sym.var("scale"))
    mod = mx.mod.Module(total, ["data", "scale"], None, context=TWO)
    mod.bind([("data", (4, 3)), mx.io.DataDesc("scale", (1, 3), layout="C")], inputs_need_grad=True)
    mod.init_params()
    mod.forward(mx.io.DataBatch([x := sample(4, 3), scale := sample(1, 3)]))
    mod.backward(mx.nd.ones((4, 3)))
    close(mod.get_outputs()[0], x * scale)
    close(mod.get_input_grads()[1], x.sum(0, keepdims=True))


@pytest.mark.parametrize("declared", [False, True])
def test_weights_take_the_dtype_of_the_data(declared):
    data = mx.sym.var("data", dtype="float64" if declared else None)
    mod = mx.mod.Module(mx.sym.FullyConnected(data, num_hidden=2, name="fc"))
    mod.bind([("data", (3, 4)) if declared else mx.io.DataDesc("data", (3, 4), "float64")])
    mod.set_params({"fc_weight": np.ones((2, 4)), "fc_bias": mx.nd.ones(2)}, None)
    assert mod.predict(sample(3, 4)).dtype == weights(mod)["fc_bias"].dtype == np.float64


def test_shared_modules_see_each_others_training_until_one_is_rebound():
    mod = ready(mx)
    other = mx.mod.Module(mlp(mx).get_internals()["fc1_output"])
    other.bind([("data", (2, 4))], for_training=False, shared_module=mod)
    x = sample(2, 4)
    for _ in range(3):
        other.predict(x)
    mod.fit(rows(mx), num_epoch=1, optimizer_params=SGD)
    expected = x.asnumpy() @ weights(mod)["fc1_weight"].T + weights(mod)["fc1_bias"]
    close(other.predict(x), expected)
    other.bind([("data", (2, 4))], for_training=False, force_rebind=True)
    mod.fit(rows(mx), num_epoch=1)
    close(other.predict(x), expected)
    assert len(weights(mod)) == 4


def test_rebinding_keeps_the_latest_weights():
    mod, batch = ready(mx), next(rows(mx))
    mod.init_optimizer(optimizer_params=SGD)
    mod.forward_backward(batch)
    mod.update()
    expected = mod.predict(batch.data[0])
    mod.bind([("data", (1, 4))], for_training=False, force_rebind=True)
    close(mod.predict(batch.data[0]), expected)
    mod.fit(rows(mx), num_epoch=1)  # which binds it for training again
    assert mod.for_training


def test_weights_set_after_the_optimizer_are_kept_on_several_contexts():
    mod = ready(mx, context=TWO)
    mod.init_optimizer(optimizer_params={"learning_rate": 0})
    mod.set_params({"fc1_bias": mx.nd.ones(5)}, {}, allow_missing=True)
    mod.forward_backward(next(rows(mx)))
    mod.update()
    close(weights(mod)["fc1_bias"], np.ones(5))


def test_no_context_is_left_without_rows():
    split = mx.mod.executor_group._split_input_slice
    assert [rows.stop for rows in split(10, [1, 1, 1])] == [3, 6, 10]
    assert [rows.stop for rows in split(6, [1, 1, 1, 1])] == [2, 4, 5, 6]


def test_private_attributes_that_scripts_use():
    mod = ready(mx)
    mod.init_optimizer(optimizer_params={"learning_rate": 1, "rescale_grad": 1})
    mod.forward_backward(next(rows(mx)))
    group, before = mod._exec_group, weights(mod)
    assert group.execs[0].arg_dict["fc1_weight"] is group.param_arrays[0][0]
    for (grad,) in group.grad_arrays:
        grad[:] = 2
    mod._optimizer.lr = 0.5
    mod.update()
    mod._sync_params_from_devices()
    close(mod._arg_params["fc1_weight"], before["fc1_weight"] - 1)
    assert (mod._aux_params, mod._symbol, group.batch_size) == ({}, mod.symbol, 4)


def test_buckets_may_lack_weights_and_descriptions():
    def sym_gen(key):
        net = mx.sym.var("data")
        for name in ("a", "b")[-key:]:
            net = mx.sym.FullyConnected(net, num_hidden=4, name=name)
        return mx.sym.SoftmaxOutput(net, name="softmax"), ["data"], ["softmax_label"]

    mod, batch = mx.mod.BucketingModule(sym_gen, 2), next(rows(mx))
    mod.bind(rows(mx).provide_data, rows(mx).provide_label)
    mod.init_params(by_name(mx))
    mod.init_optimizer(optimizer_params=SGD)
    before = weights(mod)
    mod.forward_backward(mx.io.DataBatch(batch.data, batch.label, bucket_key=1))
    mod.update()
    assert [name for name, x in weights(mod).items() if (x != before[name]).any()] == ["b_weight", "b_bias"]
    assert (mod._curr_module, list(mod._curr_module._updater.states)) == (mod._buckets[1], [2, 3])
    mod.forward(batch)
    assert mod._curr_bucket_key == 2
    assert mod._buckets[1]._exec_group.execs[0]._heads is None  # only one bucket keeps activations


def test_a_loaded_bucketing_module_predicts_and_trains(tmp_path):
    mod, data = mx.mod.BucketingModule(unrolled(mx), 4), sentences(mx)
    mod.fit(data, num_epoch=1, optimizer_params={"learning_rate": 0.1}, initializer=by_name(mx))
    mod.save_checkpoint(tmp_path / "m", 1)
    loaded = mx.mod.BucketingModule.load(tmp_path / "m", 1, unrolled(mx), 4)
    loaded.bind(data.provide_data, for_training=False)
    close(loaded.predict(data), mod.predict(data))
    for each in (mod, loaded):
        each.fit(data, num_epoch=1, optimizer_params={"learning_rate": 0.1})
    assert_same(weights(loaded), weights(mod), 1e-6)  # its first steps are not compiled yet


def test_a_failed_set_params_changes_no_weight():
    head = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.var("data"), name="softmax"))
    for mod in (mx.mod.Module(mlp(mx), context=TWO), chain(mx, head)):
        mod.bind(rows(mx).provide_data, rows(mx).provide_label)
        mod.init_params(by_name(mx))
        before, output = weights(mod), mod.predict(rows(mx))
        ones = {name: mx.nd.ones(x.shape) for name, x in before.items()}
        with pytest.raises(mx.MXNetError, match=r"'fc2_bias' has shape \(1,\).* needs \(3,\)"):
            mod.set_params(ones | {"fc2_bias": mx.nd.ones(1)}, {})
        with pytest.raises(RuntimeError, match="no value for 'fc2_bias'. Did you mean 'fc2_bais'"):
            mod.set_params({name.replace("2_bias", "2_bais"): x for name, x in ones.items()}, {})
        with pytest.raises(ValueError, match="fc2"):
            mod.init_params(mx.init.Mixed(["fc1.*"], [mx.init.One()]), force_init=True)
        assert_same(weights(mod), before)
        close(mod.predict(rows(mx)), output, 1e-6)


def test_a_batch_that_does_not_suit_leaves_the_module_usable():
    mod = ready(mx)
    expected = mod.predict(sample(4, 4))
    with pytest.raises(mx.MXNetError, match=r"'fc1_weight' to have shape \(5, 6\), but it has \(5, 4\)"):
        mod.predict(sample(4, 6))
    close(mod.predict(sample(4, 4)), expected)


def test_new_sizes_need_no_inference_when_every_input_is_given(monkeypatch):
    mod = ready(mx, mlp(mx).get_internals()["fc1_output"], bind={"for_training": False})
    mod.predict(sample(1, 4))
    monkeypatch.setattr(mx.sym._infer, "propagate", None)
    weight = weights(mod)["fc1_weight"]
    with pytest.raises(mx.MXNetError, match=r"\(5, 4\)"):
        mod.predict(sample(2, 6))
    for size in (2, 7, 3):
        close(mod.predict(x := sample(size, 4)), x.asnumpy() @ weight.T)
        assert mod.output_shapes == [("fc1_output", (size, 5))]


def test_a_layer_with_a_fixed_weight_learns_its_bias():
    mod = ready(mx, fixed_param_names=["fc2_weight"])
    before = weights(mod)
    mod.fit(rows(mx), num_epoch=1)
    assert [name for name, x in weights(mod).items() if (x == before[name]).all()] == ["fc2_weight"]


MISTAKES = {
    "Did you mean 'data'": lambda: mx.mod.Module(mlp(mx), ["date"]),
    "fixed_param_names has 'fc1_wieght'": lambda: mx.mod.Module(mlp(mx), fixed_param_names=["fc1_wieght"]),
    "takes a Symbol": lambda: mx.mod.Module(mx.gluon.nn.Dense(1)),
    "a share for each": lambda: mx.mod.Module(mlp(mx), work_load_list=[1, 2]),
    "group2ctxs must be": lambda: mx.mod.Module(mlp(mx), group2ctxs={"a": TWO}),
    "call bind": lambda: mx.mod.Module(mlp(mx)).forward(next(rows(mx))),
    "call init_optimizer": lambda: ready(mx).update(),
    "for_training=True": lambda: ready(mx, bind={"for_training": False}).backward(),
    "inputs_need_grad=True": lambda: ready(mx).get_input_grads(),
    "must be a list like": lambda: mx.mod.Module(mlp(mx)).bind(("data", (4, 4))),
    "The data is named": lambda: ready(mx, data=rows(mx, data_name="image")),
    r"the module's are \['prob_label'\]": lambda: ready(mx, mlp(mx, "prob")),
    "Cannot work out the shapes of 'other'": lambda: ready(mx, mx.sym.Group([mlp(mx), mx.sym.var("other")])),
    "cannot be divided among 2": lambda: ready(mx, data=rows(mx, 1), context=TWO),
    "Did you mean 'write'": lambda: ready(mx, bind={"grad_req": "writ"}),
    "shared_module must be": lambda: ready(mx, bind={"shared_module": mx.mod.Module(mlp(mx))}),
    "allow_extra=True": lambda: ready(mx).set_params({"fc9_bias": mx.nd.ones(1)}, {}, allow_missing=True),
    "forward takes a batch": lambda: ready(mx).forward(sample(4, 4)),
    "the batch has 0 arrays": lambda: ready(mx).forward(mx.io.DataBatch([])),
    "num_epoch must be": lambda: ready(mx).fit(rows(mx)),
    "fit takes an iterator": lambda: ready(mx).fit(sample(4, 4), num_epoch=1),
    "epoch_end_callback must be": lambda: ready(mx).fit(rows(mx), num_epoch=1, epoch_end_callback="model"),
    "sym_gen must return": lambda: mx.mod.BucketingModule(lambda key: mlp(mx), 1),
    "Did you mean 'take_labels'": lambda: mx.mod.SequentialModule().add(ready(mx), take_label=True),
    "not a regular expression": lambda: mx.mon.Monitor(1, pattern="*weight"),
    "has no weights": lambda: mx.model.FeedForward(mlp(mx)).predict(np.ones((2, 4))),
    "give its labels as y": lambda: mx.model.FeedForward(mlp(mx), num_epoch=1).fit(np.ones((2, 4))),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained(message):
    with pytest.raises(mx.MXNetError, match=message):
        MISTAKES[message]()


def test_what_is_ignored_is_reported():
    with pytest.warns(UserWarning, match="force_init=True"):
        ready(mx).init_params()
    with pytest.warns(UserWarning, match="rescale_grad=0.25"):
        ready(mx).init_optimizer(optimizer=mx.optimizer.SGD())
    with pytest.warns(UserWarning, match="Did you mean 'softmax_label'"):
        mx.mod.Module(mlp(mx), label_names=["softmax_labels"])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_copy_trains_on_by_itself(clone):
    head = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")
    data = mx.io.NDArrayIter(np.random.RandomState(0).rand(8, 5), np.arange(8) % 3, 4)
    module = mx.mod.Module(head)
    module.fit(data, num_epoch=2, optimizer="adam")
    before, other = module.predict(data), clone(module)
    for each in (other, module):
        close(each.predict(data), before)
        data.reset()
        each.fit(data, num_epoch=2)
    assert abs(other.predict(data) - before).max() > 1e-3
    close(other.predict(data), module.predict(data))
