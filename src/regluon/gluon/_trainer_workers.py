"""A Trainer's part in a run over several processes. All get the same sums, and each updates its own weights."""

from __future__ import annotations

import functools
from typing import Any

from .._core.modes import using
from ..kvstore._distributed import Team, assign
from ._parameter import WHEN_PLACED, Parameter


class Workers:
    def __init__(self, team: Team, params: list[Parameter]) -> None:
        self.team = team
        self._params = params  # in an order of its own, since loading states may renumber the Trainer's
        self._unshared = list(params)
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
    def of(store: Any, params: list[Parameter]) -> Workers | None:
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
        return scale
