"""Sums gradients over the workers, in buckets that set off while the backward pass is still running.

Between two steps a program may run any number of backward passes and change the gradients, and not alike on each
worker. So sending early is only a guess, that this step will go as the last one did. Whatever happens, each worker
sends each bucket once per step and in order, early or late. Then they tell each other which buckets were outdated
after they had left, and send those again.
"""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._core.writes import Watch
from .._distributed.group import Channel
from ..ndarray import NDArray, _tape
from ..ndarray._tape import outline

# A small first bucket sets off soon. Large ones spread the cost of an exchange.
FIRST_BYTES, MOST_BYTES = 1 << 20, 25 << 20
Gradients = Mapping[Hashable, Sequence[NDArray]]  # for each weight, those of its copies


@dataclass(eq=False)
class _Slot:
    """A weight's place in a bucket."""

    bucket: _Bucket
    view: Tensor
    grads: Sequence[NDArray] = ()
    passes: int = 0  # the backward passes that have reached it in this step
    expected: int = 0  # and in the last
    holds: bool | None = None  # True: its gradient. False: zeros, for lack of one. None: nothing of use

    def fill(self, used: bool) -> None:
        if self.holds is not used:
            if used:
                self.view.copy_(self.grads[0]._data)
                for other in self.grads[1:]:
                    self.view.add_(other._data.to(self.view.device))
            else:
                self.view.zero_()
            self.holds = used


class _Bucket:
    def __init__(self, members: Mapping[Hashable, Tensor], channel: Channel) -> None:
        sizes, first = [like.numel() for like in members.values()], next(iter(members.values()))
        self.flat = torch.empty(sum(sizes), dtype=first.dtype, device=channel.wire(first.device))
        parts = zip(members.items(), self.flat.split(sizes), strict=True)
        self.slots = {key: _Slot(self, part.view(like.shape)) for (key, like), part in parts}
        self.awaited = 0  # the gradients that it needs before it can leave early
        self.outdated = False


def _packed(grads: Gradients, order: Sequence[Hashable], channel: Channel) -> list[_Bucket]:
    groups: list[dict[Hashable, Tensor]] = []
    filling: dict[
        tuple[torch.dtype, torch.device], tuple[dict[Hashable, Tensor], int]
    ] = {}  # by dtype and device, with the bytes so far
    for key in order:
        like = outline(grads[key][0])
        members, size = filling.pop((like.dtype, like.device), ({}, 0))
        members[key], size = like, size + like.numel() * like.itemsize
        if size >= (MOST_BYTES if groups else FIRST_BYTES):
            groups.append(members)
        else:
            filling[like.dtype, like.device] = members, size
    return [_Bucket(members, channel) for members in groups + [members for members, _ in filling.values()]]


def _description(grads: Gradients) -> list[object]:
    return [(key, (like := outline(copies[0])).shape, like.dtype, like.device.type) for key, copies in grads.items()]


