"""Training programs that any number of workers can share. Run as a script, it forks them, which saves their imports."""

import gc
import itertools
import os
import pickle
import sys
import time
import traceback
from pathlib import Path

import numpy as np

import regluon as mx
from regluon import autograd, gluon, nd
from regluon.contrib import amp
from regluon.gluon import nn
from regluon.kvstore import _buckets

ROWS, STEPS = 8, 5
SGD = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01}


def share(store, step, *shape):
    """This worker's rows of the step's batch."""
    whole = np.random.RandomState(step).uniform(-1, 1, (ROWS, *shape))
    return nd.array(np.array_split(whole, store.num_workers)[store.rank])


def network(store, *middle, ctx=None, hybrid=True):
    mx.random.seed(store.rank)  # so only the first worker starts as the lone process does
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(6, "tanh", in_units=3), *(make() for make in middle), nn.Dense(5, "tanh"), nn.Dense(2))
    net.initialize(mx.init.Xavier(), ctx=ctx)
    net.hybridize(hybrid)
    return net


def backward(net, x):
    with autograd.record():
        loss = ((net(x) - 1) ** 2).sum()
    loss.backward()


def weights(net):
    return {str(at): param.list_data()[-1].asnumpy() for at, param in enumerate(net.collect_params().values())}


def train(store, net, optimizer="sgd", options=SGD, **more):
    trainer = gluon.Trainer(net.collect_params(), optimizer, options, kvstore=store, **more)
    for step in range(STEPS):
        backward(net, share(store, step, 3))
        trainer.step(ROWS)
    return trainer


def traffic(trainer):
    reducer = trainer._workers and trainer._workers.team.reducer
    return {"_early": reducer.sent_early, "_again": reducer.sent_again} if reducer else {}


def trainer_hybridized(store):
    trainer = train(store, net := network(store))
    return weights(net) | traffic(trainer)


def trainer_imperative(store):
    net = network(store, hybrid=False)
    if store.rank in (0, 2):  # which gives these alone the shapes of all their parameters
        net(nd.ones((1, 3)))
    train(store, net, "adam", {"learning_rate": 0.01}, update_on_kvstore=True)
    return weights(net)


def two_contexts_each(store):
    net = network(store, ctx=(contexts := [mx.cpu(0), mx.cpu(1)]))
    trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store)
    for step in range(STEPS):
        for part in gluon.utils.split_and_load(share(store, step, 3), contexts):
            backward(net, part)
        trainer.step(ROWS)
    return weights(net)


def accumulating(store):
    """The workers take different numbers of passes, and not the same in each step."""
    net = network(store)
    net.collect_params().setattr("grad_req", "add")
    trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store)
    for step in range(8):
        for part in gluon.utils.split_data(share(store, step, 3), 1 if store.rank and step in (3, 4, 5) else 2):
            backward(net, part)
        trainer.step(ROWS)
        net.collect_params().zero_grad()
    return weights(net) | traffic(trainer)


def editing_gradients(store):
    """Before they are summed, when they may have left already; and afterwards."""
    net = network(store)
    trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store, update_on_kvstore=False)
    for step in range(8):
        backward(net, share(store, step, 3))
        grads = [param.grad() for param in net.collect_params().values()]
        if step >= 4:
            grads[-1] *= 0.5
        trainer.allreduce_grads()
        gluon.utils.clip_global_norm(grads, 1.0)
        trainer.update(ROWS)
    return weights(net) | traffic(trainer)


def unused_and_frozen(store):
    """Only the batch's last row passes through `rare`, and only in some steps."""
    net, rare = network(store), nn.Dense(2, in_units=3, prefix="rare_")
    rare.initialize(mx.init.One())
    params = [*net.collect_params().values(), *rare.collect_params().values()]
    trainer = gluon.Trainer(params, "sgd", SGD, kvstore=store)
    for step in range(10):
        net[0].weight.grad_req = "null" if step in (6, 7) else "write"
        x = share(store, step, 3)
        with autograd.record():
            loss = (net(x) ** 2).sum()
            if step in (1, 2, 4, 7) and store.rank == store.num_workers - 1:
                loss = loss + (rare(x[-1:]) ** 2).sum()
        loss.backward()
        trainer.step(ROWS, ignore_stale_grad=True)
    return weights(net) | {"rare": rare.weight.data().asnumpy()}


def two_trainers(store):
    """As in a GAN, one's backward pass reaches the other's parameters."""
    first, second = network(store), nn.Dense(1, prefix="second_")
    second.initialize()
    trainers = [gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store) for net in (first, second)]
    for step in range(2 * STEPS):
        backward(lambda x: second(first(x)), share(store, step, 3))
        trainers[step % 2].step(ROWS)
    return weights(first) | {"second": second.weight.data().asnumpy()}


