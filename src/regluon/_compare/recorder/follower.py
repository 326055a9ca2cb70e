"""Follows a running program: its networks' calls, its losses and its updates.

Each value is noted, and on regluon then replaced by MXNet's. So a difference is seen where it arises, and not again in
all that follows.
"""

import collections
import functools
import sys
import threading
import weakref
import zlib
from typing import Any, Callable, Dict, List, Set, Tuple

from .arrays import copies_of, gradients_of, leaves, mx
from .batches import Batches
from .calls import Call, precision_of
from .clock import Clock
from .digests import Digest, digest
from .draws import Draws
from .launch import Job, announce
from .patches import Patches
from .results import Results
from .side import Side
from .sites import Counter, current_site, is_the_programs, reseed

_EXAMINED = 4  # calls from one line in a step, as in a decoder's loop, that are repeated layer by layer
_LARGEST_SPARSE = 1 << 27  # elements. Sparse arrays are compared as dense ones
Learners = Dict[str, Tuple[Any, Any]]  # weights and their gradients


class Follower:
    def __init__(self, side: Side, draws: Draws, job: Job, on_step: Callable[[], None], stop: Callable[[str], None]):
        self._side, self._draws, self._job, self._on_step, self._stop = side, draws, job, on_step, stop
        self.clock, self.step = Clock(), 0
        self.calls: List[Call] = []  # to be examined
        self._batches = Batches(side, draws, self.clock.paused)
        self._results = Results(side, job.steps, self._wants_results, self._batches.keep_latest)
        self._patches, self._counter = Patches(), Counter()
        self._lock, self._thread = threading.RLock(), threading.local()
        self._updates: Dict[Any, int] = collections.Counter()  # by Trainer or optimizer
        self._examined: Dict[Any, int] = collections.Counter()
        self._seen: Any = weakref.WeakSet()  # parameters
        self._trained: List[Call] = []  # in this step
        self._attached: Dict[str, Any] = {}  # arrays of which the program itself wants gradients
        self._given: Set[str] = set()  # the names of the Executors' inputs
        self._trainers: List[Any] = []  # those that have not been followed through a step
        self._has_updater, self._is_following, self._idle = False, False, 0
        self._has_drifted = False  # after a call that was not followed, the two sides hold other values

    @property
    def has_idle_trainer(self) -> bool:
        return bool(self._trainers)

    def install(self) -> None:
        wrap, self._is_following = self._patches.wrap, True
        wrap(mx.gluon.Block, "__call__", self._outermost(self._block))
        wrap(mx.executor.Executor, "forward", self._outermost(self._executor))
        wrap(mx.mod.Module, "forward", self._module)
        wrap(mx.gluon.Parameter, "data", self._first_use)
        for owner, name in ((mx.gluon.HybridBlock, "export"), (mx.gluon.Block, "summary")):
            wrap(owner, name, self._outermost(self._unseen))
        for kind in {mx.nd.NDArray, mx.np.ndarray if hasattr(mx, "np") else mx.nd.NDArray}:
            wrap(kind, "attach_grad", self._attach)
        self._batches.install(self._patches)
        self._results.install(self._patches)
        lasting = Patches()  # these also count the steps that are only timed
        for owner, name in ((mx.gluon.Trainer, "__init__"), (mx.mod.Module, "init_optimizer")):
            lasting.wrap(owner, name, self._new_updater)
        for owner, name in ((mx.gluon.Trainer, "step"), (mx.gluon.Trainer, "update"), (mx.mod.Module, "update")):
            lasting.wrap(owner, name, self._outermost(self._update))
        for owner in (mx.nd.NDArray, mx.autograd, mx.executor.Executor):
            lasting.wrap(owner, "backward", self._outermost(self._backward))

    def let_go(self) -> None:
        self._is_following = False
        self._patches.undo()

    def keep_out(self) -> None:
        """Of all that this thread does from now on."""
        self._thread.busy = True

    def _outermost(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(original: Any, *args: Any, **kwargs: Any) -> Any:
            if getattr(self._thread, "busy", False) or (self._is_following and self._draws.is_quiet):
                return original(*args, **kwargs)
            with self._lock:
                self._thread.busy = True
                try:
                    return hook(original, *args, **kwargs)
                finally:
                    self._thread.busy = False

        return guarded

    def _is_outside(self) -> bool:
        """Of any network and any loader."""
        return not getattr(self._thread, "busy", False) and not self._draws.is_quiet

    def _wants_results(self) -> bool:
        return self._is_outside() and not self._has_drifted

    def _unseen(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        with self._draws.quietly():
            return original(*args, **kwargs)

    def _align(self, key: str, arrays: Dict[str, Any], missed: List[str]) -> Dict[str, Digest]:
        """This side's own values, from before they were replaced."""
        own = {}
        for name, array in arrays.items():
            values = array.asnumpy()
            own[name] = digest(values)
            if not self._side.align(f"{key}/{name}", array, values):
                missed.append(name)
        return own

    # Networks.

    def _first_use(self, data: Any, parameter: Any, *args: Any, **kwargs: Any) -> Any:
        """A program may read weights, or copy them, before any call of their block."""
        if self._is_following and parameter not in self._seen:
            name = f"initial/{parameter.name}"
            self._side.fill(f"{name}#{self._counter.counts[name] + 1}", parameter)
            if copies_of(parameter):
                self._seen.add(parameter)
                name = self._counter.next_key(name)
                for array in copies_of(parameter):
                    self._side.align(name, array, array.asnumpy())
        return data(parameter, *args, **kwargs)

    def _block(self, run: Any, block: Any, *args: Any, **kwargs: Any) -> Any:
        if not leaves([args, kwargs]):
            return run(block, *args, **kwargs)
        call = Call("", block, (args, kwargs), mx.autograd.is_training(), mx.autograd.is_recording())
        return self._follow(call, functools.partial(run, block, *args, **kwargs))

    def _module(self, forward: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        self._given.update(module.data_names, module.label_names)
        return forward(module, *args, **kwargs)

    def _executor(self, forward: Any, executor: Any, is_train: bool = False, **inputs: Any) -> Any:
        self._given.update(inputs)
        for name, values in inputs.items():
            executor.arg_dict[name][:] = values
        learns = bool(is_train) and any(x is not None for x in executor.grad_arrays)
        return self._follow(Call("", executor, (), bool(is_train), learns), lambda: forward(executor, is_train))

    def _follow(self, call: Call, run: Callable[[], Any]) -> Any:
        site = current_site()
        name = line = f"{type(call.network).__name__}@{site.name}{'+' if call.recording else ''}"
        if threading.current_thread() is not threading.main_thread():  # threads come in any order
            name += format(zlib.crc32(b"".join(x.asnumpy().round(2).tobytes() for x in call.inputs().values())), "x")
        call.key = self._counter.next_key(name)
        self._idle = 0 if call.recording else self._idle + 1
        if self._idle > self._job.calls:
            self._stop(f"{self._job.calls} predictions in a row")
        quota = (line, self.step) if self._has_updater or call.recording else line
        limit = _EXAMINED if call.recording else self._job.steps
        wanted = call.recording or self._examined[quota] < limit
        if not self._side.follows(call.key, wanted and not _is_too_sparse(call)):
            self._has_drifted = True
            return run()
        self._examined[quota] += 1
        missed: List[str] = []
        with self.clock.paused():
            self._batches.keep_latest()
            call.keep_state()
            call.taped = [self._side.on_tape(x) for x in call.inputs().values()]
            if call.is_block:
                for weight, parameter in call.network.collect_params().items():
                    self._side.fill(f"{call.key}/{weight}", parameter)
            inputs, weights = (
                self._align(call.key, call.inputs(), missed),
                self._align(call.key, call.weights(), missed),
            )
            reseed(call.key)
        with self._draws.of_call(call.key):
            result = run()
        with self.clock.paused():
            late = {name: x for name, x in call.weights().items() if name not in weights}  # they had no shape before
            weights.update(self._align(call.key, late, missed))
            results = {f"output {at}": x for at, x in enumerate(leaves(result))}
            facts = {"inputs": inputs, "weights": weights, "outputs": self._align(call.key, results, [])}
            call.precision = precision_of(call, [*call.inputs().values(), *call.weights().values(), *results.values()])
            missed += ["a random draw"] if call.key in self._draws.missed else []
            about = {"title": call.title, "where": site.where, "step": self.step, "precision": call.precision}
            self._side.writer.note(call.key, "call", missed=missed, given=sorted(self._given), **about, **facts)
        self._trained += [call] if call.recording else []
        self._results.call = "" if call.recording else call.key
        if self._side.follows(f"{call.key}/compiled", self._examined[quota] <= limit) and not missed:
            self.calls.append(call)
        return result

    # Steps.

    def _attach(self, attach: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_outside() and is_the_programs(sys._getframe(2)):
            self._attached[self._counter.next_key("attach_grad ")] = x
        return attach(x, *args, **kwargs)

    def _backward(self, backward: Any, *args: Any, **kwargs: Any) -> Any:
        self._results.call = ""
        heads = leaves(args[0] if args else kwargs.get("heads"))
        if self._is_following and heads:
            site = current_site()
            with self.clock.paused():
                self._batches.keep_latest()
                losses = {f"loss {at}": digest(x.asnumpy()) for at, x in enumerate(heads)}
                key = self._counter.next_key(f"loss@{site.name}")
                self._side.writer.note(key, "loss", where=site.where, step=self.step, losses=losses)
        result = backward(*args, **kwargs)
        if not self._has_updater:  # the program updates its weights itself, if at all
            if self._is_following:
                with self.clock.paused():
                    gradients = {name: x for call in self._trained for name, x in call.gradients().items()}
                    if not self._trained:  # a network that is written with arrays alone
                        gradients = {name: x.grad for name, x in self._attached.items() if x.grad is not None}
                    self._note_gradients(self._counter.next_key(f"step@{current_site().name}"), gradients)
            self._count("backward")
        return result

    def _new_updater(self, construct: Any, updater: Any, *args: Any, **kwargs: Any) -> Any:
        self._has_updater = True
        if self._is_following and isinstance(updater, mx.gluon.Trainer):
            self._trainers.append(updater)
        return construct(updater, *args, **kwargs)

    def _note_gradients(self, key: str, gradients: Dict[str, Any]) -> None:
        missed: List[str] = []
        own = self._align(key, gradients, missed)
        self._side.writer.note(key, "gradients", where=current_site().where, step=self.step, gradients=own)

    def _update(self, update: Any, updater: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._is_following:
            result = update(updater, *args, **kwargs)
        else:
            site, missed = current_site(), []  # type: (Any, List[str])
            key = self._counter.next_key(f"step@{site.name}")
            self._trainers = [each for each in self._trainers if each is not updater]
            with self.clock.paused():
                learners = _learners(updater)
                self._note_gradients(key, {name: gradient for name, (_, gradient) in learners.items()})
                weights = {name: weight for name, (weight, _) in learners.items()}
                sizes = {name: each["norm"] for name, each in self._align(f"{key}/before", weights, missed).items()}
                before = {name: x.asnumpy().astype("float64") for name, x in weights.items()}
            result = update(updater, *args, **kwargs)
            with self.clock.paused():
                changes = {name: digest(x.asnumpy() - before[name]) for name, x in weights.items()}
                self._align(f"{key}/after", weights, missed)
                about = {"where": site.where, "step": self.step, "missed": missed}
                self._side.writer.note(f"{key}/update", "update", changes=changes, sizes=sizes, **about)
        self._count(id(updater._optimizer))  # a BucketingModule's modules share theirs
        return result

    def _count(self, updater: Any) -> None:
        self._updates[updater] += 1
        self._idle, self._trained = 0, []
        if self._updates[updater] > self.step:  # with two trainers, as in a GAN, a step has an update by each
            self.step = self._updates[updater]
            self.clock.mark()
            announce(f"step {self.step}")
            if self._is_following:
                reseed(f"step {self.step}")
            self._on_step()


def _learners(updater: Any) -> Learners:
    if isinstance(updater, mx.gluon.Trainer):
        found = {each.name: list(zip(copies_of(each), gradients_of(each))) for each in updater._params}
    else:
        executors = updater._exec_group.execs
        found = {
            name: [(each.arg_dict[name], each.grad_dict.get(name)) for each in executors]
            for name in updater._param_names
        }
    return {
        name + (f" on context {at}" if at else ""): pair
        for name, pairs in found.items()
        for at, pair in enumerate(pairs)
        if pair[1] is not None
    }


def _is_too_sparse(call: Call) -> bool:
    arrays = [*call.inputs().values(), *call.weights().values()]
    return any(
        x.stype != "default" and functools.reduce(int.__mul__, map(int, x.shape)) > _LARGEST_SPARSE for x in arrays
    )
