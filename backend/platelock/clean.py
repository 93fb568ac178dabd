"""Free an output folder's cache. Results, farm jobs and whatever else the user keeps there stay."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from pathlib import Path

from platelock.contract.errors import BadInput, PlatelockError
from platelock.contract.progress import Progress
from platelock.pipeline.claim import gate, is_claimed, jobs_folder
from platelock.stages.publish import DRAFTS

_ENTRY = re.compile(r"[a-z_]+-[0-9a-f]{16}(\..*)?|publish\.lock")


def clean(folder: Path) -> int:
    """Returns the bytes freed. A batch's folder stands for all its shots."""
    if not folder.is_dir():
        raise BadInput(f"There is no folder {folder}.", "Give the folder that -o named.")
    patterns = ["cache", "*/cache", "*/*/cache"] if (folder / "batch.json").is_file() else ["cache"]
    outputs = [cache.parent for pattern in patterns for cache in folder.glob(pattern) if _is_ours(cache)]
    if not outputs and not any(folder.glob("v*/shot.json")) and not (folder / "batch.json").is_file():
        raise BadInput(f"{folder} holds no Platelock results or cache.", "Give the folder that -o named.")
    return sum(map(_clean, outputs))


def _is_ours(cache: Path) -> bool:
    """Other programs keep folders called cache too, and some name their entries as we do."""
    return jobs_folder(cache.parent).is_dir() or any(cache.glob("footage-*/proxy.json"))


def _clean(output: Path) -> int:
    cache = output / "cache"
    with gate(output, Progress()):
        if is_claimed(output):
            raise PlatelockError(f"A job is running in {output}, so its cache was kept.", "Clean when it has ended.")
        ours = [*output.glob(DRAFTS), *(path for path in cache.iterdir() if _ENTRY.fullmatch(path.name))]
        freed = sum(map(_remove, ours))
        shutil.rmtree(jobs_folder(output), ignore_errors=True)  # Windows keeps the gate, which is open
        with suppress(OSError):  # it holds something else, or is a link to another disk
            cache.rmdir()
    return freed


def _remove(path: Path) -> int:
    """A link goes, and what it leads to stays."""
    if path.is_symlink() or not path.is_dir():
        size = path.lstat().st_size
        path.unlink()
        return size
    size = sum(map(_remove, list(path.iterdir())))
    path.rmdir()
    return size
