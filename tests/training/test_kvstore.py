import inspect

import numpy as np
import pytest

import regluon as mx
from helpers import close
from regluon import kvstore, nd
from training.cases import Run


def store(key=3, kind="local"):
    result = kvstore.create(kind)
    result.init(key, nd.ones(2))
    return result


def copies(*values):
    return [nd.full(2, value, mx.cpu(device)) for device, value in enumerate(values)]


def pulled(kv, key=3):
    out = nd.zeros(2)
    kv.pull(key, out)
    return out.asnumpy().tolist()


@pytest.mark.parametrize("kind", ["local", "device", "NCCL"])
@pytest.mark.parametrize("key", [3, "weight", np.int64(3)])
def test_a_push_is_summed_over_contexts(kind, key):
    kv, values = store(key, kind), copies(2, 3, 4)
    assert (kv.type, kv.rank, kv.num_workers, pulled(kv, key)) == (kind.lower(), 0, 1, [1, 1])
    kv.push(key, values)
    assert (pulled(kv, key), values[0].asnumpy().tolist()) == ([9, 9], [2, 2])
    kv.pushpull(key, values)
    assert [(value[0].asscalar(), value.context.device_id) for value in values] == [(9, 0), (9, 1), (9, 2)]


def test_lists_of_keys():
    kv, outs = kvstore.create(), [copies(0, 0), nd.zeros(2, dtype="float64")]
    kv.broadcast([1, 2], copies(5, 6), outs)
    close(outs[0][1] + outs[1].astype("float32").as_in_context(mx.cpu(1)), [11, 11])
    kv.push([1, 2, 1], [copies(1, 2), nd.ones(2), nd.ones(2)])
    assert (pulled(kv, 1), pulled(kv, 2)) == ([4, 4], [1, 1])


def test_the_store_keeps_values_of_its_own():
    kv, value = kvstore.create(), nd.ones(2)
    kv.init(3, value)
    value += 1
    assert pulled(kv) == [1, 1]
    kv.push(3, value)
    value += 1
    assert pulled(kv) == [2, 2]


def test_an_updater_gets_the_key_the_sum_and_the_stored_value():
    def add(key, pushed, stored):
        stored += pushed * len(key)

    kv = store("ab")
    kv._set_updater(add)
    kv.push("ab", copies(2, 3))
    assert pulled(kv, "ab") == [11, 11]


def test_an_optimizers_states_are_saved(tmp_path):
    first, second = store("w"), store("w")
    for kv in first, second:
        kv.set_optimizer(mx.optimizer.SGD(momentum=0.5, learning_rate=1))
    first.push("w", copies(1, 1))
    first.save_optimizer_states(tmp_path / "states")
    second.load_optimizer_states(tmp_path / "states")
    second.push("w", nd.zeros(2))
    assert (pulled(first, "w"), pulled(second, "w")) == ([-1, -1], [0, 0])


