"""The program that stands for a checkpoint: a Module, with MXNet's default settings, run on a few batches."""

from typing import Any, Dict

import numpy as np

from .arrays import mx
from .digests import noise
from .launch import Job
from .side import Side
from .trace import head_gradients


def run(job: Job, side: Side) -> None:
    symbol = mx.sym.load(job.target)
    saved = {name.partition(":")[2] or name: x for name, x in (mx.nd.load(job.params) if job.params else {}).items()}
    with np.load(job.data) as file:
        inputs = {name: file[name] for name in file.files}
    for name, values in inputs.items():
        side.exchange(f"data/{name}", values)
    unknown = sorted(inputs.keys() - set(symbol.list_arguments()))
    if unknown:
        likely = [name for name in symbol.list_arguments() if name not in saved][:8]
        raise ValueError(f"The graph has no input {unknown[0]!r}. Its inputs are among {likely}.")
    labels = [name for name in symbol.list_arguments() if name.endswith("label") and name not in inputs]
    shapes = symbol.infer_shape_partial(**{name: x.shape for name, x in inputs.items()})[0]
    for name, shape in zip(symbol.list_arguments(), shapes):
        if name in labels:
            inputs[name] = np.zeros(shape, "float32")
    module = mx.mod.Module(symbol, list(inputs), None)
    layouts = ["N"] + [""] * len(inputs)  # the others need not have the batch on their first axis
    described = [mx.io.DataDesc(name, x.shape, x.dtype, layout) for (name, x), layout in zip(inputs.items(), layouts)]
    module.bind(described, for_training=job.train)
    executor = module._exec_group.execs[0]
    weights = [_weights(arrays, saved, inputs, bool(job.params)) for arrays in (executor.arg_dict, executor.aux_dict)]
    module.set_params(*weights)
    if job.train:
        module.init_optimizer(optimizer_params={"learning_rate": 1e-6, "momentum": 0.9})
    batch = mx.io.DataBatch([mx.nd.array(x, dtype=x.dtype) for x in inputs.values()])
    while True:  # until the recorder stops it
        module.forward(batch, is_train=job.train)
        if not job.train:
            return
        module.backward(head_gradients(module.get_outputs()))
        module.update()


def _weights(bound: Dict[str, Any], saved: Dict[str, Any], inputs: Dict[str, Any], is_trained: bool) -> Dict[str, Any]:
    missing = [name for name in bound if name not in saved and name not in inputs]
    if missing and is_trained:
        raise ValueError(f"{missing[0]!r} is neither among the weights nor among the inputs. Give it with --input.")
    plausible = {name: mx.nd.array(_plausible(name, bound[name].shape), dtype=bound[name].dtype) for name in missing}
    return dict(plausible, **{name: saved[name] for name in bound if name in saved and name not in inputs})


def _plausible(name: str, shape: Any) -> np.ndarray:
    """Weights under which values neither fade nor explode through a deep network."""
    spread = np.sqrt(3 / np.prod(shape[1:])) if len(shape) > 1 else 0.1
    return (1 if name.endswith(("gamma", "var", "scale")) else 0) + spread * noise(name, shape)
