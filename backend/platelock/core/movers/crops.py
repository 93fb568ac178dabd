"""Show the segmenter only the parts of a frame that hold movers: small ones get its full detail, at a small cost."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import cv2
import numpy as np

from platelock.core.movers.detection import around

Cutter = Callable[[np.ndarray, np.ndarray], np.ndarray]  # an image and (N, 4) boxes, to (N, H, W) logits

_ENLARGEMENT = 2.5  # in area, since a segmenter's masks are coarser than its input
_LEAST_PIXELS = 40_000
_USUAL_MOST_PIXELS = 180_000


def working_pixels(size: tuple[int, int], most: float) -> float:
    """The area at which a crop of this size is worth segmenting."""
    return min(max(_ENLARGEMENT * size[0] * size[1], _LEAST_PIXELS) * max(most / _USUAL_MOST_PIXELS, 1), most)


def cut_in_crops(cut: Cutter, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, H, W) logits for (N, 4) boxes."""
    logits = np.full((len(boxes), *image.shape[:2]), -10, np.float32)
    for group in _groups(boxes, image.shape):
        rows, columns = _crop(boxes[group], image.shape)
        local = boxes[group] - [columns.start, rows.start] * 2
        for number, logit, box in zip(group, cut(image[rows, columns], local), local, strict=True):
            logits[number, rows, columns] = np.where((logit > 0) & ~_main_parts(logit > 0, box), -1, logit)
    return logits


def _groups(boxes: np.ndarray, shape: tuple[int, ...]) -> list[list[int]]:
    """Boxes share a crop wherever that is cheaper than one each."""

    def cost(group: list[int]) -> float:
        rows, columns = _crop(boxes[group], shape)
        return working_pixels((columns.stop - columns.start, rows.stop - rows.start), _USUAL_MOST_PIXELS)

    groups = [[number] for number in range(len(boxes))]
    while len(groups) > 1:
        saving, first, second = max((cost(a) + cost(b) - cost(a + b), a, b) for a, b in combinations(groups, 2))
        if saving <= 0:
            break
        groups = [first + second, *(group for group in groups if group not in (first, second))]
    return groups


def _crop(boxes: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, slice]:
    union = np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)]
    return around(union, 0.3 * (boxes[:, 2:] - boxes[:, :2]).max() + 8, shape)


def _main_parts(mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The mask without specks, and without what lies well outside its box."""
    near = np.zeros_like(mask, np.uint8)
    region = around(box, 0.15 * (box[2:] - box[:2]).max(), mask.shape)
    near[region] = mask[region]
    count, parts = cv2.connectedComponents(cv2.dilate(near, np.ones((5, 5))))
    areas = np.bincount(parts[near > 0], minlength=count)
    return (areas > 0.06 * areas.sum())[parts]
