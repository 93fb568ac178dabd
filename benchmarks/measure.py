"""What a command costs, and how good its result is. Linux only."""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGKILL

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"  # the test footage, the judge and the peers
PLATELOCK = Path(sys.executable).with_name("platelock")

sys.path.insert(0, str(ROOT / "tests"))  # for `support`

_SAMPLE_S = 0.05


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gb: float  # resident at one time, in the process and all its descendants
    exit_code: int
    output: str  # stdout and stderr


def run(command: Sequence[str | Path], env: Mapping[str, str] | None = None, limit_s: float = float("inf")) -> Cost:
    """`env` is added to ours. Past the limit the command is killed, with all that it started."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started, peak_kb = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **(env or {})})
        ended, family = os.pidfd_open(process.pid), {process.pid}
        try:
            while not select.select([ended], [], [], _SAMPLE_S)[0] and time.perf_counter() - started < limit_s:
                # For a moment a new child shows its parent's memory as its own, so it counts from its second sample.
                before, family = family, set(_family(process.pid))
                peak_kb = max(peak_kb, _resident_kb(family & before))
        finally:
            os.close(ended)
            for pid in list(_family(process.pid)):
                with suppress(ProcessLookupError):
                    os.kill(pid, SIGKILL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        log.seek(0)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_kb * 1024 / 1e9, process.returncode, log.read())


def judge(shot_json: Path, footage: Path) -> dict[str, float]:
    """The outside judge's figures. `footage` is a shot's folder, or a clip without truth."""
    return json.loads(subprocess.check_output([sys.executable, SHARED / "tools/score.py", shot_json, footage]))


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):  # it has ended meanwhile
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(int(child))


def _resident_kb(family: set[int]) -> int:
    """The family's sum now, or one member's own high-water mark, which no sampling can miss."""
    now, highest = 0, 0
    for member in family:
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{member}/status").read_text()
            resident, high = (int(status.partition(f"{name}:")[2].split()[0]) for name in ("VmRSS", "VmHWM"))
            now, highest = now + resident, max(highest, high)
    return max(now, highest)
