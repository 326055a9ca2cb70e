"""A Trainer's part in a run over several processes. All get the same sums, and each updates its own weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .._core.modes import using
from ..kvstore._base import KVStoreBase
from ..kvstore._distributed import Copies, Team, assign, follow_first
from ._parameter import WHEN_PLACED, Constant, Parameter


def _is_a_weight(param: Parameter) -> bool:
    return param._learns or param._is_frozen or isinstance(param, Constant)


class Workers:
    def __init__(self, team: Team, params: list[Parameter]) -> None:
        self.team = team
        self._params = params  # in an order of its own, since loading states may renumber the Trainer's
        self._unshared = list(params)
        self._has_summed = False  # since the last update
        # The first worker alone may have loaded or run the network, and so know shapes that the others still wait for.
        firsts, everyones = team.who_has([bool(param._arrays) for param in params])
        for number, param in enumerate(params):
            if not param._arrays:  # so that even the first forward pass has the first worker's values
                WHEN_PLACED[param] = functools.partial(team.hand_down, number)
        ahead = {number for number in range(len(params)) if firsts[number] and not everyones[number]}
        team.share([param.list_data() for number, param in enumerate(params) if param._arrays and number not in ahead])
        for number in sorted(ahead):
            if params[number]._arrays:
                team.hand_down(number, params[number].list_data())

    @staticmethod
    def of(store: KVStoreBase | None, params: list[Parameter]) -> Workers | None:
        team = Team.of(store)
        return None if team is None else Workers(team, params)

    def sum_gradients(self, scale: float) -> float:
        """Replace the gradients by their sums. Returns the first worker's `scale`, which keeps the weights equal."""
        leaves: dict[Any, list[Any]] = {
            number: [weight._step for weight in param._arrays.values()]
            for number, param in enumerate(self._params)
            if param._learns and param._arrays
        }
        used = {number for number, copies in leaves.items() if any(leaf.fresh for leaf in copies)}
        grads = {number: [leaf.grad for leaf in copies] for number, copies in leaves.items()}
        with using(recording=False):
            sums, scale = self.team.sum(grads, used, scale)
            for number, total in sums.items():
                for leaf in leaves[number]:
                    assign(leaf.grad, total)
                    leaf.fresh = True
            # Once more at their first step, as in MXNet: a program may load weights after it has made the Trainer.
            if ready := [param.list_data() for param in self._unshared if param._arrays]:
                self.team.share(ready)
                self._unshared = [param for param in self._unshared if not param._arrays]
        self._has_summed = True
        return scale

    def after_update(self, dump_states: Callable[[], bytes], load_states: Callable[[bytes], None]) -> None:
        """An update without a sum is a worker's own business. So is state, such as BatchNorm's statistics."""
        if self._has_summed:
            self._has_summed = False
            weights = [p.list_data() for p in self._params if p._arrays and _is_a_weight(p)]
            follow_first(self.team.channel, weights, self._arrays, dump_states, load_states)

    def _arrays(self) -> Copies:
        return [param.list_data() for param in self._params if param._arrays]
