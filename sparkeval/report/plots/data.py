"""Plots of the data: its classes, and its features' ranges, correlations and importances."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from sparkeval.report.plots.marks import BLUE, COLOURS, GREY, INK, legend, name_rows, required
from sparkeval.report.results import RunTables, Tables
from sparkeval.report.wording import SPLITS

MOST_FEATURES = 12


def features_by_correlation(results: RunTables) -> pd.DataFrame:
    """The `feature_stats` table, with the features most correlated with the label first."""
    return results["feature_stats"].sort_values("label_correlation", key=abs, ascending=False, kind="stable")


def class_shares(tables: Tables, ax: Axes) -> None:
    """Each class's share of each split."""
    results = RunTables.of(tables)
    rows = required(results["class_shares"], "class_shares")
    shares = rows.pivot(index="split", columns="class", values="share").fillna(0)
    shares = shares.loc[[split for split in SPLITS if split in shares.index], results.ordered(shares.columns)]
    if len(shares.columns) > len(COLOURS):
        largest = shares.sum().nlargest(len(COLOURS) - 1).index
        others = shares.drop(columns=largest)
        shares = shares[largest].assign(**{f"{len(others.columns)} others": others.sum(axis=1)})
    entries: dict[str, Artist] = {}
    starts = shares.cumsum(axis=1) - shares
    for name, colour in zip(shares.columns, COLOURS, strict=False):
        bars = ax.barh(range(len(shares)), shares[name], 0.7, left=starts[name], color=(colour, 0.5), ec="white", lw=2)
        ax.bar_label(bars, [f"{share:.1%}" if share > 0.1 else "" for share in shares[name]], label_type="center")
        entries[name] = bars[0]
    name_rows(ax, list(shares.index))
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(False)
    legend(ax, entries)


def scaling(tables: Tables, ax: Axes, *, scaled: bool = False) -> None:
    """The range, mean and standard deviation of the features most correlated with the label, raw or `scaled`."""
    stats = features_by_correlation(RunTables.of(tables))
    stats = stats[~stats["used"].eq(False)]
    low, mean, std, high = (f"scaled_{name}" if scaled else name for name in ("min", "mean", "std", "max"))
    stats = required(stats.dropna(subset=mean), "feature_stats").head(MOST_FEATURES)
    positions = range(len(stats))
    body = np.maximum(stats[mean] - stats[std], stats[low]), np.minimum(stats[mean] + stats[std], stats[high])
    entries: dict[str, Artist] = {
        "Range": ax.hlines(positions, stats[low], stats[high], color=GREY, lw=1),
        "\N{PLUS-MINUS SIGN} 1 deviation": ax.hlines(positions, *body, color=BLUE, lw=5),
        "Mean": ax.plot(stats[mean], positions, "o", color="white", mec=INK, ms=4)[0],
    }
    name_rows(ax, list(stats["feature"]))
    legend(ax, entries)


def correlations(tables: Tables, ax: Axes) -> None:
    """Pearson correlations between the features that are most correlated with the label."""
    results = RunTables.of(tables)
    pairs = required(results["correlations"], "correlations")
    paired = dict.fromkeys([*pairs["feature"].unique(), *pairs["other"].unique()])
    ordered = dict.fromkeys([*features_by_correlation(results)["feature"], *paired])
    names = [name for name in ordered if name in paired][:MOST_FEATURES]
    pairs = pairs[pairs["feature"].isin(names) & pairs["other"].isin(names)]
    half = pairs.pivot(index="feature", columns="other", values="correlation").reindex(index=names, columns=names)
    matrix = half.fillna(half.T).to_numpy(copy=True)
    np.fill_diagonal(matrix, 1)
    ax.imshow(matrix, cmap="RdBu", vmin=-1.15, vmax=1.15, aspect="auto", interpolation="none")
    size = "x-small" if len(names) > 8 else "medium"
    for (y, x), value in np.ndenumerate(matrix):
        if x < y and np.isfinite(value):
            text = f"{round(value, 2) + 0.0:.2f}".replace("0.", ".")
            ax.text(x, y, text, ha="center", va="center", size=size, color="white" if abs(value) > 0.65 else INK)
    name_rows(ax, [f"{name} ({index})" for index, name in enumerate(names, 1)], 26)
    ax.set_xticks(range(len(names)), [str(index + 1) for index in range(len(names))])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.grid(False)


def permutation_importances(tables: Tables, ax: Axes, *, model: str | None = None) -> None:
    """The features whose shuffling harms a model most."""
    _most_important(RunTables.of(tables), ax, "permutation_importances", model)
    ax.set_xlabel("Rise in the squared error of its probabilities")


def _most_important(results: RunTables, ax: Axes, table: str, model: str | None) -> None:
    rows = results.where(table, model=model or required(results[table], table)["model"].iloc[0])
    helpful = rows[rows["importance"] > 0]
    rows = required(helpful if len(helpful) else rows, table).nlargest(MOST_FEATURES, "importance")
    ax.barh(range(len(rows)), rows["importance"], 0.65, color=BLUE)
    name_rows(ax, list(rows["feature"]))


def importances(tables: Tables, ax: Axes, *, model: str | None = None) -> None:
    """A tree model's most important features."""
    _most_important(RunTables.of(tables), ax, "importances", model)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of the fall in impurity")
