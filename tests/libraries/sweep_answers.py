"""What one side of the sweep answered for one model: arrays and remarks, stage by stage. Needs only NumPy."""

import contextlib
import json
import os
import traceback
import warnings

import numpy as np
import sweep_recorder


class Answer:
    def __init__(self, reset=None, last_words=None):
        self._last_words = last_words  # the file that says how far it got, should the process crash
        self._reset = reset  # undoes what a failed stage may leave behind
        self.arrays = {}  # by "stage/part/number"
        self.errors = {}  # by stage
        self.fallbacks = {}  # by stage: why a hybridized block ran imperatively
        self.parameters = []  # names and shapes
        self.seconds = 0.0
        self.without_mkldnn = os.environ.get("MXNET_MKLDNN_ENABLED") == "0"

    @contextlib.contextmanager
    def stage(self, name):
        """A failure in the `with` block is noted, and ends only that stage."""
        self.current = name
        self.errors[name] = "the process crashed"
        self.save(self._last_words)
        del self.errors[name]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                yield
            except Exception as error:
                if os.environ.get("SWEEP_TRACEBACKS"):
                    traceback.print_exc()
                self.errors[name] = sweep_recorder.part("launch").last_words(error)
                self._reset()
        for warning in caught:
            if "runs imperatively" in str(warning.message):
                self.fallbacks[name] = str(warning.message).partition(". Its answers")[0]
                break

    def keep(self, part, arrays, first=0):
        self.arrays.update({f"{self.current}/{part}/{number:04}": array for number, array in enumerate(arrays, first)})

    def parts(self, stage):
        found = {}
        for key in sorted(self.arrays):
            own, part, _ = key.split("/")
            if own == stage:
                found.setdefault(part, []).append(self.arrays[key])
        return found

    def save(self, path):
        notes = {
            name: getattr(self, name) for name in ("errors", "fallbacks", "parameters", "seconds", "without_mkldnn")
        }
        notes["shapes"] = {key: array.shape for key, array in self.arrays.items()}
        values = np.concatenate([np.zeros(0), *(array.ravel() for array in self.arrays.values())]).astype("float32")
        with open(f"{path}.part", "wb") as file:
            np.savez(file, notes=json.dumps(notes), values=values)
        os.replace(f"{path}.part", path)

    @classmethod
    def load(cls, path):
        answer = cls()
        with np.load(path) as file:
            notes, values = json.loads(str(file["notes"])), file["values"].astype("float64")
        for key, shape in notes.pop("shapes").items():
            size = int(np.prod(shape))
            answer.arrays[key], values = values[:size].reshape(shape), values[size:]
        vars(answer).update(notes)
        return answer
