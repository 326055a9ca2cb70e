"""The values and gradients of one pass through a network, in the order in which they are computed."""

import contextlib
from collections import OrderedDict
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import numpy as np

from .arrays import classic, has_fractions, like, mx, of_kind
from .calls import Call
from .digests import Digest, digest, noise
from .side import Side

Rows = Dict[str, Dict[str, Any]]  # by key: the "layer" that is at fault if this is the first to differ, and a "digest"


class Trace:
    def __init__(self, side: Side, taps: bool = False, wide: bool = False) -> None:
        self._side, self._taps, self.wide = side, taps, wide
        self.forward: Rows = {}
        self.backward: Rows = {}
        self._awaited: OrderedDict[str, Tuple[str, Callable[[], Any]]] = OrderedDict()

    @contextlib.contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """In the modes of the call."""
        with contextlib.ExitStack() as stack:
            stack.enter_context((mx.autograd.record if call.recording else mx.autograd.pause)(call.training))
            if self.wide:
                stack.enter_context(self._side.in_float64())
            yield

    def see(self, key: str, layer: str, x: Any) -> None:
        self.forward[key] = _row(layer, digest(x.asnumpy()))

    def tap(self, key: str, layer: str, x: Any) -> Any:
        """`x` plus a zero whose gradient is kept, since MXNet keeps none of inner values."""
        if not (self._taps and mx.autograd.is_recording() and x.stype == "default" and self._side.on_tape(x)):
            return x
        if not has_fractions(x.asnumpy()):
            return x
        with mx.autograd.pause():
            zero = mx.nd.zeros_like(classic(x))
        zero.attach_grad()
        self.expect(key, layer, lambda: zero.grad)
        return of_kind(mx.nd.elemwise_add(classic(x), zero), x)

    def expect(self, key: str, layer: str, gradient: Callable[[], Any], at_the_end: bool = False) -> None:
        """A weight counts where it is first used, which is where the backward pass is done with it."""
        if key not in self._awaited:
            self._awaited[key] = layer, gradient
            self._awaited.move_to_end(key, last=not at_the_end)

    def collect(self) -> None:
        for key, (layer, gradient) in reversed(self._awaited.items()):
            self.backward[key] = _row(layer, digest(gradient().asnumpy()))
        self._awaited.clear()

    def differentiate(self, outputs: List[Any], training: bool) -> None:
        """From a loss that weighs each element of the outputs otherwise."""
        with mx.autograd.record(train_mode=training):
            pairs = zip(outputs, head_gradients(outputs))
            terms = [(classic(x) * classic(head)).sum().astype("float64") for x, head in pairs if head is not None]
            total = sum(terms[1:], terms[0]) if terms else None
        if total is not None and self._side.on_tape(total):
            total.backward(train_mode=training)
            self.collect()

    def rows(self) -> Dict[str, Rows]:
        return {"forward": self.forward, "backward": self.backward}


def head_gradients(outputs: List[Any]) -> List[Optional[Any]]:
    return [
        like(noise(f"head {at}", x.shape).astype("float16"), x) if np.dtype(x.dtype).kind == "f" else None
        for at, x in enumerate(outputs)
    ]


def _row(layer: str, summary: Digest) -> Dict[str, Any]:
    return {"layer": layer, "digest": summary}
