"""Resume a computation that has many steps and branches: run it again, and read back the steps that were done."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from types import GenericAlias, UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from platelock.contract.progress import Progress
from platelock.core.parallel import for_each
from platelock.formats.checkpoint import Checkpoint

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_ITEMS_PER_STEP = 50


class Journal:
    """Steps are known by their order, so the computation must be repeatable, and a step count only by what it returns.

    Results are arrays, plain values, and lists, tuples and dataclasses of those. They are read back by the
    function's return annotation. Steps may hold steps of their own. With no folder, nothing is kept.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._count = folder, 0

    def step(self, work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        return self._once(get_type_hints(work)["return"], partial(work, *args, **kwargs))

    def each(self, work: Callable[[T], R], items: Sequence[T], progress: Progress) -> Iterator[R]:
        """Like `for_each`, for items too small to be a step each."""
        kind = GenericAlias(list, get_type_hints(work)["return"])
        for start in range(0, len(items), _ITEMS_PER_STEP):
            stop = start + _ITEMS_PER_STEP
            span = progress.part(start / len(items), stop / len(items))
            yield from self._once(kind, partial(for_each, work, items[start:stop], span))

    def _once(self, kind: Any, work: Callable[[], R]) -> R:
        if self._folder is None:
            return work()
        folder, count = self._folder, self._count + 1
        self._folder, self._count = folder / str(count), 0
        try:
            record = Checkpoint(folder, str(count))
            if (arrays := record.load()) is not None:
                return unpacked(kind, arrays)
            result = work()
            folder.mkdir(parents=True, exist_ok=True)
            record.save(**packed(result))
            shutil.rmtree(self._folder, ignore_errors=True)
            return result
        finally:
            self._folder, self._count = folder, count


def packed(value: Any) -> dict[str, Any]:
    """The arrays of an npz file, one of which holds the rest as JSON."""
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return name
        return [getattr(value, entry.name) for entry in fields(value)] if is_dataclass(value) else value.item()

    return {"shape": np.array(json.dumps(value, default=plain))} | arrays


def unpacked(kind: Any, arrays: Any) -> Any:
    def typed(kind: Any, plain: Any) -> Any:
        origin, inner = get_origin(kind), get_args(kind)
        if plain is None:
            return None
        if origin is UnionType:
            return typed(inner[0], plain)
        if origin in (list, tuple):
            return origin(map(typed, repeat(inner[0]) if origin is list or ... in inner else inner, plain))
        if is_dataclass(kind) and isinstance(kind, type):
            return kind(*map(typed, get_type_hints(kind).values(), plain))
        return arrays[plain] if kind is np.ndarray else plain

    return typed(kind, json.loads(str(arrays["shape"])))
