"""Depth and confidence for every frame: the keyframes' set as its camera sees it, with the movers in front."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np

from platelock.contract.shot import coarse, coarse_step
from platelock.core.depth.arrays import Runner
from platelock.core.depth.edges import to_plate_size
from platelock.core.depth.rig import size_for
from platelock.formats.exr import write_depth
from platelock.formats.layers import Layer, Surfaces, read_png, write_png
from platelock.formats.numbered import frame_name
from platelock.stages.frames.movers import Movers
from platelock.stages.frames.static import set_at

VERSION = 9
_COVERED = 50.0  # of 255. A soft edge takes the mover's depth, since CG showing through an actor is the worse fault
_SHARPENED = 5.5  # times the pixels that depth was solved at; edges are not sure enough for more
_GLANCE = 640 * 360
_MOVER_CONFIDENCE = 0.4
_FILLED_CONFIDENCE = 0.15  # of depth that no second view confirms


def path_of(kind: str, number: int) -> str:
    """Where a frame's depth, matte or confidence lies, relative to shot.json."""
    return f"{kind}/{frame_name(kind, number, '.exr' if kind.endswith('depth') else '.png')}"


def kinds_for(plate_size: tuple[int, int]) -> list[str]:
    """The maps of a solved frame, beside its matte."""
    return ["confidence", "depth", *(["coarse_depth"] if coarse_step(*plate_size) > 1 else [])]


def write_maps(
    movers: Movers, depth: Surfaces, mattes: Path, unit: float, run: Runner, index: int, folder: Path
) -> None:
    """Depth, times `unit`, and confidence, under publish/; and the layer "glance", for the preview.

    Only what must be is computed at the plate's size.
    """
    rig, proxy = movers.pictures.rig, movers.pictures.proxy
    rectifier, number, size = rig.rectifiers[index], proxy.numbers[index], proxy.plate_size
    image = cv2.resize(proxy[index], _scaled(proxy.size, _SHARPENED * math.prod(rig.size)))
    disparity, weight = cv2.split(rectifier.unrectify(cv2.merge(set_at(rig, depth, index, run)), image.shape[1::-1]))
    radius = round(image.shape[1] / rig.size[0] + 0.4)
    disparity = run(to_plate_size, disparity.clip(rig.farthest), image, radius, size)
    sure = cv2.convertScaleAbs(weight, alpha=255 * (1 - _FILLED_CONFIDENCE), beta=255 * _FILLED_CONFIDENCE)
    confidence = cv2.resize(sure, size)
    if (in_front := movers.disparity(index)) is not None:
        covered = cv2.compare(read_png(mattes / path_of("matte", number)), np.array(_COVERED), cv2.CMP_GT)
        x, y, width, height = cv2.boundingRect(covered)
        if width:
            box = np.s_[y : y + height, x : x + width]
            inside = covered[box] > 0
            np.maximum(disparity[box], rectifier.unrectify(in_front, size, box), out=disparity[box], where=inside)
            confidence[box][inside] = round(255 * _MOVER_CONFIDENCE)
    glance = cv2.resize(
        disparity, _scaled(size, min(_GLANCE, 2 * math.prod(rig.size))), interpolation=cv2.INTER_NEAREST_EXACT
    )
    Layer(folder, "glance")[index] = (glance / np.float32(rig.farthest)).clip(max=6e4).astype(np.float16)
    planar = np.divide(np.float32(unit), disparity, out=disparity)
    folder /= "publish"
    for kind in kinds_for(size):
        (folder / kind).mkdir(parents=True)
    write_depth(folder / path_of("depth", number), planar)
    if coarse_step(*size) > 1:
        write_depth(folder / path_of("coarse_depth", number), coarse(planar))
    write_png(folder / path_of("confidence", number), confidence)


def _scaled(size: tuple[int, int], most_pixels: float) -> tuple[int, int]:
    return size if math.prod(size) <= most_pixels else size_for(size, most_pixels, 2)
