"""One part of the benchmark, on one shot."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import measure
import shots

Row = dict[str, Any]

_SHOWN_OF_FAILURE = 3000  # characters


class Failed(Exception):
    """The part's command failed. Its one argument is the row that says so."""


@dataclass
class Trial:
    shot: str
    scratch: Path  # empty at the start, and deleted at the end
    bpy: str  # "45" or "52"
    limit_s: float
    output: str = field(default="", init=False)  # of the last command

    @property
    def plate(self) -> Path:
        return shots.plate(self.shot)

    def run(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None, exit_code: int = 0) -> Row:
        cost = measure.run(command, env, self.limit_s)
        self.output = cost.output
        row: Row = {"seconds": cost.seconds, "cpu_seconds": cost.cpu_seconds, "peak_gb": cost.peak_gb}
        if cost.seconds >= self.limit_s:
            raise Failed(row | {"failure": "Stopped at the time limit"})
        if cost.exit_code != exit_code:
            print(cost.output[-_SHOWN_OF_FAILURE:], file=sys.stderr)
            last_words = cost.output.strip().rpartition("\n")[2]
            raise Failed(row | {"failure": f"Exit code {cost.exit_code}: {last_words}"})
        return row

    def judged(self, shot_json: Path) -> Row:
        try:
            return measure.judge(shot_json, shots.footage(self.shot))
        except CalledProcessError:
            return {"failure": "The judge refused the result"}
