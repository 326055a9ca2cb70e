"""Plants faults in regluon and replays a program with each: `faults.py FOLDER NAME...` prints the findings as JSON.

Each replay is a fork of this process, which spares it the import of PyTorch.
"""

import functools
import gc
import importlib
import json
import os
import sys
from pathlib import Path

import torch

import regluon as mx
from regluon._compare import replay, text
from regluon._compare.judge import judge
from regluon._compare.recorder.launch import Job
from regluon._compare.recorder.recording import Recording, Writer, pack
from regluon._compat import install_as_mxnet
from regluon._hybrid import Cache
from regluon._ops.registry import OPERATORS

HERE = Path(__file__).parent


def in_operator(name, change, position=None, **only):
    """Change an operator's first result, or one of its inputs, in the calls that have certain attributes."""
    operator = OPERATORS[name]
    right = operator.fn

    def wrong(*inputs, **attrs):
        if any(attrs.get(key) != value for key, value in only.items()):
            return right(*inputs, **attrs)
        if position is not None:
            return right(*inputs[:position], change(inputs[position]), *inputs[position + 1 :], **attrs)
        result = right(*inputs, **attrs)
        return change(result) if isinstance(result, torch.Tensor) else [change(result[0]), *result[1:]]

    operator.fn = wrong


def larger(x):
    return x * 1.01


def steeper(x):
    """The same values, with a gradient that is 1% too large."""
    return x + 0.01 * (x - x.detach())


def one_element(x):
    mask = torch.ones_like(x).flatten()
    mask[-1:] = 0
    return x * mask.reshape(x.shape)


def in_float32(change):
    return lambda x: change(x) if x.dtype == torch.float32 else x


def when_compiled(change):
    depth = []
    right = Cache.call

    def call(self, network, *args):
        depth.append(len(getattr(network, "_names", "many")) > 1)  # not for the graph of a single activation
        try:
            return right(self, network, *args)
        finally:
            depth.pop()

    Cache.call = call
    return lambda x: change(x) if any(depth) else x


def in_adam():
    right = mx.optimizer.Adam.__init__
    mx.optimizer.Adam.__init__ = functools.partialmethod(right, learning_rate=0.00102)


def in_trainer():
    right = mx.gluon.Trainer.__init__
    mx.gluon.Trainer.__init__ = lambda self, params, *args: right(self, list(params.values())[1:], *args)


def crash(x):
    raise ValueError("planted")


CONV, NORM = "net_block_conv0 (Conv2D, at 1.conv)", "net_block_batchnorm0 (BatchNorm, at 1.norm)"
BLOCK, POOL = "net_block (Residual, at 1)", "net_pool0 (MaxPool2D, at 2)"
TANH, SIGMOID, UNIT = "net_tanh0 (Activation, at 5)", "squash (Activation)", "unit (L2Normalization)"
# How each is planted, and what must be found: the direction and the layer.
FAULTS = {
    "convolution": (lambda: in_operator("Convolution", larger, kernel=(3, 3)), "forward", CONV),
    "one element": (lambda: in_operator("Pooling", one_element), "forward", POOL),
    "a block's own code": (lambda: in_operator("softsign", larger), "forward", BLOCK),
    "float32 only": (lambda: in_operator("Activation", in_float32(larger), act_type="tanh"), "forward", TANH),
    "node": (lambda: in_operator("L2Normalization", larger), "forward", UNIT),
    "compiled only": (lambda: in_operator("L2Normalization", when_compiled(larger)), "forward", UNIT),
    "input's gradient": (lambda: in_operator("Convolution", steeper, 0, kernel=(3, 3)), "backward", CONV),
    "weight's gradient": (lambda: in_operator("BatchNorm", steeper, 2), "backward", NORM),
    "gradient of a block's own code": (lambda: in_operator("softsign", steeper), "backward", BLOCK),
    "float32 gradient": (lambda: in_operator("Pooling", in_float32(steeper)), "backward", POOL),
    "node's gradient": (lambda: in_operator("Activation", steeper, act_type="sigmoid"), "backward", SIGMOID),
    "compiled gradient": (lambda: in_operator("L2Normalization", when_compiled(steeper)), "backward", UNIT),
    "loss": (lambda: in_operator("expm1", larger), "loss", "program.py:36"),
    "gradient of the loss": (lambda: in_operator("expm1", steeper), "gradient", "net_"),
    "optimizer": (in_adam, "update", "net_"),
    "crash": (lambda: in_operator("softsign", crash), "error", "the program"),
    "a weight left out": (in_trainer, "update", "net_conv0_weight"),
}
IN_PREDICTING = {
    "transform": (lambda: in_operator("_image_normalize", larger), "forward", "normalize0 (Normalize, at 3)"),
    "after a prediction": (lambda: in_operator("softmin", larger), "result", "predicting.py:19"),
    "a Module's input": (lambda: in_operator("arctan", larger), "input", "data of the graph of dense_output"),
    "a transposed input": (lambda: in_operator("arctan", torch.t), "input", "data of the graph of dense_output"),
    "gradient without a block": (lambda: in_operator("sinh", steeper), "gradient", "attach_grad #1"),
}
FAULTS |= IN_PREDICTING


def findings_with(name, folder):
    (folder / "notes").mkdir(parents=True)
    program = "predicting" if name in IN_PREDICTING else "program"
    reference = str(HERE / "fixtures" / f"{program}.zip")
    job = Job(
        str(HERE / f"{program}.py"),
        steps=Recording(reference).events["start"]["steps"],
        reference=reference,
        scratch=str(folder),
    )
    (folder / "job").write_text(json.dumps(job._asdict()))
    if not (child := os.fork()):
        os.dup2(2, 1)  # what the program prints is not the answer
        FAULTS[name][0]()
        sys.argv[1:] = [folder / "job"]
        replay.main()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    Writer(folder / "notes").note("exit", "exit", status=status, output="")
    pack(folder / "notes", folder / "ours")
    report = judge(Recording(reference), Recording(folder / "ours"))
    return {"findings": text.as_json(report)["findings"], "text": "\n".join(text.as_lines(report))}


if __name__ == "__main__":
    install_as_mxnet()
    for module in ("regluon._compare.our_side", "regluon._compare.recorder.session"):  # once for all the forks
        importlib.import_module(module)
    gc.freeze()
    names = sys.argv[2:] or FAULTS
    print(json.dumps({name: findings_with(name, Path(sys.argv[1], str(at))) for at, name in enumerate(names)}))
