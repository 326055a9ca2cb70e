"""Hybridized blocks in programs that fork, exit early or find a damaged cache of kernels."""

import os
import subprocess
import sys
import textwrap

import pytest

from regluon._native import library

pytestmark = pytest.mark.skipif(not library.wait(), reason=f"no native kernels: {library.problem}")
START = "import os, sys, time\nimport regluon as mx\nfrom regluon._native import library\n"


def run(body, folder, **variables):
    command = [sys.executable, "-c", START + textwrap.dedent(body)]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def with_compiler(folder, script):
    (folder / "cc").write_text(f"#!/bin/sh\ntouch started\n{script}\n")
    (folder / "cc").chmod(0o755)
    return {"CC": str(folder / "cc"), "REGLUON_CACHE": str(folder / "cache")}


def test_a_child_predicts_after_its_parent_has_on_two_threads(tmp_path):
    body = """
        import multiprocessing, torch
        torch.set_num_threads(2)
        net = mx.gluon.nn.Conv2D(16, 3)
        net.initialize(mx.init.One())
        net.hybridize()
        def predict():
            return net(mx.nd.ones((4, 16, 64, 64))).max().asscalar()
        print(predict(), predict())
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(predict).get(20), torch.get_num_threads())
    """
    assert run(body, tmp_path) == ["144.0", "144.0", "144.0", "2"]


def test_a_forked_child_may_ask_for_more_threads(tmp_path):
    body = """
        import signal, torch
        torch.set_num_threads(2)
        net = mx.gluon.nn.Conv2D(16, 3)
        net.initialize(mx.init.One())
        net.hybridize()
        library.wait()
        def predict():
            return [net(mx.nd.ones((4, 16, 64, 64))).max().asscalar() for _ in range(3)][-1]
        for _ in range(2):
            print(predict(), flush=True)
            if not os.fork():
                signal.alarm(20)
                torch.set_num_threads(2)
                print(predict(), torch.get_num_threads(), flush=True)
                os._exit(0)
            print(os.wait()[1])
    """
    assert run(body, tmp_path) == ["144.0", "144.0", "2", "0"] * 2


def test_damaged_kernels_are_not_loaded(tmp_path, monkeypatch):
    whole = (library.cache_folder() / library._name()).read_bytes()
    monkeypatch.setenv("REGLUON_CACHE", str(tmp_path))
    monkeypatch.setattr(library, "open_library", lambda path: "loaded")
    for contents in (b"", whole[: len(whole) // 2], whole[:8192].ljust(len(whole), b"\0"), whole):
        monkeypatch.setattr(library, "kernels", None)
        (tmp_path / library._name()).write_bytes(contents)
        library.look.__wrapped__()
        assert library.kernels == ("loaded" if contents is whole else None)


def test_a_stuck_compiler_neither_holds_up_the_exit_nor_leaves_litter(tmp_path):
    body = """
        library._LONGEST_WAIT = 0.2
        library.start_building()
        while not os.path.exists("started"):
            time.sleep(0.01)
    """
    run(body, tmp_path, **with_compiler(tmp_path, "exec sleep 500"))
    assert not list((tmp_path / "cache").iterdir())


def test_a_seeded_run_gives_the_same_bits_whenever_the_kernels_are_ready(tmp_path):
    body = """
        mx.random.seed(1)
        net = mx.gluon.nn.HybridSequential()
        net.add(mx.gluon.nn.Conv2D(16, 3, activation="tanh"), mx.gluon.nn.Conv2D(16, 3), mx.gluon.nn.Dense(3))
        net.initialize()
        net.hybridize()
        trainer = mx.gluon.Trainer(net.collect_params(), "adam")
        while not library.in_use or trainer.optimizer.num_update % 5:
            with mx.autograd.record():
                loss = net(mx.nd.random.uniform(shape=(16, 16, 48, 48))).square()
            loss.backward()
            trainer.step(16)
        print(trainer.optimizer.num_update, loss.asnumpy().tobytes().hex())
    """
    built = library.cache_folder() / library._name()
    script = f'sleep 3\nfor output; do :; done\ncp "{built}" "$output"'
    assert run(body, tmp_path, **with_compiler(tmp_path, script)) == run(body, tmp_path)


def test_imperative_training_resumes_bit_for_bit_in_another_process(tmp_path):
    body = """
        mx.random.seed(1)
        net = mx.gluon.nn.Conv2D(16, 3, in_channels=16)
        net.initialize()
        trainer = mx.gluon.Trainer(net.collect_params(), "adam")
        x = mx.nd.random.uniform(shape=(4, 16, 12, 12))
        if resumes := os.path.exists("weights"):
            net.load_parameters("weights")
            trainer.load_states("states")
        for step in range(3 * resumes, 6):
            if step == 3:
                net.save_parameters("weights")
                trainer.save_states("states")
            with mx.autograd.record():
                loss = net(x).square()
            loss.backward()
            trainer.step(4)
        print(library.in_use, net.weight.data().asnumpy().tobytes().hex())
    """
    whole = run(body, tmp_path)
    assert whole[0] == "True" and run(body, tmp_path) == whole


def test_binding_and_inferring_shapes_import_no_compiler(tmp_path):
    body = """
        x = mx.gluon.model_zoo.vision.squeezenet1_1()(mx.sym.var("data"))
        x = mx.sym.SoftmaxOutput(mx.sym.BatchNorm(mx.sym.FullyConnected(x, num_hidden=3)), name="softmax")
        mx.mod.Module(x).bind([("data", (64, 3, 224, 224))], [("softmax_label", (64,))])
        print(x.infer_shape(data=(2, 3, 224, 224))[1][0][1], "torch._dynamo" in sys.modules)
    """
    assert run(body, tmp_path) == ["3", "False"]


def test_a_child_forked_during_the_build_gets_the_kernels(tmp_path):
    body = """
        import threading
        pipe, opened = os.pipe, threading.Event()
        def slow_pipe():  # the worst moment for a fork: Popen waits until every copy of its pipe is closed
            ends = pipe()
            opened.set()
            time.sleep(0.3)
            return ends
        os.pipe = slow_pipe
        library.start_building()
        opened.wait(10)
        if not os.fork():
            open("go", "w").close()
            print(library.wait(20), flush=True)
            os._exit(0)
        os.wait()
    """
    built = library.cache_folder() / library._name()
    script = f'echo >> builds\nwhile [ ! -e go ]; do sleep 0.05; done\nfor output; do :; done\ncp "{built}" "$output"'
    assert run(body, tmp_path, **with_compiler(tmp_path, script)) == ["True"]
    assert (tmp_path / "builds").read_text() == "\n"


def test_a_child_that_exits_leaves_the_build_alone(tmp_path):
    body = """
        library.start_building()
        while not os.path.exists("started"):
            time.sleep(0.01)
        if not os.fork():
            sys.exit()
        os.wait()
        open("go", "w").close()
        print(library.wait())
    """
    built = library.cache_folder() / library._name()
    script = f'while [ ! -e go ]; do sleep 0.05; done\nfor output; do :; done\ncp "{built}" "$output"'
    assert run(body, tmp_path, **with_compiler(tmp_path, script)) == ["True"]
    assert [path.name for path in (tmp_path / "cache").iterdir()] == [built.name]