def test_compression_sends_the_rest_later():
    kv, rows = kvstore.create("device"), [nd.zeros(4) for _ in range(3)]
    kv.set_gradient_compression({"type": "2bit"})
    kv.init(0, nd.zeros(4))
    for out in rows:
        kv.pushpull(0, nd.array([0.3, 0.5, -2, 0]), out)
    close(nd.stack(*rows), [[0, 0.5, -0.5, 0], [0.5, 0.5, -0.5, 0], [0, 0.5, -0.5, 0]])  # as on MXNet


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda kv: kv.init(3, nd.zeros(2)), "one first value"),
        (lambda kv: kv.push([3, 4], copies(5, 5)), "no key 4"),
        (lambda kv: kv.push(3, nd.zeros(3)), r"shape \(2,\)"),
        (lambda kv: kv.pushpull(3, nd.zeros(2), nd.zeros(3)), r"shape \(2,\)"),
        (lambda kv: kv.push([3], copies(5, 5)), "1 keys"),
        (lambda kv: kv.push(3.5, nd.zeros(2)), "integer or a string"),
        (lambda kv: kv.pull(3), "needs an NDArray"),
        (lambda kv: kv.save_optimizer_states("unwritten"), "set_optimizer"),
        (lambda kv: kv.set_gradient_compression({"type": "2bit"}), "kvstore='device'"),
        (lambda kv: kv.row_sparse_pull(3, nd.zeros(2), row_ids=nd.zeros(1)), "sparse"),
        (lambda kv: kvstore.create("dist_async"), "dist_sync"),
        (lambda kv: kvstore.create("dist_snc"), "Did you mean 'dist_sync'"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(mistake, message):
    kv = store()
    with pytest.raises(mx.MXNetError, match=message):
        mistake(kv)
    assert pulled(kv) == [1, 1]


class Wrapped(kvstore.KVStoreBase):
    """A store of a user's own that can run an optimizer."""

    def __init__(self):
        inner = kvstore.create()
        for name, member in vars(kvstore.KVStoreBase).items():
            if inspect.isfunction(member):
                setattr(self, name, getattr(inner, name))


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"update_on_kvstore": False},
        lambda: {"kvstore": "local", "update_on_kvstore": True},
        lambda: {"kvstore": kvstore.create("device")},
        lambda: {"kvstore": "teststore"},
        lambda: {"kvstore": Wrapped()},
        lambda: {"kvstore": Wrapped(), "update_on_kvstore": False},
    ],
)
def test_a_trainer_reaches_the_same_weights_through_any_store_and_resumes(options, tmp_path):
    run = Run(mx, "adam", setting="copies", **options()).train(0, 3)
    run.trainer.save_states(tmp_path / "states")
    resumed = Run(mx, "adam", setting="copies", **options()).set_weights(run.weights())
    resumed.trainer.load_states(tmp_path / "states")
    expected = Run(mx, "adam", setting="copies").train(0, 6).weights()
    for each in run.train(3, 6), resumed.train(3, 6):
        np.testing.assert_array_equal([each.weights(0), each.weights(1)], [expected] * 2)


def test_without_a_store_each_copy_follows_its_own_gradient():
    apart, alone = Run(mx, "sgd", 1, "copies", kvstore=None).train(0, 3), Run(mx, "sgd", 1).train(0, 3)
    np.testing.assert_array_equal(apart.weights(0), alone.weights())
    assert not np.allclose(apart.weights(0), apart.weights(1))


@pytest.mark.parametrize("update_on_kvstore", [None, False])
def test_the_halves_of_a_step_make_a_whole(update_on_kvstore):
    run = Run(mx, "adam", setting="copies", update_on_kvstore=update_on_kvstore).train(0, 2)
    for step in 2, 3:
        run.backward(step)
        total = sum(grad.asnumpy() for grad in run.params[0].list_grad())
        run.trainer.allreduce_grads()
        close(run.params[0].list_grad()[1], total)
        run.trainer.update(3)
    expected = Run(mx, "adam", setting="copies").train(0, 5).weights()
    np.testing.assert_array_equal([run.train(4, 5).weights(0), run.weights(1)], [expected] * 2)


def test_weights_that_are_set_between_steps_are_not_overwritten_by_the_store():
    run = Run(mx, "sgd", setting="copies").train(0, 1)
    run.set_weights(np.full_like(run.weights(), 50)).train(1, 2)
    assert run.weights(1).min() > 45


def test_a_stale_gradient_is_not_applied_on_the_store():
    run = Run(mx, "sgd", setting="copies").train(0, 1)
    before = run.weights()
    run.trainer.step(1, ignore_stale_grad=True)
    np.testing.assert_array_equal(run.weights(), before)


def test_states_follow_parameters_to_other_contexts():
    run = Run(mx, "adam").train(0, 2)
    run.contexts = [mx.cpu(3)]
    for param in run.params:
        param.reset_ctx(run.contexts)
    np.testing.assert_array_equal(run.train(2, 4).weights(), Run(mx, "adam").train(0, 4).weights())


def test_a_subclass_can_sum_in_its_own_way():
    class Silent(mx.gluon.Trainer):
        def _allreduce_grads(self):
            for param in self._params:
                param.grad()[:] = 0

    run = Run(mx, "sgd", setting="plain")
    run.trainer, before = Silent(run.params, "sgd", kvstore=None), run.weights()
    np.testing.assert_array_equal(run.train(0, 1).weights(), before)


def test_a_trainers_mistakes_with_stores_are_explained():
    for options, message in [
        ({"kvstore": "teststore", "update_on_kvstore": True}, "cannot run an optimizer"),
        ({"kvstore": 2}, "kvstore must be"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            Run(mx, "sgd", **options)
    with pytest.raises(AssertionError, match="update_on_kvstore=False"):
        Run(mx, "sgd", setting="copies", update_on_kvstore=True).trainer.allreduce_grads()
