"""Prints the results of tests/applications, with a GPU in the place of the CPU. An argument names one to simulate."""

import runpy
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def main():
    sys.path[:1] = [str(TESTS / "applications"), str(TESTS)]
    import regluon as mx
    from gpu import simulator
    from regluon._core import modes

    if sys.argv[1:]:
        simulator.install(sys.argv[1])
    mx.install_as_mxnet()
    type(modes.state).context = gpu = mx.gpu()  # on every thread
    mx.cpu = mx.Context = lambda *_: gpu
    runpy.run_path(str(TESTS / "applications" / "run_all.py"))


if __name__ == "__main__":
    main()
