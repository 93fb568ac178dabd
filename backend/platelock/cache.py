"""The disposable store of stage results, under DIR/cache/."""

from __future__ import annotations

import hashlib
import json
import shutil
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from platelock.contract.progress import Progress
from platelock.core.parallel import in_threads
from platelock.formats import manifest

T = TypeVar("T")

_MARKER = "complete.json"


@dataclass(frozen=True)
class Entry:
    key: str
    folder: Path


@dataclass(frozen=True)
class Task:
    """The part of a job that one farm node does."""

    name: str
    chunk: int = 0  # from 0
    chunks: int = 1


class TaskDone(Exception):
    """Ends the pipeline where the node's task ends."""


def key_of(*parts: Any) -> str:
    """A digest of JSON values and dataclasses, such as settings sections and other keys. No path goes in."""
    return hashlib.sha256(json.dumps(parts, default=asdict, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    root: Path
    task: Task | None = None

    def stage(self, name: str, depends_on: list[Any], build: Callable[[Path], None], progress: Progress) -> Entry:
        """Return a stage's folder, first calling `build` on it unless it is complete.

        `depends_on` holds the stage's version, its settings, its inputs' keys and its weights. An interrupted
        build finds its own files again, so it must overwrite them, or resume from a `Checkpoint`.
        """
        entry = self._entry(name, depends_on)
        folder, marker = entry.folder, entry.folder / _MARKER
        with waiting_lock(folder.with_suffix(".lock"), progress):
            if marker.exists():
                if manifest.holds(marker, folder):
                    progress.skip()
                    return entry
                progress.note(f"The cached {name} stage is damaged, and is computed again.")
                marker.unlink()
                shutil.rmtree(folder)
            folder.mkdir(exist_ok=True)
            progress.report(0.0)
            build(folder)
            manifest.write(marker, manifest.describe(folder))
        return entry

    def spread(
        self,
        name: str,
        depends_on: list[Any],
        items: Sequence[T],
        work: Callable[[T, Path], None],
        progress: Progress,
        threads: bool = True,
    ) -> Entry:
        """A stage of independent items, each of which `work` writes into an empty folder.

        It resumes by item. A task of the same name does only its chunk of them.
        """
        entry = self._entry(name, depends_on)
        records = entry.folder.with_suffix(".items")

        def do(number: int) -> None:
            record = records / f"{number}.json"
            if manifest.holds(record, entry.folder):
                return
            draft = records / uuid.uuid4().hex
            draft.mkdir()
            work(items[number], draft)
            files = manifest.describe(draft)
            for file in files:
                (entry.folder / file).parent.mkdir(parents=True, exist_ok=True)
                (draft / file).replace(entry.folder / file)
            manifest.write(record, files)
            shutil.rmtree(draft)

        def do_all(numbers: range) -> None:
            records.mkdir(exist_ok=True)
            for _ in progress.over((in_threads if threads else map)(do, numbers), len(numbers)):
                pass

        if self.task and self.task.name == name:
            chunk, chunks = self.task.chunk, self.task.chunks
            with waiting_lock(entry.folder.with_suffix(f".{chunk}.lock"), progress):
                do_all(range(len(items) * chunk // chunks, len(items) * (chunk + 1) // chunks))
            raise TaskDone
        return self.stage(name, depends_on, lambda folder: do_all(range(len(items))), progress)

    def end_of(self, task: str) -> None:
        if self.task and self.task.name == task:
            raise TaskDone

    def _entry(self, name: str, depends_on: list[Any]) -> Entry:
        self.root.mkdir(parents=True, exist_ok=True)
        key = key_of(name, depends_on)
        return Entry(key, self.root / f"{name}-{key}")


def waiting_lock(path: Path, progress: Progress) -> Any:
    """Take a lock that another job may hold, staying cancellable meanwhile. Use it in a `with`."""
    lock = FileLock(path)
    while True:
        try:
            return lock.acquire(timeout=0.5)
        except Timeout:
            progress.part(0, 0, "Waiting for another job").report(0.0)
