import collections
import dataclasses
import itertools
import os
import pickle
import random

import numpy as np
import pytest

import regluon as mx
from regluon import gluon, nd, optimizer
from regluon.optimizer import _states_file
from training import cases
from training.cases import FIXTURES, Run

same = np.testing.assert_array_equal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.states"


def check_resumes(start, path, stop=4):
    run = start().train(0, stop)
    run.trainer.save_states(path)
    mx.random.seed(1)
    resumed = start().set_weights(run.weights())
    resumed.trainer.load_states(path)
    same(resumed.train(stop, 8).weights(-1), run.train(stop, 8).weights())


@pytest.mark.parametrize("setting", ["stale", "half", "copies"])
@pytest.mark.parametrize("name", [*cases.OPTIONS, "sgld"])
def test_a_resumed_run_equals_an_uninterrupted_one(name, setting, path):
    check_resumes(lambda: Run(mx, name, 1 if name == "lars" else -1, setting), path)


@pytest.mark.parametrize("name, kind", cases.own_optimizers(mx).items())
def test_users_subclasses_resume(name, kind, path):
    check_resumes(lambda: Run(mx, name, optimizer=kind), path)


def test_compression_resumes(path):
    check_resumes(lambda: Run(mx, "sgd", 1, "copies", compression_params={"type": "2bit", "threshold": 0.9}), path)


def test_a_run_resumes_from_before_its_first_step(path):
    check_resumes(lambda: Run(mx, "adam"), path, stop=0)


def test_whatever_a_subclass_keeps_resumes(path):
    pair = collections.namedtuple("Pair", "mean extra")

    @dataclasses.dataclass(slots=True)
    class Extra:
        last: nd.NDArray
        best: float = float("inf")

    class Halving:
        calls = 0

        def __call__(self, num_update):
            self.calls += 1
            return 0.1 / self.calls

    class Hoarder(optimizer.Optimizer):
        def __init__(self, **kwargs):
            super().__init__(**kwargs | {"lr_scheduler": Halving()})
            self.lr_scheduler.owner = self
            self.generators = np.random.RandomState(1), np.random.default_rng(1), random.Random(1)
            self.recent, self.calls = collections.deque(maxlen=3), collections.defaultdict(int)
            self.squash, self.model, self.table = (lambda x: x.tanh()), gluon.nn.Dense(1), np.ones((2, 2), "float32")

        def create_state(self, index, weight):
            return pair(weight.zeros_like(), Extra(weight.copy()))

        def update(self, index, weight, grad, state):
            self.calls[index, len(self.recent)] += 1
            self.recent.append(sum(generator.random() for generator in self.generators))
            self.table *= np.float32(0.99)
            state.extra.best = min(state.extra.best, grad.norm().asscalar())
            state.mean[:] += self.squash(grad) * sum(self.recent) * state.extra.best + state.extra.last
            state.extra.last = weight.copy()
            weight[:] -= self._get_lr(index) * state.mean * float(self.table.sum()) / sum(self.calls.values())

    check_resumes(lambda: Run(mx, "hoarder", optimizer=Hoarder), path)
    check_resumes(lambda: Run(mx, "hoarder", setting="copies", optimizer=Hoarder), path)


def test_what_cannot_be_saved_is_named(path):
    run = Run(mx, "sgd")
    run.optimizer.ticks = itertools.count()
    with pytest.warns(UserWarning, match="holds a count"):
        run.trainer.save_states(path)


def test_a_function_as_schedule_must_be_given_again(path):
    def start(schedule=lambda step: 0.1 / step):
        return Run(mx, "sgd", optimizer=lambda **options: optimizer.SGD(**options | {"lr_scheduler": schedule}))

    check_resumes(start, path)
    with pytest.raises(mx.MXNetError, match="same class and lr_scheduler"):
        start(None).trainer.load_states(path)


def test_the_optimizer_and_its_schedule_stay_the_same_objects(path):
    run = Run(mx, "adam").train(0, 2)
    schedule, weights = run.optimizer.lr_scheduler, run.weights()
    run.trainer.save_states(path)
    expected = run.train(2, 8).weights()
    run.trainer.load_states(path)
    assert run.trainer.optimizer is run.optimizer and run.optimizer.lr_scheduler is schedule
    same(run.set_weights(weights).train(2, 8).weights(), expected)


def test_the_files_optimizer_replaces_one_of_another_class(path):
    run = Run(mx, "adam").train(0, 3)
    run.trainer.save_states(path)
    other = Run(mx, "sgd").set_weights(run.weights())
    other.optimizer.lr_scheduler = None
    other.trainer.load_states(path)
    same(other.train(3, 6).weights(), run.train(3, 6).weights())


def test_step_counts_follow_an_updater_to_another_device():
    first, second = optimizer.Updater(optimizer.Adam()), optimizer.Updater(optimizer.Adam())
    weight = nd.ones(2)
    first(0, nd.ones(2), weight)
    moved = weight.as_in_context(mx.cpu(2))
    second.set_states(first.get_states(dump_optimizer=True))
    first(0, nd.full(2, 3), weight)
    second(0, nd.full(2, 3, mx.cpu(2)), moved)
    same(moved.asnumpy(), weight.asnumpy())
    assert second.states[0][0].context == mx.cpu(2)


