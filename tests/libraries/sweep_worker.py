"""One side of the sweep: `sweep_worker.py FOLDER NAME...`, under an interpreter where `import mxnet` works."""

import gc
import logging
import random
import socket
import sys
import time

import mxnet as mx
import numpy as np
import sweep_networks
from sweep_answers import Answer
from sweep_zoos import GLUONCV, GLUONCV2


def offline(*args, **kwargs):
    raise RuntimeError("The sweep downloads nothing.")


def leave_training():
    """A backward pass that fails leaves MXNet in training mode."""
    mx.autograd.set_training(False)
    mx.autograd.set_recording(False)


def answer_for(full_name, folder):
    library, name = full_name.split(":")
    answer, start = Answer(leave_training, f"{folder}/last-words"), time.process_time()
    for seed in (random.seed, np.random.seed, mx.random.seed):
        seed(0)
    with mx.name.NameManager():
        if library == "gluonts":
            import sweep_forecasters

            sweep_forecasters.run(answer, name)
        else:
            sweep_networks.run(answer, library, name, {"gluoncv": GLUONCV, "gluoncv2": GLUONCV2}[library][name])
    answer.seconds = time.process_time() - start
    return answer


if __name__ == "__main__":
    socket.getaddrinfo = offline
    logging.disable(logging.WARNING)
    folder, *names = sys.argv[1:]
    for name in names:
        answer = answer_for(name, folder)
        answer.save(f"{folder}/{name.replace(':', '-')}.npz")
        print(f"{folder.rpartition('/')[2]:8} {name:56} {answer.seconds:5.1f} s {' '.join(answer.errors)}", flush=True)
        if "random training" in answer.errors:  # a failed autograd.Function leaves MXNet unfit for other models
            break
        gc.collect()
        gc.freeze()  # the libraries' modules need not be searched again