def sparse_gradients(store):
    mx.random.seed(store.rank)
    net = nn.Embedding(20, 2, sparse_grad=True)
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store)
    for step in range(STEPS):
        backward(net, (share(store, step) * 9 + 10).floor())
        trainer.step(ROWS)
    return weights(net)


def batch_statistics(store):
    norm = gluon.contrib.nn.SyncBatchNorm if store.num_workers > 1 else nn.BatchNorm
    train(store, net := network(store, norm))
    return weights(net)


def resuming(store):
    """The lone process does not stop."""
    net, prefix = network(store), os.path.join(os.environ["RESULTS"], f"checkpoint{store.num_workers}")
    trainer = train(store, net)
    if store.num_workers > 1:
        if store.rank == 0:
            net.save_parameters(prefix + ".params")
            trainer.save_states(prefix + ".states")
        store._barrier()
        net = network(store)
        trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store)
        net.load_parameters(prefix + ".params")
        trainer.load_states(prefix + ".states")
    backward(net, share(store, 9, 3))
    trainer.step(ROWS)
    return weights(net)


def module_fit(store):
    mx.random.seed(store.rank)
    x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=6, name="a")
    x = mx.sym.contrib.SyncBatchNorm(x, key="b", name="b", fix_gamma=False).tanh()
    x = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=2, name="c"), name="softmax")
    data = nd.concat(*(share(store, step, 3) for step in range(STEPS)), dim=0)
    module = mx.mod.Module(x, fixed_param_names=["a_bias"])
    batches = mx.io.NDArrayIter(data, data[:, 0] > 0, ROWS // store.num_workers)
    module.fit(batches, kvstore=store, optimizer_params=SGD, initializer=mx.init.Xavier(), num_epoch=2)
    team, (args, auxs) = module._descent.team, module.get_params()
    return {name: x.asnumpy() for name, x in (args | auxs).items()} | {"_early": team and team.reducer.sent_early}


def keys_and_values(store):
    store.init(["a", "b"], [nd.ones(2) * (store.rank + 1), nd.ones(3)])
    store.pull("a", first := nd.zeros(2))
    store.pushpull("b", share(store, 0, 3).sum(0), total := nd.zeros(3))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5))
    store.pushpull("a", share(store, 1, 2).sum(0), updated := nd.zeros(2))
    return {"first": first.asnumpy(), "total": total.asnumpy(), "updated": updated.asnumpy()}


def overflow_on_one_worker(store):
    amp.init(target_precision_ops=[])  # loss scaling alone, which is exact
    net = network(store)
    amp.init_trainer(trainer := gluon.Trainer(net.collect_params(), "sgd", SGD, kvstore=store))
    for step in range(STEPS):
        poison = np.inf if step == 3 and store.rank == store.num_workers - 1 else 1
        with autograd.record(), amp.scale_loss(net(share(store, step, 3)).sum() * poison, trainer) as loss:
            loss.backward()
        trainer.step(ROWS)
    return weights(net) | {"scale": np.array(trainer._amp_loss_scaler.loss_scale)}


# Each gives the same answer however many workers share it. The last leaves mixed precision on.
ALIKE = [
    *(trainer_hybridized, trainer_imperative, two_contexts_each, accumulating, editing_gradients, unused_and_frozen),
    *(two_trainers, sparse_gradients, batch_statistics, resuming, module_fit, keys_and_values, overflow_on_one_worker),
]


def mistakes(store):
    def complaint(action):
        try:
            action()
        except mx.MXNetError as error:
            return str(error)
        return "none"

    net = nn.Dense(1 + store.rank, in_units=2)
    net.initialize()
    store.init([1, 2], [nd.ones(1), nd.ones(1)])
    return {
        "networks": complaint(lambda: gluon.Trainer(net.collect_params(), "sgd", kvstore=store)),
        "keys": complaint(lambda: store.push(1 + (store.rank > 0), nd.ones(1))),
    }


def unlike_workers(store):
    """Neither batch sizes that differ, nor compression, nor a pass that one takes alone may part the weights."""
    results = {}
    for name, compression in (("plain", None), ("compressed", {"type": "2bit", "threshold": 0.3})):
        net = network(store)
        trainer = gluon.Trainer(net.collect_params(), "sgd", SGD, "dist_sync", compression)
        for step in range(STEPS):
            for _ in range(2 if store.rank == 0 and step == 4 else 1):
                backward(net, share(store, step, 3))
            trainer.step(ROWS + store.rank)
        results[name] = net[0].weight.data().asnumpy()
    for _ in range(3):
        gc.collect()
        gluon.Trainer([], "sgd", kvstore=store)
    return results | {
        "place": (store.rank, store.local_rank, store.num_workers),
        "channels": len(store._workers._channels),
    }


