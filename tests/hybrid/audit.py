"""Checks, for every operator that some code calls, what a hybridized call takes for granted before it puts one off."""

import contextlib

import torch

from regluon._core.context import SHAPES_ONLY, device_of
from regluon._core.modes import state
from regluon._hybrid import forms
from regluon._hybrid.stream import spec_of
from regluon._ops.registry import Env, as_output
from regluon.ndarray._dispatch import proceed
from regluon.ndarray._interceptors import Stage, install

HOSTILE = [0, -1, 1000, -1000, 0.5, float("nan"), float("inf")]


class Auditor:
    def __init__(self):
        self.problems, self.checked = [], 0

    def apply(self, call, rest):
        if call.ctx is SHAPES_ONLY or not forms.can_wait(call.op, call.attrs, state.training):
            return proceed(call, rest)
        specs = [x if x is None else spec_of(x) for x in call.inputs]
        foreseen = forms.foresee(call.op, call.attrs, specs, call.ctx, state.training)
        try:
            outputs = proceed(call, rest)
        except Exception as error:
            if foreseen is not None and "Inplace" not in str(error):
                self.note(call, f"was foreseen to succeed, and said: {error}")
            raise
        self.checked += 1
        made = [(x._data.shape, x._data.dtype) for x in outputs]
        if foreseen is None and "div" in call.op.name and not outputs[0]._data.is_floating_point():
            return outputs  # it refuses the trial's zeros, and so runs at once
        if foreseen is None or [(spec.shape, spec.dtype) for spec in foreseen] != made:
            self.note(call, f"gives {made}, and was foreseen as {foreseen and [spec.shape for spec in foreseen]}")
        if sum(x._data.numel() for x in call.inputs if x is not None) < 10_000:
            self.try_other_values(call, made)
        return outputs

    def try_other_values(self, call, made):
        """It must declare `checks_values` if any can make it fail, and `sized_by_data` if any changes a shape."""
        op, given = call.op, [x if x is None else x._data for x in call.inputs]
        env = {"env": Env(state.training, False, device_of(call.ctx))} if op.takes_env else {}
        for position in [at for at, x in enumerate(given) if x is not None][:6]:
            for value in HOSTILE:
                tensors = list(given)
                tensors[position] = torch.full(given[position].shape, value).to(given[position])
                try:
                    result = op.fn(*tensors, **call.attrs, **env)
                except Exception as error:
                    return self.note(call, f"refuses {value} in input {position}: {error}")
                results = [as_output(op, x, tensors) for x in ([result] if torch.is_tensor(result) else result)]
                if [(x.shape, x.dtype) for x in results] != made:
                    return self.note(call, f"gives another shape for {value} in input {position}")
        return None

    def note(self, call, problem):
        shapes = [x if x is None else (tuple(x._data.shape), x._data.dtype) for x in call.inputs]
        self.problems.append(f"{call.op.name} {problem}\n  {call.attrs} {shapes}")


@contextlib.contextmanager
def audited():
    install(Stage.TIMING, auditor := Auditor())
    try:
        yield auditor
    finally:
        install(Stage.TIMING, None)
