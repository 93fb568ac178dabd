"""Wording that the log, the report and the panel share."""

from collections.abc import Iterable


def frame_list(numbers: Iterable[int]) -> str:
    """Such as "frame 7", or "frames 1-3, 7"."""
    found = runs(numbers)
    return ("frame " if sum(map(len, found)) == 1 else "frames ") + ", ".join(map(span, found))


def runs(numbers: Iterable[int]) -> list[range]:
    """The unbroken stretches, in order."""
    found: list[range] = []
    for number in sorted(numbers):
        start = found.pop().start if found and number == found[-1].stop else number
        found.append(range(start, number + 1))
    return found


def span(run: range) -> str:
    return str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}"


def size_in_words(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.0f} MB"