def test_states_find_their_parameters_under_other_names_and_before_shapes_are_known(path, tmp_path):
    def start():
        net = gluon.nn.Sequential()
        net.add(*(gluon.nn.Dense(2) for _ in range(6)))  # the second time, dense10 sorts before dense6
        net.initialize(mx.init.Normal(1))
        return net, gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})

    def train(net, trainer):
        for _ in range(2):
            with mx.autograd.record():
                loss = net(nd.ones((1, 2))).square()
            loss.backward()
            trainer.step(1)
        return net(nd.ones((1, 2))).asnumpy()

    first, second = start(), start()
    train(*first)
    first[0].save_parameters(tmp_path / "net.params")
    first[1].save_states(path)
    second[1].load_states(path)
    second[0].load_parameters(tmp_path / "net.params")
    same(train(*second), train(*first))


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "regluon-v1"])
@pytest.mark.parametrize("name, variant, setting", cases.SAVED)
def test_stored_files_resume_to_mxnets_weights(writer, name, variant, setting):
    run, file = Run(mx, name, variant, setting), FIXTURES / f"{writer}-{name}.states"
    run.set_weights(np.load(file.with_suffix(".npy")))
    if setting == "named":
        run.updater.set_states(file.read_bytes())
    else:
        run.trainer.load_states(file)
    tolerance = 2e-3 if setting == "half" else 1e-5
    np.testing.assert_allclose(run.train(10, 20).weights(), cases.expected(name, variant, setting), atol=tolerance)


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "regluon-v1"])
def test_stored_files_without_an_optimizer_hold_the_states_alone(writer):
    run = Run(mx, "sgd", 1, "named").set_weights(np.load(FIXTURES / f"{writer}-bare.npy"))
    run.updater.set_states((FIXTURES / f"{writer}-bare.states").read_bytes())
    assert run.optimizer.num_update == 3
    run.optimizer.begin_num_update = 13
    np.testing.assert_allclose(run.train(10, 20).weights(), cases.expected("sgd", 1, "named"), atol=1e-5)


@pytest.mark.parametrize("protocol", range(6))
def test_mxnets_pickles_of_a_users_class_are_read_in_every_protocol(protocol):
    kind = cases.own_optimizers(mx)["Averaging"]
    run = Run(mx, "own", setting="named", optimizer=kind).set_weights(np.load(FIXTURES / "mxnet-1.9.1-own.npy"))
    with np.load(FIXTURES / "mxnet-1.9.1-own.npz") as pickles:
        run.updater.set_states(pickles[f"arr_{protocol}"].tobytes())
    np.testing.assert_allclose(run.train(4, 8).weights(), np.load(cases.GOLDEN)["own"], atol=1e-5)


def check_refused(path, message, run=None):
    run = run or Run(mx, "adam").train(0, 1)
    before = run.trainer._updaters[0].get_states(True)
    with pytest.raises(mx.MXNetError, match=message) as caught:
        run.trainer.load_states(path)
    assert str(path) in str(caught.value) and isinstance(caught.value, ValueError)
    assert run.trainer._updaters[0].get_states(True) == before


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "regluon-v1"])
def test_a_file_that_is_cut_short_changes_nothing(writer, path):
    data, run = (FIXTURES / f"{writer}-adam.states").read_bytes(), Run(mx, "adam").train(0, 1)
    for length in [1, 5, 20, *range(40, len(data), 197), len(data) - 1]:
        path.write_bytes(data[:length])
        check_refused(path, "cut short", run)


def test_a_changed_byte_is_noticed(path):
    data = bytearray((FIXTURES / "regluon-v1-adam.states").read_bytes())
    data[-12] ^= 1
    path.write_bytes(data)
    check_refused(path, "checksum")
    data[len(_states_file.MAGIC)] = 2
    path.write_bytes(data)
    check_refused(path, "Upgrade regluon")


def test_damage_to_a_pickle_gives_our_error_or_none():
    data, chance = (FIXTURES / "mxnet-1.9.1-adam.states").read_bytes(), random.Random(0)
    refused = 0
    for _ in range(150):
        place = chance.randrange(len(data))
        try:
            optimizer.Updater(optimizer.Adam()).set_states(data[:place] + chance.randbytes(1) + data[place + 1 :])
        except mx.MXNetError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "empty"),
        (b"<html>", "web page"),
        (b"\x12\x01" + bytes(30), "load_parameters"),
        (pickle.dumps([1, 2]), "no table of states"),
        (pickle.dumps(({}, 5)), "in place of the optimizer"),
        (pickle.dumps({6: None}), "trainer has 6 parameters"),
    ],
)
def test_other_files_are_named_for_what_they_are(data, message, path):
    path.write_bytes(data)
    check_refused(path, message)


def test_a_pickle_runs_nothing_and_makes_no_foreign_object(path, tmp_path):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for protocol in range(6):
        path.write_bytes(pickle.dumps({0: Folder()}, protocol))
        check_refused(path, "mkdir.*nothing in it was run")
    assert not (tmp_path / "made").exists()
    path.write_bytes(pickle.dumps(({}, collections.UserDict())))
    check_refused(path, "needs a UserDict")


def test_the_states_of_another_model_or_optimizer_are_refused(path):
    Run(mx, "groupadagrad").train(0, 1).trainer.save_states(path)
    check_refused(path, r"'a_bias' has shape \(4, 1\)")
    gluon.Trainer(Run(mx, "adam").params[:2], "adam").save_states(path)
    check_refused(path, "for 2 parameters")
    check_refused(FIXTURES / "mxnet-1.9.1-bare.states", "'a_weight' is float32.*Adam needs")
    check_refused(FIXTURES / "mxnet-1.9.1-adam.states", "'a_bias'", Run(mx, "groupadagrad").train(0, 1))


def test_an_updater_checks_a_loaded_state_when_it_meets_the_weight():
    updater, weight = optimizer.Updater(optimizer.SGD(0.9)), nd.ones(5)
    updater.set_states((FIXTURES / "mxnet-1.9.1-bare.states").read_bytes())
    with pytest.raises(mx.MXNetError, match=r"needs float32 \(5,\)"):
        updater(0, nd.ones(5), weight)
    assert weight.sum().asscalar() == 5
