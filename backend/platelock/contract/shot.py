"""A result: shot.json and the tracks beside it. docs/result-format.md describes each key."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from platelock.contract.errors import BadInput

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Frame:
    """One frame of the plate. An unsolved frame has no camera. Paths are relative to shot.json."""

    frame: int
    solved: bool
    T_world_camera: np.ndarray | None = None  # (4, 4); camera x right, y down, z forward
    K: np.ndarray | None = None  # (3, 3) in plate pixels, the first pixel's centre at (0.5, 0.5)
    distortion: np.ndarray | None = None  # OpenCV's k1, k2, p1, p2, k3
    error_px: float | None = None  # on tracks that the solve did not use
    weak: bool = False
    depth: str | None = None
    matte: str | None = None
    confidence: str | None = None
    coarse_depth: str | None = None  # `coarse(depth)`, for a viewport; only where `coarse_step` is over one


@dataclass(frozen=True)
class Shot:
    width: int
    height: int
    fps: tuple[int, int]
    frames: list[Frame]
    plate: dict[str, Any] = field(default_factory=dict)  # where the footage is, and how to show it
    motion: str = "free"  # free, tripod or locked; only a free camera has parallax
    kind: str = ""  # the kind of shot, in words
    focal_source: str = "solved"  # solved, user, metadata or assumed
    sensor_width_mm: float = 36.0  # along the plate's long side
    readout: float = 0.0  # from the top row to the bottom one, in frames
    floor_found: bool = False
    scale_source: str = "assumed"  # assumed, or what made the units metres
    error_px: float | None = None
    verdict: str = ""
    notes: list[str] = field(default_factory=list)
    far_depth: float | None = None  # the depth given to the sky
    models: dict[str, str] = field(default_factory=dict)  # by role
    figures: dict[str, float] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # tracks, sparse_points, dense_points, preview, report, ...
    job: str = ""  # the key of the job that published this

    def save(self, path: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **vars(self), "frames": [vars(frame) for frame in self.frames]}
        path.write_text(json.dumps(content, default=lambda array: array.tolist(), allow_nan=False), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Shot:
        return cls.parse(read_json(path), path)

    @classmethod
    def parse(cls, content: Any, path: Path) -> Shot:
        """The second half of `load`, for a caller that must not block for long."""
        with _reading(path):
            if content["format_version"] > FORMAT_VERSION:
                raise BadInput(f"{path} was written by a newer Platelock.", "Update Platelock to open it.")
            frames = [_frame(entry) for entry in content["frames"]]
            return cls(**_known(cls, content | {"frames": frames, "fps": tuple(content["fps"])}))

    def scaled(self, factor: float) -> Shot:
        """The same cameras in a world that is `factor` times the size."""
        stretch = np.ones((4, 4))
        stretch[:3, 3] = factor
        frames = [
            frame if frame.T_world_camera is None else replace(frame, T_world_camera=frame.T_world_camera * stretch)
            for frame in self.frames
        ]
        return replace(self, frames=frames)


@dataclass(frozen=True)
class Tracks:
    """The solved points, and where the plate shows them. Without parallax they lie at an arbitrary distance."""

    points: np.ndarray  # (P, 3) in the world
    colours: np.ndarray  # (P, 3) uint8 sRGB
    frame_index: np.ndarray  # (O,) into Shot.frames, ascending
    point_index: np.ndarray  # (O,) into points
    pixels: np.ndarray  # (O, 2) on the distorted plate
    error_px: np.ndarray  # (O,)

    def rows(self, first: int, last: int) -> slice:
        """Of the frames from one index to the other. Matching the type spares numpy from converting every row."""
        return slice(*np.searchsorted(self.frame_index, np.array([first, last + 1], self.frame_index.dtype)))

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Tracks:
        try:
            with np.load(path) as arrays:
                return cls(**_known(cls, arrays))
        except (BadZipFile, ValueError, EOFError) as error:
            raise BadInput(f"{path} is damaged.", "Copy the result again, or solve again.") from error


def coarse_step(width: int, height: int) -> int:
    """Plate pixels between the samples of a coarse depth, which unpacks fast enough for playback."""
    return max(max(width, height) // 480, 1)


def coarse(depth: np.ndarray) -> np.ndarray:
    step = coarse_step(*depth.shape[::-1])
    return np.ascontiguousarray(depth[step // 2 :: step, step // 2 :: step])


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Choose a result's shot.json.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is not a Platelock result.", "Choose the shot.json in a v001 folder.") from error


def _known(kind: Any, content: Any) -> dict[str, Any]:
    return {name: content[name] for name in kind.__dataclass_fields__ if name in content}


def _frame(entry: dict[str, Any]) -> Frame:
    shapes = {"T_world_camera": (4, 4), "K": (3, 3), "distortion": (5,)}
    camera = {
        key: np.array(entry[key], float).reshape(shape) if entry["solved"] else None for key, shape in shapes.items()
    }
    return Frame(**_known(Frame, entry | camera))
