"""The rows as Markdown: solves with their accuracy, everything else, and the ratios between them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from statistics import geometric_mean

from trial import Row

Rows = dict[tuple[str, str], Row]  # by shot and part

_COST = {"Seconds": "seconds", "CPU s": "cpu_seconds", "Peak GB": "peak_gb"}
_ACCURACY = {
    "Solved %": "solved_pct",
    "Error px": "solve_error_px",
    "Path cm": "ate_cm",
    "Turn deg": "rotation_error_deg",
    "Focal %": "focal_error_pct",
    "Depth error": "abs_rel",
    "On movers": "abs_rel_movers",
    "Instability %": "instability_pct",
}
_SPEED_UPS = {  # ours, and what it is held against
    "Camera, against stock COLMAP": ("camera", "colmap"),
    "Camera, against Blender's tracker": ("camera", "tracker"),
    "Camera and depth, against COLMAP's camera alone": ("depth", "colmap"),
    "`--quality draft`, against standard": ("draft", "depth"),
}


def report(rows: Rows) -> str:
    solves = [row for row in rows.values() if "solved_pct" in row]
    others = [row for row in rows.values() if "solved_pct" not in row]
    tables = [_table(["Ratio", "Geometric mean", "Shots"], _ratios(rows))]
    for chosen, columns in ((solves, _COST | _ACCURACY), (others, _COST)):
        tables.append(_table(["Shot", "Part", *columns, "Note"], (_cells(row, columns) for row in chosen)))
    machines = sorted({row["machine"] for row in rows.values()})
    return "\n\n".join(filter(None, [f"Measured on {'; and on '.join(machines)}.", *tables]))


def line(row: Row) -> str:
    shown = {title: key for title, key in (_COST | _ACCURACY).items() if row.get(key) is not None}
    shot, part, *figures, note = _cells(row, shown)
    return f"{shot} {part}: ".lstrip() + ", ".join(
        filter(None, [*map(" ".join, zip(shown, figures, strict=True)), note])
    )


def _ratios(rows: Rows) -> Iterator[list[str]]:
    """Over the shots that the other solves whole. One that we do not solve is named, and never counts as fast."""
    for title, (ours, other) in _SPEED_UPS.items():
        both = [shot for shot, part in rows if part == ours and _is_whole(rows.get((shot, other)))]
        won = [shot for shot in both if _is_whole(rows[shot, ours])]
        lost = "".join(f"; **not {shot}, which we did not solve whole**" for shot in both if shot not in won)
        ratios = [rows[shot, other]["seconds"] / rows[shot, ours]["seconds"] for shot in won]
        if both:
            yield [title, f"{geometric_mean(ratios):.2f} times as fast" if won else "", ", ".join(won) + lost]
    for part, title in (("camera", "the camera"), ("depth", "camera and depth")):
        if all(_is_whole(rows.get((shot, part))) for shot in ("4k", "1080p")):
            ratio = rows["4k", part]["seconds"] / rows["1080p", part]["seconds"]
            yield [f"4K against 1080p, {title}", f"{ratio:.2f} times the time", "4k, 1080p"]


def _is_whole(row: Row | None) -> bool:
    return row is not None and row.get("solved_pct") == 100


def _cells(row: Row, columns: dict[str, str]) -> list[str]:
    figures = ("" if row.get(key) is None else f"{float(f'{row[key]:.3g}'):g}" for key in columns.values())
    return [row["shot"], row["part"], *figures, str(row.get("failure", row.get("detail", ""))).replace("|", r"\|")]


def _table(titles: list[str], rows: Iterable[list[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if len(lines) > 2 else ""
