import json
import threading

import pytest

import regluon as mx
from helpers import replayed, sample
from regluon import profiler
from regluon._ops.registry import OPERATORS
from regluon.gluon import nn


@pytest.fixture(autouse=True)
def trace(tmp_path):
    profiler.set_config(filename=tmp_path / "profile.json", profile_all=True, aggregate_stats=True)
    yield tmp_path / "profile.json"
    profiler.set_state("stop")
    profiler.dumps(reset=True)
    profiler.set_config()


def counts(category="operator"):
    rows = json.loads(profiler.dumps(format="json"))["Time"].get(category, {})
    return {name: row["Count"] for name, row in rows.items()}


def network():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, activation="relu"), nn.Dense(2, activation="tanh"))
    net.initialize()
    return net


def test_counts_operators_only_while_it_runs():
    x, kernels = sample(3), [op.fn for op in OPERATORS.values()]
    mx.nd.relu(x)
    profiler.set_state("run")
    mx.nd.relu(x) + x
    profiler.pause()
    mx.nd.relu(x)
    profiler.resume()
    assert counts() == {"relu": 1, "broadcast_add": 1}
    (thread := threading.Thread(target=mx.nd.relu, args=(x,))).start()
    thread.join()
    profiler.set_state("stop")
    mx.nd.relu(x)
    assert counts() == {"relu": 2, "broadcast_add": 1}
    assert kernels == [op.fn for op in OPERATORS.values()]


def test_sees_into_graphs_compiled_before_it_started(trace):
    net, x = network(), sample(2, 3, 5, 5)
    net.hybridize()
    for _ in range(3):
        net(x)
    profiler.set_config(filename=trace, profile_imperative=False)
    profiler.set_state("run")
    replayed(net, x).exp()
    found = counts()
    assert (found["Convolution"], found["FullyConnected"]) == (1, 1) and "Activation" in found and "exp" not in found
    profiler.dump()
    (dense,) = (event for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == "FullyConnected")
    assert dense["args"]["block"].endswith(net[1].name)


@pytest.mark.parametrize("hybridize", [False, True])
def test_names_backward_steps_after_their_operators(hybridize):
    net, x = network(), sample(2, 3, 5, 5)
    net.hybridize(hybridize)
    for step in range(3):
        profiler.set_state("run" if step == 2 else "stop")
        with mx.autograd.record():
            y = net(x)
        y.backward()
    found = counts()
    assert (found["_backward_Convolution"], found["_backward_Activation"]) == (1, 2)
    assert "_backward_FullyConnected" in found


def test_the_trace_has_one_clock_and_users_own_events(trace):
    domain = profiler.Domain('my "domain"')
    profiler.set_state("run")
    counter = domain.new_counter("items", 3)
    with domain.new_task("task"), domain.new_frame("frame"), profiler.Event("event"):
        mx.nd.dot(sample(300, 300), sample(300, 300))
        counter += 2
        domain.new_marker("here").mark("thread")
    profiler.dump()
    events = json.loads(trace.read_text())["traceEvents"]
    named = {event["name"]: event for event in events}
    assert named["task"]["ts"] - 1e4 < named["aten::mm"]["ts"] < named["task"]["ts"] + named["task"]["dur"] + 1e4
    assert (named["items"]["args"], named["here"]["s"]) == ({"items": 5}, "t")
    assert counts('my "domain"') == {"task": 1} and counts("event") == {"event": 1}
    assert json.loads(profiler.dumps(format="json"))["Memory"]["Device Storage"]["Memory: cpu/0"]["Max"] >= 360


def test_the_table_sorts_and_resets():
    x = sample(3)
    profiler.set_state("run")
    x.exp().exp().sin()
    for ascending in (False, True):
        table = profiler.dumps(sort_by="count", ascending=ascending, reset=ascending)
        assert (table.index("\nsin") < table.index("\nexp")) == ascending
    assert counts() == {}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: profiler.set_config(profile_al=True), "Did you mean 'profile_all'"),
        (lambda: profiler.set_state("start"), "'run', 'stop'"),
        (lambda: profiler.set_state("run", "server"), "no parameter servers"),
        (lambda: profiler.dumps(sort_by="time"), "'total'"),
        (lambda: profiler.Event("e").stop(), "has not been started"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(mx.MXNetError, match=words):
        mistake()