class Reducer:
    """Serves one Trainer or Module."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.sent_early = self.sent_again = 0  # buckets, in all steps
        self._buckets: list[_Bucket] = []
        self._slots: dict[Hashable, _Slot] = {}
        self._followed: dict[int, _Slot] = {}  # by the id of the one dense array that receives its gradient
        self._described: list[object] | None = None
        self._young = True  # the buckets are not yet in the order of the backward pass
        self._arrivals: dict[_Slot, None] | None = None  # during the step that learns that order
        self._works: list[Any] = []  # one for each bucket that has left in this step
        self._hooks: list[
            torch.utils.hooks.RemovableHandle
        ] = []  # those of the pass in progress, or of one that failed
        self._watch: Watch | None = None
        self._eager, self._edited = False, False
        if os.environ.get("REGLUON_OVERLAP") != "0":
            _tape.OBSERVERS.append(observer := functools.partial(_observe, weakref.ref(self)))
            weakref.finalize(self, _tape.OBSERVERS.remove, observer)
        weakref.finalize(self, _release, channel, self._works)

    # During a backward pass.

    def begin_pass(self, leaves: Sequence[_tape.Leaf]) -> Callable[[], None] | None:
        reached = [(slot, leaf) for leaf in leaves if (slot := self._followed.get(id(leaf.grad)))]
        if not reached:
            return None
        self._notice_edits()
        for slot, leaf in reached:
            slot.passes += 1
            if slot.passes == slot.expected or self._arrivals is not None:
                self._hooks.append(leaf.tensor.register_hook(functools.partial(self._arrive, slot, leaf.req == "add")))
            self._discard(slot)
        return self._end_pass

    def _arrive(self, slot: _Slot, adds: bool, grad: Tensor | None) -> None:
        if self._arrivals is not None:
            self._arrivals[slot] = None
        if not self._eager or slot.passes != slot.expected or slot.bucket.outdated or grad is None or grad.is_sparse:
            return
        slot.view.copy_(grad.detach())
        if adds:
            slot.view.add_(slot.grads[0]._data.to(slot.view.device))
        slot.holds = True
        slot.bucket.awaited -= 1
        for bucket in self._buckets[len(self._works) :]:
            if bucket.awaited:
                break
            for member in bucket.slots.values():
                member.fill(bool(member.holds))
            self._works.append(self.channel.start_sum(bucket.flat))
            self.sent_early += 1

    def _end_pass(self) -> None:
        self._unhook()
        self._watch = Watch(slot.grads[0]._data for slot in self._followed.values())

    def _unhook(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()

    def _discard(self, slot: _Slot) -> None:
        if slot.holds is not None:
            slot.holds, slot.bucket.outdated = None, True

    def _notice_edits(self) -> None:
        """The program may have clipped or zeroed gradients since the last pass, or that pass may have failed."""
        if self._hooks or (self._watch is not None and self._watch.stale):
            self._unhook()
            self._edited = True
            for slot in self._slots.values():
                self._discard(slot)
        self._watch = None

    # At a step.

    def sum(self, grads: Gradients, used: Collection[Hashable], scale: float) -> tuple[dict[Hashable, Tensor], float]:
        """The sums for the weights that any worker has used, good until the next pass; and the first's `scale`."""
        self._notice_edits()
        described = _description(grads)
        if self._described is None:
            self._lay_out(grads, described)
        anywhere, scale = self._round(grads, used, scale, changed=described != self._described)
        if anywhere is None:  # such as after parameters were frozen, or cast
            self._lay_out(grads, described)
            anywhere, scale = self._round(grads, used, scale, changed=False)
        sums = {key: self._slots[key].view for key in anywhere or ()}
        passes = {key: slot.passes for key, slot in self._slots.items()}
        if self._arrivals is None and self._young:
            self._arrivals = {}
        elif self._arrivals is not None:
            self._reorder(grads)
        self._await(passes)
        return sums, scale

    def _lay_out(self, grads: Gradients, described: list[object]) -> None:
        self.channel.agree(described, "train different parameters. Build, initialize and freeze the same ones on each.")
        self._described, self._young, self._arrivals = described, True, None
        self._pack(grads, list(grads)[::-1])

    def _reorder(self, grads: Gradients) -> None:
        """Fill the buckets in the order in which the first worker's gradients came."""
        places = {slot: place for place, slot in enumerate(self._arrivals or ())}
        ranking = torch.tensor([places.get(self._slots[key], len(places)) for key in grads], dtype=torch.int64)
        keys, self._young, self._arrivals = list(grads), False, None
        self._pack(grads, [keys[at] for at in self.channel.first(ranking).argsort(stable=True).tolist()])

    def _pack(self, grads: Gradients, order: Sequence[Hashable]) -> None:
        self._buckets = _packed(grads, order, self.channel)
        self._slots = {key: slot for bucket in self._buckets for key, slot in bucket.slots.items()}
        self._follow(grads)

    def _follow(self, grads: Gradients) -> None:
        self._followed = {}
        for key, slot in self._slots.items():
            copies = grads[key]
            if list(map(id, copies)) != list(map(id, slot.grads)):
                self._discard(slot)
                slot.grads = copies
            if len(copies) == 1 and copies[0].stype == "default":
                self._followed[id(copies[0])] = slot

    def _round(
        self, grads: Gradients, used: Collection[Hashable], scale: float, changed: bool
    ) -> tuple[list[Hashable] | None, float]:
        """Send what has not left. If any worker's weights have `changed`, that only keeps the workers in step."""
        channel, buckets, gone = self.channel, self._buckets, len(self._works)
        if not changed:
            self._follow(grads)
        outdated = [
            at < gone
            and (bucket.outdated or any(slot.holds is not (key in used) for key, slot in bucket.slots.items()))
            for at, bucket in enumerate(buckets)
        ]
        self._works += [self._send(bucket, () if changed else used) for bucket in buckets[gone:]]
        report = [scale if channel.rank == 0 else 0, changed, *outdated, *(key in used for key in self._slots)]
        status = torch.tensor(report, dtype=torch.float64)
        channel.wait(*self._works, channel.start_sum(status))
        self._works.clear()
        first_scale, any_changed, *counts = status.tolist()
        if any_changed:
            return None, scale
        again = [bucket for bucket, count in zip(buckets, counts, strict=False) if count]
        for bucket in again:
            for slot in bucket.slots.values():
                slot.holds = None
        channel.wait(*[self._send(bucket, used) for bucket in again])
        self.sent_again += len(again)
        return [key for key, count in zip(self._slots, counts[len(buckets) :], strict=True) if count], first_scale

    def _send(self, bucket: _Bucket, used: Collection[Hashable]) -> Any:
        for key, slot in bucket.slots.items():
            slot.fill(key in used)
        return self.channel.start_sum(bucket.flat)

    def _await(self, passes: Mapping[Hashable, int]) -> None:
        """Expect the next step to go as this one did."""
        self._eager, self._edited = not self._edited, False
        for bucket in self._buckets:
            bucket.outdated, bucket.awaited = False, 0
            for key, slot in bucket.slots.items():
                slot.passes, slot.expected, slot.holds = 0, passes[key], None
                bucket.awaited += slot.expected > 0 or id(slot.grads[0]) not in self._followed


def _observe(reference: weakref.ref[Reducer], leaves: Sequence[_tape.Leaf]) -> Callable[[], None] | None:
    reducer = reference()
    return None if reducer is None else reducer.begin_pass(leaves)


def _release(channel: Channel, under_way: Sequence[object]) -> None:
    channel.free = not under_way
