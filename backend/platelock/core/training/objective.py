"""One batch of pairs, and the weighted sum of every loss on it."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor

from platelock.contract.settings.training import TrainingSettings
from platelock.core.training import losses


@dataclass(frozen=True)
class Frames:
    """Maps are (B, 1, H, W) unless noted. Disparity is in units of the shot's typical one."""

    image: Tensor  # (B, 3, H, W), from 0 to 1
    start: Tensor  # the disparity that the network corrects
    weight: Tensor  # how sure stereo is of it
    static: Tensor
    shape: Tensor  # the prior, bent onto the start; the start itself if there is none
    measured: Tensor  # solved points and the user's sparse depth, and zero between them
    hint: Tensor  # a random sample of all that is measured
    features: Tensor | None = None  # (B, C, h, w) from the frozen prior
    prior_input: Tensor | None = None  # (B, 3, h, w), when the prior is tuned
    prior_output: Tensor | None = None  # its disparity before tuning


@dataclass(frozen=True)
class Pairs:
    """The second half of the frames are the partners of the first half, and the other way round."""

    frames: Frames
    flow: Tensor  # (B, 2, H, W)
    valid: Tensor
    towards: Tensor  # (B, 3, 4)
    focal: Tensor  # (B, 1, 1, 1) in pixels
    ranked: Tensor | None = None  # (B, 2, N)


def total_loss(disparity: Tensor, pairs: Pairs, weights: TrainingSettings) -> Tensor:
    frames, log_disparity = pairs.frames, disparity.log()
    landed, expected = losses.reproject(disparity, pairs.towards)
    flowed = losses.pixel_grid(disparity) + pairs.flow
    norm = losses.berhu if weights.evidence_norm == "berhu" else Tensor.abs

    def partner(values: Tensor) -> Tensor:
        return values.roll(len(values) // 2, 0)

    def photometric() -> Tensor:
        seen = (
            (landed.amin(1, True) > 0) & (landed[:, :1] < landed.shape[3] - 1) & (landed[:, 1:] < landed.shape[2] - 1)
        )
        static = frames.static * losses.look_up(partner(frames.static), landed.detach())
        grey = frames.image.mean(1, keepdim=True)
        return losses.photometric_loss(grey, partner(grey), landed, seen * static)

    def ranking() -> Tensor:
        assert pairs.ranked is not None
        return losses.ranking_loss(log_disparity, frames.shape.log(), pairs.ranked)

    terms = [
        (weights.spatial, lambda: losses.spatial_loss(landed, flowed, pairs.valid)),
        (
            weights.disparity,
            lambda: losses.disparity_loss(expected, partner(disparity), flowed, pairs.valid, pairs.focal),
        ),
        (
            weights.evidence,
            lambda: losses.weighted_mean(norm((disparity - frames.start) * frames.weight), frames.static),
        ),
        (
            weights.reprojected_distance,
            lambda: losses.reprojected_distance_loss(landed, frames.measured, pairs.towards),
        ),
        (weights.photometric, photometric),
        (weights.ranking, ranking),
        (weights.gradient, lambda: losses.gradient_loss(log_disparity, frames.start.log())),
    ]
    return sum((weight * term() for weight, term in terms if weight), start=0 * log_disparity.mean())
