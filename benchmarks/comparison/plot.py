"""Draws how the time of each job grows with its size."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from textwrap import fill

Curves = Mapping[str, Sequence[tuple[int, float]]]  # for each contestant, its sizes and seconds
COLUMNS = 3


def draw_scaling(jobs: Mapping[str, Curves], path: Path) -> None:
    """A panel for each job that was run at several sizes."""
    from matplotlib.figure import Figure

    shown = {title: curves for title, curves in jobs.items() if len(curves["mercer"]) > 1}
    rows = max(1, ceil(len(shown) / COLUMNS))
    figure = Figure(figsize=(4 * COLUMNS, 3.2 * rows), layout="constrained")
    for place, (title, curves) in enumerate(shown.items(), start=1):
        axes = figure.add_subplot(rows, COLUMNS, place, xlabel="rows", ylabel="seconds")
        for name, points in curves.items():
            axes.loglog(*zip(*points, strict=True), "o-" if name == "mercer" else "o--", label=name)
        sizes = [size for size, _ in curves["mercer"]]
        axes.minorticks_off()
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes], fontsize=9)
        axes.set_title(fill(title, 42), fontsize=10)
        axes.legend(frameon=False, fontsize=9)
    figure.savefig(path, dpi=90)
