"""From a path as Blender stores it to the file that it means."""

from __future__ import annotations

from pathlib import Path

import bpy


def absolute(path: str | Path, start: Path | None = None) -> Path:
    """Only a file's folder is resolved: a frame that is a link keeps its own number and neighbours."""
    whole = Path(bpy.path.abspath(str(path), start=start)).expanduser()
    return whole.resolve() if whole.is_dir() else whole.parent.resolve() / whole.name
