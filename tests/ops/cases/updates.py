import dataclasses

import numpy as np

from ops.table import Case, draws, integer, one_of, some_shape, values

CHOICES = {
    "lr": (0.1, 0.5),
    "wd": (0.0, 0.2, 0.05),
    "rescale_grad": (1.0, 0.5, 2.0),
    "clip_gradient": (-1.0, 0.7, 0.7),
    "clip_grad": (-1.0, 0.7),
    "clip_weights": (-1.0, 0.8),
    "momentum": (0.0, 0.9, 0.5),
    "wd_lh": (0.0, 0.3),
    "beta1": (0.9, 0.5),
    "beta2": (0.999, 0.8),
    "gamma1": (0.95, 0.7),
    "gamma2": (0.9, 0.4),
    "epsilon": (1e-8, 0.1),
    "eta": (1.0, 0.5),
    "t": (1, 2, 7),
    "lamda1": (0.01, 0.8),
    "beta": (1.0, 0.2),
    "bias_correction": (True, False),
    "lower_bound": (-1.0, 2.0),
    "upper_bound": (-1.0, 2.5),
}
SGD = "lr wd rescale_grad clip_gradient"
MOMENTS = "beta1 beta2 epsilon"
UPDATES = {  # the states, of which "+" is positive and "0" is small, and the attributes
    "sgd": ("", SGD),
    "sgd_mom": ("-", f"{SGD} momentum"),
    "nag_mom": ("-", f"{SGD} momentum"),
    "signsgd": ("", SGD),
    "signum": ("-", f"{SGD} momentum wd_lh"),
    "adam": ("-+", f"{SGD} {MOMENTS}"),
    "adamw": ("-+", f"lr wd clip_gradient eta {MOMENTS}"),
    "rmsprop": ("+", f"{SGD} gamma1 epsilon clip_weights"),
    "rmspropalex": ("+0-", f"{SGD} gamma1 gamma2 epsilon clip_weights"),
    "ftml": ("++-", f"lr wd rescale_grad clip_grad t {MOMENTS}"),
    "ftrl": ("-+", f"{SGD} lamda1 beta"),
    "lamb_phase1": ("-+", f"wd rescale_grad clip_gradient t bias_correction {MOMENTS}"),
    "lamb": ("-+", f"{SGD} t bias_correction lower_bound upper_bound {MOMENTS}"),
}
RANGES = {"-": (-2, 2), "+": (0.5, 2), "0": (-0.3, 0.3)}


def settings(rng, names):
    return {name: one_of(rng, *CHOICES[name]) for name in names.split()}


def described(rng, function):
    """The kind of update, whether it has mixed precision, and the weights' dtype."""
    words = function.rpartition(".")[2].split("_")
    kind = "_".join(word for word in words if word not in ("", "preloaded", "multi", "mp", "update"))
    return kind, "mp" in words, "float16" if "mp" in words else one_of(rng, "float32", "float32", "float64")


def group(rng, states, mixed, dtype):
    shape = some_shape(rng, (1, 3))
    weight, grad = values(rng, shape, "float32" if mixed else dtype), values(rng, shape, dtype)
    others = [values(rng, shape, weight.dtype, *RANGES[state]) for state in states]
    return [weight.astype(dtype), grad, *others, *[weight] * mixed]


