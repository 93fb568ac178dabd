"""Train the refiner on the keyframes, and apply it to them."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from platelock.contract.errors import PlatelockError
from platelock.contract.progress import Progress
from platelock.contract.settings.training import TrainingSettings
from platelock.core.training.loop import train
from platelock.formats.layers import Surfaces
from platelock.models.prior import Prior
from platelock.models.refiner import Refiner
from platelock.stages.train.data import Dataset
from platelock.stages.train.inputs import Inputs


def refine(
    inputs: Inputs, settings: TrainingSettings, device: torch.device, into: Surfaces, progress: Progress
) -> None:
    rig = inputs.pictures.rig
    keys = range(len(rig.keyframes))
    network, data = prepare(inputs, settings, device)
    passes = 2 if settings.below_ground_pass and rig.has_solid_floor else 1
    train(network, progress.part(0, 0.9 / passes).over(data.batches(), data.steps), data.steps, settings)
    if passes == 2:
        for key in keys:
            data.drop_below_floor(key, _predict(network, data, key))
        network = prepare(inputs, settings, device)[0]
        train(network, progress.part(0.45, 0.9).over(data.batches(), data.steps), data.steps, settings)
    for key in progress.part(0.9, 1).over(keys, len(keys)):
        start, weight, _ = inputs.start[key]
        # The network works at a smaller size. Only its correction is enlarged, so the start's edges stay sharp.
        correction = (
            _predict(network, data, key) * data.unit / cv2.resize(start, data.size, interpolation=cv2.INTER_AREA)
        )
        into[key] = (start * cv2.resize(correction, rig.size)).clip(rig.farthest), weight


def prepare(inputs: Inputs, settings: TrainingSettings, device: torch.device) -> tuple[Refiner, Dataset]:
    prior = None
    if settings.tune_prior and inputs.prior_weights:
        prior = Prior(inputs.prior_weights, device, inputs.prior_megapixels).requires_grad_(True)
    torch.manual_seed(0)
    network = Refiner(settings, len(inputs.features[0]) if 0 in inputs.features else 0, prior).to(device)
    return network, Dataset(inputs, settings, device, prior.input_size(inputs.pictures.proxy.size) if prior else None)


@torch.no_grad()
def _predict(network: Refiner, data: Dataset, key: int) -> np.ndarray:
    disparity = network(data.frames([key]))[0, 0].cpu().numpy()
    if not np.isfinite(disparity).all():
        raise PlatelockError("Training diverged.", "Lower training.learning_rate, and solve again.")
    return disparity