def acting_alone(store):
    """One worker loads, sets or draws something. Gives each case's weights after every step since."""

    def resume(net, trainer):
        net.save_parameters(prefix + ".params")
        trainer.save_states(prefix + ".states")
        net.initialize(mx.init.One(), force_reinit=True)
        trainer.set_learning_rate(1)
        net.load_parameters(prefix + ".params")
        trainer.load_states(prefix + ".states")
        trainer.optimizer.momentum = 0.5

    actions = {
        "resume": resume,
        "rate": lambda net, trainer: trainer.set_learning_rate(0.001),
        "weight": lambda net, trainer: net[0].weight.set_data(nd.ones((6, 3))),
        "frozen weight": lambda net, trainer: net[0].bias.set_data(nd.ones(6)),
        "order": lambda net, trainer: net[0].bias.set_data(net[0].bias.data()[::-1]),
        "multiplier": lambda net, trainer: setattr(net[0].weight, "lr_mult", 0),
        "sgld": lambda net, trainer: None,
    }
    prefix, results = os.path.join(os.environ["RESULTS"], f"alone{store.rank}"), {}
    for (name, act), actor in itertools.product(actions.items(), (0, 1)):
        net = network(store)
        net[0].bias.grad_req = "null"
        net[0].bias.set_data(nd.arange(6))
        trainer = train(store, net, *(("sgld", {"learning_rate": 1e-4}) if name == "sgld" else ()))
        if store.rank == actor:
            act(net, trainer)
        for step in range(2):
            backward(net, share(store, step, 3))
            trainer.step(ROWS)
            results[name, actor, step] = np.concatenate([x.ravel() for x in weights(net).values()])
        results[name, actor, "rate"] = trainer.learning_rate

    module = mx.mod.Module(
        mx.sym.MakeLoss(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1) ** 2), label_names=[]
    )
    rates = {"learning_rate": 0.1 + store.rank}
    module.fit(mx.io.NDArrayIter(share(store, 0, 3)), None, [], kvstore=store, optimizer_params=rates, num_epoch=2)
    results["module"] = next(iter(module.get_params()[0].values())).asnumpy()
    store.init("key", pulled := nd.zeros(1))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=1 + store.rank))
    store.pushpull("key", nd.ones(1), pulled)
    return results | {"store": pulled.asscalar() / store.num_workers}


def work(folder):
    _buckets.FIRST_BYTES = _buckets.MOST_BYTES = 64  # so that these small networks have several buckets
    results = {}
    for at, program in enumerate([mistakes, unlike_workers, acting_alone, *ALIKE]):
        store = mx.kv.create(("dist_sync", "dist_device_sync", "horovod")[at % 3])
        results[program.__name__] = program(store)
    (folder / f"{store.rank}.pickle").write_bytes(pickle.dumps(results))
    trainer = train(store, net := network(store))
    unused = gluon.Trainer((late := network(store)).collect_params(), "sgd", kvstore=store)
    if store.rank == 0:  # what it sends now is never taken, and must not keep it from ending
        backward(net, share(store, 0, 3))
        late(share(store, 0, 3))
    return trainer, unused


def train_forever(folder):
    store = mx.kv.create("dist_sync")
    trainer = train(store, net := network(store))
    os.environ["REGLUON_TIMEOUT"] = "4"
    store._workers._channels.clear()
    trainer = train(store, net)  # with a short timeout, now that all have started
    (folder / f"ready{store.rank}").touch()
    try:
        while True:
            backward(net, share(store, 0, 3))
            trainer.step(ROWS)
            time.sleep(0.02)
    except ConnectionError as error:
        (folder / f"error{store.rank}").write_text(str(error))
        raise


def main(program, size, folder):
    """Prints the workers' process ids, and later their exit codes."""
    os.environ["RESULTS"], children = folder, []
    if program == "work":  # the first shape inference imports much of torch
        mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=1).tanh().infer_shape(x=(1, 1))
    for rank in range(size):
        if (child := os.fork()) == 0:
            if "DMLC_ROLE" not in os.environ:
                os.environ.update(RANK=str(rank), WORLD_SIZE=str(size))
            try:
                return globals()[program](Path(folder))
            except Exception:
                traceback.print_exc()
                sys.exit(1)
        children.append(child)
    print(*children, flush=True)
    return print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
