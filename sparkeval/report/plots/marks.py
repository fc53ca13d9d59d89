"""The colours, labels and legends that the plots share."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from rich.cells import cell_len

from sparkeval.errors import InputError

# Okabe and Ito's colours, which colour-blind readers can tell apart. A dash or a shape always goes with them.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (7, 1, 1, 1, 1, 1)))
SHAPES = ("o", "^", "s", "D", "v", "P")
BLUE, ORANGE = COLOURS[:2]
INK, GREY, FAINT = "#1c2733", "#7b8794", "#c5ccd3"
UNIT_RANGE = (-0.02, 1.02)


class NothingToPlot(InputError):
    """The tables hold no rows for this plot."""


def required(rows: pd.DataFrame, table: str) -> pd.DataFrame:
    if rows.empty:
        raise NothingToPlot(f"There is nothing to plot: {table!r} has no rows for this plot, model and split.")
    return rows


def label(text: object, width: int = 24) -> str:
    """A user's text, cut in the middle (long names often share a start) and never read as a formula."""
    whole = shown = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))
    kept = width
    while cell_len(shown) > width:
        kept -= 1
        shown = f"{whole[: kept // 2]}\N{HORIZONTAL ELLIPSIS}{whole[kept // 2 - kept :]}"
    return shown.replace("$", r"\$")


def name_rows(ax: Axes, names: Sequence[object], width: int = 24) -> None:
    """Make the y axis a list of names, the first on top."""
    ax.set_yticks(range(len(names)), [label(name, width) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")


def legend(ax: Axes, entries: Mapping[str, Artist], place: Any = "above") -> None:
    """A legend in a corner of the plot, or in a row above it."""
    names = [label(name) for name in entries]
    if place == "above":
        columns = len(names) if sum(map(cell_len, names)) + 7 * len(names) < 64 else 2
        where = {"loc": "lower left", "bbox_to_anchor": (0, 1.01), "ncols": columns, "borderaxespad": 0, "borderpad": 0}
        ax.legend(entries.values(), names, frameon=False, **where)
    else:
        ax.legend(entries.values(), names, loc=place)
