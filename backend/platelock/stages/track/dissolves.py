"""Find dissolves. Tracks creep through one, from the first shot's corners to the second's, so nothing seems to break.

What gives it away is that by the tracks the view has hardly moved, and yet nothing in it looks as it did.
"""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise, takewhile

import cv2
import numpy as np

from platelock.contract.progress import Progress
from platelock.core.cuts import look_alike
from platelock.core.sfm import patches
from platelock.core.sfm.descriptors import match
from platelock.core.sfm.observations import Observations
from platelock.formats.journal import Journal
from platelock.stages.track.follow import MIN_LINK
from platelock.stages.track.pictures import Pictures

Span = tuple[int, int]  # the first and the last frame, by index

_LONGEST = 96  # frames
_EVERY = 6  # frames between the starts that are tried
_IN_VIEW, _FEWEST = 0.5, 30  # the share and the number of its features that a frame must have in the other's view
_MOST_GROWTH = 1.5
_SAMPLE = 100  # tracks
_SAME_LOOK = 0.85  # correlation
_BY_CHANCE = (3, 6)  # the fewest and the most tracks that may find a look-alike in another shot
_IN_PLACE = 0.06  # of the picture's long side
_FAINT = 0.85  # of a feature's contrast; the other shot's detail adds to the half that a dissolve leaves
_FAINT_ENDS = 0.35  # of a dissolve's middle, on each side


def find_dissolves(pictures: Pictures, seen: Observations, journal: Journal, progress: Progress) -> list[Span]:
    views, count = _Views(pictures, seen), len(pictures)
    changes = filter(None, journal.each(views.change_from, range(0, count - 2, _EVERY), progress))
    found: list[Span] = []
    for before, after in sorted(changes, key=lambda change: change[1] - change[0]):  # the shortest is the sharpest
        if not any(before < last and first < after for first, last in found):
            margin = round(_FAINT_ENDS * (after - before))
            found.append((max(before + 1 - margin, 0), min(after - 1 + margin, count - 1)))
    return sorted(found)


def between(dissolves: list[Span], count: int) -> list[range]:
    """The shots that they join."""
    ends = zip([0, *(last + 1 for _, last in dissolves)], [*(first for first, _ in dissolves), count], strict=True)
    return [range(start, stop) for start, stop in ends if stop - start > 1]


