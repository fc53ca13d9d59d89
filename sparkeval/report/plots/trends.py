"""Plots of a monitor's windows over time."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.patches import Patch

from sparkeval.report.plots.marks import BLUE, GREY, INK, ORANGE, legend, name_rows, required
from sparkeval.report.results import Tables

MOST_COLUMNS_SHOWN = 25
# The usual reading of PSI, by the least value of each band.
PSI_BANDS = {
    "Under 0.1": (0, "#e8edf2"),
    "0.1 to 0.25": (0.1, "#f5c68a"),
    "0.25 to 1": (0.25, ORANGE),
    "Over 1": (1, "#6b2400"),
}


def trend(tables: Tables, ax: Axes, *, metric: str, reference: float | None = None) -> None:
    """A metric in each window with its 95% band, beside its estimate without labels and its value in the reference."""
    entries: dict[str, Artist] = {}
    lines = {"Measured": ("window_metrics", BLUE, "-"), "Estimated": ("window_estimates", ORANGE, "--")}
    for name, (table, colour, dash) in lines.items():
        rows = _rows(tables, table, "metric", metric)
        if rows["value"].notna().any():
            middles, figures = _middles(rows), rows[["value", "lower", "upper"]].to_numpy(float).T
            (entries[name],) = ax.plot(
                middles, figures[0], color=colour, ls=dash, marker="o" if len(rows) < 40 else "", ms=3
            )
            ax.fill_between(middles, *figures[1:], color=colour, alpha=0.15, lw=0)
    required(pd.DataFrame(list(entries)), "window_metrics")
    if reference is not None:
        entries["Reference"] = ax.axhline(reference, color=INK, lw=1, ls=":")
    _over_time(ax, tables)
    if len(entries) > 1:
        legend(ax, entries)


def volume(tables: Tables, ax: Axes) -> None:
    """The rows in each window, and how many of them have a label."""
    entries: dict[str, Artist] = {}
    for name, metric, colour in (("Scored", "scored_rows", (GREY, 0.4)), ("Labelled", "rows", BLUE)):
        rows = required(_rows(tables, "window_metrics", "metric", metric), "window_metrics")
        edges, at = _edges(rows)
        heights = np.zeros(len(edges) - 1)
        heights[at] = rows["value"]
        entries[name] = ax.stairs(heights, edges, fill=True, color=colour)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylabel("Rows")
    _over_time(ax, tables)
    legend(ax, entries)


def drift_over_time(tables: Tables, ax: Axes) -> None:
    """Each column's PSI in each window, with the columns that have drifted most on top."""
    rows = required(_rows(tables, "drift", "measure", "psi"), "drift")
    names = rows.groupby("column")["value"].max().sort_values(ascending=False, kind="stable").index[:MOST_COLUMNS_SHOWN]
    rows = rows[rows["column"].isin(names)]
    edges, at = _edges(rows)
    grid = np.full((len(names), len(edges) - 1), np.nan)
    grid[names.get_indexer(pd.Index(rows["column"])), at] = rows["value"]
    starts, colours = zip(*PSI_BANDS.values(), strict=True)
    scale = {"cmap": ListedColormap(colours), "norm": BoundaryNorm([*starts, 1e9], len(colours))}
    ax.pcolormesh(edges, np.arange(len(names) + 1) - 0.5, grid, rasterized=grid.size > 2_000, **scale)  # type: ignore[arg-type]
    ax.hlines(np.arange(1, len(names)) - 0.5, edges[0], edges[-1], color="white", lw=2)
    name_rows(ax, list(names))
    ax.grid(False)
    _over_time(ax, tables)
    legend(ax, {name: Patch(color=colour) for name, (_, colour) in PSI_BANDS.items()})


def _rows(tables: Tables, table: str, column: str, value: str) -> pd.DataFrame:
    rows = tables.get(table, pd.DataFrame()).reindex(
        columns=["window_start", "window_end", column, "column", "value", "lower", "upper"]
    )
    return rows[rows[column] == value].sort_values("window_start")


def _days(times: pd.Series) -> np.ndarray:
    return np.asarray(date2num(times.to_numpy("datetime64[us]")))  # type: ignore[no-untyped-call]


def _middles(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray(_days(rows["window_start"]) + _days(rows["window_end"])) / 2


def _edges(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The windows' ends on one axis, so that a stretch with no rows stays empty, and where each row's window starts."""
    edges = np.union1d(_days(rows["window_start"]), _days(rows["window_end"]))
    return edges, edges.searchsorted(_days(rows["window_start"]))


def _over_time(ax: Axes, tables: Tables) -> None:
    windows = tables["window_metrics"]
    ax.set_xlim(_days(windows["window_start"]).min(), _days(windows["window_end"]).max())
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
