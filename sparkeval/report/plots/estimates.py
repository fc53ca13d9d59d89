"""Plots that set models, slices or an ensemble's members side by side."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from sparkeval.report.plots.marks import BLUE, GREY, INK, ORANGE, legend, name_rows, required
from sparkeval.report.results import RunTables, Tables, records
from sparkeval.report.wording import metric_name, slice_name

MOST_SLICES_SHOWN = 10
MOST_GROUPS_SHOWN = 12


def leaderboard(tables: Tables, ax: Axes, *, metric: str | None = None, split: str | None = None) -> None:
    """Each model's figure with its 95% interval."""
    results = RunTables.of(tables)
    metric = metric or results.metric
    rows = results.where("metrics", split=split or results.split, metric=metric).dropna(subset="value")
    by_model = required(rows, "metrics").set_index("model")
    names = [model for model in results.ranking if model in by_model.index]
    _intervals(ax, names, by_model.loc[names], [BLUE if name == results.best else GREY for name in names])
    ax.set_xlabel(metric_name(metric))


def worst_slices(tables: Tables, ax: Axes, *, model: str | None = None, split: str | None = None) -> None:
    """The weakest slices with their 95% intervals, against the figure for all rows."""
    rows = required(RunTables.of(tables).weak_slices(model, split), "worst_slices").head(MOST_SLICES_SHOWN)
    _intervals(ax, [slice_name(row) for row in records(rows)], rows, [ORANGE] * len(rows))
    legend(ax, {"All rows": ax.scatter(rows["overall"], range(len(rows)), s=220, color=INK, marker="|", lw=1.2)})
    if rows["metric"].nunique() == 1:
        ax.set_xlabel(metric_name(rows["metric"].iloc[0]))
        return
    for y, metric in enumerate(rows["metric"]):
        ax.text(1.02, y, metric_name(metric), va="center", transform=ax.get_yaxis_transform())
    ax.set_xlabel("The metric on which each falls short")


def fairness(
    tables: Tables, ax: Axes, *, metric: str = "selection_rate", model: str | None = None, split: str | None = None
) -> None:
    """The largest groups' ratios of one rate to their reference's, with 95% intervals."""
    results = RunTables.of(tables)
    rows = results.for_model("fairness", model or results.candidate, split)
    judged = rows[rows["metric"] == metric].dropna(subset="ratio_lower").nlargest(MOST_GROUPS_SHOWN, "rows")
    rows = required(judged, "fairness").sort_values(["slice_by", "ratio"])
    names = [slice_name(row) + f", as {row['class']}" * (results.layout.curves_by == "class") for row in records(rows)]
    upper = rows["ratio_upper"].clip(upper=3 * max(rows["ratio"].max(), 1))
    colours = [GREY if low <= 1 <= high else ORANGE for low, high in zip(rows["ratio_lower"], upper, strict=True)]
    _intervals(ax, names, rows.assign(value=rows["ratio"], lower=rows["ratio_lower"], upper=upper), colours)
    legend(ax, {"The reference group": ax.axvline(1, color=INK, lw=1, ls=":")})
    ax.set_xlim(left=0)
    ax.set_xlabel("Ratio to the reference group")


def bias_variance(tables: Tables, ax: Axes, *, model: str | None = None) -> None:
    """The estimated variance and squared bias of each member of a two-level ensemble, and the level that it joined."""
    members = required(RunTables.of(tables)["ensemble_members"], "ensemble_members")
    members = required(members[members["model"] == (model or members["model"].iloc[0])], "ensemble_members")
    members = members.sort_values(["level", "variance"], ascending=[False, True])
    positions = range(len(members))
    entries: dict[str, Artist] = {
        "Variance": ax.barh(positions, members["variance"], 0.6, color=ORANGE)[0],
        "Squared bias": ax.barh(positions, members["bias"], 0.6, left=members["variance"], color=(BLUE, 0.35))[0],
    }
    for y, level in enumerate(members["level"]):
        ax.text(1.02, y, level, va="center", transform=ax.get_yaxis_transform())
    name_rows(ax, list(members["member"]), 20)
    ax.set_xlabel("Squared error of the probability")
    legend(ax, entries)


def _intervals(ax: Axes, names: Sequence[str], rows: pd.DataFrame, colours: list[str]) -> None:
    positions = range(len(rows))
    ax.hlines(positions, rows["lower"], rows["upper"], colors=colours, lw=2)
    ax.scatter(rows["value"], positions, c=colours, s=55, edgecolors="white", zorder=3)
    name_rows(ax, names, 28)