class _Views:
    def __init__(self, pictures: Pictures, seen: Observations) -> None:
        self._pictures, self._seen, self._size = pictures, seen, pictures.proxy.size
        # How the picture as a whole has slid, turned and grown since the first frame; and how often that chain broke.
        self._moved, self._breaks = np.tile(np.eye(3), (len(pictures), 1, 1)), np.zeros(len(pictures), int)
        for before, after in pairwise(np.unique(seen.frame).tolist()):
            a, b = seen.shared(before, after)
            step = _similarity(a.xy, b.xy) if len(a) >= MIN_LINK else None
            if step is None:
                self._breaks[after:] += 1
            else:
                self._moved[after] = np.r_[step, [[0, 0, 1]]] @ self._moved[before]

    def change_from(self, first: int) -> Span | None:
        """The frames just before and after the picture is replaced, if that happens while this view lasts."""
        later = range(first + 2, min(first + _LONGEST, len(self._pictures)), 2)
        reached = list(takewhile(lambda frame: self._in_view(first, frame) and self._in_view(frame, first), later))
        if not reached or not self._unlike(first, reached[-1]):
            return None
        last = reached[bisect_left(reached, True, hi=len(reached) - 1, key=lambda frame: self._unlike(first, frame))]
        earlier = range(last - 1, first - 1, -1)
        first = earlier[bisect_left(earlier, True, hi=len(earlier) - 1, key=lambda frame: self._unlike(frame, last))]
        end, length = len(self._pictures) - 1, last - first
        # Blur, or something that passes the lens, gives the picture back, and plainly so.
        wider = [(max(first - out, 0), min(last + out, end)) for out in (0, 3, 9)]
        if not all(self._unlike(*pair, doubt=2) and not self._matched(*pair) for pair in wider):
            return None
        # Moving round things changes their look too, but only a blend fades the features of both sides.
        if self._faded(*wider[1]) > _FAINT:
            return None
        # Noise, smoke and water never stop changing.
        sides = [(max(first - length, 0), first), (last, min(last + length, end))]
        calm = [self._same_look(a, b)[0] >= MIN_LINK for a, b in sides if b - a > length / 2]
        return (first, last) if any(calm) or not calm else None

    def _carry(self, a: int, b: int) -> np.ndarray:
        """(2, 3) from one frame's pixels to the other's."""
        return (self._moved[b] @ np.linalg.inv(self._moved[a]))[:2]

    def _in_view(self, a: int, b: int) -> bool:
        carry = self._carry(a, b)
        xy = self._seen.at(a).xy @ carry[:, :2].T + carry[:, 2]
        inside = ((xy > 0) & (xy < self._size)).all(1).sum()
        joined = self._breaks[a] == self._breaks[b] and np.hypot(*carry[0, :2]) < _MOST_GROWTH
        return bool(joined and inside >= max(_FEWEST, _IN_VIEW * len(xy)))

    def _same_look(self, a: int, b: int) -> tuple[int, int]:
        """How many of a sample of the tracks that two frames share look the same in both, and the sample's size."""
        source, target = (each.xy[:: len(each) // _SAMPLE + 1] for each in self._seen.shared(a, b))
        if not len(source):
            return 0, 0
        start = np.concatenate([np.tile(self._carry(a, b)[:, :2], (len(target), 1, 1)), target[..., None]], axis=2)
        known = patches.cut(self._pictures[a].smooth, source)
        warp, correlation = patches.align(known, self._pictures[b].smooth, start)
        same = (correlation > _SAME_LOOK) & (np.linalg.norm(warp[:, :, 2] - target, axis=1) < 2)
        return int(same.sum()), len(source)

    def _unlike(self, a: int, b: int, doubt: float = 1.0) -> bool:
        """By the tracks that they share or, where blur has left few of those, by the whole picture."""
        same, shared = self._same_look(a, b)
        if same > doubt * np.clip(0.25 * shared, *_BY_CHANCE):
            return False
        if shared >= _FEWEST:
            return True
        before, after, carry = self._pictures[a], self._pictures[b], self._carry(a, b)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        x, y, width, height = cv2.boundingRect(cv2.warpAffine(after.usable, carry, self._size, flags=flags))
        aligned = cv2.warpAffine(after.grey, carry, self._size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        both = np.s_[y : y + height, x : x + width]
        return not (width and look_alike(before.grey[both], aligned[both]))

    def _faded(self, first: int, last: int) -> float:
        """The share of their contrast that the features of both frames have half way between them."""
        shares = []
        for end in first, last:
            own, later = self._seen.shared(end, (first + last) // 2)
            if len(own):
                full, left = (patches.contrast(self._pictures[each.frame[0]].smooth, each.xy) for each in (own, later))
                shares.append(np.median(left / full))
        return float(np.mean(shares)) if shares else 0.0

    def _matched(self, a: int, b: int) -> bool:
        """Whether descriptors find the same things where the tracks put them."""
        before, after, carry = self._pictures[a].described, self._pictures[b].described, self._carry(a, b)
        rows_a, rows_b = match(before, after).T
        gaps = np.linalg.norm(before.xy[rows_a] @ carry[:, :2].T + carry[:, 2] - after.xy[rows_b], axis=1)
        return bool(np.count_nonzero(gaps < _IN_PLACE * max(self._size)) > max(MIN_LINK, 0.4 * len(gaps)))


def _similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    return cv2.estimateAffinePartial2D(source, target, method=cv2.LMEDS, maxIters=30, refineIters=3)[0]
