"""One batch's forward and backward passes: plain, or replayed on a GPU."""

from functools import lru_cache
from typing import Any

import torch
from crdcgan.training.objective import Objective, weighted_sum
from crdcgan.training.replay import Replayed
from crdcgan.training.state import TrainingState
from torch import Tensor

from crdcgan.seeds import derive_seed


class Gradients:
    def __init__(self, state: TrainingState, objective: Objective) -> None:
        self.state, self.objective = state, objective
        self.replayed = Replayed(self._from_tensors, objective.precision.device) if objective.replays else None
        self._prepared = lru_cache(maxsize=1)(self._batch)

    def add(self, number: int, following: int) -> dict[str, float]:
        """Adds batch `number`'s gradients to both players' weights, and returns their unweighted loss terms."""
        if self.replayed:
            names, values = self.replayed(*self._prepared(number))
            self._prepared(following)  # while the GPU works
        else:
            names, values = self.backward(self._batch(number))
        return dict(zip(names, values.tolist(), strict=True))

    def backward(self, batch: Any) -> tuple[list[str], Tensor]:
        settings, logged = self.state.settings, dict[str, Tensor]()
        players = zip(("generator", "discriminator"), self.objective.losses(batch), self.state.trained, strict=True)
        for player, terms, weights in reversed(list(players)):
            loss = weighted_sum(terms, settings.losses) / settings.batch.accumulation
            loss.backward(inputs=weights, retain_graph=player == "discriminator")
            logged |= {f"{player}/{name}": term.detach().float() for name, term in terms.items()}
        return list(logged), torch.stack(list(logged.values()))

    def _batch(self, number: int) -> Any:
        # Each batch has its own random stream, so a checkpoint needs no generator states.
        torch.manual_seed(derive_seed(self.state.settings.seed, "batch", len(self.state.model.config.runs), number))
        batch = self.objective.batch(number)
        self._kind = type(batch)
        return batch

    def _from_tensors(self, *tensors: Tensor) -> tuple[list[str], Tensor]:
        return self.backward(self._kind(*tensors))
