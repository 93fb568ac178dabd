"""A movie of the plate beside its depth, and one frame of it for the report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from platelock.core.depth.rig import size_for
from platelock.formats.exr import read_depth
from platelock.formats.image import write_image
from platelock.formats.movie import join_movies, write_movie
from platelock.formats.proxy import Proxy

VERSION = 2
FILES = {"preview": "preview.mp4", "depth_picture": "depth.jpg"}
_PIXELS = 640 * 360
_REEL = 36  # frames that are encoded at a time
_COLOURS = cv2.applyColorMap(np.linspace(15, 240, 256).astype(np.uint8)[:, None], cv2.COLORMAP_TURBO)[..., ::-1].copy()


@dataclass(frozen=True)
class Preview:
    """Near is red and far is blue, on one scale for the whole shot, so that flicker shows. No depth is black."""

    proxy: Proxy
    depths: Sequence[Path | None]
    fps: tuple[int, int]

    @property
    def reels(self) -> range:
        """Each one's first frame."""
        return range(0, len(self.proxy), _REEL)

    def write_reel(self, first: int, folder: Path) -> None:
        pictures = map(self._picture, range(len(self.proxy))[first : first + _REEL])
        write_movie(folder / f"{first}.mp4", pictures, self.fps, preset="ultrafast", threads=1)

    def join(self, reels: Path, folder: Path) -> None:
        write_image(folder / FILES["depth_picture"], self._picture(self._solved[len(self._solved) // 2]))
        join_movies(folder / FILES["preview"], [reels / f"{first}.mp4" for first in self.reels])

    @cached_property
    def _solved(self) -> list[int]:
        return [index for index, path in enumerate(self.depths) if path]

    @cached_property
    def _far_and_near(self) -> list[float]:
        paths = filter(None, (self.depths[index] for index in self._solved[:: len(self._solved) // 10 + 1]))
        return np.quantile([1 / read_depth(path)[::8, ::8] for path in paths], [0.005, 0.995]).tolist()

    def _picture(self, index: int) -> np.ndarray:
        size = size_for(self.proxy.size, min(_PIXELS, self.proxy.size[0] * self.proxy.size[1]), 2)
        plate = cv2.resize(self.proxy[index], size)
        if not (path := self.depths[index]):
            return np.hstack([plate, 0 * plate])
        far, near = self._far_and_near
        level = cv2.convertScaleAbs((1 / read_depth(path) - far).clip(0), alpha=255 / (near - far + 1e-12))
        return np.hstack([plate, cv2.applyColorMap(cv2.resize(level, size), _COLOURS)])
