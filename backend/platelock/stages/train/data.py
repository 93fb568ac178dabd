"""Keyframes and their flow, read from the cache at training size, as batches of tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np
import torch

from platelock.contract.settings.training import TrainingSettings
from platelock.core.depth.fill import bent_onto
from platelock.core.depth.rectify import Rectifier
from platelock.core.depth.relative import without_movers
from platelock.core.depth.rig import size_for
from platelock.core.depth.view import over_pixels
from platelock.core.training.objective import Frames, Pairs
from platelock.core.training.sampling import bernoulli, ranking_pairs
from platelock.models.refiner import STRIDE
from platelock.models.runtime import imagenet_batch
from platelock.stages.train.inputs import Inputs

_HINTS = 500
_RANKED = 1000
_HELD_BYTES = 400e6


@dataclass
class Dataset:
    inputs: Inputs
    settings: TrainingSettings
    device: torch.device
    prior_size: tuple[int, int] | None = None  # of the prior's input, when it is tuned
    sunken: dict[int, np.ndarray] = field(default_factory=dict)  # by key: packed bits of the samples to drop

    def __post_init__(self) -> None:
        self.rig = rig = self.inputs.pictures.rig
        self.size = size_for(rig.size, self.settings.megapixels * 1e6, STRIDE)
        self.views = [view.resized(self.size) for view in rig.key_views]
        self.unit = float(np.median(list(rig.typical.values())))
        self.pairs = [(first, second) for first, second in self.inputs.flow.pairs() if first < second]
        self.random = np.random.default_rng(0)
        self._maps = lru_cache(int(_HELD_BYTES / (60 * np.prod(self.size))) + 1)(self._read_maps)

    @property
    def steps(self) -> int:
        return self.settings.epochs * -(-len(self.pairs) // self.settings.pairs_per_batch)

    def batches(self) -> Iterator[Pairs]:
        for _ in range(self.settings.epochs):
            order = self.random.permutation(self.pairs).tolist()
            for first in range(0, len(order), self.settings.pairs_per_batch):
                yield self.batch(order[first : first + self.settings.pairs_per_batch])

    def batch(self, pairs: Sequence[Sequence[int]]) -> Pairs:
        ways = [(first, second) for first, second in pairs] + [(second, first) for first, second in pairs]
        keys = [key for key, _ in ways]
        flow = self._tensor([self._flow(way) for way in ways])
        towards = [
            np.column_stack(self.views[key].towards(self.views[other])) * [1, 1, 1, self.unit] for key, other in ways
        ]
        focal = [np.full((1, 1, 1), self.views[key].K[0, 0]) for key in keys]
        ranked = None
        if self.settings.ranking:
            chosen = [
                ranking_pairs(maps["image"].mean(0), maps["static"][0] < 0.5, _RANKED, self.random)
                for maps in map(self._maps, keys)
            ]
            ranked = torch.from_numpy(np.stack(chosen)).to(self.device)
        return Pairs(self.frames(keys), flow[:, :2], flow[:, 2:], self._tensor(towards), self._tensor(focal), ranked)

    def frames(self, keys: Sequence[int]) -> Frames:
        maps = [self._maps(key) for key in keys]
        hints = [each["measured"] * bernoulli(each["measured"] > 0, _HINTS, self.random) for each in maps]
        return Frames(
            **{name: self._tensor([each[name] for each in maps]) for name in maps[0]}, hint=self._tensor(hints)
        )

    def drop_below_floor(self, key: int, disparity: np.ndarray) -> None:
        """PackNet-SG: a sample that training put under the floor was moving, or a reflection."""
        self.sunken[key] = np.packbits(disparity < 0.9 * self._floor(key))
        self._maps.cache_clear()

    def _floor(self, key: int) -> np.ndarray:
        return over_pixels(self.views[key].floor_plane(), self.size) / np.float32(self.unit)

    def _kept(self, key: int) -> np.ndarray:
        if key not in self.sunken:
            return np.ones(self.size[::-1], bool)
        return np.unpackbits(self.sunken[key]).reshape(self.size[::-1]) == 0

    def _flow(self, way: tuple[int, int]) -> np.ndarray:
        stored = self.inputs.flow[way]
        x, y, valid = (cv2.resize(each, self.size) for each in stored)
        scale_x, scale_y = np.divide(self.size, stored.shape[:0:-1])
        return np.stack([x * scale_x, y * scale_y, (valid > 0.99) & self._kept(way[0])])

    def _read_maps(self, key: int) -> dict[str, np.ndarray]:
        inputs, index = self.inputs, self.rig.keyframes[key]
        picture, (start, weight, _) = inputs.pictures.key(key), inputs.start[key]
        shape = start
        if key in inputs.prior:
            shape = bent_onto(without_movers(inputs.prior[key], picture.static), start, weight + np.float32(1e-3))
        kept = self._kept(key)
        maps = {
            "start": np.where(kept, self._shrunk(start) / self.unit, self._floor(key).clip(1e-3)),
            "weight": self._shrunk(weight) * kept,
            "static": self._shrunk(picture.static.astype(np.float32)) > 0.99,
            "shape": self._shrunk(shape).clip(self.rig.farthest) / self.unit,
            "measured": self._measured(key) / self.unit * kept,
        }
        maps = {name: values.astype(np.float32)[None] for name, values in maps.items()}
        maps["image"] = self._shrunk(picture.image).transpose(2, 0, 1) / np.float32(255)
        if self.prior_size:
            image = Rectifier.of(self.rig.shot, index, self.prior_size).rectify(inputs.pictures.proxy[index])
            maps["prior_input"] = imagenet_batch(image, self.prior_size, torch.device("cpu"))[0].numpy()
            if key in inputs.prior:
                maps["prior_output"] = self._shrunk(inputs.prior[key])[None]
        elif key in inputs.features:
            maps["features"] = inputs.features[key]
        return maps

    def _measured(self, key: int) -> np.ndarray:
        index, measured = self.rig.keyframes[key], np.zeros(self.size[::-1], np.float32)
        points = [self.rig.points_seen(index)] if self.rig.has_parallax else []
        points += [self.inputs.measured[index]] if index in self.inputs.measured else []
        for each in points:
            pixels, disparity = self.views[key].project(each)
            x, y = np.rint(pixels[disparity > 0]).astype(int).T
            measured[y, x] = disparity[disparity > 0]
        return measured

    def _shrunk(self, values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, self.size, interpolation=cv2.INTER_AREA)

    def _tensor(self, arrays: Sequence[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.stack(arrays)).float().to(self.device)
