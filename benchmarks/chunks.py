"""Score a farm job in 4 chunks on 2 workers beside one process: python benchmarks/chunks.py [--shot NAME] [SETTINGS]

The exit code is 1 if the results differ. Needs ../shared.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import shots
from measure import PLATELOCK, judge

from support.farm import differences, run_job

FIGURES = ["ate_cm", "abs_rel", "abs_rel_movers", "edge_f1", "instability_pct"]
TOLERANCE = 1e-3  # two threads and one round the training's sums differently


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shot", default="tiny")
    arguments, settings = parser.parse_known_args()

    def platelock(command: str, output: Path, *options: str) -> Path:
        line: list[str | Path] = [PLATELOCK, command, shots.plate(arguments.shot), "-o", output, *options, *settings]
        return Path(subprocess.check_output(line, stderr=subprocess.DEVNULL, text=True).splitlines()[-1])

    def row(name: str, solve: Callable[[], Path]) -> Path:
        before, began = cpu_seconds(), time.perf_counter()
        result = solve()
        cost = [f"{time.perf_counter() - began:.0f}", f"{cpu_seconds() - before:.0f}"]
        scores = judge(result, shots.footage(arguments.shot))
        print("|", " | ".join([name, *(str(scores.get(figure)) for figure in FIGURES), *cost]), "|", flush=True)
        return result

    print("|", " | ".join(["Run", *FIGURES, "Seconds", "CPU-seconds"]), "|\n|" + " --- |" * (len(FIGURES) + 3))
    with TemporaryDirectory() as scratch:
        alone = row("One process", lambda: platelock("solve", Path(scratch, "alone"), "--threads", "2"))
        farm = row("4 chunks, 2 workers", lambda: run_job(platelock("farm", Path(scratch, "farm"), "--chunks", "4"), 2))
        apart = differences(alone, farm)
    print("\nDifferences on the worst frame:", apart)
    return int(not all(value <= TOLERANCE for value in apart.values()))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    sys.exit(main())
