"""Notice that a user's file was replaced while the job reads it, before its pixels are cached as the old file's."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from platelock.contract.errors import BadInput


class Stamps:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._stamps = {path: _stamp(path) for path in paths}

    def require_unchanged(self, path: Path) -> None:
        """Call it after reading from the file, and before using what was read."""
        if _stamp(path) != self._stamps[path]:
            raise replaced(path)


def replaced(path: Path) -> BadInput:
    return BadInput(f"{path} was changed or removed while the job ran.", "Solve again, to use it as it is now.")


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        facts = path.stat()
    except FileNotFoundError:
        return None
    return facts.st_size, facts.st_mtime_ns
