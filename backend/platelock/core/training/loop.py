"""The one training loop."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from platelock.contract.settings.training import TrainingSettings
from platelock.core.training.objective import Pairs, total_loss


def train(network: nn.Module, batches: Iterable[Pairs], steps: int, settings: TrainingSettings) -> None:
    """Adam, with a short warm-up and a steady fall to zero. Parameters under `prior` have a rate of their own."""
    own, pretrained = (
        [weights for name, weights in network.named_parameters() if name.startswith("prior.") == wanted]
        for wanted in (False, True)
    )
    groups: list[dict[str, Any]] = [{"params": own}, {"params": pretrained, "lr": settings.prior_learning_rate}]
    optimiser = torch.optim.Adam(groups, settings.learning_rate, betas=(0.9, 0.99), foreach=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 5, 1 - step / max(steps, 1)))
    for pairs in batches:
        optimiser.zero_grad()
        total_loss(network(pairs.frames), pairs, settings).backward()
        nn.utils.clip_grad_norm_(own + pretrained, 10)
        optimiser.step()
        schedule.step()
