"""Training runs that work on MXNet and on regluon alike. Run this file with MXNet 1.9.1 to record its answers."""

import functools
import pickle
import sys
from pathlib import Path

import numpy as np

GOLDEN, FIXTURES = Path(__file__).with_name("golden.npz"), Path(__file__).with_name("fixtures")
SHAPES = [(3, 2), (4,), (2, 2, 2), (1,), (2, 3), (3,)]  # more than MXNet updated in one call
NAMES = ["a_weight", "a_bias", "b_weight", "c_gamma", "d_weight", "e_beta"]

OPTIONS = {
    "sgd": [{}, {"momentum": 0.9}],
    "ccsgd": [{"momentum": 0.5}],
    "nag": [{}, {"momentum": 0.9}],
    "signum": [{"wd_lh": 0.1}, {"momentum": 0}],
    "dcasgd": [{}, {"lamda": 2}],  # with momentum, MXNet crashed
    "adam": [{}, {"beta1": 0.5, "beta2": 0.9, "epsilon": 0.01}],
    "adamax": [{}, {"beta1": 0.5, "beta2": 0.8}],
    "nadam": [{}, {"beta1": 0.99, "beta2": 0.9, "epsilon": 0.01, "schedule_decay": 0.5}],
    "adagrad": [{}, {"eps": 0.1}],
    "groupadagrad": [{}, {"eps": 0.1}],
    "adadelta": [{}, {"rho": 0.5, "epsilon": 0.01}],
    "rmsprop": [{}, {"gamma1": 0.5, "clip_weights": 0.7}, {"centered": True, "gamma2": 0.5, "epsilon": 0.01}],
    "ftrl": [{}, {"lamda1": 0.3, "beta": 0.5}],
    "ftml": [{}, {"beta1": 0.9, "beta2": 0.9, "epsilon": 0.01}],
    "lamb": [{}, {"lower_bound": 1.2, "upper_bound": 1.5, "bias_correction": False}],
    "lars": [{"eta": 0.1}, {"momentum": 0.9, "eta": 0.3, "eps": 0.1}, {"momentum": 0.5, "momentum_correction": False}],
    "lbsgd": [{"momentum": 0.9}, {"warmup_strategy": "lars"}]
    + [
        {"batch_scale": 3, "warmup_strategy": curve, "updates_per_epoch": 3, "begin_epoch": epoch, "momentum": 0.5}
        for epoch, curve in enumerate(["linear", "power2", "sqrt"])
    ],
    "test": [{"rescale_grad": -0.1}],
}
# plain: defaults. full: decay, clipping, multipliers and a schedule. half: float16. copies: two contexts.
# stale: some steps skip the first weight. named: through an Updater, as Module does it.
SETTINGS = ["plain", "full", "half", "copies", "stale", "named"]
RUNS = [
    (name, variant, setting)
    for name, variants in OPTIONS.items()
    for variant, options in enumerate(variants)
    # Through a Trainer, MXNet's LBSGD lost the first gradient that it was to accumulate.
    for setting in (["named"] if "batch_scale" in options else SETTINGS)
]


@functools.cache
def draw(*seed, shape):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


