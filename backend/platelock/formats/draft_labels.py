"""Labels that are changed in place. Changes reach the files only with a checkpoint, so the two always agree."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from platelock.formats.checkpoint import Checkpoint
from platelock.formats.layers import Labels


class DraftLabels:
    def __init__(self, folder: Path) -> None:
        self.checkpoint, self._files = Checkpoint(folder, "labels"), Labels(folder)
        self._changed: dict[int, np.ndarray] = {}  # encoded

    def __getitem__(self, index: int) -> np.ndarray:
        if index in self._changed:
            return np.asarray(cv2.imdecode(self._changed[index], cv2.IMREAD_GRAYSCALE))
        return self._files[index]

    def __setitem__(self, index: int, labels: np.ndarray) -> None:
        self._changed[index] = cv2.imencode(".png", labels)[1]

    def resume(self) -> Any:
        """The state of the last commit, or None."""
        if not (saved := self.checkpoint.load()):
            return None
        state = json.loads(saved.pop("state").tobytes())
        self._changed = {int(index): encoded for index, encoded in saved.items()}
        self._flush()
        return state

    def commit(self, state: Any) -> None:
        changes = {str(index): encoded for index, encoded in self._changed.items()}
        self.checkpoint.save(state=np.frombuffer(json.dumps(state).encode(), np.uint8), **changes)
        self._flush()

    def _flush(self) -> None:
        for index, encoded in self._changed.items():
            self._files.path(index).write_bytes(encoded.tobytes())
        self._changed = {}
