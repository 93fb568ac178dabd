"""Each frame's matte at the plate's size: the user's own as it is, or the masks with a soft edge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from platelock.core.depth.edges import soft_edge
from platelock.formats.layers import Labels, write_png
from platelock.formats.plate import Plate
from platelock.formats.proxy import Proxy
from platelock.formats.side_input import SideInput
from platelock.stages.frames import path_of


@dataclass(frozen=True)
class Mattes:
    plate: Plate
    proxy: Proxy
    movers: Labels
    own: SideInput | None

    def with_images(self, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray | None]]:
        """The plate is decoded in one run, and only if something moves."""
        if self.own or not self.movers.read_kinds():
            return ((index, None) for index in indices)
        run, wanted = range(indices[0], indices[-1] + 1), set(indices)
        images = self.plate.frames(self.proxy.numbers[run.start : run.stop])
        return ((index, image) for index, image in zip(run, images, strict=True) if index in wanted)

    def write(self, frame: tuple[int, np.ndarray | None], folder: Path) -> None:
        (index, image), size = frame, self.proxy.plate_size
        if self.own:
            matte = cv2.convertScaleAbs(cv2.resize(self.own.matte(index), size), alpha=255)
        else:
            matte = np.zeros(size[::-1], np.uint8) if image is None else soft_edge(self.movers[index] > 0, image)
        (folder / "matte").mkdir()
        write_png(folder / path_of("matte", self.proxy.numbers[index]), matte)