class Run:
    """A small model, its trainer, and the same batches every time."""

    def __init__(self, mx, name, variant=0, setting="full", optimizer=None, **trainer_options):
        self.mx, self.setting, self.dtype = mx, setting, "float16" if setting == "half" else "float32"
        self.contexts = [mx.cpu(0), mx.cpu(1)] if setting == "copies" else [mx.cpu()]
        self.params = []
        for index, shape in enumerate(SHAPES):
            shape = (shape[0], int(np.prod(shape[1:]))) if name == "groupadagrad" else shape
            multipliers = {} if setting == "plain" else {"lr_mult": 1 + index / 4, "wd_mult": index % 3}
            param = mx.gluon.Parameter(NAMES[index], shape=shape, dtype=self.dtype, **multipliers)
            param.initialize(init="zeros", ctx=self.contexts)
            param.set_data(mx.nd.array(draw(index, shape=shape), dtype=self.dtype))
            self.params.append(param)
        options = {"learning_rate": 0.05, "multi_precision": setting == "half"}
        if setting != "plain":
            schedule = mx.lr_scheduler.FactorScheduler(3, 0.8, base_lr=0.04, warmup_steps=2, warmup_begin_lr=0.01)
            options.update(wd=0.1 * (name != "groupadagrad"), clip_gradient=0.4, rescale_grad=1.5)
            options.update(lr_scheduler=schedule, begin_num_update=3 * (setting == "named"))
        if setting == "named":
            options["param_idx2name"] = dict(enumerate(NAMES))
        options.update(OPTIONS.get(name, [{}])[variant])
        self.optimizer = optimizer(**options) if optimizer else mx.optimizer.create(name, **options)
        if setting == "named":
            self.optimizer.set_lr_mult({"b_weight": 2, 1: 0.5})
            self.updater = mx.optimizer.get_updater(self.optimizer)
        else:
            self.trainer = mx.gluon.Trainer(self.params, self.optimizer, **trainer_options)

    def backward(self, step):
        skipped = self.setting == "stale" and step % 3 == 1
        for copy, ctx in enumerate(self.contexts):
            with self.mx.autograd.record():
                flat = self.mx.nd.concat(*(param.data(ctx).reshape(-1) for param in self.params[skipped:]), dim=0)
            slope = 2 * (flat.asnumpy() - draw(step, copy, shape=flat.shape))  # of a squared distance
            flat.backward(self.mx.nd.array(slope, ctx, self.dtype))

    def train(self, start, stop):
        for step in range(start, stop):
            self.backward(step)
            if self.setting == "named":
                for index, param in enumerate(self.params):
                    self.updater(index, param.grad().copy(), param.data())
            else:
                self.trainer.step(3, ignore_stale_grad=self.setting == "stale")
        return self

    def weights(self, copy=0):
        return np.concatenate([param.list_data()[copy].asnumpy().ravel() for param in self.params])

    def set_weights(self, flat):
        for param in self.params:
            size = int(np.prod(param.shape))
            param.set_data(self.mx.nd.array(flat[:size].reshape(param.shape), dtype=self.dtype))
            flat = flat[size:]
        return self


def own_optimizers(mx):
    """Subclasses of the kinds that libraries define, by the optimizer whose options they take."""

    class Decoupled(mx.optimizer.Optimizer):
        """Several weights in a call, with its own mixed precision."""

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.aggregate_num = 4

        def create_state(self, index, weight):
            return weight.zeros_like(), weight.zeros_like()

        def update_multi_precision(self, indices, weights, grads, states):
            self._update_count(indices)
            rows = zip(weights, grads, states, self._get_lrs(indices), self._get_wds(indices))  # noqa: B905
            for weight, grad, (mean, var), lr, wd in rows:
                scale = mx.nd.full(1, self.rescale_grad, weight.context)
                mx.nd.contrib.adamw_update(weight, grad, mean, var, scale, lr=1, eta=lr, wd=wd, out=weight)

    class Averaging(mx.optimizer.Optimizer):
        """One weight in a call, with a history of its own."""

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.norms = {}

        def create_state(self, index, weight):
            return {"sum": weight.zeros_like(), "calls": 0}

        def update(self, index, weight, grad, state):
            self._update_count(index)
            state["calls"] += 1
            state["sum"] += grad * self.rescale_grad + self._get_wd(index) * weight
            self.norms.setdefault(index, []).append(grad.norm().asscalar())
            count = (state["calls"] + self._index_update_count[index]) / 2
            weight[:] -= self._get_lr(index) * state["sum"] / count / float(np.mean(self.norms[index]))

    class Layered(mx.optimizer.Adam):
        def _get_lr(self, index):
            return super()._get_lr(index) / (1 + index)

    class Frozen(mx.optimizer.SGD):
        def _update_impl(self, indices, weights, grads, states, multi_precision=False):
            grads = [grad * (index % 2) for index, grad in zip(indices, grads)]  # noqa: B905
            super()._update_impl(indices, weights, grads, states, multi_precision=multi_precision)

    return {kind.__name__: kind for kind in (Decoupled, Averaging, Layered, Frozen)}