def groups(rng, count, *details):
    inputs = [array for _ in range(count) for array in group(rng, *details)]
    return inputs, slice(0, len(inputs), len(inputs) // count)


@dataclasses.dataclass
class Update(Case):
    weights: slice = dataclasses.field(default_factory=lambda: slice(0))

    def call(self, F, *arrays):
        """MXNet updates several weights only with out=, and its adamw_update overwrites the gradient."""
        if self.function == "contrib.adamw_update":
            arrays = (arrays[0], arrays[1].copy(), *arrays[2:])
        out = {"out": list(arrays[self.weights])} if arrays[self.weights] else {}
        return Case.call(dataclasses.replace(self, attrs=self.attrs | out), F, *arrays)


def case(function, inputs, attrs, mixed=False, weights=slice(0)):
    # One rounding to float16 needs far less than that type's tolerance, which would hide errors in the states.
    return Update(function, inputs, attrs, grad=False, symbolic=False, slack=0.1 if mixed else 1.0, weights=weights)


@draws(
    *(f"{name}_update" for name in UPDATES if "lamb" not in name and name != "adamw"),
    *("mp_sgd_update", "mp_sgd_mom_update", "mp_nag_mom_update", "lamb_update_phase1", "mp_lamb_update_phase1"),
    *("contrib.adamw_update", "contrib.mp_adamw_update"),
    count=4,
)
def single(rng, function):
    kind, mixed, dtype = described(rng, function)
    states, names = UPDATES[kind]
    inputs = group(rng, states, mixed, dtype)
    if kind == "adamw":
        inputs.append(np.array([one_of(rng, 1.0, 0.5)], "float32"))
    return case(function, inputs, settings(rng, names), mixed)


@draws("lamb_update_phase2", "mp_lamb_update_phase2", count=6)
def lamb_step(rng, function):
    _, mixed, dtype = described(rng, function)
    weight, _, direction, *master = group(rng, "-", mixed, dtype)
    norms = [np.array([one_of(rng, 0, 1.5, 3, 4)], direction.dtype) for _ in range(2)]
    return case(function, [weight, direction, *norms, *master], settings(rng, "lr lower_bound upper_bound"), mixed)


@draws(*(f"{pre}multi_{mp}sgd_{mom}update" for pre in ("", "preloaded_") for mp in ("", "mp_") for mom in ("", "mom_")))
def several(rng, function):
    kind, mixed, dtype = described(rng, function)
    (states, names), count = UPDATES[kind], integer(rng, 1, 3)
    inputs, weights = groups(rng, count, states, mixed, dtype)
    attrs = {**settings(rng, names.removeprefix("lr wd")), "num_weights": count}
    rates = {f"{name}s": tuple(one_of(rng, *CHOICES[name]) for _ in range(count)) for name in ("lr", "wd")}
    if function.startswith("preloaded"):
        return case(function, inputs + [np.array(x, "float32") for x in rates.values()], attrs, mixed, weights)
    return case(function, inputs, attrs | rates, mixed, weights)


@draws(*(f"_internal._multi_{mp}{kind}_update" for mp in ("", "mp_") for kind in ("adamw", "lamb")), count=4)
def several_adaptive(rng, function):
    kind, mixed, dtype = described(rng, function)
    (states, names), count = UPDATES[kind], integer(rng, 1, 3)
    dtype = "float32" if kind == "adamw" and not mixed else dtype  # in float64 MXNet leaves some weights as they were
    inputs, weights = groups(rng, count, states, mixed, dtype)
    attrs = settings(rng, names)
    if kind == "adamw":
        plurals, attrs["num_weights"] = {"lr": "lrs", "wd": "wds", "eta": "etas"}, count
        inputs.append(np.array([one_of(rng, 1.0, 0.5)], "float32"))
    else:
        plurals, attrs["num_tensors"] = {"lr": "learning_rates", "wd": "wds", "t": "step_count"}, count
    for name, plural in plurals.items():
        attrs[plural] = (attrs.pop(name), *(one_of(rng, *CHOICES[name]) for _ in range(count - 1)))
    return case(function, inputs, attrs, mixed, weights)


@draws("multi_lars")
def lars(rng, function):
    inputs = [np.maximum(values(rng, (6,), low=low), 0) for low in (0.1, -1, -1, -1)]
    return case(function, inputs, {**settings(rng, "eta rescale_grad"), "eps": one_of(rng, 0.0, 0.01)})


@draws("reset_arrays", count=2)
def reset(rng, function):
    arrays = [values(rng, some_shape(rng), one_of(rng, "float32", "float16")) for _ in range(integer(rng, 1, 3))]
    return case(function, arrays, {"num_arrays": len(arrays)})