def rates(mx):
    """Each schedule's rates, with and without a warm-up and a later base_lr; the last is asked for out of order."""
    module, rows = mx.lr_scheduler, []
    for warmup in [{}, {"warmup_steps": 3, "warmup_begin_lr": 0.1}, {"warmup_steps": 4, "warmup_mode": "constant"}]:
        for base_lr in (1, 2):
            for schedule in [
                module.FactorScheduler(2, 0.5, 0.1, base_lr=1, **warmup),
                module.MultiFactorScheduler([2, 5, 9], 0.5, base_lr=1, **warmup),
                module.PolyScheduler(9, 1, 1.5, 0.2, **warmup),
                module.CosineScheduler(9, 1, 0.2, **warmup),
            ]:
                schedule.base_lr = base_lr
                rows.append([schedule(step) for step in [*range(7), *range(9, 13), 5]])
    return np.array(rows)


def fused_rnn(mx, mode, bidirectional):
    """The vector, when each part is filled with a number made from its name and shape."""

    class Telling(mx.init.Initializer):
        def _init_weight(self, name, arr):
            arr[:] = sum(place * ord(letter) for place, letter in enumerate(name)) + arr.shape[1] / 8

    gates, sides = {"lstm": 4, "gru": 3}.get(mode, 1), 1 + bidirectional
    vector = mx.nd.ones(sides * gates * 2 * ((3 + 2 + 2) + (2 * sides + 2 + 2)))
    own = mx.init.FusedRNN(None, 2, 2, mode, bidirectional, 7.0).dumps()
    Telling()(mx.init.InitDesc("parameters", {"__init__": own}), vector)
    return vector.asnumpy()


FUSED = [("lstm", False), ("lstm", True), ("gru", True), ("rnn_tanh", False)]
# Runs that are saved after step 10.
SAVED = [("adam", 0, "full"), ("sgd", 1, "half"), ("nadam", 0, "copies"), ("lars", 1, "full"), ("lbsgd", 2, "named")]


def write_states(mx, writer):
    for name, variant, setting in SAVED:
        run, stem = Run(mx, name, variant, setting).train(0, 10), FIXTURES / f"{writer}-{name}"
        if setting == "named":
            Path(f"{stem}.states").write_bytes(run.updater.get_states(dump_optimizer=True))
        else:
            run.trainer.save_states(f"{stem}.states")
        np.save(f"{stem}.npy", run.weights())
    run = Run(mx, "sgd", 1, "named").train(0, 10)  # what a Module writes
    (FIXTURES / f"{writer}-bare.states").write_bytes(run.updater.get_states())
    np.save(FIXTURES / f"{writer}-bare.npy", run.weights())


def write_pickles(mx):
    """A user's class after four steps, in each of pickle's protocols. Returns the weights after eight."""
    kind = globals()["Averaging"] = own_optimizers(mx)["Averaging"]
    kind.__qualname__ = "Averaging"
    run = Run(mx, "own", setting="named", optimizer=kind).train(0, 4)
    pickles = [pickle.dumps((run.updater.states, run.optimizer), protocol) for protocol in range(6)]
    np.savez_compressed(FIXTURES / "mxnet-1.9.1-own.npz", *(np.frombuffer(data, "uint8") for data in pickles))
    np.save(FIXTURES / "mxnet-1.9.1-own.npy", run.weights())
    return run.train(4, 8).weights()


def record(mx):
    answers = {"rates": rates(mx)}
    for name, variants in OPTIONS.items():
        for variant in range(len(variants)):
            runs = [Run(mx, *run).train(0, 20) for run in RUNS if run[:2] == (name, variant)]
            answers[f"{name}-{variant}"] = np.stack([run.weights().astype("float32") for run in runs])
    for name, kind in own_optimizers(mx).items():
        answers[name] = Run(mx, name, optimizer=kind).train(0, 20).weights()
    for mode, bidirectional in FUSED:
        answers[f"{mode}-{bidirectional}"] = fused_rnn(mx, mode, bidirectional)
    answers["own"] = write_pickles(mx)
    np.savez_compressed(GOLDEN, **answers)


def expected(name, variant, setting):
    with np.load(GOLDEN) as golden:
        rows = golden[f"{name}-{variant}"]
    return rows[SETTINGS.index(setting) if len(rows) > 1 else 0]


if __name__ == "__main__":  # with the argument "regluon", it writes the fixtures of a new version of our format
    if sys.argv[1:] == ["regluon"]:
        import regluon

        write_states(regluon, f"regluon-v{regluon.optimizer._states_file.VERSION}")
    else:
        import mxnet

        record(mxnet)
        write_states(mxnet, "mxnet-1.9.1")
